"""What a binding that has failed waits for, and what that costs."""

import random

import pytest

from karmada_sched import Cause, Rejection, hookimpl
from karmada_sched.engine.events import PodVisibilityChanged, RoomGained, WriteEnded
from karmada_sched.testing import binding, cluster, node, placement, pod
from tests.helpers import decide
from tests.karmada_sched.engine.objects import (
    Nodes,
    cpu_job,
    gpu_app,
    gpu_cluster,
    outcome,
    placed,
    report,
)
from tests.karmada_sched.engine.rig import SERVER_ERROR, Rig
from tests.karmada_sched.member.followed import Followed
from tests.support.plane import condition, federated_quota

LACKING_ROOM = [
    pytest.param(binding(replicas=8), id="replicas"),
    pytest.param(cpu_job("app", 8), id="set"),
    pytest.param(
        binding(rules=placement(spread={"cluster": (1, 1)}), replicas=8),
        id="replicas-on-one-cluster",
    ),
]


@pytest.mark.parametrize("app", LACKING_ROOM)
def test_what_lacks_room_waits_for_it(app):
    rig = Rig()
    rig.put(cluster("a", cpu=2), app)
    rig.run(590)
    assert rig.decisions["app"] == 2  # once more after five minutes, in case
    rig.put(cluster("a", cpu=8))
    rig.run(1)
    assert list(outcome(rig, app)) == ["a"]


def test_too_few_clusters_is_waited_out_too():
    rig = Rig()
    rig.put(cluster("a"), app := binding(rules=placement(spread={"cluster": (2, 2)}), replicas=2))
    rig.run(200)
    assert (outcome(rig, app), rig.decisions["app"]) == ("SchedulerError", 1)
    rig.put(cluster("b"))
    rig.run(1)
    assert outcome(rig, app) == {"a": 1, "b": 1}


def test_only_those_that_new_room_could_help_are_tried_again():
    rig = Rig()
    elsewhere = binding("elsewhere", placement(clusterAffinity={"clusterNames": ["b"]}), replicas=4)
    apps = [binding("huge", replicas=50), gpu_app("gpu"), elsewhere, binding(replicas=4)]
    rig.put(cluster("a", cpu=0), cluster("b", cpu=0), *apps)
    rig.run()
    rig.decisions.clear()
    rig.put(cluster("a", cpu=3))
    rig.run()
    assert not rig.decisions
    rig.put(cluster("a", cpu=4))
    rig.run()
    assert (rig.decisions, outcome(rig, apps[-1])) == ({"app": 1}, {"a": 4})


def test_room_that_comes_in_pieces_adds_up():
    rig = Rig()
    rig.put(*(cluster(name, cpu=0) for name in "abc"), app := binding(replicas=3))
    for name in "abc":
        rig.run()
        rig.put(cluster(name, cpu=1))
    rig.run()
    assert outcome(rig, app) == {"a": 1, "b": 1, "c": 1}


def test_pods_that_start_release_their_room_to_those_that_wait():
    rig = Rig()
    rig.put(cluster("a", cpu=4), job := cpu_job("job", 3), app := binding(replicas=3))
    report(rig, job, a={"state": {"phase": "Pending"}, "pending": 3})
    rig.run()
    assert outcome(rig, app) == "Unschedulable"
    report(rig, job, a={"running": 3})
    rig.run(20)
    assert outcome(rig, app) == {"a": 3}


def test_quota_that_is_raised_or_given_back_wakes_who_waits_for_it():
    rig, (first, second, third) = Rig(), (binding(name, replicas=3) for name in "123")
    rig.put(cluster("a"), quota := federated_quota("default", {"cpu": "4"}), first, second, third)
    rig.run(20)
    assert outcome(rig, second) == "QuotaExceeded"
    rig.patch(quota, spec={"overall": {"cpu": "6"}})
    rig.run(1)
    assert (outcome(rig, second), outcome(rig, third)) == ({"a": 3}, "QuotaExceeded")
    rig.delete(first)
    rig.run(1)
    assert outcome(rig, third) == {"a": 3}


