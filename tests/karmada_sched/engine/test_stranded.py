"""Pods that do not start are reported, rescued where that loses nothing, and learnt from."""

import pytest
from prometheus_client import CollectorRegistry

import karmada_sched
from karmada_sched import ReplicaRequest, Workload, hookimpl
from karmada_sched.engine.events import TemplateRead
from karmada_sched.engine.options import DeschedulingRules
from karmada_sched.live.metrics import SchedulerMetrics, SchedulerObserver
from karmada_sched.testing import cluster, deployment, placement, policy
from tests.karmada_sched.engine.jobs import call_off_drain, drain, job_cluster
from tests.karmada_sched.engine.living import (
    NO_NODE,
    App,
    BehindKarmadasEstimator,
    Fleet,
    refusal,
    unbound,
)
from tests.karmada_sched.engine.objects import ONE
from tests.support.plane import condition

TERMS = [{"affinityName": name, "clusterNames": [name]} for name in "ab"]
ONLY_A = placement(clusterAffinity={"clusterNames": ["a"]})


def picky(*plugins, sizes=None, **options):
    """`a` has the most room, and refuses every pod."""
    fleet = Fleet(*plugins, sizes=sizes or {"a": 8, "b": 4}, **options)
    fleet.refuses = lambda name, _: name == "a"
    return fleet


@pytest.mark.parametrize("followed", [True, False])
@pytest.mark.parametrize(
    "rules",
    [
        None,
        placement("duplicated", spread={"cluster": (1, 1)}),
        placement("duplicated", clusterAffinities=TERMS),
        placement({"a": 1, "b": 1}, clusterAffinities=TERMS),
    ],
)
def test_a_job_that_is_refused_runs_on_another_cluster(rules, followed):
    fleet = picky(followed=followed)
    app = fleet.job(**{"rules": rules} if rules else {})
    fleet.live(110)
    assert (fleet.shares(app), fleet.warnings()) == ({"a": 1}, [])
    fleet.live(70)
    assert fleet.shares(app) == {"b": 1}
    (warning,) = fleet.warnings()
    assert ("denied by the policy picky" in warning) == followed
    assert "1 of its pods has not started on a" in warning
    writes = fleet.writes.total()
    fleet.live(2000, step=100)
    assert fleet.writes.total() == writes


def stuck_on_a(app_of, *plugins, **options):
    """Of its four pods on `a`, one finds no node. `b` has room only afterwards."""
    fleet = Fleet(*plugins, sizes={"a": 8, "b": 8}, **options)
    fleet.delete(job_cluster("b"))
    app = app_of(fleet)
    fleet.run()
    fleet.put(job_cluster("b"))
    fleet.sizes["a"] = 3
    fleet.members["a"].put(unbound(cpu=1, labels=app.labels, name="stuck"))
    return fleet, app


def test_only_the_replicas_that_never_ran_move():
    fleet, app = stuck_on_a(lambda each: each.service(replicas=4))
    fleet.live(135)
    assert fleet.shares(app) == {"a": 3, "b": 1}
    assert NO_NODE in fleet.warnings()[0]
    assert len(app.pods["a"]) == 3


def test_the_descheduler_does_not_take_them_again():
    class Stale:
        @hookimpl
        def count_stuck_replicas(self):
            return {"a": 1} if fleet.warnings() else {}

    rules = DeschedulingRules(descheduling_interval=20)
    fleet, app = stuck_on_a(lambda each: each.service(replicas=4), Stale, descheduling=rules)
    app.status = lambda _: {"replicas": 4, "readyReplicas": 0}
    fleet.live(135)
    fleet.members["a"].delete(unbound(name="stuck"))
    fleet.live(200)
    assert fleet.shares(app) == {"a": 3, "b": 1}


CLAIM = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]


@pytest.mark.parametrize(
    ("app_of", "why"),
    [
        (lambda each: each.job(pods=4), "its work has begun"),
        (lambda each: each.service(replicas=4, volumes=CLAIM), "it has volumes"),
        (lambda each: each.service(replicas=4, rules=ONLY_A), "no other cluster"),
    ],
)
def test_what_would_lose_something_stays_and_says_why_once(app_of, why):
    fleet, app = stuck_on_a(app_of)
    fleet.live(300)
    fleet.restart()
    fleet.live(300)
    assert fleet.shares(app) == {"a": 4}
    (warning,) = fleet.warnings()
    assert f"It stays, since {why}" in warning


