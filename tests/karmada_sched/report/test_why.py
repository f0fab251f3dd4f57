"""The story of a workload in each state, with the scheduler's report and without it."""

import pytest

from karmada_sched import Later, hookimpl
from karmada_sched.engine.state.record import Forecast
from karmada_sched.engine.status import build
from karmada_sched.testing import binding, cluster, node, pod
from tests.helpers import GPU
from tests.karmada_sched.engine.objects import ONE, gpu_cluster, gpu_job, report, resized
from tests.karmada_sched.engine.rig import Rig
from tests.karmada_sched.engine.test_status_report import crowded
from tests.karmada_sched.engine.test_stranded import ONLY_A, picky
from tests.karmada_sched.member.followed import Followed
from tests.support.plane import federated_quota
from tests.support.status import story

either_way = pytest.mark.parametrize("with_report", [True, False])


def test_a_waiting_job_learns_who_holds_the_room_and_who_is_ahead():
    rig = crowded()
    rig.engine.state.records["default/second"].forecast = Forecast(rig.now + 1200.9, "", rig.now)
    rig.engine.state.records["default/first"].forecast = Forecast(None, "It waits.", rig.now)
    state, text = story(rig, gpu_job("second", 2))
    assert state == "waiting"
    assert f"It needs 2 pods with 2 {GPU} in all on one cluster" in text
    assert f"default/runs (priority 0) has reserved 8 {GPU} on a" in text
    assert "It is number 3 of 3" in text
    assert "Ahead of it: default/urgent (priority 9), default/first (priority 0)." in text
    assert "Preemption is off" in text
    assert f"a needs another 2 {GPU}" in text
    assert "It is expected to start in 20m" in text
    assert "No start can be given. It waits." in story(rig, gpu_job("first", 4))[1]


def test_the_nearest_miss_comes_first():
    def member(used):
        return Followed(node("n", resources={GPU: 8}), pod("n", resources={GPU: used}))

    rig = Rig(members={"a": member(7), "b": member(2), "c": member(5)})
    job = binding("train", ONE, components={"worker": (1, {GPU: 8})})
    rig.put(*(gpu_cluster(name, 8) for name in "abc"), cluster("d", taints=["x:NoSchedule"]), job)
    rig.run()
    lines = story(rig, job)[1].splitlines()
    assert [each[:2] for each in lines if each[1] == ":"] == ["b:", "c:", "a:", "d:"]
    assert f"b needs another 2 {GPU} to come free." in lines
    assert f"b needs a node with 8 {GPU} free." in lines
    assert "Fewer or smaller pods would help" in story(rig, job, with_report=False)[1]
    rig.put(huge := gpu_job("huge", 9))
    rig.run()
    assert f"b comes nearest, but has only 8 {GPU} in all" in story(rig, huge)[1]


def test_a_cluster_that_is_too_small_is_not_nearer_than_one_that_is_busy():
    rig = Rig()
    rig.put(gpu_cluster("large", 8), gpu_cluster("small", 4), gpu_job("runs", 6))
    rig.run()
    rig.put(job := gpu_job("job", 8))
    rig.run()
    text = story(rig, job)[1]
    assert f"large needs another 6 {GPU} to come free." in text
    assert "needs more nodes" not in text


def test_work_for_a_scheduler_that_does_not_answer_is_told_to_check_its_name():
    rig = Rig()
    rig.put(cluster("a"), app := binding(schedulerName="bacth"))
    rig.run()
    assert "Check that a scheduler named bacth runs" in story(rig, app, with_report=False)[1]


def test_a_binding_beyond_the_report_gets_a_true_answer(monkeypatch):
    monkeypatch.setattr(build, "MOST_LISTED", 6)
    rig = Rig()
    rig.put(cluster("a", cpu=1), *(binding(f"app-{n}", cpu=2) for n in range(9)))
    rig.run()
    state, text = story(rig, binding("app-8"))
    assert state == "waiting"
    assert "The report lists 6 of the 9 bindings that wait, and not this one" in text
    assert "a: room for 0 replicas" in text
    assert "Preemption is off" not in text


@pytest.mark.parametrize(
    ("args", "priority", "words"),
    [
        ({}, 0, "no work of a priority below 0 runs where it could go"),
        ({}, 5, "protected by minRunSeconds (1)"),
        ({"afterSeconds": 600, "urgentPriority": 99}, 5, "room may yet come free by itself"),
    ],
)
def test_it_says_why_nobody_is_evicted(args, priority, words):
    rig = Rig(enable="*,Preemption", args={"Preemption": args})
    rig.put(gpu_cluster("a", 8), gpu_job("runs", 8))
    rig.run()
    rig.put(waiter := gpu_job("waiter", 8, priority))
    rig.run()
    (line,) = (each for each in story(rig, waiter)[1].splitlines() if "makes no room" in each)
    assert words in line


