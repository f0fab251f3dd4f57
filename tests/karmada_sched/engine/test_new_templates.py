"""A new template is checked until its pods can run, whoever leads and whatever can be seen."""

import pytest

from karmada_sched import hookimpl
from karmada_sched.engine.events import Failure, TemplateRead
from karmada_sched.testing import node, pod
from tests.karmada_sched.engine.jobs import job_cluster
from tests.karmada_sched.engine.living import BehindOurEstimator, Fleet, unbound
from tests.karmada_sched.member.followed import Followed

SSD = {"disk": "ssd"}
NEEDS_SSD = {"template": {"spec": {"nodeSelector": SSD}}}
BOTH = pytest.mark.parametrize("member", [Followed, BehindOurEstimator])


def with_ssds_on_b(*plugins, **options):
    fleet = Fleet(*plugins, sizes={"a": 8, "b": 8}, **options)
    fleet.members["b"].put(node("n", cpu=8, labels=SSD))
    return fleet


def service_on_both(*plugins, **options):
    fleet = with_ssds_on_b(*plugins, **options)
    app = fleet.service(replicas=4)
    fleet.live()
    return fleet, app


def fill_b(fleet):
    fleet.members["b"].put(filler := pod("n", cpu=6, name="filler"))
    return filler


def test_a_service_follows_its_new_template_and_keeps_its_pods_until_the_new_ones_run():
    fleet, app = service_on_both()
    fleet.edit(app, **NEEDS_SSD)
    fleet.run(60)
    assert fleet.shares(app) == {"a": 2, "b": 4}
    fleet.live()
    assert fleet.shares(app) == {"b": 4}
    assert "their spec has changed" in fleet.warnings()[0]


def test_a_move_for_a_new_template_that_is_not_written_is_tried_again():
    fleet, app = service_on_both()
    fleet.edit(app, **NEEDS_SSD)
    perform = fleet.perform

    def lose_the_race(write):
        if getattr(write, "warning", ""):
            fleet.failing[write.stored.binding.name] = Failure.SUPERSEDED
            fleet.perform = perform
        ended = perform(write)
        fleet.failing.clear()
        return ended

    fleet.perform = lose_the_race
    fleet.live(30)
    assert (fleet.perform, fleet.shares(app)) == (perform, {"b": 4})


def test_a_cluster_that_is_out_of_sight_is_checked_for_a_new_template_once_it_is_back():
    fleet, app = service_on_both()
    for ready in ("False", "True"):
        fleet.patch(job_cluster("a"), status={"conditions": [{"type": "Ready", "status": ready}]})
        if ready == "False":
            fleet.edit(app, **NEEDS_SSD)
        assert fleet.shares(app) == {"a": 2, "b": 2}
        fleet.live(30)
    assert fleet.shares(app) == {"b": 4}


def test_a_new_template_that_cannot_be_read_at_first_is_checked_once_it_can():
    fleet, app = service_on_both()
    read = fleet.store.read
    fleet.store.read = lambda each: TemplateRead(each, None, "timed out", is_lasting=False)
    fleet.edit(app, **NEEDS_SSD)
    fleet.live(5)
    fleet.store.read = read
    fleet.live(40)
    assert fleet.shares(app) == {"b": 4}


def test_a_new_image_moves_nothing_and_costs_no_decision():
    fleet, app = service_on_both()
    decisions = fleet.decisions.total()
    fleet.edit(app, template={"metadata": {"annotations": {"revision": "2"}}})
    fleet.live(300)
    assert (fleet.shares(app), fleet.decisions.total()) == ({"a": 2, "b": 2}, decisions)


@BOTH
def test_what_would_lose_its_state_stays_under_a_new_template(member):
    fleet = with_ssds_on_b(member=member)
    app = fleet.job(pods=2)
    fleet.live()
    fleet.edit(app, **NEEDS_SSD)
    fleet.live()
    assert fleet.shares(app) == {"a": 2}
    assert "It stays, since its work has begun" in fleet.warnings()[0]


