"""A lower priority passes no higher one that is about to have the room."""

import pytest

from karmada_sched.engine import waits
from karmada_sched.engine.events import RoomGained
from karmada_sched.testing import binding, cluster, node, pod
from tests.karmada_sched.engine.objects import ONE, placed
from tests.karmada_sched.engine.rig import Rig
from tests.karmada_sched.member.followed import Followed
from tests.support.plane import shares


def job(name, cpu, priority):
    return binding(name, ONE, components={"w": (1, {"cpu": cpu})}, priority=priority)


@pytest.mark.parametrize("middle_has_waited", [False, True])
def test_it_does_not_pass_one_that_stands_back(middle_has_waited):
    pods = [pod("n0", cpu=cpu, name=f"p{n}") for n, cpu in enumerate((1, 1, 2))]
    member = Followed(node("n0", cpu=4), *pods)
    rig = Rig(members={"a": member})
    leaving = placed(binding("leaving", ONE, cpu=4, held={"a": 1}))
    low, middle = job("low", 1, 1), job("middle", 2, 5)
    rig.put(cluster("a", cpu=4), leaving, job("high", 4, 9), low, *[middle] * middle_has_waited)
    rig.run()
    rig.delete(leaving)
    member.delete(pods[0])
    rig.engine.apply(RoomGained(["a"]), rig.now)
    rig.run(1)
    member.delete(pods[1])
    if not middle_has_waited:
        rig.put(middle)
    rig.run(5)
    assert (list(shares(rig.get(middle))), list(shares(rig.get(low)))) == (["a"], [])


def test_it_does_not_take_the_room_that_one_has_just_claimed():
    def summary(allocated):
        found = cluster("a", cpu=4)
        found["status"]["resourceSummary"]["allocated"] = {"cpu": str(allocated)}
        return found

    rig = Rig(enable="*,Preemption")
    victim = placed(binding("victim", ONE, cpu=2, held={"a": 1}))
    rig.put(summary(4), victim, urgent := job("urgent", 3, 9), low := job("low", 1, 0))
    rig.run()
    queue = rig.engine.scheduling.queue
    queue.wake(queue.records["default/low"], waits.DECIDE_AGAIN, rig.now)
    queue.wave += 1
    queue.wake(queue.records["default/urgent"], waits.CLUSTER, rig.now)
    rig.put(summary(3))
    rig.run()
    assert (shares(rig.get(victim)), shares(rig.get(low))) == ({}, {})
    rig.put(summary(1))
    rig.run()
    assert list(shares(rig.get(urgent))) == ["a"]
