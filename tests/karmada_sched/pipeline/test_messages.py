"""Messages agree with their numbers, and keep the phrases of Karmada's that alerts match on."""

import numpy as np
import pytest

from karmada_sched import counted
from karmada_sched.testing import Fleet, cluster, deployment, placement, policy, volcano_job

ONE_CLUSTER = {"spreadConstraints": [{"spreadByField": "cluster", "minGroups": 1, "maxGroups": 1}]}
TWO_REGIONS = {"spreadConstraints": [{"spreadByField": "region", "minGroups": 2}]}


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        ((0, "node"), "0 nodes"),
        ((np.int64(1), "node"), "1 node"),
        ((1200, "node"), "1,200 nodes"),
        ((1, "pod has", "pods have"), "1 pod has"),
        ((2, "pod has", "pods have"), "2 pods have"),
    ],
)
def test_words_agree_with_their_number(arguments, text):
    assert counted(*arguments) == text


def message(workload, rules):
    fleet = Fleet().add(cluster("a", cpu=1, region="eu"), policy(placement("dynamic") | rules))
    return fleet.schedule(workload)[0].message


@pytest.mark.parametrize(
    ("rules", "text"),
    [
        ({}, "it needs 1 replica, but the selected clusters have room for 0"),
        (
            ONE_CLUSTER,
            "no enough resource when selecting 1 clusters: it needs 1 replica on one cluster, "
            "but the best has room for 0",
        ),
        (
            {"spreadConstraints": [{"spreadByField": "cluster", "minGroups": 1}]},
            "no enough resource when selecting 1 clusters: it needs 1 replica, "
            "but the eligible clusters have room for 0",
        ),
        (
            TWO_REGIONS,
            "spread by region (at least 2) cannot be met by 1 eligible cluster in 1 group",
        ),
    ],
)
def test_one_replica_on_one_cluster(rules, text):
    assert message(deployment(cpu=2), rules) == text


def test_replicas_that_may_have_two_clusters():
    rules = policy(placement("dynamic", spread={"cluster": (1, 2)}))
    fleet = Fleet().add(*(cluster(name, cpu=2) for name in "abc"), rules)
    (decision,) = fleet.schedule(deployment(replicas=5, cpu=1))
    assert decision.message.endswith(
        "5 replicas on at most 2 clusters, but the best have room for 4"
    )
    assert decision.reports[0].estimate.limited_by == "the summary runs out of cpu"


def test_a_set_that_fits_nowhere():
    job = volcano_job({"head": (1, {"cpu": 2}), "worker": (1, {"cpu": 2})})
    assert message(job, ONE_CLUSTER) == (
        "no enough resource when selecting 1 clusters: "
        "no eligible cluster has room for all its pods together"
    )
