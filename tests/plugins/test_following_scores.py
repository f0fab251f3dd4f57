"""Scores that steer replicas, and assign plugins that build on the built-in ones."""

import pytest

from karmada_sched import hookimpl
from karmada_sched.testing import binding, cluster, configuration, placement

FOLLOWING = configuration(
    {name: {"followScores": True} for name in ("Aggregated", "DynamicWeight")}
)


class Scores:
    @hookimpl
    def score_clusters(self):
        return {"best": 100, "good": 50}


@pytest.fixture
def three(fleet):
    return fleet.add(cluster("best", cpu=60), cluster("good", cpu=60), cluster("worst", cpu=200))


@pytest.mark.parametrize(
    ("strategy", "replicas", "expected"),
    [
        ("aggregated", 50, {"best": 50}),
        ("aggregated", 70, {"best": 60, "good": 10}),
        ("aggregated", 130, {"best": 60, "good": 60, "worst": 10}),
        ("dynamic", 30, {"best": 20, "good": 10}),
        ("dynamic", 110, {"best": 60, "good": 50}),
        ("dynamic", 130, {"best": 60, "good": 60, "worst": 10}),
    ],
)
def test_replicas_follow_scores_as_far_as_there_is_room(three, strategy, replicas, expected):
    app = binding("app", placement(strategy), replicas=replicas)
    assert three.use(Scores, config=FOLLOWING).schedule(app)[0].clusters == expected


def test_by_default_they_do_not(three):
    app = binding("app", placement("aggregated"), replicas=50)
    assert three.use(Scores).schedule(app)[0].clusters == {"worst": 50}


def test_an_assign_plugin_can_hand_some_candidates_to_the_built_ins(three):
    class SmallOnly:
        @hookimpl
        def assign_replicas(self, candidates, lower):
            return lower(candidates.take((candidates.free < 100).nonzero()[0]))

    (decision,) = three.use(SmallOnly).schedule(binding(replicas=10))
    assert decision.clusters == {"best": 5, "good": 5}
