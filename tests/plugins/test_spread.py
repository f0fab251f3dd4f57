import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from karmada_sched import Scheduler
from karmada_sched.testing import binding, cluster, configuration, placement
from karmada_sched_plugins.spread.by_group import Group, choose_groups
from tests.helpers import ONE_CLUSTER, decide

JOB = {"head": (1, {"cpu": 1}), "worker": (4, {"cpu": 1})}


def spread(strategy, replicas=1, held=None, **bounds):
    return binding(rules=placement(strategy, spread=bounds), replicas=replicas, held=held)


def test_no_max_groups_is_no_upper_bound():
    fleet = [cluster(name) for name in "abc"]
    assert list(decide(fleet, spread("duplicated", cluster=(2, None))).clusters) == ["a", "b", "c"]


def test_too_few_clusters_is_a_scheduler_error():
    decision = decide(cluster("a"), spread("duplicated", cluster=(2, 3)))
    assert decision.reason == "SchedulerError"
    assert decision.message == "spread by cluster (2 to 3) cannot be met by 1 eligible cluster"


def test_regions_win_where_they_contradict_the_bound_on_clusters():
    fleet = [cluster(name, region=name) for name in "abc"]
    decision = decide(fleet, spread("duplicated", cluster=(1, 1), region=(2, 2)))
    assert list(decision.clusters) == ["a", "b"]
    assert "contradicts spread by cluster" in decision.warnings[0]


@pytest.mark.parametrize("sizes", [{"replicas": 5}, {"components": JOB}])
def test_a_lack_of_room_has_karmadas_phrase(sizes):
    app = binding(rules=placement("aggregated", spread=ONE_CLUSTER), **sizes)
    decision = decide([cluster(name, cpu=4) for name in "ab"], app)
    assert "no enough resource when selecting 1 clusters" in decision.message


def test_a_current_cluster_is_traded_only_for_lack_of_room():
    fleet = [cluster("a", cpu=2), cluster("b", cpu=50)]
    assert decide(fleet, spread("dynamic", 5, {"a": 3}, cluster=(1, 1))).clusters == {"a": 5}
    assert decide(fleet, spread("dynamic", 6, {"a": 3}, cluster=(1, 1))).clusters == {"b": 6}


@pytest.mark.parametrize("strategy", ["duplicated", "dynamic", "aggregated"])
@pytest.mark.parametrize("by", ["stage", "zone", "provider", "region"])
def test_two_groups_get_one_cluster_each(by, strategy):
    def member(name, cpu, group):
        return cluster(
            name, cpu=cpu, labels={"stage": group}, zones=[group], provider=group, region=group
        )

    fleet = [member("dev1", 90, "dev"), member("dev2", 80, "dev"), member("prod", 5, "prod")]
    decision = decide(fleet, spread(strategy, 4, cluster=(2, 2), **{by: (2, 2)}))
    assert list(decision.clusters) == ["dev1", "prod"]


def test_an_upper_bound_on_zones_picks_the_zone_with_room():
    fleet = [
        cluster("a", cpu=9, zones=["1"]),
        cluster("b", cpu=6, zones=["2"]),
        cluster("c", cpu=6, zones=["2"]),
    ]
    assert decide(fleet, spread("dynamic", 12, zone=(1, 1), cluster=(1, 3))).clusters == {
        "b": 6,
        "c": 6,
    }


def test_each_of_min_groups_gets_a_replica_or_the_refusal_says_why():
    fleet = [cluster("a", cpu=100), cluster("b", cpu=2), cluster("c", cpu=1)]
    assert decide(fleet, spread("aggregated", 10, cluster=(2, 3))).clusters == {"a": 9, "b": 1}
    assert decide(fleet, spread("dynamic", 3, cluster=(3, 3))).clusters == {"a": 1, "b": 1, "c": 1}
    assert decide(fleet, spread("dynamic", 4, {"a": 4}, cluster=(2, 2))).clusters == {
        "a": 3,
        "b": 1,
    }
    refused = decide(fleet, spread("dynamic", 2, cluster=(3, 3)))
    assert (
        refused.message
        == "spread by cluster (exactly 3) needs a replica in each group, but it has only 2"
    )
    assert (
        "has room for the workload"
        in decide(fleet[0], cluster("full", cpu=0), spread("dynamic", 5, cluster=(2, 2))).message
    )


def test_static_weights_ignore_spread_with_a_warning():
    decision = decide(cluster("a"), cluster("b"), spread({"a": 1, "b": 1}, 2, cluster=(1, 1)))
    assert decision.clusters == {"a": 1, "b": 1}
    assert decision.warnings == (
        "spread constraints are ignored under static weights, as in Karmada",
    )


def test_duplicated_with_respect_for_capacity_selects_among_clusters_that_fit():
    config = configuration({"Duplicated": {"respectCapacity": True}})
    fleet = [cluster("a", cpu=0), cluster("b", cpu=9)]
    assert decide(
        fleet, spread("duplicated", 5, {"a": 2}, cluster=(1, 1)), config=config
    ).clusters == {"b": 5}


