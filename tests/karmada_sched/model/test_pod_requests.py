import pytest

from karmada_sched import Fields, Manifest, ReplicaRequest
from karmada_sched.model.pod import PodReader
from karmada_sched.testing import pod


def container(cpu=None, name="c", limit=None, **fields):
    resources = {"requests": {"cpu": cpu}, "limits": {"cpu": limit}}
    return {"name": name, "resources": resources, **fields}


SIDECAR = container(2, restartPolicy="Always")


@pytest.mark.parametrize(
    ("spec", "millicores"),
    [
        pytest.param({"containers": [container(1), container("500m")]}, 1500, id="containers-add"),
        pytest.param({"containers": [container(limit=3)]}, 3000, id="limit-stands-in"),
        pytest.param({"containers": [container(1, limit=3)]}, 1000, id="request-beats-limit"),
        pytest.param({"initContainers": [container(4), container(3)]}, 4000, id="largest-init"),
        pytest.param({"initContainers": [SIDECAR]}, 3000, id="sidecar-adds"),
        pytest.param({"initContainers": [SIDECAR, container(4)]}, 6000, id="init-after-sidecar"),
        pytest.param({"initContainers": [container(4), SIDECAR]}, 4000, id="init-before-sidecar"),
        pytest.param({"overhead": {"cpu": "250m"}}, 1250, id="overhead"),
        pytest.param(
            {"resources": {"requests": {"cpu": 5}}, "overhead": {"cpu": 1}}, 6000, id="pod-level"
        ),
        pytest.param({"resources": {"limits": {"cpu": 5}}}, 1000, id="pod-limit-yields"),
        pytest.param(
            {"resources": {"limits": {"cpu": 5}}, "containers": [{}]}, 5000, id="pod-limit-alone"
        ),
    ],
)
def test_templates_and_running_pods_follow_one_rule(spec, millicores):
    manifest = pod("n", cpu=1)
    manifest["spec"] |= spec
    assert ReplicaRequest.from_template(Fields(manifest)).resources["cpu"] == millicores
    assert PodReader({}).read(Manifest(manifest)).resources["cpu"] == millicores


def test_a_resizing_pod_counts_at_its_largest():
    """Also shows that remembered sizes tell apart pods that differ only in status."""
    reader, manifest = PodReader({}), pod("n", cpu=1)
    assert reader.read(Manifest(manifest)).resources["cpu"] == 1000
    manifest["status"]["containerStatuses"] = [{"name": "main", "allocatedResources": {"cpu": 3}}]
    assert reader.read(Manifest(manifest)).resources["cpu"] == 3000
    manifest["status"]["containerStatuses"][0]["resources"] = {"requests": {"cpu": 4}}
    assert reader.read(Manifest(manifest)).resources["cpu"] == 4000


@pytest.mark.parametrize(
    ("node_name", "phase", "counts"),
    [
        ("n", "Pending", True),
        ("n", "Unknown", True),
        ("n", "Succeeded", False),
        ("n", "Failed", False),
        ("", "Pending", False),
    ],
)
def test_only_bound_unfinished_pods_take_room(node_name, phase, counts):
    manifest = pod(node_name, cpu=1) | {"status": {"phase": phase}}
    assert (PodReader({}).read(Manifest(manifest)) is not None) == counts