@either_way
def test_a_victim_learns_for_whom_and_why_and_its_preemptor_whom_it_evicts(with_report):
    rig = Rig(enable="*,Preemption", args={"Preemption": {"minRunSeconds": 0}})
    rig.put(gpu_cluster("a", 8), victim := gpu_job("victim", 8))
    rig.run()
    full = gpu_cluster("a", 8)
    full["status"]["resourceSummary"]["allocated"] = {GPU: "8"}
    rig.put(full)
    rig.run(600)
    rig.put(urgent := gpu_job("urgent", 8, priority=9))
    rig.run()
    state, text = story(rig, victim, with_report=with_report, preemptor=urgent)
    assert state == "evicted"
    assert "It was evicted from a to make room for default/urgent." in text
    assert "default/urgent has priority 9, above its own 0." in text
    assert (f"default/urgent (priority 9) claims 8 {GPU} on a" in text) == with_report
    assert "It evicts default/victim." in story(rig, urgent, with_report=with_report)[1]


def test_an_eviction_by_karmada_names_its_producer():
    task = {"fromCluster": "a", "producer": "TaintManager", "reason": "TaintUntolerated"}
    rig = Rig()
    rig.put(cluster("a", taints=["down:NoExecute"]), app := binding(gracefulEvictionTasks=[task]))
    rig.run()
    state, text = story(rig, app)
    assert state == "evicted"
    assert "TaintManager is evicting it from a (TaintUntolerated)." in text
    assert "tolerates their taints" in text


@either_way
def test_held_work_gives_the_plugins_reason(with_report):
    class Approval:
        @hookimpl
        def hold_binding(self):
            return Later("nobody has approved it")

    rig = Rig(Approval)
    paused = binding("paused", suspension={"scheduling": True})
    rig.put(cluster("a"), app := binding(), paused)
    rig.run()
    state, text = story(rig, app, with_report=with_report)
    assert (state, "nobody has approved it" in text) == ("held", True)
    state, text = story(rig, paused, with_report=with_report)
    assert (state, "spec.suspension.scheduling" in text) == ("suspended", True)


@either_way
def test_a_cluster_scoped_binding_and_one_over_quota(with_report):
    rig = Rig()
    wide, over = binding("wide", namespace="", cpu=500), binding("over", replicas=2)
    rig.put(cluster("a"), federated_quota("default", {"cpu": "1"}), wide, over)
    rig.run()
    assert "It needs 1 pod with 500 cpu." in story(rig, wide, with_report=with_report)[1]
    assert "A higher quota would help" in story(rig, over, with_report=with_report)[1]


@either_way
def test_stranded_and_rescued_jobs(with_report):
    for sizes, expected, words in (
        ({"a": 8}, "stranded", "its pods on a were found not to start"),
        (None, "rescued", "It was rescued from a"),
    ):
        fleet = picky(sizes=sizes)
        app = fleet.job()
        fleet.live(200)
        state, text = story(fleet, app.binding, with_report=with_report)
        assert (state, words in text, "policy picky" in text) == (expected, True, True)


@either_way
def test_room_is_not_advised_on_the_only_member_that_it_may_use_while_it_avoids_that(with_report):
    fleet = picky()
    app = fleet.job()
    fleet.live(200)
    fleet.patch(app.binding, spec={"placement": {"clusterAffinity": ONLY_A["clusterAffinity"]}})
    fleet.job("filler", pods=4, cpu=2, rules=ONLY_A)
    fleet.live(10)
    text = story(fleet, app.binding, with_report=with_report)[1]
    assert "Mend what kept its pods from starting on a" in text
    for advice in ("a needs", "Fewer or smaller pods", "which nodes to add", "has reserved"):
        assert advice not in text


def test_room_is_advised_where_it_may_go_while_it_avoids_a_member_for_like_pods():
    fleet = picky()
    fleet.job()
    fleet.live(140)
    many = fleet.job("many", pods=4)
    fleet.live()
    text = story(fleet, many.binding)[1]
    assert "b needs another 1 cpu to come free." in text
    assert "It avoids a for up to 10 minutes" in text


def test_placed_running_and_growing():
    rig = Rig()
    rig.put(gpu_cluster("a", 8), job := gpu_job("job", 4))
    rig.run()
    state, text = story(rig, job)
    assert (state, "a has reported nothing on it yet" in text) == ("placed", True)
    report(rig, job, a={"running": 4, "failed": "many"})
    rig.run()
    state, text = story(rig, job)
    assert (state, "a reports 4 running." in text) == ("running", True)
    rig.patch(job, spec=resized(job, 20))
    rig.run()
    state, text = story(rig, job)
    assert (state, "It is placed on a (worker=4)" in text) == ("growing", True)


