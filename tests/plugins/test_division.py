import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from karmada_sched import Scheduler, apportion
from karmada_sched.testing import binding, cluster, configuration, placement
from tests.helpers import decide

RESPECT = configuration(
    {name: {"respectCapacity": True} for name in ("StaticWeight", "Duplicated")}
)
AT_LEAST_ONE = configuration(
    {name: {"minReplicasPerCluster": 1} for name in ("StaticWeight", "DynamicWeight")}
)


def clusters(*rooms):
    return [cluster(name, cpu=room) for name, room in zip("abcdefgh", rooms, strict=False)]


def fresh(subject):
    subject["spec"]["rescheduleTriggeredAt"] = "2026-02-01T00:00:00Z"
    return subject | {"status": {"lastScheduledTime": "2026-01-01T00:00:00Z"}}


def one_by_one(amount, weights, floors, caps):
    shares = list(floors)
    for _ in range(amount - sum(floors)):
        open_ = [i for i, w in enumerate(weights) if w and shares[i] < caps[i]]
        shares[min(open_, key=lambda i: (-weights[i] / (2 * shares[i] + 1), shares[i], i))] += 1
    return shares


parties = st.tuples(
    st.integers(1, 12) | st.integers(1, 10**12), st.integers(0, 3), st.integers(0, 400)
)


@given(st.lists(parties, min_size=1, max_size=12), st.floats(0, 1))
def test_apportioning_in_bulk_equals_one_by_one(entries, fullness):
    weights, floors, extras = map(list, zip(*entries, strict=True))
    caps = [floor + extra for floor, extra in zip(floors, extras, strict=True)]
    amount = sum(floors) + int(sum(extras) * fullness)
    shares = apportion(
        amount, np.array(weights), np.arange(len(weights)), np.array(floors), np.array(caps)
    )
    assert shares.tolist() == one_by_one(amount, weights, floors, caps)


def test_two_billion_replicas_are_not_handed_out_singly():
    assert apportion(2 * 10**9, np.array([3, 1]), np.arange(2)).tolist() == [15 * 10**8, 5 * 10**8]


@pytest.mark.parametrize(("uid", "winner"), [("", "a"), ("a", "a"), ("b", "b")])
def test_ties_follow_the_hash_of_the_uid(uid, winner):
    """FNV-1a of "a" is 0xe40c292c, which is even, and of "b" 0xe70c2de5."""
    subject = binding(rules=placement({"a": 1, "b": 1}))
    subject["spec"]["resource"]["uid"] = uid
    assert decide(clusters(5, 5), subject).clusters == {winner: 1}


@pytest.mark.parametrize(
    ("strategy", "replicas", "held", "shares"),
    [
        pytest.param("duplicated", 50, None, {"a": 50, "b": 50, "c": 50}, id="duplicated"),
        pytest.param("dynamic", 6, None, {"a": 1, "b": 2, "c": 3}, id="dynamic"),
        pytest.param("dynamic", 10, {"a": 4}, {"a": 5, "b": 2, "c": 3}, id="scale-up"),
        pytest.param("dynamic", 3, {"a": 4, "b": 2}, {"a": 2, "b": 1}, id="scale-down"),
        pytest.param("dynamic", 4, {"a": 4}, {"a": 4}, id="steady"),
        pytest.param("aggregated", 25, None, {"c": 25}, id="aggregated"),
        pytest.param("aggregated", 35, None, {"b": 14, "c": 21}, id="aggregated-apportions"),
        pytest.param("aggregated", 9, {"a": 4}, {"a": 9}, id="aggregated-stays"),
        pytest.param({"a": 2, "b": 1}, 90, {"c": 90}, {"a": 60, "b": 30}, id="static"),
        pytest.param({"z": 1}, 3, None, {"a": 1, "b": 1, "c": 1}, id="static-none-matches"),
        pytest.param("dynamic", 0, {"a": 4}, {}, id="to-zero"),
    ],
)
def test_shares(strategy, replicas, held, shares):
    subject = binding(rules=placement(strategy), replicas=replicas, held=held)
    assert decide(clusters(10, 20, 30), subject).clusters == shares


def test_a_fresh_run_replaces_the_held_counts():
    assert decide(clusters(4, 20, 30), fresh(binding(replicas=6, held={"a": 6}))).clusters == {
        "a": 1,
        "b": 2,
        "c": 3,
    }


def test_a_fresh_run_of_no_replicas_succeeds():
    decision = decide(clusters(4, 4), fresh(binding(replicas=0, held={"a": 1, "b": 1})))
    assert (decision.scheduled, decision.clusters) == (True, {})


def test_empty_clusters_can_be_kept():
    assert decide(clusters(9, 1), binding(), keep_empty=True).clusters == {"a": 1, "b": 0}


