"""`Stay`: one binding's pods on one of its clusters, as they were last seen."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import attrs

NO_PODS = Counter[str]()
"""Counters of pods are shared, and never changed."""


class Level(NamedTuple):
    """How many pods it had before it lost some. Their room is held until they are back."""

    pods: Counter[str]
    until: float


@attrs.define(eq=False)
class Stay:
    """Pods are counted by component."""

    wanted: Counter[str] = NO_PODS
    """Those that it still wants at one time."""
    present: Counter[str] | None = None
    """Those on a followed member's nodes, or else those that its status says exist."""
    confirmed: Counter[str] = NO_PODS
    """Those of them that need no room held. Our estimator may be slower than a status, and takes
    a pod off a hold by itself, so there it is only the pods that run."""
    is_followed: bool = False
    """Whether the member's own pods have been counted, since a placement last added any."""
    labels: Sequence[Hashable] = ()
    """If they were, those under which it is told of their changes."""
    levels: Sequence[Level] = ()
    rose_at: float = -math.inf
    """When `present` last did."""
    filled_at: float | None = None
    """When it first had all the pods. Infinity until then, and ``None`` if found in place."""

    grew_at: float = -math.inf
    """When a placement last added pods."""
    is_timed: bool = False
    """Whether it is yet to be counted how long those took to start."""
    started: int = 0
    """The pods that are known to have a node."""
    progressed_at: float = -math.inf
    """When one more last got one."""
    has_unbound: bool = False
    """Whether some pod is known to lack one, as can be while all the old ones run."""
    short_since: float | None = None
    """Since when some pods have not started, and no other has either."""
    has_begun: bool = False
    """Whether a pod has ever had a node there, or that cannot be ruled out."""
    has_had_pods: bool = False
    """Whether any has ever existed there."""
    has_new_template: bool = False
    """Whether they ask something else of a node, and the cluster is yet to be checked for it."""
    rollout_since: float | None = None
    """Since when it has been open whether those of a new template can run there."""

    @property
    def unsure_since(self) -> float | None:
        """Since when there has been a reason to check that its pods start."""
        if self.short_since is not None or not self.wanted:
            return self.short_since
        return self.rollout_since

    def restart_clocks(self, now: float) -> None:
        """Give its pods the full time again."""
        if self.short_since is not None:
            self.short_since = now
        if self.rollout_since is not None:
            self.rollout_since = now

    @property
    def has_had_all_its_nodes(self) -> bool:
        """Whether a followed member has shown all the pods, since a placement last added any."""
        filled_at = math.inf if self.filled_at is None else self.filled_at
        return self.is_followed and self.grew_at <= filled_at < math.inf
