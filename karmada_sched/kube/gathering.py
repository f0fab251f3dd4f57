"""`Gathering`: has busy watches read their changes in batches, which costs far less."""

_SECONDS = 0.25
_BUSY_FROM = 25
"""Changes of all watches within `_SECONDS`. Fewer than that are not worth a delay."""
_MOST_IN_A_BATCH = 64


class Gathering:
    """Time is cut into periods, and all the watches that gather read at the end of one."""

    def __init__(self) -> None:
        self._period = 0.0
        self._changes = self._changes_before = 0

    def pause_after(self, changes: int, since: float, now: float) -> float:
        """For a watch that has just read these: seconds until its next read; 0 for no delay."""
        period, passed = divmod(now, _SECONDS)
        if period != self._period:
            self._changes_before = self._changes if period == self._period + 1 else 0
            self._period, self._changes = period, 0
        self._changes += changes
        if not changes or max(self._changes, self._changes_before) < _BUSY_FROM:
            return 0
        return min(_SECONDS - passed, (now - since) * _MOST_IN_A_BATCH / changes)
