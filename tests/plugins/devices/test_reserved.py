"""The devices of reserved pods are remembered from one estimate to the next."""

import random

import pytest

from karmada_sched.testing import cluster, deployment
from karmada_sched_plugins.devices.ledger import Ledger
from tests.plugins.devices.dra import (
    ask,
    claim,
    claiming,
    gpu,
    gpu_nodes,
    model_is,
    resource_slice,
    template,
)

ASKS = {
    "any": ask(),
    "pair": ask(2),
    "h100": ask(1, model_is("H100")),
    "l4": ask(1, model_is("L4")),
}
TEMPLATES = [template(each, name=name) for name, each in ASKS.items()]


def test_a_batch_gives_out_devices_in_proportion_to_its_size(fleet, monkeypatch):
    rows, take = [], Ledger.take
    monkeypatch.setattr(Ledger, "take", lambda *given: rows.append(given[2]) or take(*given))
    nodes = gpu_nodes(**{f"n{n}": [gpu()] for n in range(30)})
    fleet.add(cluster("m")).member("m", nodes, TEMPLATES)
    decisions = fleet.schedule([deployment(f"w{n}", **claiming("any")) for n in range(31)])
    assert [each.scheduled for each in decisions] == [True] * 30 + [False]
    assert len(rows) <= 2 * 30


@pytest.mark.parametrize("seed", range(8))
def test_what_is_remembered_changes_no_count(fleet, monkeypatch, seed):
    def counts():
        return [each.reports[0].estimate.count for each in fleet.schedule(workloads)]

    rng = random.Random(seed)
    devices = {name: [gpu(rng.choice(("H100", "A100"))) for _ in range(4)] for name in "abc"}
    spanning = [resource_slice("net", [gpu("L4")] * 3, allNodes=True)] * (seed % 2)
    fleet.add(cluster("m")).member("m", gpu_nodes(**devices), TEMPLATES, spanning, claim(ask()))
    claims = [*map(claiming, ASKS), *[claiming(shared="shared")] * (seed > 3)]
    workloads = [deployment(f"w{n}", **rng.choice(claims)) for n in range(14)]
    remembered = counts()
    monkeypatch.setattr(Ledger, "own_use_alone", lambda _: None)
    assert counts() == remembered
    assert len(set(remembered)) > 2