def test_a_peer_that_leaves_wakes_its_anti_affinity_group():
    rig, group = Rig(), {"antiAffinityGroup": "app=db"}
    first, second = (binding(name, workloadAffinityGroups=group) for name in "12")
    rig.put(cluster("a"), first, second)
    rig.run()
    assert outcome(rig, second) == "NoClusterFit"
    rig.delete(first)
    rig.run(1)
    assert outcome(rig, second) == {"a": 1}


def test_a_users_filter_that_looks_at_room_is_asked_again_when_room_appears():
    class Headroom:
        @hookimpl
        def filter_clusters(self, clusters):
            return {each.name: "is busy" for each in clusters if each.summary.spare["cpu"] < 10_000}

    rig = Rig(Headroom)
    rig.put(cluster("a", cpu=5), app := binding())
    rig.run()
    assert outcome(rig, app) == "NoClusterFit"
    rig.put(cluster("a", cpu=10))
    rig.run(1)
    assert outcome(rig, app) == {"a": 1}


def test_a_lack_of_room_is_doubted_while_an_estimator_is_down():
    class Flaky:
        down = True

        @hookimpl
        def estimate_capacity(self):
            return {"a": ConnectionError() if self.down else 5}

    rig = Rig(flaky := Flaky())
    rig.put(cluster("a", cpu=0), app := binding())
    rig.run(20)
    flaky.down = False
    rig.run(11)
    assert outcome(rig, app) == {"a": 1}


def test_a_failure_is_written_again_only_when_its_cause_changes():
    rig = Rig()
    rig.put(a := cluster("a", cpu=0), app := binding(replicas=50))
    for spare in range(1, 10):
        rig.run(100)
        rig.put(cluster("a", cpu=spare))
    rig.run()
    rig.restart()
    rig.run()
    assert (rig.writes["app"], len(rig.events)) == (1, 1)
    rig.patch(app, spec={"replicas": 60})
    rig.run()
    assert "needs 60 replicas" in condition(rig.get(app))["message"]
    rig.patch(a, spec={"taints": [{"key": "spot", "effect": "NoSchedule"}]})
    rig.run()
    assert outcome(rig, app) == "NoClusterFit"


def test_a_number_in_a_name_is_part_of_the_cause():
    first, second = (federated_quota("default", {"cpu": "0"}, f"team-{each}") for each in "12")
    rig = Rig()
    rig.put(cluster("a"), first, second, app := binding())
    rig.run()
    rig.delete(first)
    rig.run(301)
    assert "team-2" in condition(rig.get(app))["message"]


def test_a_failure_is_written_though_its_first_write_fails_while_it_is_woken():
    rig = Rig(Nodes(a=0))
    apps = [gpu_app(name) for name in "xyz"]
    rig.put(gpu_cluster("a", 0), *apps)
    rig.run(0.01)  # all three have failed, and their reports are under way
    lost = WriteEnded(rig.effects[-1], rig.get(apps[-1]), SERVER_ERROR)
    perform = rig.perform
    rig.perform = lambda write: lost if write is lost.write else perform(write)
    rig.put(gpu_cluster("a", 1))
    rig.engine.apply(rig.store.changes.popleft(), rig.now)
    rig.engine.step(rig.now)  # wakes all three, and dismisses the first
    rig.now += 0.1
    rig.run(5)
    assert [outcome(rig, app) for app in apps] == ["Unschedulable"] * 3


@pytest.mark.parametrize("priority", [0, 1000])
def test_a_crowd_that_fits_nowhere_holds_up_no_new_binding(priority):
    rig, rng = Rig(), random.Random(1)
    crowd = [gpu_app(f"waits-{number}", 100 + number, priority) for number in range(300)]
    rig.put(*(gpu_cluster(f"c{number}", 1) for number in range(10)), *crowd)
    rig.run(1)
    for second in range(70):
        rig.put(gpu_cluster(f"c{second % 10}", rng.randrange(4), cpu=rng.randrange(50, 150)))
        rig.put(new := binding(f"new-{second}"))
        rig.run(1)
        assert isinstance(outcome(rig, new), dict)
    names = [each["metadata"]["name"] for each in crowd]
    assert {(rig.decisions[name], rig.writes[name]) for name in names} == {(1, 1)}


