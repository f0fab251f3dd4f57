"""The scheduler's metrics of tenants, waits, held room and evictions."""

import pytest
from prometheus_client import CollectorRegistry, generate_latest

from karmada_sched import Measure, hookimpl
from karmada_sched.live import fleet_gauges
from karmada_sched.live.metrics import SchedulerMetrics, SchedulerObserver
from karmada_sched.testing import binding, cluster
from tests.karmada_sched.engine.objects import cpu_job, placed
from tests.karmada_sched.engine.rig import DENIED, START, Rig

ATTEMPTS = "karmada_scheduler_schedule_attempts_total"


class Observed(Rig):
    def __init__(self, *plugins, **options):
        self.registry = CollectorRegistry()
        self.metrics = SchedulerMetrics(self.registry)
        super().__init__(*plugins, **options)

    def restart(self):
        super().restart()
        self.observer = SchedulerObserver(self.metrics, self.engine)

    def carry_out(self, effect):
        self.observer.stepped([effect], 0)
        super().carry_out(effect)

    def perform(self, write):
        self.observer.written(ended := super().perform(write))
        return ended

    def run(self, seconds=3):
        super().run(seconds)
        self.engine.step(self.now)
        self.metrics.fleet.clear()
        self.observer.stepped([], 0)

    def by(self, label, name, **labels):
        """The values that are not 0."""
        name = name if name == ATTEMPTS else f"karmada_sched_{name}"
        samples = (each for family in self.registry.collect() for each in family.samples)
        return {
            each.labels.get(label): each.value
            for each in samples
            if each.name == name and each.value and labels.items() <= each.labels.items()
        }


def test_a_full_fleet_is_no_error_but_a_fault_is():
    class Breaks:
        @hookimpl
        def filter_clusters(self, binding):
            if binding.name == "cursed":
                raise ValueError

    rig = Observed(Breaks)
    rig.put(cluster("a", cpu=4), binding("fits", replicas=3), binding("waits", replicas=3))
    rig.put(cpu_job("set", 3))
    rig.run(0.5)
    assert rig.by("result", ATTEMPTS) == {"scheduled": 1, "unschedulable": 2}
    rig.put(binding("cursed"))
    rig.run(0.5)
    assert rig.by("result", ATTEMPTS)["error"] == 1
    assert rig.by("cause", "waiting_bindings") == {"Room": 2, "Fault": 1}
    assert rig.by("purpose", "held_room", resource="cpu") == {"placement": 3}


def test_a_wait_counts_from_its_start_even_under_a_new_leader():
    rig = Observed()
    rig.put(cluster("a", cpu=1), binding(replicas=3))
    rig.run(400)
    rig.observer.close()
    assert rig.by("cause", "waiting_bindings") == {}
    assert (
        rig.registry.get_sample_value("scheduler_pending_bindings", {"queue": "unschedulable"}) == 0
    )
    rig.restart()
    rig.run(600)
    assert rig.by("cause", "longest_wait_seconds") == {"Room": pytest.approx(1000, abs=1)}
    rig.put(cluster("b", cpu=4))
    rig.run()
    assert rig.by("cause", "longest_wait_seconds") == {}
    assert rig.by("", "wait_duration_seconds_sum") == {None: pytest.approx(1000, abs=1)}


def test_a_tenants_series_go_with_it():
    rig = Observed()
    apps = [binding(name, replicas=3, namespace=name) for name in "xy"]
    rig.put(cluster("a", cpu=4), *apps)
    rig.run()
    assert rig.by("tenant", "tenant_usage", resource="cpu") == {"x": 3}
    assert rig.by("tenant", "tenant_waiting_bindings") == {"y": 1}
    for each in apps:
        rig.delete(each)
    rig.run()
    assert not any("tenant" in family.name for family in rig.registry.collect())


@pytest.mark.parametrize("enable", ["*", "*,FairShare"])
def test_series_are_bounded_and_the_small_tenants_are_summed(monkeypatch, enable):
    monkeypatch.setattr(fleet_gauges, "MOST_TENANTS", 2)
    rig = Observed(enable=enable)
    rig.put(cluster("a", cpu=100))
    for n in range(1, 6):
        made_up = {f"example.com/r{n}-{m}": 1 for m in range(20)}
        rig.put(placed(binding(namespace=f"t{n}", replicas=n, held={"a": n}, resources=made_up)))
    rig.run()
    assert rig.by("tenant", "tenant_usage", resource="pods") == {"t5": 5, "t4": 4, "(others)": 6}
    labels = [each.labels for family in rig.registry.collect() for each in family.samples]
    assert {each["tenant"] for each in labels if "tenant" in each} == {"t5", "t4", "(others)"}
    assert len({each["resource"] for each in labels if "resource" in each}) == 16


@pytest.mark.parametrize("is_stored", [True, False])
def test_an_eviction_loses_its_size_times_its_age_once_it_is_stored(is_stored):
    rig, full = Observed(enable="*,Preemption"), cluster("a", cpu=4)
    full["status"]["resourceSummary"]["allocated"] = {"cpu": "4"}
    rig.failing = {} if is_stored else {"victim": DENIED}
    rig.put(full, placed(cpu_job("victim", 4, held={"a": {"worker": 4}}), at=START - 1000))
    rig.run(0)
    rig.put(cpu_job("urgent", 2, schedulePriority={"priority": 9}))
    rig.run()
    lost = rig.by("reason", "lost_work_seconds_total", resource="cpu")
    assert rig.by("reason", "evictions_total") == ({"preempted": 1} if is_stored else {})
    assert lost == ({"preempted": pytest.approx(4000, abs=8)} if is_stored else {})


@pytest.mark.parametrize(
    ("more", "is_shown"),
    [
        (["the help, in place of the labels"], False),
        ([{1: "a label needs a name"}], False),
        ([{}, None], False),
        ([{"kind": "\ud800"}], False),
        ([{"kind": ["any", "value"]}], True),
    ],
)
def test_a_plugins_mistaken_gauge_breaks_neither_the_scheduler_nor_a_scrape(more, is_shown):
    class Own:
        @hookimpl
        def measure(self):
            return [Measure("own", 1, *more)]

    rig = Observed(Own)
    rig.put(cluster("a"))
    rig.run()
    text = generate_latest(rig.registry).decode()
    assert "karmada_sched_waiting_bindings{" in text
    assert ("karmada_sched_own" in text) == is_shown
