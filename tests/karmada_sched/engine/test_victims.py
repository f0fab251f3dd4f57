"""What a preemption takes from its victims, on a live engine whose member is followed."""

import pytest

from karmada_sched import hookimpl
from karmada_sched.engine.events import RoomGained
from karmada_sched.testing import binding, cluster, deployment, node, pod
from tests.karmada_sched.engine.jobs import DONE, JOB, binding_of, job, job_cluster
from tests.karmada_sched.engine.objects import ONE, outcome, placed, report
from tests.karmada_sched.engine.rig import START, Rig
from tests.karmada_sched.member.followed import Followed
from tests.support.plane import condition, shares

ON = "*,Preemption"


def urgent_job(cpu):
    return binding("urgent", ONE, components={"w": (1, {"cpu": cpu})}, priority=9)


class OnlyForUrgent:
    @hookimpl
    def protect_victims(self, binding):
        return None if binding.name == "urgent" else lambda _: "a rule"


def summary(cpu, name="a"):
    """Of a full cluster."""
    found = cluster(
        name, cpu=cpu, apis=[JOB, ("apps/v1", "Deployment"), ("batch.volcano.sh/v1alpha1", "Job")]
    )
    found["status"]["resourceSummary"]["allocated"] = {"cpu": str(cpu)}
    return found


def serving(**nodes):
    """A service has a replica of one CPU for each that the nodes have."""
    pods = [
        pod(name, cpu=1, name=f"{name}-{n}", labels={"app": "web"})
        for name, cpu in nodes.items()
        for n in range(cpu)
    ]
    member = Followed(*(node(name, cpu=cpu) for name, cpu in nodes.items()), *pods)
    rig = Rig(enable=ON, members={"a": member}, reads_templates=True)
    web = deployment("web", replicas=len(pods))
    app = placed(binding_of(web, replicas=len(pods), held={"a": len(pods)}))
    rig.put(cluster("a"), web, app)
    rig.run()
    return rig, member, app, pods


def end(rig, member, *pods):
    member.delete(*pods)
    rig.engine.apply(RoomGained(["a"]), rig.now)
    rig.run(30)


def test_a_service_gives_up_one_replica_and_gets_it_back_whoever_leads():
    rig, member, app, pods = serving(n0=4)
    rig.put(urgent := urgent_job(1))
    rig.run()
    rig.restart()
    rig.run()
    assert (shares(rig.get(app)), shares(rig.get(urgent))) == ({"a": 3}, {})
    assert "gracefulEvictionTasks" not in rig.get(app)["spec"]
    assert "preempted from a by default/urgent" in condition(rig.get(app))["message"]
    end(rig, member, pods[0])
    assert (shares(rig.get(app)), outcome(rig, urgent)) == ({"a": 3}, {"a": 0})
    rig.delete(urgent)
    rig.run(30)
    assert outcome(rig, app) == {"a": 4}


def test_it_gives_up_one_more_if_the_member_has_freed_the_wrong_node():
    rig, member, app, pods = serving(n0=2, n1=2)
    rig.put(urgent := urgent_job(2))
    rig.run()
    assert shares(rig.get(app)) == {"a": 2}
    end(rig, member, pods[0], pods[2])
    assert shares(rig.get(app)) == {"a": 1}
    end(rig, member, pods[3])
    assert outcome(rig, urgent) == {"a": 0}


@pytest.mark.parametrize("freed", [0, 1])
def test_the_first_node_that_is_freed_goes_to_the_preemptor_whichever_it_has_claimed(freed):
    """The member would spread another's pods over the claimed node too, once that is free."""
    pods = [pod(name, cpu=2, labels={"job-name": "low"}) for name in ("n0", "n1")]
    member = Followed(node("n0", cpu=2), node("n1", cpu=2), *pods)
    rig = Rig(OnlyForUrgent, enable=ON, members={"a": member}, reads_templates=True)
    low = job("low", template=deployment("low", cpu=2)["spec"]["template"])
    rig.put(summary(4), low, placed(binding_of(low, ONE, cpu=2, held={"a": 2})))
    rig.put(earlier := binding("earlier", ONE, replicas=2, cpu=1, priority=9))
    rig.run()
    rig.put(urgent := urgent_job(2))
    rig.run()
    end(rig, member, pods[freed])
    assert (outcome(rig, urgent), shares(rig.get(earlier))) == ({"a": 0}, {})


def running(name, on, cpu, pods=1, **options):
    """A Job, its binding, and a member with a node for each of its pods."""
    resource = job(name, pods, template=deployment(name, cpu=cpu)["spec"]["template"])
    held = placed(binding_of(resource, ONE, replicas=pods, cpu=cpu, held={on: pods}, **options))
    own = [pod(f"n{n}", cpu=cpu, labels={"job-name": name}) for n in range(pods)]
    member = Followed(*(node(f"n{n}", cpu=cpu) for n in range(pods)), *own)
    return [summary(cpu * pods, on), resource, held], member, own


