import json

import pytest
from karmada_sched_shared_gpus import SharedGPUs

from karmada_sched.testing import binding, check_plugin, deployment, node, pod, volcano_job

MILLI, INDEX = "example.com/gpu-milli", "example.com/gpu-index"
TWO_GPUS = node("n", resources={MILLI: 2000})


def holding(thousandths, index=None):
    return pod("n", resources={MILLI: thousandths}, annotations=index and {INDEX: index})


def wanting(thousandths, name="app", **spec):
    return deployment(name, cpu=None, resources={MILLI: thousandths}, **spec)


def job(*shares):
    return volcano_job({f"t{i}": (1, {MILLI: share}) for i, share in enumerate(shares)})


@pytest.fixture
def shared(fleet):
    return fleet.use(enable="*,SharedGPUs").member("m", TWO_GPUS)


def test_it_keeps_its_contracts():
    members = {"m": [TWO_GPUS, holding(600, "1"), holding(100)]}
    check_plugin(SharedGPUs, wanting(300), job(600, 300), members=members)


@pytest.mark.parametrize(
    ("running", "wanted", "fits"),
    [
        pytest.param([holding(600, "0"), holding(600, "1")], 600, 0, id="fractions-do-not-add-up"),
        pytest.param([holding(600, "0"), holding(600, "1")], 400, 2, id="each-fills-a-device"),
        pytest.param([], 600, 2, id="empty"),
        pytest.param([holding(1, "0"), holding(1, "1")], 1000, 0, id="a-whole-one-is-untouched"),
        pytest.param([holding(1, "0"), holding(1, "0")], 1000, 1, id="pods-share-a-device"),
        pytest.param([], 1500, 1, id="several-devices"),
        pytest.param([holding(1500, "0, 1")], 100, 0, id="several-devices-are-taken-whole"),
        pytest.param([holding(300), holding(600, "1")], 1000, 1, id="unassigned-fill-the-fullest"),
        pytest.param([holding(600, "7"), holding(600, "x")], 500, 0, id="useless-annotations"),
    ],
)
def test_replicas_are_counted_device_by_device(shared, running, wanted, fits):
    assert shared.member("m", running).estimate(wanting(wanted))["m"].count == fits


def test_it_needs_no_pod_template_and_says_why(shared):
    shared.member("m", holding(600, "0"), holding(600, "1"))
    found = shared.estimate(binding(resources={MILLI: 600}))["m"]
    assert (found.count, found.limited_by) == (
        0,
        "1 node has no GPU with a large enough share free",
    )


def test_the_annotation_survives_the_reading_of_a_large_dump(fleet, tmp_path):
    padding = [pod("n", annotations={"note": "x" * 2**20}) for _ in range(20)]
    items = [TWO_GPUS, holding(1, "0"), holding(1, "1"), *padding]
    (path := tmp_path / "m.json").write_text(json.dumps({"kind": "List", "items": items}))
    assert fleet.use(SharedGPUs).member("m", path).estimate(wanting(1000))["m"].count == 0


@pytest.mark.parametrize(("shares", "sets"), [((600, 400), 2), ((600, 600, 600), 0), ((700, 0), 2)])
def test_components_share_the_devices(shared, shares, sets):
    assert shared.estimate(job(*shares))["m"].count == sets


def test_reserved_pods_take_their_shares(shared):
    decisions = shared.schedule([wanting(600, name) for name in "abc"])
    assert [each.scheduled for each in decisions] == [True, True, False]
