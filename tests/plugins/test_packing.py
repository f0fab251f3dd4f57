import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from karmada_sched import Deadline, DeadlineExceededError, Objects, PackingProblem, hookimpl
from karmada_sched.testing import deployment, node, pod, volcano_job
from karmada_sched_plugins.packing import FirstFit, KubeScheduler, Tight
from karmada_sched_plugins.packing.pod_by_pod import place_sets
from tests.helpers import estimate_on

PACKERS = {"kube-scheduler": KubeScheduler(), "tight": Tight(), "first-fit": FirstFit()}


def pack(packer, problem, deadline=None):
    others = {"objects": Objects()} if isinstance(packer, KubeScheduler) else {}
    return packer.pack_sets(problem, deadline=deadline or Deadline(), **others)


class OnePerNode:
    """No two pods of the first component share a node."""

    reason = "such a pod already"

    def __init__(self, nodes):
        self.everywhere, self.unused = np.ones(nodes, dtype=bool), np.ones(nodes, dtype=bool)

    def allowed(self, component):
        return self.everywhere if component else self.unused

    def place(self, component, node):
        self.unused[node] &= component != 0


class Apart:
    @hookimpl
    def constrain_pods(self, nodes):
        return OnePerNode(len(nodes))


def problem_for(node_sizes, parts, plugins=()) -> PackingProblem | None:
    """What the pipeline would hand a packer; None where it sees at once that nothing fits."""
    seen = []

    class Spy:
        @hookimpl
        def pack_sets(self, problem):
            seen.append(problem)

    member = [
        node(f"n{i:03}", cpu=c, memory=f"{m}Gi", pods=p) for i, (c, m, p) in enumerate(node_sizes)
    ]
    tasks = {f"t{i}": (n, {"cpu": c, "memory": f"{m}Gi"}) for i, (n, c, m) in enumerate(parts)}
    estimate_on(member, volcano_job(tasks), plugins=[Spy, *plugins])
    return seen[0] if seen else None


def test_a_packer_may_count_down_the_replicas_that_it_is_given():
    class CountingDown:
        @hookimpl
        def pack_sets(self, problem):
            problem.replicas[0] -= 1

    assert problem_for([(8, 8, 10)], [(2, 1, 1), (3, 2, 1)], [CountingDown]).replicas == [2, 3]


node_sizes = st.tuples(st.integers(1, 32), st.integers(1, 64), st.integers(1, 20))
parts = st.tuples(st.integers(1, 4), st.integers(0, 6), st.integers(0, 12))


@given(
    st.lists(node_sizes, min_size=1, max_size=25),
    st.lists(parts, min_size=1, max_size=4),
    st.booleans(),
)
def test_counts_are_backed_by_placements_and_tight_is_bounded(nodes, components, constrained):
    problem = problem_for(nodes, components, [Apart] * constrained)
    if problem is None:
        return
    packings = {name: pack(packer, problem) for name, packer in PACKERS.items()}
    needs = np.array([(cpu, memory, 1) for _, cpu, memory in components])
    for packing in packings.values():
        assert packing.pods.min() >= 0
        assert packing.pods.sum(axis=1).tolist() == [packing.count * n for n, _, _ in components]
        assert (packing.pods.T @ needs <= np.array(nodes)).all()
        assert not constrained or packing.pods[0].max() <= 1
    tight = packings["tight"]
    assert packings["first-fit"].count <= tight.count <= tight.upper_bound
    assert packings["kube-scheduler"].count <= tight.upper_bound


@given(st.lists(node_sizes, min_size=1, max_size=12), st.lists(parts, min_size=1, max_size=3))
def test_first_fit_in_bulk_equals_first_fit_pod_by_pod(nodes, components):
    if problem := problem_for(nodes, components):
        slow = place_sets(
            problem, problem.start(), lambda _, ok: int(ok.argmax()), 10**6, Deadline()
        )
        quick = FirstFit().pack_sets(problem, Deadline())
        assert (quick.count, quick.pods.tolist()) == (slow.count, slow.pods.tolist())


