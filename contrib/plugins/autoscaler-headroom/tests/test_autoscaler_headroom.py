import pytest
from karmada_sched_autoscaler_headroom import AutoscalerHeadroom

from karmada_sched import ConfigError
from karmada_sched.testing import (
    check_plugin,
    cluster,
    configuration,
    deployment,
    node,
    placement,
    policy,
    resource_quota,
    volcano_job,
)

NAME, GPU = "AutoscalerHeadroom", "nvidia.com/gpu"
GROUP = {
    "cluster": "cloud",
    "maxSize": 3,
    "allocatable": {"cpu": 16, "memory": "64Gi", GPU: 4},
    "labels": {"pool": "gpu"},
}
ONE_CLUSTER = policy(placement("aggregated", spread={"cluster": (1, 1)}))


def growing(fleet, **changes):
    args = {NAME: {"nodeGroups": [GROUP | changes]}}
    return fleet.use(config=configuration(args, estimator={"enabled": [{"name": NAME}]}))


def gpus(count, name="app", **spec):
    return deployment(name, resources={GPU: count}, **spec)


def job(name):
    return volcano_job({"head": (1, {"cpu": 2}), "worker": (2, {"cpu": 4, GPU: 4})}, name=name)


def room(fleet, workload):
    found = fleet.estimate(workload)["cloud"]
    return found.count, found.growth


def test_it_keeps_its_contracts():
    groups = [GROUP | {"cluster": name} for name in ("cloud", "check-nodes", "check-no-summary")]
    check_plugin(AutoscalerHeadroom, cluster("cloud"), args={"nodeGroups": groups})


@pytest.mark.parametrize("nodes_known", [True, False])
def test_a_cluster_scaled_to_zero_takes_gpu_jobs_until_its_growth_is_reserved(fleet, nodes_known):
    growing(fleet).add(cluster("cloud", cpu=0, memory=0, pods=0), ONE_CLUSTER)
    if nodes_known:
        fleet.member("cloud")
    first, second = fleet.schedule(job("first"), job("second"))
    assert (list(first.clusters), second.scheduled) == (["cloud"], False)


def test_idle_room_ranks_before_room_that_must_be_grown(fleet):
    growing(fleet).add(cluster("cloud"), cluster("onprem", resources={GPU: 8}), ONE_CLUSTER)
    decisions = fleet.schedule(job("first"), job("second"))
    assert [list(each.clusters) for each in decisions] == [["onprem"], ["cloud"]]


def test_replicas_use_up_idle_room_first(fleet):
    growing(fleet).add(cluster("cloud"), cluster("onprem", resources={GPU: 2}))
    assert fleet.schedule(gpus(1, replicas=5))[0].clusters == {"onprem": 2, "cloud": 3}


@pytest.mark.parametrize(
    ("workload", "member", "expected"),
    [
        pytest.param(gpus(3), [], (0, 3), id="leftovers-do-not-pool"),
        pytest.param(gpus(8), [], (0, 0), id="larger-than-a-node"),
        pytest.param(gpus(1, nodeSelector={"pool": "other"}), [], (0, 0), id="selector"),
        pytest.param(gpus(1, ports=[{"hostPort": 80}]), [], (0, 3), id="host-ports"),
        pytest.param(
            gpus(1), [node("n", resources={GPU: 4}, labels={"pool": "gpu"})], (4, 8), id="has-one"
        ),
        pytest.param(gpus(1), [resource_quota({f"requests.{GPU}": 5})], (0, 5), id="quota"),
    ],
)
def test_new_nodes_are_counted_like_real_ones(fleet, workload, member, expected):
    assert room(growing(fleet).member("cloud", node("system"), member), workload) == expected


def test_a_groups_taints_must_be_tolerated(fleet):
    growing(fleet, taints=[{"key": GPU}]).add(cluster("cloud"))
    assert room(fleet, gpus(4)) == (0, 0)
    assert room(fleet, gpus(4, tolerations=[{"operator": "Exists"}])) == (0, 3)


@pytest.mark.parametrize(("present", "expected"), [(0, (0, 3)), (8, (2, 1)), (16, (4, 0))])
def test_without_nodes_the_summary_bounds_a_groups_size(fleet, present, expected):
    growing(fleet).add(cluster("cloud", resources={GPU: present}))
    assert room(fleet, gpus(4)) == expected


@pytest.mark.parametrize("wrong", [{"maxSize": -1}, {"labels": {}}, {"allocatable": {"cpu": "x"}}])
def test_a_wrong_group_stops_start_up(fleet, wrong):
    with pytest.raises(ConfigError, match="argument nodeGroups"):
        growing(fleet, **wrong).estimate(gpus(1))