def test_an_older_claim_on_another_cluster_gets_none_of_the_room_that_victims_leave():
    on_a, a, pods = running("low", "a", 2, pods=2)
    on_b, b, _ = running("stays", "b", 2, priority=10)
    options = {"members": {"a": a, "b": b}, "reads_templates": True}
    rig = Rig(OnlyForUrgent, enable=f"{ON},StarvationGuard", **options)
    rig.put(*on_b, patient := binding("patient", ONE, cpu=2, priority=9))
    rig.run(700)
    assert '"b"' in rig.get(patient)["metadata"]["annotations"]["karmada-sched/claim"]
    rig.put(*on_a, urgent := binding("urgent", ONE, replicas=2, cpu=2, priority=9))
    rig.run(10)
    for each in pods:
        end(rig, a, each)
    assert (shares(rig.get(urgent)), shares(rig.get(patient))) == ({"a": 2}, {})


def test_nobody_goes_if_the_victims_on_another_cluster_leave_room_for_two():
    on_a, a, pods = running("large", "a", 5)
    on_b, b, _ = running("small", "b", 2)
    rig = Rig(enable=ON, members={"a": a, "b": b}, reads_templates=True)
    rig.put(*on_a, *on_b, urgent_job(3))
    rig.run(10)
    rig.put(second := binding("second", ONE, cpu=2, priority=9))
    rig.run(10)
    end(rig, a, *pods)
    assert (shares(rig.get(on_b[-1])), shares(rig.get(second))) == ({"b": 1}, {"a": 1})


@pytest.mark.parametrize("has_finished", [True, False])
def test_a_job_whose_pods_have_just_ended_is_not_evicted_before_its_status_can_come(has_finished):
    """It would be run again, though it has done its work."""
    member = Followed(node("n0", cpu=1), own := pod("n0", cpu=1, labels={"job-name": "low"}))
    rig = Rig(enable=ON, members={"a": member}, reads_templates=True)
    low = placed(binding_of(resource := job("low", 1), ONE, replicas=1, held={"a": 1}))
    rig.put(summary(1), resource, low)
    report(rig, low, a={"active": 1})
    rig.run(600)
    member.delete(own)
    rig.put(urgent := urgent_job(1))
    rig.run(2)
    if has_finished:
        report(rig, low, a=DONE)
    rig.run(10)
    assert (bool(shares(rig.get(low))), outcome(rig, urgent)) == (has_finished, {"a": 0})


@pytest.mark.parametrize("has_finished", [True, False])
def test_nor_is_anybody_else_while_the_room_of_that_job_may_be_about_to_come_free(has_finished):
    on_a, a, pods = running("ends", "a", 2, priority=10)
    on_b, b, _ = running("low", "b", 2)
    rig = Rig(enable=ON, members={"a": a, "b": b}, reads_templates=True)
    rig.put(*on_a, *on_b)
    report(rig, on_a[-1], a={"active": 1})
    rig.run(600)
    a.delete(*pods)
    rig.put(urgent_job(2))
    rig.run(2)
    if has_finished:
        report(rig, on_a[-1], a=DONE)
    rig.run(4)
    assert bool(shares(rig.get(on_b[-1]))) == has_finished


def test_a_victim_goes_elsewhere_as_soon_as_its_old_pods_have_ended():
    on_a, a, pods = running("low", "a", 2)
    rig = Rig(enable=ON, members={"a": a}, reads_templates=True)
    rig.put(*on_a, urgent_job(2))
    rig.run(1)
    rig.put(cluster("b", cpu=2, apis=[JOB]))
    rig.run(17)
    a.delete(*pods)
    rig.engine.apply(RoomGained(["a"]), rig.now)
    rig.run(0.2)
    assert shares(rig.get(on_a[-1])) == {"b": 1}


def test_a_victim_returns_only_once_its_preemptors_pods_have_their_nodes():
    rig, member, app, pods = serving(n0=1)
    rig.put(urgent := urgent_job(1))
    rig.run()
    end(rig, member, *pods)
    member.put(node("n1", cpu=1))
    end(rig, member)
    assert (outcome(rig, urgent), outcome(rig, app)) == ({"a": 0}, "Waiting")
    member.put(pod("n0", cpu=1))
    report(rig, urgent, a={"running": 1})
    rig.run(30)
    assert outcome(rig, app) == {"a": 1}


