"""Room that comes in the middle of a round of retries goes to equal priorities in their order."""

import pytest

from karmada_sched.engine import waits
from karmada_sched.testing import binding, cluster, node, pod
from tests.karmada_sched.engine.objects import ONE, placed
from tests.karmada_sched.engine.rig import Rig
from tests.karmada_sched.member.followed import Followed
from tests.support.plane import shares


@pytest.mark.parametrize("woken", ["first", "second"])
@pytest.mark.parametrize(("enable", "winner"), [("*", "first"), ("*,FairShare", "second")])
def test_it_does_not_matter_whose_turn_it_is(enable, winner, woken):
    member = Followed(node("n0", cpu=2), ending := pod("n0", cpu=2))
    rig = Rig(enable=enable, members={"a": member})
    running = placed(binding("runs", ONE, cpu=1, namespace="first", held={"b": 1}))
    rig.put(cluster("a", cpu=2), cluster("b", cpu=1), running)
    waiting = {name: binding("job", ONE, cpu=2, namespace=name) for name in ("first", "second")}
    for each in waiting.values():
        rig.put(each)
        rig.run(1)
    member.delete(ending)
    queue = rig.engine.scheduling.queue
    queue.wake(queue.records[f"{woken}/job"], waits.DECIDE_AGAIN, rig.now)
    rig.run(1)
    assert [name for name, each in waiting.items() if shares(rig.get(each))] == [winner]
