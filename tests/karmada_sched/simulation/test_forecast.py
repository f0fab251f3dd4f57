"""Expected starts, from the state of an engine that has live timings."""

import copy

import pytest

from karmada_sched import Later, hookimpl
from karmada_sched.simulation.forecast import present, run_times
from karmada_sched.simulation.forecast.forecast import forecast
from karmada_sched.simulation.forecast.present import Present
from karmada_sched.testing import binding, cluster, node, pod
from tests.karmada_sched.engine.living import BehindOurEstimator, Fleet
from tests.karmada_sched.engine.objects import ONE, timestamp
from tests.karmada_sched.engine.rig import START, Rig
from tests.karmada_sched.engine.test_random_events import Restless, SharedChaos
from tests.karmada_sched.member.followed import Followed
from tests.support.autoscalers import status
from tests.support.plane import federated_quota

KINDS_OF_MEMBERS = pytest.mark.parametrize(
    "seen",
    [{}, {"member": BehindOurEstimator}, {"followed": False}],
    ids=["followed", "behind an estimator", "by its summary"],
)


def submit(fleet, name, cpu, runs_for=None, priority=0, **spec):
    app = fleet.job(name, cpu=cpu, **spec)
    if runs_for is not None:
        fleet.patch(app.resource, metadata={"annotations": {"karmada-sched/runs-for": runs_for}})
    fleet.patch(app.binding, spec={"schedulePriority": {"priority": priority}})
    fleet.live(10)
    return app


def shown(rig):
    """By name, the minute of the expected start, or else why there is none."""
    records = (each for each in rig.engine.state.records.values() if each.forecast)
    return {
        each.binding.resource.name: each.forecast.waits_for
        or round((each.forecast.start - START) / 60)
        for each in records
    }


def expected(rig, *may_go_on):
    rig.engine.apply(forecast(Present.of(rig.engine, rig.now), *may_go_on), rig.now)
    return shown(rig)


@KINDS_OF_MEMBERS
def test_each_starts_when_those_ahead_have_run_for_their_time(seen):
    fleet = Fleet(sizes={"a": 4}, **seen)
    submit(fleet, "running", 4, "30m")
    submit(fleet, "low", 3, "5m")
    submit(fleet, "high", 3, "20m", priority=5)
    submit(fleet, "last", 4)
    fleet.live(600, step=100)
    assert expected(fleet) == {"high": 30, "low": 50, "last": 55}


@pytest.mark.parametrize(
    ("runs_for", "deadline", "start"),
    [
        (None, 3600, 60),
        ("30m", 3600, 30),
        ("2h", 3600, 60),
        ("soon", 3600, 60),
        pytest.param("1m", 3600, 60, id="overrun"),
        pytest.param("1m", None, None, id="overrun without a deadline"),
        pytest.param(None, 60, None, id="past its deadline"),
        (None, None, None),
    ],
)
def test_the_end_is_the_first_limit_that_has_not_passed(runs_for, deadline, start):
    fleet = Fleet(sizes={"a": 4})
    submit(fleet, "running", 4, runs_for, activeDeadlineSeconds=deadline)
    submit(fleet, "next", 4)
    fleet.live(100, step=50)
    unknown = "It waits for room, and default/running-job has no known end."
    assert expected(fleet) == {"next": start or unknown}


@KINDS_OF_MEMBERS
def test_no_time_rests_on_an_end_that_nobody_knows(seen):
    fleet = Fleet(sizes={"a": 4}, **seen)
    submit(fleet, "endless", 2)
    submit(fleet, "running", 2, "30m")
    submit(fleet, "next", 2)
    submit(fleet, "last", 2, "1m")
    assert expected(fleet) == {
        "next": 30,
        "last": "It waits for room, and default/endless-job, default/next-job have no known end.",
    }


@pytest.mark.parametrize("runs_for", ["30m", None])
def test_one_that_is_too_large_is_told_so(runs_for):
    fleet = Fleet(sizes={"a": 4, "b": 4})
    submit(fleet, "running", 2, runs_for)
    submit(fleet, "huge", 5)
    assert expected(fleet) == {
        "huge": "It waits for more nodes, since its clusters have too little cpu."
    }


def test_a_summary_that_shows_room_in_pieces_gives_no_time():
    fleet = Fleet(sizes={"a": 8}, member=lambda _: BehindOurEstimator(node("n", cpu=4)))
    submit(fleet, "running", 3, "30m")
    submit(fleet, "next", 4)
    fleet.members["a"].pool = None  # no question may reach it
    assert "cannot tell" in expected(fleet)["next"]


def test_a_placement_counts_while_it_is_written_and_before_its_pods_come():
    rig = Rig(members={"a": Followed(node("n", cpu=4))})
    rig.end_of = lambda write: rig.now + 60
    rig.put(cluster("a", cpu=4), binding("first", cpu=4, runs_for=600), binding("next", cpu=4))
    rig.run()
    assert rig.engine.state.records["default/first"].assumed
    assert expected(rig) == {"next": 10}
    rig.run(200)
    assert expected(rig) == {"next": 11}