def test_a_rescue_that_is_undone_is_tried_less_and_less_often():
    fleet, app = service_on_both()
    fleet.edit(app, **NEEDS_SSD)
    fleet.members["a"].put(unbound(cpu=1, labels=app.labels))
    app.status = lambda name: {"replicas": len(app.pods.get(name, ())), "readyReplicas": 2}
    fleet.live(7200, step=60)
    assert 2 <= sum("is undone" in message for _, message in fleet.events) <= 4


@BOTH
@pytest.mark.parametrize("restarts", [False, True])
def test_it_moves_when_room_comes_free(member, restarts):
    fleet, app = service_on_both(member=member)
    filler = fill_b(fleet)
    fleet.edit(app, **NEEDS_SSD)
    fleet.live(300)
    if restarts:
        fleet.restart()
    assert fleet.shares(app) == {"a": 2, "b": 2}
    fleet.members["b"].delete(filler)
    fleet.live(60)
    assert (fleet.shares(app), len(fleet.warnings())) == ({"b": 4}, 1)


@BOTH
def test_it_is_stranded_no_more_once_the_edit_is_taken_back(member):
    fleet, app = service_on_both(member=member)
    fill_b(fleet)
    fleet.edit(app, **NEEDS_SSD)
    fleet.live()
    assert list(fleet.marks(app)) == ["a"]
    fleet.edit(app, template={"spec": {"nodeSelector": None}})
    fleet.live(140)
    assert (fleet.marks(app), fleet.shares(app)) == ({}, {"a": 2, "b": 2})


def test_a_move_that_was_undone_is_tried_again():
    fleet, app = service_on_both()
    fleet.edit(app, **NEEDS_SSD)
    fleet.run(400)
    assert fleet.shares(app) == {"a": 2, "b": 2}
    fleet.live(300)
    assert fleet.shares(app) == {"b": 4}


def test_a_further_edit_after_a_move_was_undone_is_checked_at_once():
    fleet, app = service_on_both()
    fleet.edit(app, **NEEDS_SSD)
    fleet.run(320)
    fleet.edit(app, template={"spec": {"tolerations": [{"key": "new", "operator": "Exists"}]}})
    fleet.live()
    assert fleet.shares(app) == {"b": 4}


def test_an_edit_while_nobody_leads_is_checked():
    fleet, app = service_on_both()
    fleet.edit(app, **NEEDS_SSD)
    fleet.restart()
    fleet.live()
    assert fleet.shares(app) == {"b": 4}


def test_where_no_estimator_can_tell_its_stuck_pods_count_though_all_seem_ready():
    class OneSurgePod:
        @hookimpl
        def count_stuck_replicas(self):
            return {"a": 1}

    fleet, app = service_on_both(OneSurgePod, followed=False)
    fleet.edit(app, **NEEDS_SSD)
    fleet.run(130)
    assert fleet.shares(app) == {"a": 2, "b": 3}
    fleet.live(200)
    assert fleet.shares(app) == {"b": 4}


def test_a_service_whose_status_is_hidden_keeps_its_pods_until_the_new_ones_run():
    fleet, app = service_on_both(member=BehindOurEstimator)
    fleet.patch(app.binding, status={"aggregatedStatus": None})
    fleet.edit(app, **NEEDS_SSD)
    fleet.run(10)
    assert fleet.shares(app) == {"a": 2, "b": 4}


@BOTH
def test_one_that_suits_its_clusters_costs_one_write(member):
    fleet, app = service_on_both(member=member)
    writes = fleet.writes.total()
    fleet.edit(app, template={"spec": {"tolerations": [{"key": "new", "operator": "Exists"}]}})
    fleet.live(300)
    assert (fleet.writes.total(), fleet.next_due) == (writes + 1, float("inf"))
