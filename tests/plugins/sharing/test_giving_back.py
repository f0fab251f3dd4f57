"""Preemption frees devices and a member's quota, wherever the member's nodes are."""

import contextlib

import pytest

from karmada_sched import hookimpl, simulate
from karmada_sched.engine.effects import Preempt
from karmada_sched.engine.events import RoomGained
from karmada_sched.rpc.client import Connections
from karmada_sched.rpc.endpoint import Endpoint
from karmada_sched.testing import cluster, deployment, pod, policy, priority_class, resource_quota
from tests.karmada_sched.engine.jobs import binding_of
from tests.karmada_sched.engine.objects import outcome, placed, report
from tests.karmada_sched.engine.rig import Rig
from tests.karmada_sched.member.followed import Followed
from tests.karmada_sched.simulation.scenes import by_name
from tests.plugins.devices import dra
from tests.support.estimator import serving
from tests.support.plane import shares

GPUS = [*dra.gpu_nodes(n=[dra.gpu()]), dra.template(dra.ask())]
PODS = [pod("n", name=name, cpu=1, labels={"app": name}) for name in ("low", "other", "unplaced")]
HELD = dra.allocated("n", 0)
OWN_CLAIM = dra.used_by(HELD, "low", owner="low")
CLAIMING = dra.claiming("gpus")


def cpu_quota(used, **spec):
    return resource_quota({"cpu": used}, {"cpu": used}, **spec)


CASES = [
    pytest.param([OWN_CLAIM], CLAIMING, ["low"], id="devices"),
    pytest.param([dra.used_by(HELD, "low", "other")], CLAIMING, ["low", "other"], id="shared"),
    pytest.param([dra.used_by(HELD, "low", "unplaced")], CLAIMING, [], id="shared-in-vain"),
    pytest.param([cpu_quota(3)], {"cpu": 2}, ["low", "other"], id="quota"),
    pytest.param([cpu_quota(3)], {"cpu": 3}, [], id="quota-in-vain"),
    pytest.param(
        [cpu_quota(3, scopes=["Terminating"])], {"activeDeadlineSeconds": 9}, [], id="other-scope"
    ),
]


@contextlib.contextmanager
def behind_our_estimator(objects, plugins=()):
    with serving({"a": objects}, plugins) as address:
        member = Connections(explain_below=0).member("a", Endpoint((address,)))
        with contextlib.closing(member):
            yield member


def in_process(objects):
    return contextlib.nullcontext(Followed(*objects))


def workloads():
    apps = [deployment(name) for name in ("low", "other")]
    return apps, [placed(binding_of(each, replicas=1, held={"a": 1})) for each in apps]


def preempt(member, wanted):
    rig = Rig(members={"a": member}, enable="*,Preemption", reads_templates=True)
    apps, victims = workloads()
    rig.put(cluster("a"), *apps, *victims)
    for each in victims:
        report(rig, each, a={"replicas": 1, "readyReplicas": 1})
    rig.run()
    app = deployment("urgent", **wanted)
    rig.put(app, urgent := binding_of(app, replicas=1, cpu=wanted.get("cpu", 1), priority=9))
    rig.run(20)
    return rig, victims, urgent


def evicted(rig):
    writes = (each for each in rig.effects if isinstance(each, Preempt))
    return sorted(each.stored.binding.resource.name for each in writes)


def follow(rig):
    """Tell the engine that the member has changed, as the live driver does."""
    rig.store.changes.append(RoomGained(["a"]))
    rig.run(20)


@pytest.mark.parametrize("reach", [in_process, behind_our_estimator])
@pytest.mark.parametrize(("objects", "wanted", "victims"), CASES)
def test_only_those_go_whose_end_lets_it_in(reach, objects, wanted, victims):
    with reach([*GPUS, *PODS, *objects]) as member:
        rig, _, urgent = preempt(member, wanted)
    assert (evicted(rig), shares(rig.get(urgent))) == (victims, {})


def test_none_goes_while_the_estimator_cannot_tell_the_growth():
    class CloudIsDown:
        @hookimpl
        def node_groups(self):
            raise OSError("down")

    with behind_our_estimator([*GPUS, *PODS, OWN_CLAIM], [CloudIsDown]) as member:
        rig, _, _ = preempt(member, CLAIMING)
    assert evicted(rig) == []


@pytest.mark.parametrize(("objects", "wanted", "victims"), CASES)
def test_a_simulation_says_the_same(objects, wanted, victims):
    apps, stored = workloads()
    rules = policy(name="urgent", priority_class="high", priority=1)
    rules["spec"]["resourceSelectors"] = [
        rules["spec"]["resourceSelectors"][0] | {"name": "urgent"}
    ]
    given = [
        policy(),
        rules,
        priority_class("high", 9),
        apps,
        stored,
        deployment("urgent", **wanted),
    ]
    members = {"a": [*GPUS, *PODS, *objects]}
    runs = by_name(simulate(given, members=members, enable="*,Preemption", on_warning=len))
    assert sorted(name for name, each in runs.items() if each.evictions) == victims
    assert (runs["urgent"].started is not None) == bool(victims)


def test_it_is_placed_once_the_member_shows_the_device_as_free():
    member = Followed(*GPUS, *PODS, OWN_CLAIM)
    rig, _, urgent = preempt(member, CLAIMING)
    member.delete(PODS[0])
    follow(rig)
    assert not shares(rig.get(urgent))
    member.delete(OWN_CLAIM)
    follow(rig)
    assert (outcome(rig, urgent), evicted(rig)) == ({"a": 1}, ["low"])


def test_a_victim_does_not_take_back_the_quota_that_it_has_freed():
    member = Followed(*GPUS, *PODS, cpu_quota(3))
    rig, victims, urgent = preempt(member, {"cpu": 2})
    member.delete(PODS[0])
    member.put(resource_quota({"cpu": 3}, {"cpu": 2}))
    rig.patch(victims[0], spec={"gracefulEvictionTasks": None}, status={"aggregatedStatus": None})
    follow(rig)
    rig.run(120)
    assert not shares(rig.get(victims[0]))
    member.delete(PODS[1])
    member.put(resource_quota({"cpu": 3}, {"cpu": 1}))
    follow(rig)
    assert outcome(rig, urgent) == {"a": 1}
