"""What a packer is given, and what it answers."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import attrs
import numpy as np

from karmada_sched.member.estimate.bins import Bins, dimensions_used, pods_that_fit
from karmada_sched.member.table.node_columns import NodeColumns
from karmada_sched.model.answers import Constraint
from karmada_sched.model.columns import BoolArray, IntArray, read_only
from karmada_sched.model.lazy import lazy
from karmada_sched.model.quantity import INT32_MAX
from karmada_sched.model.workload import Component


@attrs.frozen(eq=False)
class Packing:
    """Whole sets, and where their pods go."""

    count: int
    pods: IntArray
    """Pods by component and node. Each row adds up to `count` times the component's replicas."""
    upper_bound: int | None = None
    """A count that no packing can beat."""
    reason: str = attrs.field(default="", kw_only=True)
    """What keeps pods off the nodes that still have room, worded to follow "3 nodes have"."""


@attrs.frozen(eq=False, slots=False)
class PackingProblem:
    """Components to place on nodes, with what the filter and limit plugins said about them.

    A dimension is anything that pods use up: a resource, or one plugin's limit.
    """

    nodes: NodeColumns
    components: tuple[Component, ...]
    eligible: BoolArray
    """By component and node."""
    free: IntArray
    """By dimension and node."""
    needs: IntArray
    """By component, dimension and node; the last axis has length 1 if all nodes are alike."""
    limit: int = INT32_MAX
    """No more sets than this are wanted."""
    constraints: Callable[[], Sequence[Constraint]] | None = None
    """Makes the constraints' state for one attempt; ``None`` if there are no constraints."""

    @property
    def replicas(self) -> list[int]:
        """Each component's pods in one set, as a new list that a packer may count down."""
        return [component.replicas for component in self.components]

    @lazy
    def dimensions(self) -> list[list[int]]:
        """For each component, the dimensions that it uses."""
        return dimensions_used(self.needs)

    def fits(self, component: int, free: IntArray) -> IntArray:
        """How many pods of a component each node takes, given `free` and no constraints."""
        needs, dimensions = self.needs[component], self.dimensions[component]
        return pods_that_fit(free, needs, dimensions, self.eligible[component])

    @lazy
    def room(self) -> IntArray:
        """`fits` for each component, were it alone on the nodes."""
        rows = [self.fits(each, self.free) for each in range(len(self.components))]
        return read_only(rows[0][None] if len(rows) == 1 else np.array(rows))

    @lazy
    def upper_bound(self) -> int:
        """A count of sets that no packing can beat, and at most `limit`."""
        replicas = self.replicas
        bounds = [self.limit, *(self.room.sum(axis=1) // replicas).tolist()]
        if len(replicas) > 1 and self.needs.shape[2] == 1:
            for free, needs in zip(self.free, self.needs[:, :, 0].T.tolist(), strict=True):
                if users := [component for component, need in enumerate(needs) if need]:
                    usable = free * self.room[users].any(axis=0)
                    # Summed in halves, since the whole could pass 64 bits.
                    total = (int((usable >> 32).sum()) << 32) + int((usable & 0xFFFFFFFF).sum())
                    bounds.append(total // sum(needs[c] * replicas[c] for c in users))
        return int(min(bounds))

    def start(self) -> Bins:
        """Empty scratch space for one packing attempt."""
        constraints = self.constraints() if self.constraints else ()
        return Bins(self.free, self.needs, self.eligible, constraints, self.dimensions)
