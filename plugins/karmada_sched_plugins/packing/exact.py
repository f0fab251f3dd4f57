"""The best repacking of some nodes, by dynamic programming over how many pods are placed.

Pods of one component are alike, so only their number matters, and not which pod is where. Nodes are
added one at a time to a table with an axis for each component but the largest. A cell holds the
most pods of that largest one which fit beside so many of the others. The table grows with the
product of the components' sizes, so the work is counted first, and given up if it is too much.
"""

import math

import numpy as np

from karmada_sched import Deadline, IntArray, Packing, PackingProblem

_MOST_MIXES_PER_NODE = 40_000
_MOST_TABLE_CELLS = 4_000_000
_CALL_COST = 3_000  # a NumPy call costs about as much as this many cells
_UNREACHED = -(2**62)


class Budget:
    """Work left, in table cells. Counting work and not time keeps answers repeatable."""

    def __init__(self, cells: int) -> None:
        self.cells = cells

    def spend(self, cells: int) -> bool:
        """Take `cells` if they are there."""
        if cells > self.cells:
            return False
        self.cells -= cells
        return True


def repack(
    problem: PackingProblem,
    packing: Packing,
    nodes: IntArray,
    extra: int,
    budget: Budget,
    deadline: Deadline,
) -> Packing | None:
    """Add as many sets as possible, up to `extra`, by moving only the pods on `nodes`.

    ``None`` means that it would cost more than the budget.
    """
    replicas, base = np.array(problem.replicas), packing.pods[:, nodes].sum(axis=1)
    # The table is indexed by the pods of every component but the largest, and holds that one's.
    order = np.argsort(base + extra * replicas, kind="stable")
    replicas, base = replicas[order], base[order]
    most = base + extra * replicas
    shape = tuple((most[:-1] + 1).tolist())
    if math.prod(shape) * len(nodes) > _MOST_TABLE_CELLS:
        return None
    mixes = []
    for node in nodes.tolist():
        if (found := _best_mixes(problem, node, order, most, budget)) is None:
            return None
        mixes.append(found)
    if not budget.spend(sum(map(len, mixes)) * (math.prod(shape) + _CALL_COST)):
        return None
    tables = [np.full(shape, _UNREACHED)]
    tables[0][(0,) * len(shape)] = 0
    for each in mixes:
        deadline.check()
        tables.append(_add_node(tables[-1], each))
    for added in range(extra, 0, -1):
        wanted = base + added * replicas
        if tables[-1][tuple(wanted[:-1])] >= wanted[-1]:
            pods = packing.pods.copy()
            pods[np.ix_(order, nodes)] = _trace_back(tables, mixes, wanted)
            return Packing(packing.count + added, pods)
    return packing


def _best_mixes(
    problem: PackingProblem, node: int, order: IntArray, most: IntArray, budget: Budget
) -> IntArray | None:
    """The mixes of pods that fit on a node and leave no room for another pod, one in each row."""
    caps = np.minimum(problem.room[order, node], most)
    shape = tuple((caps[:-1] + 1).tolist())
    size = math.prod(shape)
    if size > _MOST_MIXES_PER_NODE or not budget.spend(size * 20 + _CALL_COST * 20):
        return None
    needs = problem.needs[order, :, node if problem.needs.shape[2] > 1 else 0]
    counts = np.indices(shape).reshape(len(shape), size).T
    left = np.tile(problem.free[:, node], (size, 1))
    for column, need in zip(counts.T, needs, strict=False):
        left = np.maximum(left - column[:, None] * need, -1)  # the floor keeps it within 64 bits
    used = needs[-1] > 0
    last = (left[:, used] // needs[-1, used]).min(axis=1, initial=int(caps[-1]))
    last = np.where((left >= 0).all(axis=1), last, -1).reshape(shape)
    full = last >= 0
    for axis in range(len(shape)):
        full &= np.diff(last, axis=axis, append=-1) < 0
    return np.column_stack([counts[full.ravel()], last[full]])


def _add_node(table: IntArray, mixes: IntArray) -> IntArray:
    """The table holds the most of the last component, given at least so many of the others."""
    reach = mixes[:, :-1].max(axis=0).tolist()
    padded = table[
        np.ix_(*(np.maximum(np.arange(-r, n), 0) for r, n in zip(reach, table.shape, strict=True)))
    ]
    result = np.full(table.shape, _UNREACHED)
    for *others, last in mixes.tolist():
        window = tuple(
            slice(r - o, r - o + n) for r, o, n in zip(reach, others, table.shape, strict=True)
        )
        np.maximum(result, padded[window] + last, out=result)
    return result


def _trace_back(tables: list[IntArray], mixes: list[IntArray], wanted: IntArray) -> IntArray:
    pods = np.zeros((len(wanted), len(mixes)), dtype=np.int64)
    for node in reversed(range(len(mixes))):
        rest = np.maximum(wanted - mixes[node], 0)
        choice = int((tables[node][tuple(rest[:, :-1].T)] >= rest[:, -1]).argmax())
        pods[:, node], wanted = wanted - rest[choice], rest[choice]
    return pods