@pytest.mark.parametrize("has_ended", [False, True])
def test_a_victim_is_not_kept_away_by_a_job_whose_pods_have_come(has_ended):
    """Karmada's status of a Job never shows that they run."""
    rig, member, app, pods = serving(n0=1)
    urgent = binding_of(resource := job("urgent", 1), ONE, replicas=1, priority=9)
    rig.put(job_cluster("a"), resource, urgent)
    rig.run()
    end(rig, member, *pods)
    member.put(own := pod("n0", cpu=1, labels={"job-name": "urgent"}))
    report(rig, urgent, a={"active": 1})
    rig.run()
    end(rig, member, *[own] * has_ended)
    member.put(node("n1", cpu=1))
    end(rig, member)
    rig.run(30)
    assert (outcome(rig, urgent), outcome(rig, app)) == ({"a": 1}, {"a": 1})


def test_rescaling_does_not_make_a_service_younger():
    rig, app = Rig(enable=ON), placed(binding(replicas=4, held={"a": 4}), at=START)
    rig.put(summary(4), app)
    rig.run(240)
    rig.patch(app, spec={"replicas": 3})
    rig.run()
    rig.put(urgent_job(1))
    rig.run(30)
    assert shares(rig.get(app)) == {"a": 3}
    rig.run(60)
    assert shares(rig.get(app)) == {"a": 2}


def test_a_move_does():
    rig, app = Rig(enable=ON), placed(binding(replicas=4, held={"b": 4}))
    rig.put(summary(4), cluster("b", cpu=0), app)
    rig.run()
    rig.patch(app, spec={"clusters": [{"name": "a", "replicas": 4}]})
    rig.put(urgent := urgent_job(1))
    rig.run(280)
    assert shares(rig.get(app)) == {"a": 4}
    assert "protected by minRunSeconds" in condition(rig.get(urgent))["message"]
    rig.run(30)
    assert shares(rig.get(app)) == {"a": 3}


def test_only_its_end_protects_a_job_with_more_completions_than_pods():
    rig, waves = Rig(enable=ON, reads_templates=True), job(completions=8)
    rig.put(summary(2), waves, app := placed(binding_of(waves, held={"a": 2})))
    report(rig, app, a={"active": 2, "succeeded": 6})
    rig.put(urgent_job(2))
    rig.run()
    assert shares(rig.get(app)) == {}


def test_a_second_preemptor_takes_one_more_replica_while_the_first_is_still_ending():
    rig, member, app, pods = serving(n0=4)
    second = binding("second", ONE, components={"w": (1, {"cpu": 1})}, priority=9)
    rig.put(first := urgent_job(1), second)
    rig.run(900)
    assert shares(rig.get(app)) == {"a": 2}
    end(rig, member, *pods[2:])
    assert outcome(rig, first) == outcome(rig, second) == {"a": 0}
    assert shares(rig.get(app)) == {"a": 2}


@pytest.mark.parametrize(
    ("spec", "status", "cpu", "left"),
    [
        ({"suspend": True}, {"active": 0}, 1, {"a": 4}),
        ({"completions": 8}, {"active": 1, "succeeded": 7}, 2, {"a": 4}),
        ({"completions": 8}, {"active": 1, "succeeded": 7}, 1, {}),
    ],
)
def test_a_job_frees_only_the_pods_that_it_still_wants(spec, status, cpu, left):
    rig, few = Rig(enable=ON, reads_templates=True), job(parallelism=4, **spec)
    rig.put(summary(4), few, app := placed(binding_of(few, replicas=4, held={"a": 4})))
    report(rig, app, a=status)
    rig.run(20)  # until the Job is read, all four pods may be to come
    rig.put(urgent_job(cpu))
    rig.run(10)
    assert shares(rig.get(app)) == left


def test_no_room_is_held_behind_a_suspended_job():
    rig, half = Rig(enable="*,StarvationGuard", reads_templates=True), summary(8)
    half["status"]["resourceSummary"]["allocated"] = {"cpu": "4"}
    paused = job(parallelism=4, suspend=True)
    rig.put(half, paused, placed(binding_of(paused, replicas=4, held={"a": 4})))
    rig.put(placed(binding("web", replicas=4, held={"a": 4})))
    rig.put(binding("large", ONE, components={"w": (1, {"cpu": 8})}))
    rig.run(700)
    rig.put(small := binding("small", ONE, components={"w": (1, {"cpu": 1})}))
    rig.run(30)
    assert outcome(rig, small) == {"a": 0}


@pytest.mark.parametrize(("missing", "cpu"), [(1, 1), (1, 2), (2, 1), (2, 3)])
def test_a_service_gives_up_the_room_of_its_missing_pods_first(missing, cpu):
    rig, member, app, pods = serving(n0=4)
    end(rig, member, *pods[4 - missing :])
    rig.put(urgent := urgent_job(cpu))
    rig.run()
    assert shares(rig.get(app)) == {"a": 4 - cpu}
    end(rig, member, *pods[4 - cpu : 4 - missing])
    assert (shares(rig.get(app)), outcome(rig, urgent)) == ({"a": 4 - cpu}, {"a": 0})
