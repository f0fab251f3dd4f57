"""`Alarms`: the engine's one timer heap."""

from __future__ import annotations

import math
from collections.abc import Callable, Container, Hashable
from typing import Any, TypeVar

from karmada_sched.engine.timers import Timers

_Subject = TypeVar("_Subject", bound=Hashable)
_Ring = Callable[[Any, float], object]


class Alarms:
    """Calls ``ring(subject, now)`` when its time has come. A subject is a record or a cluster.

    Each pair of a subject and a function has one time at most. Pass a method or a named function,
    since that is what tells one alarm from another.
    """

    def __init__(self) -> None:
        self._timers = Timers[tuple[Hashable, _Ring]]()
        self._rings: dict[Hashable, set[_Ring]] = {}
        self.last_rung = -math.inf

    def set(self, subject: _Subject, ring: Callable[[_Subject, float], object], at: float) -> None:
        """Set an alarm, in place of any time that it had. An infinite time cancels it."""
        if at == math.inf:
            self.cancel(subject, ring)
        else:
            self._timers.set((subject, ring), at)
            self._rings.setdefault(subject, set()).add(ring)

    def cancel(self, subject: Hashable, ring: _Ring) -> None:
        """Take an alarm away, if it is set."""
        if (rings := self._rings.get(subject)) and ring in rings:
            self._timers.cancel((subject, ring))
            rings.remove(ring)
            if not rings:
                del self._rings[subject]

    def cancel_all(self, subject: Hashable) -> None:
        """Take away every alarm of a subject that is gone."""
        for ring in self._rings.pop(subject, ()):
            self._timers.cancel((subject, ring))

    def subjects(self) -> list[Hashable]:
        """All that have an alarm."""
        return list(self._rings)

    @property
    def next_due(self) -> float:
        """The earliest time; infinite if no alarm is set."""
        return self._timers.next_due

    def next_but_for(self, ignored: Container[tuple[Any, float]]) -> float:
        """`next_due` without some alarms, given by subject and time. It looks at all."""
        times = (at for (subject, _), at in self._timers.items() if (subject, at) not in ignored)
        return min(times, default=math.inf)

    def ring_due(self, now: float) -> None:
        """Ring those whose time has come, earliest first."""
        for subject, ring in self._timers.pop_due(now):
            self.cancel(subject, ring)
            self.last_rung = now
            ring(subject, now)