def test_work_on_a_new_node_runs_from_when_that_has_come():
    fleet = Fleet(sizes={"a": 0})
    fleet.members["a"].put(node("g", labels={"pool": "gpus"}), pod("g", cpu=8), status(most=2))
    first = submit(fleet, "first", 8, "30m")
    submit(fleet, "next", 8)
    assert fleet.shares(first) == {"a": 1}
    assert expected(fleet) == {"next": 35}


def test_quota_comes_free_with_an_end():
    rig = Rig(gates="FederatedQuotaEnforcement=true")
    rig.put(
        cluster("a"),
        federated_quota("default", {"cpu": "4"}),
        binding("first", cpu=4, runs_for=600),
    )
    rig.put(binding("next", cpu=4), binding("last", cpu=4))
    rig.run()
    assert expected(rig) == {
        "next": 10,
        "last": "It waits for quota, and default/next has no known end.",
    }


@pytest.mark.parametrize("head", [1, 500])
def test_a_claim_keeps_its_room_from_smaller_work(monkeypatch, head):
    monkeypatch.setattr(present, "MOST_FORECASTS", head)
    fleet = Fleet(
        sizes={"a": 4}, enable="*,StarvationGuard", args={"StarvationGuard": {"afterSeconds": 60}}
    )
    submit(fleet, "short", 2, "10m")
    submit(fleet, "long", 2, "20m")
    submit(fleet, "huge", 5)
    submit(fleet, "large", 4, "10m")
    submit(fleet, "small", 2, "60m")
    fleet.live(100, step=50)
    assert fleet.engine.state.records["default/large-job"].claim
    found = expected(fleet)
    assert (found["large"], found.get("small")) == (20, 30 if head > 1 else None)


def test_a_preemption_comes_when_its_victim_has_run_long_enough():
    fleet = Fleet(
        sizes={"a": 4}, enable="*,Preemption", args={"Preemption": {"minRunSeconds": 900}}
    )
    submit(fleet, "victim", 4, "5h")
    submit(fleet, "urgent", 4, "10m", priority=9)
    fleet.live(300, step=100)
    assert expected(fleet) == {"urgent": 15}
    assert fleet.shares(fleet.apps["victim"]) == {"a": 1}


def test_past_use_orders_the_tenants_and_the_real_memory_stays():
    rig = Rig(enable="*,FairShare", args={"FairShare": {"halfLifeSeconds": 3600}})
    rig.put(cluster("a", cpu=4), binding("past", cpu=4, namespace="greedy"))
    rig.run(3000)
    rig.delete(binding("past", namespace="greedy"))
    rig.put(binding("running", cpu=4, runs_for=600))
    rig.run()
    rig.put(*(binding(name, cpu=4, namespace=name, runs_for=600) for name in ("greedy", "modest")))
    rig.run()
    memories = rig.engine.scheduling.memories.copy()
    assert expected(rig) == {"modest": 60, "greedy": 70}
    assert rig.engine.scheduling.memories.copy() == memories


def test_a_pod_that_is_being_deleted_frees_its_room():
    ending = pod("n", cpu=3)
    ending["metadata"]["deletionTimestamp"] = timestamp(START + 120)
    rig = Rig(members={"a": Followed(node("n", cpu=4), ending)})
    rig.put(cluster("a", cpu=4), binding("first", cpu=1, runs_for=6000), binding("next", cpu=3))
    rig.run()
    assert expected(rig) == {"next": 2}


def test_the_real_engine_its_members_and_its_observers_notice_nothing(caplog):
    class Observer:
        allows_forecasts = True

        @hookimpl
        def observe_decision(self, decision):
            seen.append(decision)

    seen = []
    fleet = Fleet(Observer, sizes={"a": 4})
    submit(fleet, "running", 4, "30m")
    submit(fleet, "next", 4)

    def all_that_is_real():
        state = fleet.engine.state
        manifests = copy.deepcopy([each.binding.manifest for each in state.records.values()])
        return state.version, fleet.members["a"].table.snapshot(), len(seen), manifests

    before = all_that_is_real()
    with caplog.at_level("INFO"):
        assert expected(fleet) == {"next": 30}
    assert (all_that_is_real(), caplog.records) == (before, [])


def full_rig(*plugins, waiting=("next",)):
    rig = Rig(*plugins)
    rig.put(cluster("a", cpu=4), binding("first", ONE, cpu=4, runs_for=600))
    rig.put(*(binding(name, ONE, cpu=4, runs_for=600) for name in waiting))
    rig.run()
    return rig