@pytest.mark.parametrize("strategy", ["duplicated", "dynamic", "aggregated", {"a": 9, "b": 1}])
@pytest.mark.parametrize("bounds", [ONE_CLUSTER, ONE_CLUSTER | {"region": (1, 1)}])
def test_a_set_goes_to_one_cluster_where_it_fits(strategy, bounds):
    subject = binding(rules=placement(strategy, spread=bounds), components=JOB)
    small, large = cluster("a", cpu=4, region="eu"), cluster("b", cpu=5, region="us")
    (target,) = decide(small, large, subject).targets
    assert (target.name, target.replicas, target.components) == ("b", 0, {"head": 1, "worker": 4})
    assert decide(small, subject).reason == "SchedulerError"


@pytest.mark.parametrize(
    ("workers", "spare", "elsewhere", "outcome"),
    [
        pytest.param(4, 0, 50, ("Success", "a", 4), id="stays-on-a-full-cluster"),
        pytest.param(2, 0, 50, ("Success", "a", 2), id="shrinks"),
        pytest.param(10, 6, 50, ("Success", "a", 10), id="only-the-extra-must-fit"),
        pytest.param(10, 5, 50, ("SchedulerError", "a", 4), id="never-moves"),
        pytest.param(10, 5, 10, ("SchedulerError", "a", 4), id="old-placement-stays"),
    ],
)
def test_a_running_set_is_credited_with_what_it_holds(workers, spare, elsewhere, outcome):
    subject = binding(
        rules=placement("aggregated", spread=ONE_CLUSTER),
        components=JOB | {"worker": (workers, {"cpu": 1})},
        held={"a": {"head": 1, "worker": 4}},
    )
    decision = decide(cluster("a", cpu=spare), cluster("b", cpu=elsewhere), subject)
    (target,) = decision.targets
    assert (decision.reason, target.name, target.components["worker"]) == outcome


def test_sizes_that_were_not_recorded_count_as_unchanged():
    subject = binding(rules=placement(spread=ONE_CLUSTER), components=JOB, held={"a": 0})
    assert list(decide(cluster("a", cpu=0), cluster("b"), subject).clusters) == ["a"]


def by_listing_them_all(groups, least, most, clusters):
    ordered = sorted(groups)

    def enough(chosen):
        return len(chosen) >= least and sum(group.size for group in chosen) >= clusters

    every = (c for n in range(1, most + 1) for c in itertools.combinations(ordered, n))
    recorded = sorted(c for c in every if enough(c) and not enough(c[:-1]))
    recorded.sort(key=lambda c: (sum(g.negative_weight for g in c), -sum(g.size for g in c)))
    choice = None
    for each in (sorted(c, key=lambda g: (g.negative_weight, g.name)) for c in recorded):
        if choice is None or choice[: len(each)] == each:
            choice = each
    return choice or []


@settings(max_examples=400)
@given(
    st.lists(st.tuples(st.integers(1, 4), st.integers(0, 3)), max_size=7),
    st.integers(1, 4),
    st.integers(0, 4),
    st.integers(1, 10),
)
def test_regions_are_chosen_as_if_all_combinations_were_listed(regions, least, extra, clusters):
    groups = [Group(size, -weight, f"r{i}") for i, (size, weight) in enumerate(regions)]
    expected = by_listing_them_all(groups, least, least + extra, clusters)
    assert choose_groups(groups, least, least + extra, clusters) == expected


def test_half_of_sixty_regions_is_no_search_through_all_combinations():
    groups = [Group(10, -i, f"r{i:02}") for i in range(60)]
    assert {g.name for g in choose_groups(groups, 30, 40, 30)} == {f"r{i}" for i in range(30, 60)}


@pytest.fixture(scope="module")
def scheduler():
    with Scheduler() as built:
        yield built


members = st.tuples(st.integers(0, 9), *[st.sampled_from("xyz")] * 3)
bounds = st.tuples(st.integers(1, 3), st.integers(0, 2)).map(lambda pair: (pair[0], sum(pair)))


@settings(max_examples=300)
@given(
    st.lists(members, min_size=2, max_size=6),
    st.fixed_dictionaries(
        {"cluster": bounds}, optional=dict.fromkeys(["region", "zone", "stage"], bounds)
    ),
    st.sampled_from(["duplicated", "dynamic", "aggregated"]),
    st.integers(1, 12),
)
def test_a_result_meets_every_bound(scheduler, fleet, wanted, strategy, replicas):
    """And copies, which need no room, are refused only if no choice of clusters would do."""
    groups = {
        f"c{i}": {"cluster": i, "region": region, "zone": zone, "stage": stage}
        for i, (_, region, zone, stage) in enumerate(fleet)
    }

    def meets(names):
        return all(
            low <= len({groups[n][by] for n in names}) <= high for by, (low, high) in wanted.items()
        )

    built = [
        cluster(f"c{i}", cpu=cpu, region=region, zones=[zone], labels={"stage": stage})
        for i, (cpu, region, zone, stage) in enumerate(fleet)
    ]
    (decision,) = scheduler.schedule(built, spread(strategy, replicas, **wanted))
    assert "plugin" not in decision.message
    if decision.scheduled:
        assert meets(decision.clusters)
    elif strategy == "duplicated":
        assert not any(meets(c) for n in range(1, 7) for c in itertools.combinations(groups, n))
