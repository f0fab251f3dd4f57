"""How long a caller will wait."""

from __future__ import annotations

import math
import time

import attrs

from karmada_sched.errors import DeadlineExceededError


@attrs.frozen
class Deadline:
    """The moment after which an answer is of no use."""

    at: float = math.inf
    """On the clock of `time.monotonic`."""

    def within(self, seconds: float) -> Deadline:
        """This deadline, or `seconds` from now if that is sooner."""
        return Deadline(min(self.at, time.monotonic() + seconds))

    def remaining(self) -> float:
        """Seconds left, at least 0: the time-out to give a network call."""
        return max(self.at - time.monotonic(), 0.0)

    def check(self) -> None:
        """Raise `DeadlineExceededError` if it has passed. Call this in long loops."""
        if time.monotonic() >= self.at:
            raise DeadlineExceededError("timed out")
