import pytest
from karmada_sched_cost import Cost

from karmada_sched.testing import (
    check_plugin,
    cluster,
    configuration,
    deployment,
    placement,
    policy,
)

ENABLED = configuration({"Cost": {"label": "price"}}, score={"enabled": [{"name": "Cost"}]})


def priced(**costs):
    return [cluster(name, labels=cost and {"price": cost}) for name, cost in costs.items()]


def test_it_keeps_its_contracts():
    check_plugin(Cost("price"), priced(a="1", b="0", c="dear"))


@pytest.mark.parametrize(
    ("costs", "scores"),
    [
        pytest.param({"a": "0.5", "b": "1", "c": "2"}, [100, 50, 25], id="by-ratio"),
        pytest.param({"a": "0", "b": "1"}, [100, 0], id="free"),
        pytest.param({"a": "3", "b": None}, [100, 0], id="unlabelled"),
        pytest.param({"a": "3", "b": "nan", "c": "inf", "d": "x"}, [100, 0, 0, 0], id="nonsense"),
    ],
)
def test_scores(fleet, costs, scores):
    (decision,) = fleet.use(config=ENABLED).add(priced(**costs)).schedule(deployment())
    assert [report.scores["Cost"] for report in decision.reports] == scores


def test_a_label_that_is_no_number_is_warned_of(fleet):
    fleet.use(config=ENABLED).add(priced(a="dear")).schedule(deployment())
    assert fleet.warnings == ["cluster a: price=dear is no cost, so it scores 0"]


def test_the_cheapest_cluster_that_has_room_is_chosen(fleet):
    fleet.use(config=ENABLED).add(
        priced(a="3", b="2"), policy(placement(spread={"cluster": (1, 1)}))
    )
    fleet.add(cluster("small", cpu=2, labels={"price": "1"}))
    decisions = fleet.schedule(deployment("big", replicas=5), deployment("little", replicas=2))
    assert [each.clusters for each in decisions] == [{"b": 5}, {"small": 2}]


@pytest.mark.parametrize(("follows", "chosen"), [(False, "dear"), (True, "free")])
def test_scores_steer_replicas_if_the_division_follows_them(fleet, follows, chosen):
    args = {"Cost": {"label": "price"}, "Aggregated": {"followScores": follows}}
    fleet.use(config=configuration(args, score={"enabled": [{"name": "Cost"}]}))
    fleet.add(cluster("free", cpu=60, labels={"price": "0"}), policy(placement("aggregated")))
    fleet.add(cluster("dear", cpu=200, labels={"price": "1"}))
    (decision,) = fleet.schedule(deployment(replicas=50))
    assert {each.name: each.scores["Cost"] for each in decision.reports} == {"free": 100, "dear": 0}
    assert decision.clusters == {chosen: 50}
