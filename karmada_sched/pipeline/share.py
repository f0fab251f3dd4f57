"""`Share`: one binding's part of one cluster, which is what a preemption evicts."""

from __future__ import annotations

import math
from collections.abc import Callable

import attrs

from karmada_sched.errors import counted
from karmada_sched.model.binding import Binding, Target
from karmada_sched.model.lazy import lazy
from karmada_sched.model.reservation import Departure
from karmada_sched.model.workload import Demand


@attrs.frozen(eq=False, slots=False)
class Share:
    """One binding's pods on one cluster, or some of a service's replicas there."""

    binding: Binding
    target: Target
    """Just these pods."""
    placed_at: float
    """When the binding came to that cluster, in seconds of the epoch."""
    _find_departure: Callable[[Target, int], Departure] = attrs.field(repr=False)
    _find_protection: Callable[[Share], str] = attrs.field(repr=False)
    ends_by: float = math.inf
    """When its deadline ends it."""
    can_shrink: bool = False
    """Whether it is a service whose replicas can go one by one."""
    staying: int = 0
    """For a `part`: how many more replicas the binding has there."""

    @property
    def cluster(self) -> str:
        """That cluster's name."""
        return self.target.name

    @property
    def pods(self) -> Demand:
        """All its pods."""
        return self.departure.pods

    @property
    def can_be_evicted(self) -> bool:
        """Whether it has no `protection`."""
        return not self.protection

    @lazy
    def protection(self) -> str:
        """What keeps any plugin from evicting it, such as its opting out; empty if nothing does."""
        return self._find_protection(self)

    @lazy
    def departure(self) -> Departure:
        """How a member finds those pods."""
        return self._find_departure(self.target, self.staying)

    def part(self, replicas: int) -> Share:
        """Of one that `can_shrink`: so many replicas, those that the member would end first."""
        if replicas == self.target.replicas:
            return self
        if not self.can_shrink or not 0 < replicas < self.target.replicas:
            raise ValueError(f"{self.binding.key} cannot give up {counted(replicas, 'replica')}")
        staying = self.staying + self.target.replicas - replicas
        return attrs.evolve(self, target=Target(self.cluster, replicas), staying=staying)
