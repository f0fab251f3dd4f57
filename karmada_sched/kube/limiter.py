"""The client-side rate limit."""

import threading
import time

_BURST_IF_UNSET = 1


class Limiter:
    """A token bucket that makes callers wait their turn. A rate of 0 or less means no limit."""

    def __init__(self, per_second: float = 0, burst: int = 0) -> None:
        self._interval = 1 / per_second if per_second > 0 else 0.0
        self._credit = self._interval * (max(burst, _BURST_IF_UNSET) - 1)
        self._lock = threading.Lock()
        self._next = 0.0

    def delay(self) -> float:
        """Take a turn, and say how many seconds away it is."""
        with self._lock:
            now = time.monotonic()
            turn = max(self._next, now - self._credit)
            self._next = turn + self._interval
        return max(turn - now, 0.0)

    def wait(self) -> None:
        """Take a turn, and sleep until it comes."""
        if seconds := self.delay():
            time.sleep(seconds)
