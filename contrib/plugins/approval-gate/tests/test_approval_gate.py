import pytest
from karmada_sched_approval_gate import ApprovalGate

from karmada_sched.testing import binding, check_plugin, cluster, deployment, placement

GPU = "nvidia.com/gpu"
COPIES = placement("duplicated")
ONE = placement("aggregated", spread={"cluster": (1, 1)})
EVICTED = [{"fromCluster": "gone", "replicas": 4, "producer": "TaintManager"}]


def approval(name, namespace="approvals", **data):
    metadata = {"name": f"default.{name}", "namespace": namespace}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}


def job(workers):
    return binding("app", ONE, components={"w": (workers, {"cpu": 1})}, held={"a": {"w": 2}})


@pytest.fixture
def gated(fleet):
    return fleet.use(ApprovalGate).add(cluster("a", resources={GPU: 8}))


def test_it_keeps_its_contracts():
    assert check_plugin(ApprovalGate, approval("app-deployment"), deployment()) is None


@pytest.mark.parametrize(
    ("given", "reason", "words"),
    [
        (approval("other"), "Waiting", "create the ConfigMap approvals/default.app"),
        (approval("app", "default"), "Waiting", "create the ConfigMap"),
        (approval("app", maxPods="2"), "Waiting", "asks for 3 pods"),
        (approval("app", maxPods="0"), "Waiting", "approves 0"),
        (approval("app", maxPods="many"), "Waiting", "to be corrected"),
        (approval("app", maxpods="1"), "Waiting", "to be corrected"),
        (approval("app", maxPods="3"), "Success", "scheduled"),
        (approval("app"), "Success", "scheduled"),
    ],
)
def test_only_a_fitting_approval_lets_it_through(gated, given, reason, words):
    (decision,) = gated.add(given).schedule(binding(replicas=3))
    assert decision.reason == reason
    assert words in decision.message


@pytest.mark.parametrize(
    "running",
    [
        pytest.param(binding(replicas=4, held={"a": 4}), id="unchanged"),
        pytest.param(binding(replicas=2, held={"a": 4}), id="shrunk"),
        pytest.param(binding("app", COPIES, replicas=4, held={"a": 4}), id="copies"),
        pytest.param(binding(replicas=4, gracefulEvictionTasks=EVICTED), id="failing-over"),
        pytest.param(job(2), id="set"),
    ],
)
def test_one_that_asks_for_nothing_more_needs_no_approval(gated, running):
    (decision,) = gated.schedule(running)
    assert (decision.reason, list(decision.clusters)) == ("Success", ["a"])


@pytest.mark.parametrize("grown", [binding(replicas=5, held={"a": 4}), job(3)])
def test_one_that_grows_waits_and_keeps_its_placement(gated, grown):
    (decision,) = gated.schedule(grown)
    assert (decision.reason, decision.targets) == ("Waiting", decision.binding.targets)


def test_it_can_be_limited_to_some_resources(fleet):
    fleet.use(ApprovalGate(resources=(GPU,))).add(cluster("a", resources={GPU: 8}))
    decisions = fleet.schedule(binding("cpu"), binding("gpu", resources={GPU: 1}))
    assert [each.reason for each in decisions] == ["Success", "Waiting"]


def test_in_a_simulation_each_starts_when_it_is_approved(gated):
    # The virtual clock starts at the beginning of 2001.
    gated.add(approval("now"), approval("later", notBefore="2001-01-01T00:10:00Z"))
    simulation = gated.simulate(*(binding(n, arrives_at=5) for n in ("now", "later", "never")))
    started = {each.binding: each.started for each in simulation.workloads}
    assert started == {"default/now": 5, "default/later": 600, "default/never": None}
    assert "waits for approval" in simulation.waiting[0].message