def test_a_users_plugin_is_not_called_unless_it_allows_that():
    calls = []

    class Gate:
        @hookimpl
        def hold_binding(self):
            calls.append("hold")

    class Prices:
        @hookimpl
        def score_clusters(self):
            calls.append("score")

    gated, priced = full_rig(Gate), full_rig(Prices)
    calls.clear()
    why = "The plugin Gate does not allow forecasts."
    assert (expected(gated), expected(priced), calls) == ({"next": why}, {"next": 10}, [])


def test_one_that_allows_it_has_its_say():
    class Night:
        allows_forecasts = True

        @hookimpl
        def hold_binding(self, binding, now):
            if binding.name == "never":
                return Later("it is not approved")
            if binding.name == "next" and now < START + 1800:
                return Later("it runs at night", START + 1800 - now)
            return None

    assert expected(full_rig(Night, waiting=["next", "never"])) == {
        "next": 30,
        "never": "It does not wait for other work to end: it is not approved.",
    }


def test_a_forecast_goes_when_its_binding_changes_or_is_placed():
    rig = full_rig(waiting=["placed", "edited", "same"])
    made = forecast(Present.of(rig.engine, rig.now))
    rig.engine.apply(made, rig.now)
    assert shown(rig) == {"placed": 10, "edited": 20, "same": 30}
    rig.delete(binding("first"))
    rig.patch(binding("edited"), spec={"replicas": 2})
    rig.run()
    assert shown(rig) == {"same": 30}
    rig.engine.apply(made, rig.now)
    assert shown(rig) == {"same": 30}


def test_a_long_queue_is_forecast_from_its_head(monkeypatch):
    monkeypatch.setattr(present, "MOST_FORECASTS", 4)
    assert expected(full_rig(waiting="abcdef")) == {"a": 10, "b": 20, "c": 30, "d": 40}


def test_one_that_is_given_up_at_any_point_says_nothing_wrong():
    rig, outcomes = full_rig(waiting="ab"), []
    for steps in range(60):
        allowed = iter([True] * steps)
        if (found := expected(rig, lambda allowed=allowed: next(allowed, False))) not in outcomes:
            outcomes.append(found)
    not_yet = "The forecast reaches {} ahead, and it starts no sooner.".format
    assert [each for each in outcomes if each] == [
        dict.fromkeys("ab", "The scheduler has had too little time to forecast."),
        {"a": not_yet("9m57s"), "b": not_yet("9m57s")},
        {"a": 10, "b": not_yet("9m57s")},
        {"a": 10, "b": not_yet("19m57s")},
        {"a": 10, "b": 20},
    ]


def test_any_state_can_be_forecast_and_stays_as_it_was(monkeypatch):
    """With writes under way, claims, evictions, moves and drains."""
    monkeypatch.setattr(run_times, "_stated_run_time", lambda record: 200 + len(record.key))
    times = 0
    for seed in range(3):
        chaos = SharedChaos(seed, Restless(seed))
        for _ in range(8):
            chaos.play(60)
            engine, now = chaos.rig.engine, chaos.rig.now
            before = engine.state.version, [each.tell() for each in engine.state.records.values()]
            starts = [at for _, at in forecast(Present.of(engine, now)).starts]
            assert all(isinstance(each, str) or each >= now for each in starts)
            after = engine.state.version, [each.tell() for each in engine.state.records.values()]
            assert after == before
            times += sum(isinstance(each, float) for each in starts)
    assert times > 20  # or else the seeds never have a queue


@KINDS_OF_MEMBERS
@pytest.mark.parametrize(("runs_for", "deadline", "start"), [("30m", None, 34), (None, 1800, 30)])
def test_a_run_time_counts_from_the_pods_and_a_deadline_from_the_placement(
    seen, runs_for, deadline, start
):
    fleet = Fleet(sizes={"a": 4}, **seen)
    fleet.refuses = lambda *_: fleet.now < START + 230
    submit(fleet, "late", 4, runs_for, activeDeadlineSeconds=deadline)
    submit(fleet, "next", 4)
    fleet.live(200, step=10)
    assert expected(fleet) == {"next": start}
    fleet.live(300, step=10)
    assert expected(fleet) == {"next": start}


def test_a_pod_that_is_replaced_does_not_begin_the_run_again():
    fleet = Fleet(sizes={"a": 4})
    running = submit(fleet, "running", 4, "30m")
    submit(fleet, "next", 4)
    fleet.live(300, step=100)
    fleet.end_pod(running, "a")
    fleet.deliver()
    fleet.live(20)
    assert expected(fleet) == {"next": 30}


@KINDS_OF_MEMBERS
def test_a_new_leader_knows_when_running_work_ends(seen):
    fleet = Fleet(sizes={"a": 4}, **seen)
    submit(fleet, "running", 4, "30m")
    submit(fleet, "next", 4)
    fleet.live(900, step=100)
    fleet.restart()
    fleet.live(20)
    assert expected(fleet) == {"next": 30}
