"""The clock jumps over timers that lead nowhere, and over no others."""

import pytest

from karmada_sched import Estimate, Rejection, hookimpl, plan, simulate
from karmada_sched.engine.engine import Engine
from karmada_sched.simulation.world.idle_time import IdleTime
from karmada_sched.testing import configuration
from tests.karmada_sched.simulation.scenes import by_name, gpu_nodes, job

HOUR, DAY, YEAR = 3600, 24 * 3600, 365 * 24 * 3600
GUARD = {"members": {"a": gpu_nodes(8)}, "enable": "*,StarvationGuard"}
STARVING = [job("endless", 4), job("large", 8)]


class Promises:
    @hookimpl
    def estimate_capacity(self, clusters):
        return dict.fromkeys(clusters.names, Estimate(1, honours_reservations=True))


@pytest.fixture
def steps(monkeypatch):
    times, step = [], Engine.step
    monkeypatch.setattr(Engine, "step", lambda self, now: times.append(now) or step(self, now))
    return times


def test_a_plan_does_not_play_claims_behind_work_that_never_ends(steps):
    assert [each.binding for each in plan(STARVING, **GUARD).waiting] == ["default/large"]
    assert max(steps) - min(steps) < 600


def test_claims_are_not_played_through_an_idle_year(steps):
    runs = by_name(simulate(job("slow", 4, runs=YEAR), job("large", 8), **GUARD))
    assert runs["large"].started == YEAR
    assert len(steps) < 100


def test_the_descheduler_makes_no_rounds_through_an_idle_year(steps):
    jobs = [job("slow", 4, runs=YEAR), job("stranded", 8, at=1)]
    runs = by_name(simulate(jobs, members=GUARD["members"], plugins=[Promises]))
    assert (runs["stranded"].stranded_on, runs["stranded"].started) == (["a"], YEAR)
    assert len(steps) < 2000


@pytest.mark.parametrize(("hours", "is_held_up"), [(73, True), (100, False)])
def test_a_late_arrival_finds_the_claim_that_it_would_have_found(hours, is_held_up, monkeypatch):
    def start():
        jobs = [*STARVING, job("late", 2, at=hours * HOUR)]
        return by_name(simulate(jobs, **GUARD, until=110 * HOUR))["late"].started

    jumping = start()
    monkeypatch.setattr(IdleTime, "next_step", lambda _, due, *__: due)
    assert jumping == start()
    assert (jumping > hours * HOUR) is is_held_up


def test_a_claim_that_holds_somebody_up_is_played_to_its_end():
    runs = by_name(simulate(STARVING, job("small", 2, at=HOUR), **GUARD))
    assert runs["small"].started == 600 + 2 * HOUR


def test_an_eviction_that_is_days_away_is_not_jumped_over():
    config = configuration({"Preemption": {"minRunSeconds": 3 * DAY}})
    options = GUARD | {"enable": "*,StarvationGuard,Preemption", "config": config}
    runs = by_name(simulate(job("low", 4), job("high", 8, 1, at=1), **options))
    assert runs["high"].started == 3 * DAY


def test_a_plugin_that_reads_the_clock_is_asked_as_before():
    times = []

    class Watches:
        @hookimpl
        def hold_binding(self, now) -> Rejection | None:
            times.append(now)

    simulate(STARVING, **GUARD, plugins=[Watches], until=2 * DAY)
    assert any(HOUR < each - times[0] < DAY / 2 for each in times)
