import pytest
from karmada_sched_kueue_queues import KueueQueues

from karmada_sched import Estimate, hookimpl
from karmada_sched.testing import check_plugin, cluster, configuration, deployment, node

API = "kueue.x-k8s.io/v1beta2"
REQUIRED = configuration(estimator={"enabled": [{"name": "KueueQueues", "required": True}]})


def local(name, queue, **spec):
    metadata = {"name": name, "namespace": "default"}
    spec |= {"clusterQueue": queue}
    return {"apiVersion": API, "kind": "LocalQueue", "metadata": metadata, "spec": spec}


def queue(name, *nominals, used=0, limits=None, **spec):
    """A ClusterQueue with a flavor of cpu for each nominal. `used` is of the first."""
    flavors = [
        {"name": f"f{n}", "resources": [{"name": "cpu", "nominalQuota": size, **(limits or {})}]}
        for n, size in enumerate(nominals)
    ]
    groups = [{"coveredResources": ["cpu"], "flavors": flavors}]
    usage = [{"name": "f0", "resources": [{"name": "cpu", "total": used}]}]
    return {
        "apiVersion": API,
        "kind": "ClusterQueue",
        "metadata": {"name": name},
        "spec": {"namespaceSelector": {}, "resourceGroups": groups, **spec},
        "status": {"flavorsReservation": usage},
    }


def pooled(name, nominal, used=0, **limits):
    return queue(name, nominal, used=used, limits=limits, cohortName="all")


def app(name="app", to="ours", **sizes):
    return deployment(name, labels={"kueue.x-k8s.io/queue-name": to}, **sizes)


def east(fleet, *objects):
    fleet.use(config=REQUIRED).add(cluster("east"))
    return fleet.member("east", node("n", cpu=100), local("ours", "a"), *objects)


def test_it_keeps_its_contracts():
    members = {"east": [node("n"), local("ours", "a"), queue("a", 4)]}
    assert check_plugin(KueueQueues, cluster("east"), app(), members=members) is None


@pytest.mark.parametrize(
    ("queues", "count"),
    [
        pytest.param([queue("a", 16, used=6)], 10, id="nominal-less-used"),
        pytest.param([queue("a", 500)], 100, id="never-above-the-nodes"),
        pytest.param([queue("a", "2500m", "3500m")], 5, id="whole-pods-in-each-flavor"),
        pytest.param([pooled("a", 6), pooled("b", 10, 3), queue("c", 50)], 13, id="borrows"),
        pytest.param([pooled("a", 6), pooled("b", 10, lendingLimit=4)], 10, id="lending-limit"),
        pytest.param([pooled("a", 6, 7, borrowingLimit=3), pooled("b", 10)], 2, id="borrow-limit"),
        pytest.param([pooled("a", 6), pooled("b", 10, 14)], 2, id="lent-out"),
        pytest.param([pooled("a", 6, lendingLimit=1), pooled("b", 9, 10)], 5, id="keeps-its-own"),
        pytest.param([queue("a", 16, stopPolicy="Hold")], 0, id="stopped"),
        pytest.param([queue("a", 16, namespaceSelector=None)], 0, id="selects-nobody"),
        pytest.param([queue("a", 9, namespaceSelector={"matchLabels": {"a": "b"}})], 0, id="other"),
        pytest.param([], 0, id="no-cluster-queue"),
    ],
)
def test_room(fleet, queues, count):
    assert east(fleet, queues).estimate(app())["east"].count == count


@pytest.mark.parametrize(
    ("workload", "count"), [(deployment(), 100), (app(to="typo"), 0), (app(memory="1Gi"), 0)]
)
def test_no_label_an_unknown_queue_and_an_uncovered_resource(fleet, workload, count):
    assert east(fleet, queue("a", 16)).estimate(workload)["east"].count == count


@pytest.mark.parametrize(("first_goes_to", "fits"), [("theirs", True), ("sibling", False)])
def test_only_the_same_cluster_queues_reservations_count(fleet, first_goes_to, fits):
    east(fleet, queue("a", 16), queue("b", 16), local("theirs", "b"), local("sibling", "a"))
    decisions = fleet.schedule(app("first", first_goes_to, replicas=10), app(replicas=16))
    assert [each.scheduled for each in decisions] == [True, fits]


def test_queues_that_cannot_be_read_give_no_room(fleet):
    found = east(fleet, queue("a", "plenty")).add(cluster("unread")).estimate(app())
    assert {name: (e.count, len(e.failures)) for name, e in found.items()} == {
        "east": (0, 1),
        "unread": (0, 1),
    }


def test_reserved_pods_take_their_flavors_whole(fleet):
    decisions = east(fleet, queue("a", 6, 6)).schedule([app(name, cpu=4) for name in "xyz"])
    assert [each.scheduled for each in decisions] == [True, True, False]


def test_a_cohorts_quota_is_promised_once(fleet):
    east(fleet, pooled("a", 8), pooled("b", 8), local("theirs", "b"))
    decisions = fleet.schedule(app("first", "theirs", replicas=12), app(replicas=4), app("last"))
    assert [each.scheduled for each in decisions] == [True, True, False]


@pytest.mark.parametrize(("priority", "room"), [(30, 100), (40, 160)])
def test_another_estimators_growth_does_not_lift_the_quota(fleet, priority, room):
    class Grows:
        @hookimpl
        def estimate_capacity(self):
            return {"east": Estimate(100, growth=400)}

    enabled = [{"name": "KueueQueues", "priority": priority}, {"name": "Grows", "priority": 30}]
    east(fleet, queue("a", 160)).use(Grows, config=configuration(estimator={"enabled": enabled}))
    found = fleet.estimate(app())["east"]
    assert found.count + found.growth == room


@pytest.mark.parametrize(("cpu", "warns"), [(None, True), (1, False)])
def test_a_request_that_a_limit_range_adds_draws_a_warning(fleet, cpu, warns):
    limits = [{"type": "Container", "defaultRequest": {"cpu": "4"}}]
    metadata = {"name": "defaults", "namespace": "default"}
    defaults = {"apiVersion": "v1", "kind": "LimitRange", "metadata": metadata}
    east(fleet, queue("a", 16), defaults | {"spec": {"limits": limits}}).schedule(app(cpu=cpu))
    assert any("LimitRange" in each for each in fleet.warnings) is warns
