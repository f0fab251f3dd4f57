"""The nodes that `plan` says to add."""

import random

import pytest

from karmada_sched import hookimpl, plan
from karmada_sched.pipeline.pipeline import Pipeline
from karmada_sched.report.verdicts import describe_remedy, sentences_on_nodes
from karmada_sched.testing import deployment, node, placement, pod, policy, resource_quota
from tests.helpers import GPU
from tests.karmada_sched.simulation.scenes import GPUS, POLICIES, daemon, gang, gpu_nodes, growing

FULL = [node("n", cpu=4, labels={"zone": "z"}), pod("n", cpu=4)]


def fewest(*objects, **options):
    """By workload, the fewest nodes that would let it in."""
    return {
        each.binding.split("/")[1].rsplit("-", 1)[0]: each.needs[0].nodes if each.needs else None
        for each in plan(POLICIES, *objects, **options).waiting
    }


def test_pods_of_one_size_get_their_own_advice_if_admission_tells_them_apart():
    limits = {
        "apiVersion": "v1",
        "kind": "LimitRange",
        "metadata": {"name": "small", "namespace": "default"},
        "spec": {"limits": [{"type": "Container", "max": {"cpu": "2"}}]},
    }
    split = deployment("split", cpu=2, limits={"cpu": 2})
    containers = split["spec"]["template"]["spec"]["containers"]
    containers.append(containers[0] | {"name": "second"})
    whole = deployment("whole", cpu=4, limits={"cpu": 4})
    assert fewest(split, whole, members={"a": [*FULL, limits]}) == {"split": 1, "whole": None}


def test_so_do_those_of_which_a_running_pod_repels_one():
    rule = {"topologyKey": "zone", "labelSelector": {"matchLabels": {"app": "y"}}}
    apart = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [rule]}}
    members = {"a": [*FULL, pod("n", affinity=apart)]}
    assert fewest(deployment("x"), deployment("y"), members=members) == {"x": 1, "y": None}


def test_and_those_that_a_plugin_tells_apart():
    class NoRoomForY:
        @hookimpl
        def estimate_capacity(self, binding):
            return {"a": 0} if binding.resource.name == "y" else None

    found = fewest(deployment("x"), deployment("y"), members={"a": FULL}, plugins=[NoRoomForY])
    assert found == {"x": 1, "y": None}


def test_a_queue_of_like_bindings_shares_one_search(monkeypatch):
    decided, decide = [], Pipeline.decide

    def noting(self, binding, world):
        decided.append(binding.resource.name)
        return decide(self, binding, world)

    monkeypatch.setattr(Pipeline, "decide", noting)
    unhelped = [deployment(name, replicas=50, nodeSelector={"zone": "other"}) for name in "xy"]
    assert fewest(unhelped, members={"a": FULL}) == {"x": None, "y": None}
    assert decided.count("x") > decided.count("y") == 1


def test_a_trial_counts_only_on_the_member_that_gets_nodes():
    class Noting:
        @hookimpl
        def filter_nodes(self, nodes):
            asked.append(nodes)

    def questions(members):
        asked.clear()
        full = {f"m{n}": FULL for n in range(members)}
        assert fewest(deployment(replicas=8, cpu=2), members=full, plugins=[Noting]) == {"app": 4}
        return len(asked)

    asked = []
    assert questions(12) <= 4 * questions(3)


def test_a_new_node_has_the_daemons_of_its_kind_and_no_passing_taint():
    leaving = node("n", cpu=8, taints=["ToBeDeletedByClusterAutoscaler"])
    members = {"a": [leaving, daemon("n", cpu=1)]}
    assert fewest(deployment(replicas=3, cpu=4), members=members) == {"app": 3}