def test_a_new_leader_does_not_take_a_job_that_backs_off_for_one_that_never_began():
    fleet = Fleet(sizes={"a": 8, "b": 4})
    app = fleet.job()
    fleet.live()
    fleet.end_pod(app, "a")
    fleet.deliver()
    app.status = lambda _: {"failed": 1}
    fleet.report(app)
    fleet.restart()
    fleet.run(600)
    assert (fleet.shares(app), fleet.warnings()) == ({"a": 1}, [])


@pytest.mark.parametrize("rules", [placement({"a": 1, "b": 1}), placement("duplicated")])
def test_a_placement_that_the_policy_demands_stays(rules):
    fleet = picky()
    app = fleet.service(rules=rules)
    fleet.live()
    before = fleet.shares(app)
    fleet.live(300)
    assert (fleet.shares(app), len(fleet.warnings())) == (before, 1)


def test_a_divided_jobs_share_that_never_began_moves_whole():
    fleet = picky(sizes={"a": 8, "b": 8, "c": 2})
    app = fleet.job(pods=2, completions=8, rules=placement())
    fleet.live(140)
    assert fleet.shares(app) == {"b": 1, "c": 1}


@pytest.mark.parametrize("pause", [{"dispatching": True}, {"scheduling": True}])
def test_what_is_suspended_is_left_alone(pause):
    fleet = picky()
    app = fleet.job()
    fleet.run()
    fleet.patch(app.binding, spec={"suspension": pause})
    fleet.live(300)
    assert (fleet.shares(app), fleet.warnings()) == ({"a": 1}, [])


def test_it_is_rescued_when_room_comes_free():
    fleet = picky(sizes={"a": 8, "b": 1})
    filler = fleet.job("filler", rules=placement(clusterAffinity={"clusterNames": ["b"]}))
    app = fleet.job()
    fleet.live(1000, step=20)
    assert fleet.shares(app) == {"a": 1}
    fleet.end_pod(filler, "b", succeeds=True)
    fleet.live(100)  # by now, the tries are a tenth of its wait apart
    assert (fleet.shares(app), len(fleet.warnings())) == ({"b": 1}, 1)


@pytest.mark.parametrize("restarts", [False, True])
def test_others_of_its_shape_avoid_that_member_for_a_while(restarts):
    fleet = picky()
    fleet.job()
    fleet.live(140)
    fleet.refuses = lambda *_: False
    if restarts:
        fleet.restart()
    alike, larger = fleet.job("alike"), fleet.job("larger", cpu=2)
    many = fleet.job("many", pods=4)
    fleet.live()
    assert [fleet.shares(each) for each in (alike, larger, many)] == [{"b": 1}, {"a": 1}, {}]
    message = condition(fleet.get(many.binding))["message"]
    assert "of default/job-job, did not start there" in message
    fleet.live(600, step=20)
    assert fleet.shares(many) == {"a": 4}


def test_pods_that_start_after_all_end_that():
    fleet = picky()
    app = fleet.job(rules=ONLY_A)
    fleet.live(140)
    assert list(fleet.marks(app)) == ["a"]
    fleet.refuses = lambda *_: False
    other = fleet.job("other", pods=5)
    fleet.live()
    assert (fleet.marks(app), fleet.shares(other)) == ({}, {"a": 5})


def test_where_all_refuse_it_each_is_tried_less_and_less_often():
    fleet = picky()
    fleet.refuses = lambda *_: True
    app = fleet.job()
    fleet.live(20_000, step=200)
    assert 4 <= fleet.marks(app)["a"]["times"] <= 6


def test_outcomes_are_counted_and_starts_are_timed():
    fleet, registry = picky(), CollectorRegistry()
    observer, carry_out = (
        SchedulerObserver(SchedulerMetrics(registry), fleet.engine),
        fleet.carry_out,
    )
    fleet.carry_out = lambda effect: (observer.stepped([effect], 0), carry_out(effect))
    fleet.job()
    fleet.live(160)
    for outcome in ("started", "stranded", "rescued"):
        assert (
            registry.get_sample_value("karmada_sched_placements_total", {"outcome": outcome}) == 1
        )
    assert 0 < registry.get_sample_value("karmada_sched_pod_start_duration_seconds_sum") < 10


