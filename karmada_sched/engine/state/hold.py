"""`Hold`: room on one cluster that is promised to one binding."""

from __future__ import annotations

import enum
import math
from typing import NamedTuple

import attrs

from karmada_sched.model.binding import Target
from karmada_sched.model.reservation import Reservation, Slot


class Purpose(enum.StrEnum):
    """Why room is held."""

    PLACEMENT = "placement"
    """A stored or assumed placement has added pods that have not come yet."""
    GROWTH = "growth"
    """Karmada sends a grown set's added pods to the member even without a placement for them."""
    GAP = "gap"
    """A live workload has lost pods that it still wants, and their successors have not come."""
    UNSHOWN = "unshown"
    """Its status shows pods that the cluster's summary, which is all we have, may not show yet."""
    CLAIM = "claim"
    """The binding waits, and a plugin has claimed room for it."""
    UNWRITTEN = "unwritten"
    """The write of a placement has failed, and is to be tried again."""


class Precedence(NamedTuple):
    """A hold counts against the bindings whose own precedence is greater."""

    negative_priority: float
    since: float = math.inf
    """Of two claims of one priority, the older goes first. Any goes before a binding with none."""
    key: str = ""


@attrs.frozen
class Hold:
    """Whose room it is, where, for which pods, against whom and until when."""

    owner: str
    """The key of its binding."""
    cluster: str
    purpose: Purpose
    pods: Reservation | None
    """``None`` where its share adds no pod."""
    until: float = math.inf
    against: Precedence | None = None
    """``None`` if it is part of the world that all decisions share."""
    share: Target | None = None
    """For any other: what its binding counts as having there, for quota and affinity."""
    unneeded_until: float = -math.inf
    """Work that its deadline ends by then may use the room meanwhile."""
    evicts: bool = False
    """Whether it is of a claim that has victims."""

    @property
    def slot(self) -> Slot:
        """Its name among the cluster's reservations."""
        return Slot(self.owner, self.purpose)