def test_constant_waking_starves_neither_new_bindings_nor_the_last_that_wait():
    rig = Rig()
    rig.put(a := cluster("a", cpu=0), *(binding(f"waits-{number}") for number in range(400)))
    rig.run(12)
    rig.decisions.clear()
    rig.put(new := binding("new", cpu=0))
    for tick in range(12):
        rig.patch(a, metadata={"labels": {"tick": str(tick)}})
        rig.run(0.1)
    assert outcome(rig, new) == {"a": 1}
    assert len(rig.decisions) == 401


def test_an_estimator_is_asked_once_for_bindings_that_are_alike():
    rig = Rig(nodes := Nodes(a=0))
    rig.put(cluster("a"), *(gpu_app(f"waits-{number}", 8) for number in range(50)))
    rig.run()
    nodes.calls, nodes.free["a"] = 0, 7
    rig.put(cluster("a", cpu=101))
    rig.run()
    assert (nodes.calls, rig.decisions.total()) == (1, 50)


def test_room_that_only_a_resource_model_shows_wakes_too():
    def modelled(nodes):
        manifest = cluster("a", cpu=1)
        manifest["spec"]["resourceModels"] = [{"grade": 1, "ranges": [{"name": "cpu", "min": "4"}]}]
        manifest["status"]["resourceSummary"]["allocatableModelings"] = [
            {"grade": 1, "count": nodes}
        ]
        return manifest

    rig = Rig()
    rig.put(modelled(1), app := binding(replicas=2, cpu=4))
    rig.run()
    assert outcome(rig, app) == "Unschedulable"
    rig.put(modelled(2))
    rig.run()
    assert outcome(rig, app) == {"a": 2}


def test_room_under_a_later_affinity_wakes_too():
    terms = [{"affinityName": name, "clusterNames": [name]} for name in ("gone", "b")]
    rig = Rig()
    rig.put(cluster("b", cpu=0), app := binding(rules=placement(clusterAffinities=terms)))
    rig.run()
    assert outcome(rig, app) == "NoClusterFit"
    rig.put(cluster("b", cpu=1))
    rig.run()
    assert outcome(rig, app) == {"b": 1}


class Rejects:
    @hookimpl
    def select_clusters(self, binding):
        if binding.name == "broken":
            raise RuntimeError
        return Rejection("not today") if binding.name == "rejected" else None

    @hookimpl
    def assign_replicas(self, binding):
        lacking = {"unassigned": None, "elsewhere": 0, "garbled": "3"}
        return Rejection("no", lacking[binding.name]) if binding.name in lacking else None


@pytest.mark.parametrize(
    ("app", "cause"),
    [
        (binding(), None),
        (binding(replicas=8), Cause.ROOM),
        (cpu_job("job", 8), Cause.ROOM),
        (binding(rules=placement(clusterAffinity={"exclude": ["a"]})), Cause.CLUSTER),
        (binding(rules=placement(spread={"cluster": (2, 2)}), replicas=2), Cause.CLUSTER),
        (binding(replicas=3), Cause.QUOTA),
        (binding("rejected"), Cause.PLUGIN),
        (binding("broken"), Cause.FAULT),
        (binding("unassigned"), Cause.PLUGIN),
        (binding("elsewhere"), Cause.CLUSTER),
        (binding("garbled"), Cause.FAULT),
    ],
)
def test_a_decision_says_what_it_waits_for(app, cause):
    quota = federated_quota("default", {"cpu": "2"})
    assert decide(cluster("a", cpu=4), quota, app, plugins=[Rejects]).cause == cause


