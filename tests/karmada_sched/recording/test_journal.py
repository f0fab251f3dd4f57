"""What a recording says of each life, and what its replay makes of that."""

from functools import partial

import pytest

from karmada_sched.testing import (
    binding,
    cluster,
    deployment,
    node,
    placement,
    pod,
    policy,
    priority_class,
)
from tests.helpers import ONE_CLUSTER
from tests.karmada_sched.engine.jobs import DONE, binding_of, job, job_cluster
from tests.karmada_sched.recording.rig import Rig, reporting
from tests.support.plane import federated_quota

ONE = placement("aggregated", spread=ONE_CLUSTER)
A, B = job_cluster("a", cpu=4), job_cluster("b", cpu=3)
a_job = partial(binding_of, job(), ONE)
a_service = partial(binding, "web", ONE, replicas=2)
WEB = deployment("web", replicas=2)


@pytest.fixture
def rig(tmp_path):
    return Rig(tmp_path, A, B, resources=[job(), WEB])


def down(manifest):
    taints = [{"key": "cluster.karmada.io/not-ready", "effect": "NoSchedule"}]
    return manifest | {"spec": {"taints": taints}, "status": {}}


@pytest.mark.parametrize(
    ("statuses", "times"),
    [
        ([{"active": 1}, {"active": 2}], {"starts-in": "20s", "runs-for": "60s"}),
        (
            [{"active": 2, "ready": 0}, {"active": 2, "ready": 2}],
            {"starts-in": "10s", "runs-for": "60s"},
        ),
        ([{}, {}], {"runs-for": "80s"}),
    ],
    ids=["as Karmada reports a Job", "with a wait for nodes", "too quick for its status"],
)
def test_a_run_time_is_from_the_start_to_the_end(rig, statuses, times):
    placed = a_job(held={"a": 2})
    rig.put(5, a_job())
    rig.put(20, placed)
    rig.put(30, reporting(placed, a=statuses[0]))
    rig.put(40, reporting(placed, a=statuses[1]))
    assert rig.times() == {"app-job": {"arrives-at": "5s"}}

    rig.put(100, reporting(placed, a=DONE))
    rig.delete(500, placed)
    assert rig.times() == {"app-job": {"arrives-at": "5s", **times}}
    assert not rig.warnings


def test_an_evicted_job_has_the_time_of_its_last_run(rig):
    rig.put(1, reporting(a_job(held={"a": 2}), a={"active": 2}))
    rig.put(50, a_job())
    rig.put(60, reporting(a_job(held={"b": 2}), b={"active": 2}))
    rig.put(160, reporting(a_job(held={"b": 2}), b=DONE))
    assert rig.times()["app-job"] == {"arrives-at": "1s", "runs-for": "100s"}


def test_a_service_that_has_moved_lasts_until_it_is_deleted(rig):
    rig.put(1, reporting(a_service(held={"a": 2}), a={"readyReplicas": 2}))
    rig.put(90, reporting(a_service(held={"b": 2}), b={"readyReplicas": 2}))
    rig.delete(100, a_service())
    assert rig.replay()["web"].finished == 100


@pytest.mark.parametrize(
    "stored", [a_service(), reporting(a_service(held={"a": 2}), a={"readyReplicas": 1})]
)
def test_what_is_deleted_before_it_starts_gets_no_run_time(rig, stored):
    rig.put(1, stored)
    rig.delete(9, stored)
    assert rig.times() == {"web": {"arrives-at": "1s", "deleted-at": "9s"}}


def test_a_rescaled_service_is_rescaled_in_the_replay(rig):
    rig.put(1, reporting(a_service(held={"a": 2}), a={"readyReplicas": 2}))
    rig.put(10, a_service(replicas=4, held={"a": 2}))
    rig.put(11, a_service(replicas=4, held={"a": 4}))
    rig.put(20, a_service(replicas=1, held={"a": 4}))
    rig.put(21, a_service(replicas=1, held={"a": 1}))
    rig.delete(30, a_service())
    web = rig.replay()["web"]
    assert web.placements == ((1, {"a": 2}), (11, {"a": 4}), (21, {"a": 1}))
    assert (rig.times()["web"]["runs-for"], rig.warnings) == ("29s", [])


def test_each_namesake_is_a_workload_of_its_own(rig):
    for now, uid in ((1, "first"), (10, "second"), (30, "third")):
        stored = a_job(held={"a": 2})
        stored["metadata"]["uid"] = uid
        rig.put(now, stored)
    assert {name: (each.arrived, each.finished) for name, each in rig.replay().items()} == {
        "app-job": (1, 10),
        "app-job.2": (10, 30),
        "app-job.3": (30, None),
    }


def test_a_suspended_workload_arrives_when_it_is_let_go(rig):
    rig.put(1, a_job(suspension={"scheduling": True}))
    rig.put(7, a_job())
    assert rig.times() == {"app-job": {"arrives-at": "7s"}}