def test_a_demanded_placement_without_room_is_called_stranded():
    objects = cluster("a", cpu=2), deployment(replicas=6), policy(placement("duplicated"))
    (decision,) = karmada_sched.schedule(*objects)
    assert (decision.scheduled, decision.stranded) == (True, "a gets 6 and has room for 2")
    fleet = Fleet(sizes={"a": 2})
    fleet.service(replicas=6, rules=placement("duplicated"))
    fleet.run()
    assert "a gets 6 and has room for 2" in fleet.warnings()[0]


def test_a_cluster_that_it_has_not_tried_goes_before_one_that_has_refused_it():
    fleet = picky(sizes={"a": 8, "b": 6, "c": 1})
    fleet.delete(job_cluster("c"))
    app = fleet.job()
    fleet.refuses = lambda *_: True
    fleet.live(300)
    fleet.patch(job_cluster("a"), spec={"taints": [{"key": "closed", "effect": "NoSchedule"}]})
    fleet.live(1000, step=100)
    fleet.put(job_cluster("a", cpu=8), job_cluster("c", cpu=1))
    fleet.live(200)
    assert fleet.shares(app) == {"c": 1}


NOT_APPLIED = {"aggregatedStatus": [{"clusterName": "a", "appliedMessage": "field is immutable"}]}
BETWEEN_PODS = {"aggregatedStatus": [{"clusterName": "a", "status": {"active": 0}}]}


@pytest.mark.parametrize("status", [NOT_APPLIED, BETWEEN_PODS])
@pytest.mark.parametrize("sight", ["estimator", "summary"])
def test_a_job_that_has_run_is_not_moved_when_its_status_shows_no_pod(sight, status):
    fleet = Fleet(
        sizes={"a": 8, "b": 4}, followed=sight == "estimator", member=BehindKarmadasEstimator
    )
    app = fleet.job()
    fleet.live(60)
    fleet.patch(app.binding, status=status)
    fleet.run(200)
    assert (fleet.shares(app), fleet.warnings()) == ({"a": 1}, [])
    if status is NOT_APPLIED:  # Karmada then gives no status, so a new leader knows nothing
        fleet.restart()
        fleet.run(200)
        (warning,) = fleet.warnings()
        assert fleet.shares(app) == {"a": 1}
        assert "field is immutable. It stays" in warning


def stays_under_an_apply_error(fleet, app):
    fleet.patch(app.binding, status=NOT_APPLIED)
    fleet.run(300)
    return list(fleet.shares(app)) == ["a"]


def test_a_job_that_is_placed_back_after_a_drain_has_begun_there():
    fleet = Fleet(sizes={"a": 8, "b": 4}, followed=False)
    fleet.delete(job_cluster("b"))
    app = fleet.job()
    fleet.live()
    fleet.patch(app.binding, status=NOT_APPLIED)
    drain(fleet, "a", app.binding)
    fleet.run()
    call_off_drain(fleet, "a")
    fleet.run()
    fleet.put(job_cluster("b"))
    assert stays_under_an_apply_error(fleet, app)


def test_a_new_leader_knows_that_a_job_has_begun_where_it_was_once_rescued_from():
    fleet = picky(followed=False)
    app = fleet.job()
    fleet.live(800, step=20)
    fleet.refuses = lambda *_: False
    fleet.delete(job_cluster("b"))
    fleet.live(100)
    assert app.pods["a"]
    fleet.put(job_cluster("b"))
    fleet.patch(app.binding, status=NOT_APPLIED)
    fleet.restart()
    assert stays_under_an_apply_error(fleet, app)


def test_a_new_leader_knows_that_a_part_of_a_stranded_job_has_begun_since():
    fleet = picky(followed=False)
    fleet.delete(job_cluster("b"))
    app = fleet.job(pods=2)
    fleet.live(140)
    fleet.refuses, fleet.sizes["a"] = lambda *_: False, 1
    fleet.live()
    fleet.patch(app.binding, status=NOT_APPLIED)
    fleet.put(job_cluster("b"))
    fleet.restart()
    assert stays_under_an_apply_error(fleet, app)