def test_a_member_that_is_known_to_be_away_is_no_reason_to_keep_trying():
    member = Followed(node("n", cpu=8))
    member.problem = "it is forbidden"
    rig, app = Rig(members={"a": member}), binding(cpu=8)
    rig.put(cluster("a", cpu=1), app)
    rig.run(120)
    assert (outcome(rig, app), rig.decisions["app"]) == ("Unschedulable", 1)
    member.problem = ""
    rig.engine.apply(RoomGained(["a"]), rig.now)
    rig.run()
    assert outcome(rig, app) == {"a": 1}


class BehindAnEstimator:
    """A member that answers, but whose changes send the scheduler no event."""

    table = None

    def __init__(self, member):
        self.member, self.pool, self.questions = member, self, 0

    def __getattr__(self, name):
        return getattr(self.member, name)

    def ask_capacity(self, run, demand, reservations, members):
        self.questions += 1
        return self.member.pool.ask_capacity(run, demand, reservations, {"a": self.member})


@pytest.mark.parametrize("leaving", ["deleted", "deleted before a restart", "scaled down"])
@pytest.mark.parametrize("seconds_to_end", [0.5, 30])
def test_room_is_found_when_pods_end_that_no_summary_ever_showed(leaving, seconds_to_end):
    member = Followed(node("n", cpu=8), ending := pod("n", cpu=8))
    rig = Rig(members={"a": (remote := BehindAnEstimator(member))})
    running = placed(binding("running", cpu=8, held={"a": 1}))
    rig.put(cluster("a", cpu=8), running, app := binding(cpu=8))
    rig.run()
    if leaving == "scaled down":
        rig.patch(running, spec={"replicas": 0})
    else:
        rig.delete(running)
    if restarts := int("restart" in leaving):
        rig.restart()
        rig.engine.apply(
            PodVisibilityChanged({"a"}), rig.now
        )  # as the live driver does at its start
    rig.run(seconds_to_end)
    assert outcome(rig, app) == "Unschedulable"
    member.delete(ending)
    rig.run(seconds_to_end + 1)
    assert outcome(rig, app) == {"a": 1}
    assert rig.decisions["app"] == 2 + restarts
    assert remote.questions < 15


@pytest.mark.parametrize("reads_templates", [False, True])
def test_a_crowd_that_has_not_been_tried_yet_holds_up_no_new_binding(reads_templates):
    rig = Rig(reads_templates=reads_templates)
    crowd = [binding(f"huge-{number}", cpu=1000) for number in range(1500)]
    rig.seconds_to_read = {each["metadata"]["name"]: 0.02 for each in crowd}
    rig.put(cluster("a"), *crowd, *(new := [binding(f"new-{number}") for number in range(5)]))
    rig.run(1)
    assert [outcome(rig, each) for each in new] == [{"a": 1}] * 5


def test_after_a_restart_a_new_binding_is_read_before_those_that_have_failed():
    rig = Rig(reads_templates=True)
    crowd = [binding(f"huge-{number}", cpu=1000) for number in range(400)]
    rig.put(cluster("a"), *crowd[:200], new := binding("new", suspension={"scheduling": True}))
    rig.put(*crowd[200:])
    rig.run(60)
    rig.seconds_to_read = {each["metadata"]["name"]: 0.1 for each in crowd}
    rig.patch(new, spec={"suspension": None})
    rig.restart()
    rig.run(1)
    assert outcome(rig, new) == {"a": 1}


def test_a_new_binding_passes_no_higher_priority_that_has_not_been_tried():
    rig = Rig()
    crowd = [gpu_app(f"huge-{number}", 100, priority=9) for number in range(400)]
    rig.put(gpu_cluster("a", 1), *crowd, high := gpu_app("high", priority=9), gpu_app("low"))
    rig.put(*(binding(f"new-{number}") for number in range(100)))
    rig.run(20)
    assert outcome(rig, high) == {"a": 1}


def test_a_long_line_that_moves_keeps_its_order():
    rig, apps = Rig(), [gpu_app(f"app-{number}") for number in range(60)]
    rig.put(gpu_cluster("a", 55), *apps)
    rig.run(10)
    assert [outcome(rig, each) for each in apps] == [{"a": 1}] * 55 + ["Unschedulable"] * 5