small_nodes = st.tuples(st.integers(1, 12), st.integers(1, 12), st.integers(1, 4))


@given(st.lists(small_nodes, min_size=1, max_size=4), st.lists(parts, min_size=2, max_size=3))
def test_tight_finds_the_optimum_on_small_members(nodes, components):
    needs = np.array([(cpu, memory, 1) for _, cpu, memory in components])
    reachable = {(0,) * len(components)}
    for size in nodes:
        mixes = [
            m for m in itertools.product(range(5), repeat=len(needs)) if (m @ needs <= size).all()
        ]
        reachable = {tuple(map(sum, zip(a, b, strict=True))) for a in reachable for b in mixes}
    optimum = max(min(n // c[0] for n, c in zip(t, components, strict=True)) for t in reachable)
    problem = problem_for(nodes, components)
    assert (Tight().pack_sets(problem, Deadline()).count if problem else 0) == optimum


def test_the_packers_differ_as_their_schedulers_do():
    """The default scheduler spreads the small pods, and so leaves no node for the large one."""
    member = [node("a", cpu=8), node("b", cpu=8)]
    job = volcano_job({"small": (2, {"cpu": 2}), "large": (1, {"cpu": 7})})
    counts = {name: estimate_on(member, job, packing=name).count for name in PACKERS}
    assert counts == {"kube-scheduler": 0, "tight": 1, "first-fit": 1}


def test_tight_beats_first_fit_where_order_misleads():
    member = [node("a", cpu=8), node("b", cpu=2)]
    job = volcano_job({"small": (1, {"cpu": 2}), "large": (1, {"cpu": 7})})
    assert [estimate_on(member, job, packing=p).count for p in ("first-fit", "tight")] == [0, 1]


def test_replay_ranks_pods_without_requests_as_kube_scheduler_does():
    """Forty such pods make node a look half full, so the small pod goes to b and spoils it."""
    job = volcano_job({"small": (1, {"cpu": 2}), "large": (2, {"cpu": 4})})
    empty = [node("a", cpu=8, pods=1), node("b", cpu=8)]
    crowded = [node("a", cpu=8, pods=41), node("b", cpu=8), *(pod("a") for _ in range(40))]
    job["spec"]["tasks"][1]["template"]["spec"]["nodeSelector"] = {"kubernetes.io/hostname": "b"}
    assert [estimate_on(member, job).count for member in (empty, crowded)] == [1, 0]


def test_tight_keeps_improving_members_too_large_to_solve_exactly():
    rng = np.random.default_rng(1)
    nodes = [(int(c), int(m), 110) for c, m in rng.integers(4, 24, (120, 2))]
    problem = problem_for(nodes, [(1, 5, 2), (2, 2, 5), (1, 3, 3)])
    counts = {name: pack(packer, problem).count for name, packer in PACKERS.items()}
    assert counts["tight"] > counts["first-fit"] > 0


@pytest.mark.parametrize("packing", PACKERS)
def test_every_packer_honours_constraints(packing):
    member = [node(name, cpu=50) for name in "abc"]
    job = volcano_job({"lonely": (1, {"cpu": 1}), "other": (2, {"cpu": 1})})
    for workload in (job, deployment()):
        estimate = estimate_on(member, workload, plugins=[Apart], packing=packing)
        assert estimate.count == 3
        assert estimate.limited_by.endswith("3 nodes have such a pod already")


@pytest.mark.parametrize("packing", PACKERS)
def test_every_packer_stops_at_the_deadline(packing):
    problem = problem_for([(8, 8, 9), (2, 8, 9), (3, 8, 9)], [(1, 2, 1), (1, 7, 1)], [Apart])
    with pytest.raises(DeadlineExceededError):
        pack(PACKERS[packing], problem, Deadline(0))