@pytest.mark.parametrize("has_nodes", [True, False])
def test_what_runs_at_the_start_counts_once_and_frees_its_room(tmp_path, has_nodes):
    half_full = job_cluster("a", cpu=4)
    half_full["status"]["resourceSummary"]["allocated"] = {"cpu": "2", "pods": "2"}
    running = reporting(a_service(held={"a": 2}), a={"readyReplicas": 2})
    done = reporting(a_job(held={"a": 2}), a=DONE)
    rig = Rig(tmp_path, half_full, running, done, resources=[job(), WEB])
    rig.put(1, binding("fits", ONE, replicas=2))
    rig.put(2, binding("waits", ONE, replicas=2))
    rig.delete(50, running)
    labels = WEB["spec"]["template"]["metadata"]["labels"]
    dump = [node("n", cpu=4), *(pod("n", cpu=1, labels=labels) for _ in range(2))]
    replay = rig.replay(members={"a": dump} if has_nodes else {})
    assert {name: each.started for name, each in replay.items()} == {
        "web": 0,
        "fits": 1,
        "waits": 50,
    }


def test_those_that_wait_at_the_start_keep_their_order(tmp_path):
    waiting = [binding(name, ONE, replicas=4) for name in ("new", "old")]
    for each, year in zip(waiting, (2026, 2025), strict=True):
        each["metadata"]["creationTimestamp"] = f"{year}-01-01T00:00:00Z"
    replay = Rig(tmp_path, A, *waiting).replay()
    assert (replay["old"].started, replay["new"].started) == (0, None)


def test_clusters_go_down_come_back_join_and_leave(tmp_path):
    rig = Rig(tmp_path, A, down(B))
    for now, each in ((10, down(A)), (15, A), (20, B), (30, down(A)), (40, cluster("c", cpu=9))):
        rig.put(now, each)
    rig.delete(50, B)
    assert rig.times("cluster") == {
        "a": {"down-at": "10s,30s", "down-for": "5s"},
        "b": {"down-at": "0s,50s", "down-for": "20s"},
        "c": {"down-at": "0s", "down-for": "40s"},
    }
    assert rig.joined == ["b", "c"]
    rig.put(1, binding("large", ONE, replicas=9))
    rig.put(31, binding("small", ONE))
    replay = rig.replay(until=45)
    assert replay["large"].placements == ((40, {"c": 9}),)
    assert replay["small"].placements == ((31, {"b": 1}),)


def test_quotas_and_priorities_hold_in_the_replay(tmp_path):
    quota = federated_quota("default", {"cpu": "2"}) | {"status": {"overallUsed": {"cpu": "2"}}}
    running = reporting(a_service(held={"a": 2}), a={"readyReplicas": 2})
    rig = Rig(tmp_path, A, B, quota, running)
    rig.put(1, binding("low", ONE, replicas=2))
    rig.put(2, binding("high", ONE, replicas=2, priority=5))
    rig.delete(10, running)
    replay = rig.replay()
    assert (replay["high"].started, replay["low"].started) == (10, None)


def test_a_policy_that_is_given_to_the_replay_applies(rig):
    stored = a_service()
    stored["metadata"]["annotations"] = {
        "propagationpolicy.karmada.io/name": "mine",
        "propagationpolicy.karmada.io/namespace": "default",
    }
    rig.put(1, stored)
    to_b = policy(ONE | {"clusterAffinity": {"clusterNames": ["b"]}}, name="mine")
    assert rig.replay()["web"].clusters == {"a": 2}
    assert rig.replay(to_b)["web"].clusters == {"b": 2}


@pytest.mark.parametrize(
    ("change", "warning"),
    [
        (a_service(priority=3), "default/web: its pods or its rules have changed"),
        (job_cluster("a", cpu=8), "cluster a: its nodes have changed"),
        (job_cluster("a", cpu=4, taints=["drain:NoExecute"]), "cluster a: its taints have changed"),
        (federated_quota("default", {"cpu": "1"}), "default/compute: has come, changed or gone"),
        (priority_class("meek", 5) | {"preemptionPolicy": "Never"}, "only some classes of its"),
        (binding("other"), "default/other: its Deployment is gone"),
        (binding("odd", replicas="many"), "default/odd: is malformed"),
    ],
)
def test_what_the_replay_cannot_follow_is_named(tmp_path, change, warning):
    rig = Rig(tmp_path, A, a_service(), priority_class("bold", 5), resources=[WEB])
    rig.put(1, change)
    assert warning in rig.warnings[0]


def test_many_cases_of_one_problem_do_not_crowd_out_the_others(rig):
    for number in range(10):
        rig.put(1, binding(f"unread-{number}"))
    assert len(rig.warnings) == 3


def test_a_job_that_is_evicted_just_after_its_end_does_not_arrive_again(rig):
    rig.put(1, reporting(a_job(held={"a": 2}), a={"active": 2}))
    rig.put(10, reporting(a_job(held={"a": 2}), a=DONE))
    rig.put(11, reporting(a_job(), a=DONE))
    assert rig.times() == {"app-job": {"arrives-at": "1s", "runs-for": "9s"}}
