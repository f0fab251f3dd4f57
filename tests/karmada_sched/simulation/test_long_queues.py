"""Those that wait are judged in cohorts. That saves work, and changes no answer."""

import random
from collections import Counter

import pytest

from karmada_sched import Later, hookimpl, simulate
from karmada_sched.engine.preemption.make_room import RoomMaker
from karmada_sched.engine.scheduling.hopes import Hopes
from karmada_sched.engine.scheduling.precheck import RetryPrecheck
from karmada_sched.engine.scheduling.relays import Relays
from karmada_sched.testing import binding, node, placement
from tests.helpers import GPU
from tests.karmada_sched.simulation.scenes import ONE, by_name, gpu_nodes, job

PREEMPTION = "*,Preemption"


def random_job(rng, number):
    times = {"arrives_at": rng.randrange(0, 900, 30), "runs_for": rng.randint(100, 900)}
    sizes, pods = {"cpu": f"{rng.randint(15000, 17000)}m", GPU: rng.choice([1, 4])}, 1 + number % 2
    if number % 3:
        shape = {"rules": ONE, "components": {"worker": (pods, sizes)}}
    else:
        shape = {"rules": placement(), "replicas": 3, "cpu": sizes["cpu"]}
    return binding(f"job-{number}", priority=rng.randrange(3), **shape, **times)


@pytest.mark.parametrize(
    ("enable", "seed"),
    [("*", 0), ("*", 1), *((PREEMPTION, seed) for seed in (0, 1, 14, 21, 23, 52, 182))],
)
def test_cohorts_give_the_answers_of_waking_each_that_waits(seed, enable, monkeypatch):
    rng = random.Random(seed)
    jobs = [random_job(rng, number) for number in range(16)]

    def outcome():
        run = simulate(jobs, members={"a": gpu_nodes(8), "b": gpu_nodes(4)}, enable=enable)
        return [(each.started, each.placements, each.evictions) for each in run.workloads]

    in_cohorts = outcome()
    monkeypatch.setattr(Relays, "_are_all_asked", lambda *_: True)
    for name in ("of_room", "of_claim"):
        monkeypatch.setattr(Hopes, name, lambda *_: True)
    assert in_cohorts == outcome()


def test_freed_room_that_helps_a_preemptor_is_not_first_given_to_a_lower_priority():
    jobs = [job("stays", 4), job("ends", 4, 2, runs=1000)]
    jobs += [job("small", 4, at=400), job("large", 8, 1, at=500)]
    runs = by_name(simulate(jobs, members={"a": gpu_nodes(8)}, enable=PREEMPTION))
    assert (runs["large"].started, runs["small"].placements) == (1000, ())


@pytest.mark.parametrize("enable", ["*", PREEMPTION])
def test_the_end_of_a_job_costs_no_look_at_each_that_waits(enable, monkeypatch):
    calls = Counter()

    def count(owner, name):
        def counted(*arguments, original=getattr(owner, name), **options):  # noqa: B008
            calls[name] += 1
            return original(*arguments, **options)

        monkeypatch.setattr(owner, name, counted)

    count(RetryPrecheck, "bounds_allow")
    count(RetryPrecheck, "may_succeed")
    count(RoomMaker, "ask")
    jobs = [job(f"job-{n}", 8, priority=n % 2, runs=100) for n in range(30)]
    assert simulate(jobs, members={"a": gpu_nodes(8)}, enable=enable).end == 3000
    assert max(calls.values()) <= 4 * len(jobs)


def test_the_smallest_of_a_cohort_is_not_held_up_by_larger_ones():
    def cpu_job(name, cpu, **times):
        return binding(name, ONE, components={"worker": (1, {"cpu": cpu})}, **times)

    jobs = [cpu_job("stays", "3900m"), cpu_job("ends", 4, runs_for=50)]
    jobs += [cpu_job("larger", "4200m", arrives_at=1), cpu_job("smaller", "4100m", arrives_at=2)]
    runs = by_name(simulate(jobs, members={"a": [node("n", cpu=8)]}))
    assert (runs["larger"].started, runs["smaller"].started) == (None, 50)


def test_a_victim_is_evicted_as_soon_as_it_has_run_long_enough():
    """Nothing happens at that moment, and the preemptor has last been asked before it came."""
    jobs = [job("first", 6, 1, runs=200), job("large", 8, 1, at=10), job("filler", 2, 0, at=100)]
    runs = by_name(simulate(jobs, members={"a": gpu_nodes(8)}, enable=PREEMPTION))
    assert runs["large"].started == 400


def test_a_plugin_that_does_not_say_whom_it_evicts_is_asked_whenever_room_comes_free():
    asked = set()

    class Asked:
        @hookimpl
        def make_room(self, now):
            asked.add(now)
            return Later("not yet")

    jobs = [job("stays", 4), job("ends", 2, runs=100), job("large", 8, at=10)]
    simulate(jobs, members={"a": gpu_nodes(8)}, enable=PREEMPTION, plugins=[Asked])
    assert {now - min(asked) for now in asked} == {0, 90}