def test_a_groups_nodes_are_named_before_others_and_counted_beyond_its_limit():
    full = [*gpu_nodes(16), pod("n0", resources={GPU: 16})]
    result = plan(POLICIES, gang("x", 5, 8), **growing(GPUS, members=full))
    (waiting,) = result.waiting
    size = {"cpu": 32, GPU: 8}
    assert waiting.to_json()["needs"] == [
        {"cluster": "a", "like": "(gpus)", "nodes": 2, "size": size, "group": "gpus"}
    ]
    assert describe_remedy(waiting) == (
        f"add 2 nodes (32 cpu, 8 {GPU}) to a beyond what its group gpus may add"
    )


def together(*objects, **options):
    found = plan(POLICIES, *objects, **options).together
    return {(each.cluster, each.like): each.nodes for each in found.needs}, found.still_waiting


def test_small_bindings_share_the_new_nodes():
    apps = [deployment(f"s{n}") for n in range(10)]
    assert together(apps, members={"a": FULL}) == ({("a", "n"): 3}, ())


def test_bindings_that_count_on_the_same_free_room_need_more_than_their_sum():
    jobs, members = [gang(name, 3, 8) for name in "xy"], {"a": gpu_nodes(8, 8)}
    assert fewest(jobs, members=members) == {"x": 1, "y": 1}
    assert together(jobs, members=members) == ({("a", "n0"): 4}, ())


def test_of_ways_that_take_as_many_nodes_the_one_that_others_can_share_is_taken():
    only_b = policy(placement(clusterAffinity={"clusterNames": ["b"]}), namespace="other")
    apps = [deployment("x"), deployment("y", namespace="other")]
    assert together(only_b, apps, members={"a": FULL, "b": FULL}) == ({("b", "n"): 1}, ())


def test_those_that_nodes_do_not_let_in_are_named():
    jobs = [*(gang(name, 2, 8) for name in "xy"), gang("z", 1, 16)]
    quota = resource_quota({f"requests.{GPU}": 16})
    assert together(jobs, members={"a": [*gpu_nodes(8), quota]}) == (
        {("a", "n0"): 1},
        ("default/y-job", "default/z-job"),
    )
    assert plan(POLICIES, jobs[2], members={"a": gpu_nodes(8)}).together is None


def test_stranded_pods_are_let_in_too_and_one_sentence_says_it_all():
    apps = [deployment(name, replicas=3, cpu=2) for name in "xy"]
    result = plan(policy(placement({"a": 1})), apps, members={"a": FULL})
    assert sentences_on_nodes(result) == [
        "To let them all in together, add 3 nodes like n (4 cpu, 32Gi memory) to a."
    ]


@pytest.mark.parametrize("seed", range(4))
def test_once_those_nodes_are_there_nothing_waits(seed):
    draw = random.Random(seed)
    jobs = [gang(f"j{n}", draw.randint(1, 4), draw.choice([1, 3, 5, 8])) for n in range(8)]
    members = {name: [*gpu_nodes(8), pod("n0", resources={GPU: 8})] for name in "ab"}
    needs, left = together(jobs, members=members)
    for (name, _), count in needs.items():
        members[name] += gpu_nodes(*[8] * count, prefix="new")
    assert (left, plan(POLICIES, jobs, members=members).waiting) == ((), ())


def test_in_a_long_queue_the_later_bindings_get_one_way_only(monkeypatch):
    monkeypatch.setattr("karmada_sched.simulation.plan.needs._MOST_TRIALS_OF_EVERY_WAY", 2)
    apps = [deployment(f"s{cpu}", cpu=cpu) for cpu in (1, 2, 3)]
    result = plan(POLICIES, apps, members=dict.fromkeys("abc", FULL))
    assert [len(each.needs) for each in result.waiting] == [3, 1, 1]


def test_a_long_queue_starts_from_a_generous_guess(monkeypatch):
    monkeypatch.setattr("karmada_sched.simulation.plan.joint_needs._LONG_QUEUE", 9)
    monkeypatch.setattr("karmada_sched.simulation.plan.joint_needs._MOST_DECISIONS", 0)
    apps = [deployment(f"s{n}") for n in range(10)]
    assert together(apps, members={"a": FULL}) == ({("a", "n"): 6}, ())