def test_a_kind_whose_status_counts_no_pods_may_have_begun_once_it_had_one():
    class Trainers:
        @hookimpl
        def interpret_workload(self, manifest):
            return Workload(1, ReplicaRequest.from_template(manifest.at("spec.template")))

    fleet, kind = Fleet(Trainers, sizes={"a": 8, "b": 4}, followed=False), ("x.io/v1", "Trainer")
    fleet.put(*(cluster(name, cpu=size, apis=[kind]) for name, size in fleet.sizes.items()))
    app = fleet.add(App(deployment() | {"apiVersion": kind[0], "kind": kind[1]}, ONE, 1, 1))
    app.status = lambda _: {"phase": "Training"}
    fleet.live()
    assert stays_under_an_apply_error(fleet, app)


def test_a_rescue_is_tried_again_once_the_template_can_be_read():
    fleet = picky(followed=False)
    read = fleet.store.read
    fleet.store.read = lambda each: TemplateRead(each, None, "timed out", is_lasting=False)
    app = fleet.job()
    fleet.live(60)
    fleet.run(1000)
    assert "its template is not known" in fleet.warnings()[0]
    fleet.store.read = read
    fleet.run(100)
    assert "a" not in fleet.shares(app)


def test_a_rescue_is_tried_again_once_the_policy_allows_another_cluster():
    fleet = picky()
    app = fleet.job(rules=ONLY_A)
    fleet.live(60)
    fleet.run(400)
    fleet.patch(app.binding, spec={"placement": {"clusterAffinity": None}})
    fleet.run(100)
    assert "a" not in fleet.shares(app)


@pytest.mark.parametrize("is_readable", [True, False])
def test_claims_that_may_hold_data_are_not_left_behind(is_readable):
    fleet, database = picky(followed=False), deployment("db") | {"kind": "StatefulSet"}
    database["spec"]["volumeClaimTemplates"] = [{"metadata": {"name": "data"}, "spec": {}}]
    fleet.put(
        *(cluster(n, cpu=s, apis=[("apps/v1", "StatefulSet")]) for n, s in fleet.sizes.items())
    )
    app = fleet.add(App(database, ONE, 1, 1))
    if not is_readable:
        fleet.delete(database)
    fleet.live(400, step=20)
    assert (fleet.shares(app), len(fleet.warnings())) == ({"a": 1}, 1)


def test_one_broken_job_does_not_close_the_fleet_to_others_of_its_shape():
    fleet = picky()
    fleet.refuses = lambda _, app: app.name == "broken"
    fleet.job("broken")
    for number in range(8):
        fleet.live(300 * (number + 1), step=100)
        healthy = fleet.job(f"healthy-{number}", cpu=1)
        fleet.live()
        shares = fleet.shares(healthy)
        assert len(shares) == 1
        fleet.end_pod(healthy, *shares, succeeds=True)


def test_a_member_that_comes_back_gets_the_full_time():
    fleet = Fleet(sizes={"a": 8, "b": 4})
    app = fleet.job()
    fleet.run()
    for ready, seconds in (("False", 230), ("True", 60)):
        fleet.patch(job_cluster("a"), status={"conditions": [{"type": "Ready", "status": ready}]})
        fleet.run(seconds)
    fleet.patch(app.binding, status=BETWEEN_PODS)
    fleet.run()
    assert (fleet.shares(app), fleet.warnings()) == ({"a": 1}, [])


def test_another_workloads_refusal_does_not_strand_a_service_that_has_shrunk():
    fleet = Fleet(sizes={"a": 8})
    app = fleet.service(replicas=4)
    fleet.live()
    fleet.members["a"].put(refusal("web-canary-5d9f"))
    app.wants = lambda *_: 2
    fleet.live(200)
    assert not fleet.warnings()
    fleet.members["a"].put(refusal("web-5d9f"))
    fleet.live(300)
    assert fleet.warnings()


def test_a_deployment_that_is_created_paused_is_left_alone():
    fleet, resource = Fleet(sizes={"a": 8, "b": 4}), deployment()
    resource["spec"]["paused"] = True
    fleet.add(App(resource, ONE, 1, 1))
    fleet.run(400)
    assert not fleet.warnings()


def test_what_cannot_move_is_tried_less_and_less_often_while_room_changes():
    fleet = picky()
    fleet.service(rules=ONLY_A)
    fleet.live(3600, step=15)
    assert fleet.decisions.total() < 50
