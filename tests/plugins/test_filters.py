import pytest

import karmada_sched
from karmada_sched.testing import binding, cluster, deployment, placement, policy
from tests.helpers import decide, expression

CLUSTERS = [
    cluster("a", labels={"env": "prod"}, region="eu", zones=["eu-1", "eu-2"], provider="aws"),
    cluster("b", labels={"env": "dev"}, region="us", zones=["us-1"]),
    cluster("c"),
]


def where(*clusters, held=None, spec=None, **rules):
    subject = binding(rules=placement("duplicated", **rules), held=held, **spec or {})
    return "".join(decide(*clusters, subject).clusters)


def by_field(*parts):
    return {"fieldSelector": {"matchExpressions": [expression(*parts)]}}


@pytest.mark.parametrize(
    ("affinity", "names"),
    [
        ({}, "abc"),
        ({"clusterNames": ["a", "b"], "exclude": ["b"]}, "a"),
        ({"labelSelector": {"matchLabels": {"env": "dev"}}}, "b"),
        ({"labelSelector": {"matchExpressions": [expression("env", "NotIn", "dev")]}}, "ac"),
        (by_field("zone", "In", "eu-2"), "a"),
        (by_field("zone", "NotIn", "eu-2"), "bc"),
        (by_field("provider", "NotIn", "aws"), "bc"),
        ({"clusterNames": ["nowhere"]}, ""),
    ],
)
def test_cluster_affinity(affinity, names):
    assert where(*CLUSTERS, clusterAffinity=affinity) == names


def test_taints_and_missing_apis_keep_out_only_new_workloads():
    clusters = [cluster("a"), cluster("b", taints=["k=v:NoExecute"]), cluster("c", apis=[])]
    assert where(*clusters) == "a"
    assert where(*clusters, clusterTolerations=[{"key": "k", "operator": "Exists"}]) == "ab"
    assert where(*clusters, clusterTolerations=[{"key": "k", "value": "other"}]) == "a"
    assert where(*clusters, held={"b": 1, "c": 1}) == "abc"


def test_eviction_deletion_and_missing_fields_drop_current_clusters_too():
    held, deleting = {"a": 1, "b": 1, "c": 1}, cluster("c")
    deleting["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z"
    assert where(*CLUSTERS[:2], deleting, held=held) == "ab"
    assert (
        where(*CLUSTERS, held=held, spec={"gracefulEvictionTasks": [{"fromCluster": "a"}]}) == "bc"
    )
    assert where(*CLUSTERS, held=held, spread={"region": (1, 9), "cluster": (2, 9)}) == "ab"


def test_readiness_counts_only_with_the_optional_filter():
    down = cluster("down")
    down["status"]["conditions"][0]["status"] = "Unknown"
    objects = (cluster("up"), down, binding(rules=placement("duplicated")))
    assert list(decide(*objects).clusters) == ["down", "up"]
    assert list(decide(*objects, enable="*,ClusterReady").clusters) == ["up"]


def test_no_survivor_clears_the_placement_and_counts_the_causes():
    clusters = [cluster("a", taints=["x"]), cluster("b", taints=["x"]), cluster("c")]
    decision = decide(
        *clusters, binding(rules=placement(clusterAffinity={"exclude": ["c"]}), held={"c": 1})
    )
    assert (decision.reason, decision.targets) == ("NoClusterFit", ())
    assert decision.message == (
        "0/3 clusters are available: "
        "2 refused by TaintToleration (untolerated taint x:NoSchedule), "
        "1 refused by ClusterAffinity (does not match the affinity)."
    )


def grouped(kind, **options):
    rules = placement("aggregated", workloadAffinity={kind: {"groupByLabelKey": "team"}})
    apps = [deployment(name, cpu=4, labels={"team": "x"}) for name in ("one", "two", "three")]
    decisions = karmada_sched.schedule(
        cluster("a", cpu=13), cluster("b", cpu=12), policy(rules), apps, **options
    )
    return ["".join(each.clusters) or each.reason for each in decisions]


def test_workload_affinity_follows_earlier_decisions_of_the_batch():
    assert grouped("affinity") == ["a", "a", "a"]
    assert grouped("antiAffinity") == ["a", "b", "NoClusterFit"]
    assert grouped("affinity", feature_gates="WorkloadAffinity=false") == ["a", "b", "a"]


def test_peers_are_of_the_same_namespace():
    groups = {"workloadAffinityGroups": {"antiAffinityGroup": "g"}}
    peers = [
        binding("near", held={"a": 1}, **groups),
        binding("far", held={"b": 1}, namespace="other", **groups),
    ]
    subject = binding("subject", placement("duplicated"), **groups)
    assert list(decide(*CLUSTERS, *peers, subject, only="subject").clusters) == ["b", "c"]