def of_kind(api_version, kind, status):
    """A rig in which a workload of 2 pods is placed, and its cluster reports this."""
    rig, app = Rig(), binding(replicas=2)
    app["spec"]["resource"] |= {"apiVersion": api_version, "kind": kind}
    rig.put(cluster("a", apis=[(api_version, kind)]), app)
    rig.run()
    report(rig, app, a=status)
    rig.run()
    return rig, app


@either_way
@pytest.mark.parametrize(
    ("kind", "status", "state", "words"),
    [
        ("batch/v1 Job", {"active": 2}, "running", "2 active (running, or about to)."),
        ("batch/v1 Job", {"active": 1, "succeeded": 5}, "running", "1 active"),
        ("batch/v1 Job", {"succeeded": 5}, "placed", "5 succeeded."),
        ("batch/v1 Job", {"active": "many"}, "placed", "no count of pods."),
        ("v1 Pod", {"phase": "Running"}, "running", "that it runs."),
        ("v1 Pod", {"phase": "Pending"}, "placed", "no count of pods."),
        (
            "kubeflow.org/v1 PyTorchJob",
            {"replicaStatuses": {"Worker": {"active": 2}}},
            "running",
            "that it runs.",
        ),
        ("ray.io/v1 RayCluster", {"readyWorkerReplicas": 1}, "running", "that it runs."),
        ("example.com/v1 Thing", {"readyReplicas": 1}, "running", "1 ready."),
    ],
)
def test_each_kind_is_said_to_run_by_its_own_status(with_report, kind, status, state, words):
    found, text = story(*of_kind(*kind.split(), status), with_report=with_report)
    assert (found, f"a reports {words}" in text) == (state, True)


def test_a_job_whose_active_pods_are_known_to_lack_nodes_does_not_run():
    fleet = picky(sizes={"a": 8})
    app = fleet.job()
    fleet.live(10)
    report(fleet, app.binding, a={"active": 2})
    assert story(fleet, app.binding)[0] == "placed"


def test_a_finished_job():
    fleet = picky(sizes={"b": 8})
    app = fleet.job()
    fleet.live(10)
    report(fleet, app.binding, b={"conditions": [{"type": "Complete", "status": "True"}]})
    fleet.run(30)
    state, text = story(fleet, app.binding)
    assert (state, "It has run to its end on b" in text) == ("finished", True)


def test_replicas_that_must_share_a_cluster_learn_what_that_lacks():
    member = Followed(node("n", resources={GPU: 8}), pod("n", resources={GPU: 5}))
    rig = Rig(members={"a": member})
    together = binding("together", ONE, replicas=4, resources={GPU: 1})
    spread = binding("spread", replicas=4, resources={GPU: 1})
    rig.put(gpu_cluster("a", 8), together, spread)
    rig.run()
    for words in (" in all on one cluster", f"a needs another 1 {GPU} to come free."):
        assert words in story(rig, together)[1]
        assert words not in story(rig, spread)[1]


def test_a_full_member_is_not_described_node_by_node():
    member = Followed(node("n", resources={GPU: 8}), pod("n", resources={GPU: 8}))
    rig = Rig(members={"a": member})
    rig.put(gpu_cluster("a", 8), job := gpu_job("job", 1))
    rig.run()
    assert f"It now has 0 {GPU} free." in story(rig, job)[1]
    assert f"It needs 1 pod with 1 {GPU}." in story(rig, job)[1]


@pytest.mark.parametrize(
    ("health", "words"),
    [
        ("Healthy", "a reports no count of pods."),
        ("Unhealthy", "a reports no count of pods, and Karmada finds it unhealthy."),
    ],
)
def test_a_job_without_pods_is_not_called_healthy(health, words):
    rig = Rig()
    rig.put(gpu_cluster("a", 8), job := gpu_job("job", 4))
    rig.run()
    rig.patch(job, status={"aggregatedStatus": [{"clusterName": "a", "health": health}]})
    assert words in story(rig, job)[1].splitlines()


def test_one_node_with_reserved_room_is_spoken_of_in_the_singular():
    rig = Rig(members={"a": Followed(node("n", resources={GPU: 8}))})
    rig.put(gpu_cluster("a", 8), gpu_job("runs", 8))
    rig.run()
    rig.put(job := gpu_job("job", 1))
    rig.run()
    assert f"1 node has the free {GPU} reserved" in story(rig, job)[1]
