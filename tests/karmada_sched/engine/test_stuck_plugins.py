"""A plugin call that never returns fails one decision, and all else goes on."""

import threading

import pytest

from karmada_sched import Estimate, hookimpl
from karmada_sched.framework.watchdog import MOST_STUCK_CALLS, Watchdog
from karmada_sched.testing import binding, cluster
from tests.karmada_sched.engine.objects import outcome, report
from tests.karmada_sched.engine.rig import Rig
from tests.support.plane import condition
from tests.support.processes import eventually


class Hangs:
    """In one hook, for bindings whose names begin with ``cursed``."""

    def __init__(self, hook):
        self.hook, self.released, self.calls = hook, threading.Event(), 0

    def wait_for_ever(self, hook, name):
        if hook == self.hook and name.startswith("cursed"):
            self.calls += 1
            self.released.wait()

    @hookimpl
    def score_clusters(self, binding):
        self.wait_for_ever("score_clusters", binding.name)

    @hookimpl
    def count_running_pods(self, binding):
        self.wait_for_ever("count_running_pods", binding.name)

    @hookimpl
    def estimate_capacity(self):
        if self.hook == "why":
            return {"a": Estimate(0, lambda: self.wait_for_ever("why", "cursed"))}
        return None


@pytest.fixture
def hanging():
    plugins = []

    def start(hook):
        plugins.append(Hangs(hook))
        rig = Rig(plugins[-1], watchdog=Watchdog(0.15, threading.Event()))
        rig.put(cluster("a"))
        return rig, plugins[-1]

    yield start
    for plugin in plugins:
        plugin.released.set()


def test_the_decision_names_the_plugin_and_its_stack_is_logged(hanging, caplog):
    rig, plugin = hanging("score_clusters")
    rig.put(cursed := binding("cursed"), app := binding())
    rig.run(70)
    message = condition(rig.get(cursed))["message"]
    assert message.startswith("plugin Hangs failed in score_clusters: has not returned after")
    assert "in wait_for_ever" in caplog.text
    assert (outcome(rig, app), plugin.calls, rig.writes["cursed"]) == ({"a": 1}, 2, 1)
    plugin.released.set()
    rig.run(10)
    assert outcome(rig, cursed) == {"a": 1}


def test_an_earlier_wait_for_room_does_not_lengthen_the_pause(hanging):
    rig, plugin = hanging(None)
    rig.put(cursed := binding("cursed", replicas=200))
    rig.run(1000)
    plugin.hook = "score_clusters"
    rig.put(cluster("a", cpu=200))
    rig.run(1)
    plugin.released.set()
    rig.run(15)
    assert outcome(rig, cursed) == {"a": 200}


def test_several_stuck_calls_make_the_process_unhealthy_until_they_return(hanging):
    rig, plugin = hanging("score_clusters")
    rig.put(*(binding(f"cursed-{number}") for number in range(MOST_STUCK_CALLS)))
    rig.run()
    assert not rig.pipeline.watchdog.problem()
    rig.put(binding("cursed-too"))
    rig.run()
    assert rig.pipeline.watchdog.problem() == "5 plugin calls are stuck, in Hangs"
    plugin.released.set()
    eventually(rig.pipeline.watchdog.problem, "")


def test_a_call_outside_any_decision_holds_up_nothing_either(hanging):
    rig, plugin = hanging("count_running_pods")
    rig.put(cursed := binding("cursed"))
    rig.run()
    for ready in range(3):
        report(rig, cursed, a={"readyReplicas": ready})
    rig.put(app := binding())
    rig.run()
    assert (outcome(rig, app), plugin.calls) == ({"a": 1}, 1)


def test_a_failure_is_reported_though_its_explanation_hangs(hanging):
    rig, _ = hanging("why")
    rig.put(app := binding())
    rig.run()
    assert (
        condition(rig.get(app))["message"]
        == "it needs 1 replica, but the selected clusters have room for 0"
    )