def test_too_little_room_keeps_the_old_placement():
    decision = decide(clusters(1, 2), binding(replicas=9, held={"a": 4}))
    assert (decision.reason, decision.clusters) == ("Unschedulable", {"a": 4})
    assert decision.message == "it needs 9 replicas, but the selected clusters have room for 7"


def test_overflow_takes_only_what_the_first_tier_cannot():
    overflow = [
        {"affinityName": "spare", "clusterNames": ["b"]},
        {"affinityName": "last", "clusterNames": ["c"]},
    ]
    rules = placement(
        clusterAffinities=[
            {"affinityName": "own", "clusterNames": ["a"], "overflowAffinities": overflow}
        ]
    )
    assert decide(clusters(4, 50, 50), binding(rules=rules, replicas=7)).clusters == {
        "a": 4,
        "b": 3,
    }
    assert decide(
        clusters(4, 50, 50), binding(rules=rules, replicas=3, held={"b": 3})
    ).clusters == {"a": 3}


def test_static_weights_warn_beyond_capacity_or_respect_it():
    objects = (clusters(2, 20), binding(rules=placement({"a": 1, "b": 1}), replicas=10))
    default, careful = decide(*objects), decide(*objects, config=RESPECT)
    assert default.clusters == {"a": 5, "b": 5}
    assert "a gets 5 and has room for 2" in default.warnings[0]
    assert (careful.clusters, careful.warnings) == ({"a": 2, "b": 8}, ())
    assert decide(clusters(2, 7), objects[1], config=RESPECT).reason == "Unschedulable"


@pytest.mark.parametrize(
    "size", [{"replicas": 5}, {"components": {"head": (1, {"cpu": 1}), "worker": (4, {"cpu": 1})}}]
)
def test_copies_warn_where_they_do_not_fit_or_skip_those_clusters(size):
    subject = binding(rules=placement("duplicated"), **size)
    default = decide(clusters(2, 20), subject)
    assert (list(default.clusters), len(default.warnings)) == (["a", "b"], 1)
    assert list(decide(clusters(2, 20), subject, config=RESPECT).clusters) == ["b"]
    assert decide(clusters(2, 2), subject, config=RESPECT).reason == "Unschedulable"


def test_a_minimum_for_each_cluster():
    static = (clusters(50, 50), binding(rules=placement({"a": 9, "b": 1}), replicas=3))
    dynamic = (clusters(90, 10, 0), binding(replicas=3))
    for objects in (static, dynamic):
        assert decide(*objects).clusters == {"a": 3}
        assert decide(*objects, config=AT_LEAST_ONE).clusters == {"a": 2, "b": 1}
    too_few = decide(static[0], binding(rules=placement({"a": 1, "b": 9})), config=AT_LEAST_ONE)
    assert (too_few.clusters, len(too_few.warnings)) == ({"b": 1}, 1)


@pytest.fixture(
    scope="module", params=[None, RESPECT, AT_LEAST_ONE], ids=["default", "respect", "minimum"]
)
def scheduler(request):
    with Scheduler(config=request.param) as built:
        yield built, request.param


rooms = st.lists(st.integers(0, 30), min_size=1, max_size=6)
weights = st.dictionaries(st.sampled_from("abcdef"), st.integers(1, 9), min_size=1)
holdings = st.dictionaries(st.sampled_from("abcdef"), st.integers(1, 9))
spreads = st.sampled_from([None, {"cluster": (2, 3)}, {"cluster": (1, 1)}])


@given(
    rooms,
    st.sampled_from(["dynamic", "aggregated"]) | weights,
    st.integers(0, 60),
    holdings,
    spreads,
    st.booleans(),
    st.randoms(),
)
def test_shares_add_up_fit_and_ignore_input_order(
    scheduler, free, strategy, replicas, held, spread, is_fresh, random
):
    (built, config), fleet = scheduler, clusters(*free)
    subject = binding(rules=placement(strategy, spread=spread), replicas=replicas, held=held)
    subject = fresh(subject) if is_fresh else subject
    (decision,) = built.schedule(fleet, subject)
    (shuffled,) = built.schedule(random.sample(fleet, len(fleet)), subject)
    assert (shuffled.reason, shuffled.targets) == (decision.reason, decision.targets)
    room = {name: count + held.get(name, 0) for name, count in zip("abcdef", free, strict=False)}
    if decision.scheduled:
        assert sum(decision.clusters.values()) == replicas
        if isinstance(strategy, str) or config is RESPECT:
            assert all(count <= room[name] for name, count in decision.clusters.items())
    elif isinstance(strategy, str) and not spread:
        assert sum(room.values()) < replicas


@given(rooms, weights, st.integers(0, 40))
def test_no_cluster_shrinks_when_a_static_total_grows(scheduler, free, rule, replicas):
    before, after = (
        scheduler[0].schedule(clusters(*free), binding(rules=placement(rule), replicas=total))[0]
        for total in (replicas, replicas + 1)
    )
    if after.scheduled:
        assert all(after.clusters[name] >= count for name, count in before.clusters.items())
