"""A member that changes between estimates, as the benchmark's does."""

import random
import sys

import pytest

from contrib.benchmarks import devices as benchmark
from karmada_sched import Reservation
from karmada_sched.testing import node
from karmada_sched_plugins.devices import matching
from tests.plugins.devices.dra import (
    allocated,
    ask,
    device_class,
    gpu,
    model_is,
    resource_slice,
    template,
)

ONE, PAIR = benchmark.replicas("one")(0), benchmark.replicas("pair")(0)


def test_the_benchmark_runs(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["devices", "--nodes=12", "--calls=2"])
    benchmark.main()
    lines = capsys.readouterr().out.splitlines()
    assert lines[0].endswith("12 nodes, 96 GPUs")
    assert lines[1].endswith("answer 52")  # 8 nodes have the right model, and 12 GPUs are taken


@pytest.mark.parametrize(
    ("change", "looked_at"),
    [
        pytest.param(benchmark.slice_of(3), [], id="a slice is sent again"),
        pytest.param(benchmark.slice_of(3, revision=1), ["n3"], id="a slice changes"),
        pytest.param(allocated("n0", 5), [], id="a claim is allocated"),
        pytest.param(node("n3", labels={"new": "label"}), [], id="a node changes"),
    ],
)
def test_only_a_changed_slice_is_evaluated_again(monkeypatch, change, looked_at):
    member, pools, match = benchmark.Member(12), [], matching._match

    def noting(bank, *more):
        pools.append(bank.pool.name)
        return match(bank, *more)

    member.count(ONE)
    monkeypatch.setattr(matching, "_match", noting)
    member.put(change)
    member.count(ONE)
    assert pools == looked_at


def test_a_reserved_pod_takes_what_its_template_asks_for_now():
    member, reserved = benchmark.Member(1), (Reservation(PAIR, 1),)
    assert member.count(ONE, reserved) == 6
    member.put(template(ask(5), name="pair"))
    assert member.count(ONE, reserved) == 3


def random_object(rng):
    name = f"n{rng.randrange(4)}"
    attributes = {"capability": {"version": "9.0.0"}}
    devices = [gpu(rng.choice(("H100", "H200", "A100")), attributes=attributes) for _ in range(3)]
    reach = rng.choice([{}, {}, {"allNodes": True}, {"nodeName": "n0"}])
    pool = {"generation": rng.randint(1, 2), "slices": rng.choice((1, 1, 2))}
    slice_ = resource_slice(name, devices, first=rng.choice((0, 0, 3)), **pool, **reach)
    holder = allocated(name, rng.randrange(4), name=f"c{rng.randrange(4)}")
    others = [node(name, cpu=rng.randint(4, 12)), device_class("gpu", f"!({model_is('H200')})")]
    return rng.choice([slice_, slice_, slice_, holder, holder, rng.choice(others)])


@pytest.mark.parametrize("seed", range(3))
def test_what_is_remembered_gives_the_answer_of_a_fresh_start(seed):
    rng, member, history = random.Random(seed), benchmark.Member(3), []
    for _ in range(25):
        content = random_object(rng)
        history.append((content, content["kind"].startswith("Resource") and rng.random() < 0.3))
        member.put(content, deleted=history[-1][1])
        fresh = benchmark.Member(3)
        for each, deleted in history:
            fresh.put(each, deleted=deleted)
        assert [member.count(ONE), member.count(PAIR)] == [fresh.count(ONE), fresh.count(PAIR)]
