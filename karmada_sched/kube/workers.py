"""Threads for the parts of a watch that block: requests, and the work on what they bring.

A pool of fixed size would not do. Several threads that read at once spend more time on handing
over the interpreter than on reading, so one is best while it keeps up. But a request to a silent
member takes its whole time-out, and no number of those may hold up the others.

So another thread starts only when a job has had to wait, and one that is stalled does not count
against the limit. Threads end when they have nothing to do.
"""

from __future__ import annotations

import asyncio
import contextlib
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple, TypeVar

_Result = TypeVar("_Result")
_MOST_THREADS = 32
_LONGEST_WAIT, _SECONDS_BETWEEN_THREADS = 0.3, 0.01
_SECONDS_UNTIL_STALLED, _SECONDS_IDLE = 0.5, 2.0


class _Job(NamedTuple):
    work: Callable[[], object]
    result: asyncio.Future[Any]
    since: float


class Workers:
    """Does jobs for the coroutines of one event loop, in the order in which they come."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._jobs: deque[_Job] = deque()
        self._outcomes: deque[Callable[[], None]] = deque()
        """They go to the loop once no job waits, or at its next check: waking it is costly."""
        self._changed = threading.Condition()
        self._turn, self._turn_began = threading.Lock(), 0.0
        self._progress: dict[threading.Thread, float] = {}
        """When each thread was last seen to get on."""
        self._has_idle_thread = self._is_checking = False

    def run(self, work: Callable[[], _Result]) -> asyncio.Future[_Result]:
        """Have a thread call `work`. This is for the loop's thread alone."""
        result = asyncio.get_running_loop().create_future()
        with self._changed:
            self._jobs.append(_Job(work, result, time.monotonic()))
            self._changed.notify()
            if not self._progress:
                self._add_thread()
        if not self._is_checking:
            self._check_waiting_jobs()
        return result

    @contextlib.contextmanager
    def turn(self) -> Iterator[None]:
        """For long jobs to compute in, one at a time, or other threads would hardly get to run."""
        thread = threading.current_thread()
        self._progress[thread] = math.inf
        while not (turn := self._turn).acquire(timeout=_SECONDS_UNTIL_STALLED):
            with self._changed:
                if time.monotonic() - self._turn_began >= _SECONDS_UNTIL_STALLED:
                    # A stalled job keeps the old lock, and the others go on without it.
                    self._turn, self._turn_began = threading.Lock(), time.monotonic()
        self._progress[thread] = self._turn_began = time.monotonic()
        try:
            yield
        finally:
            turn.release()

    def _settle(self) -> None:
        while self._outcomes:
            self._outcomes.popleft()()

    def _check_waiting_jobs(self) -> None:
        with self._changed:
            self._settle()
            self._is_checking = bool(self._jobs)
            if self._jobs:
                if (patience := self._jobs[0].since + _LONGEST_WAIT - time.monotonic()) <= 0:
                    self._add_thread()
                delay = max(patience, _SECONDS_BETWEEN_THREADS)
                asyncio.get_running_loop().call_later(delay, self._check_waiting_jobs)

    def _add_thread(self) -> None:
        lately = time.monotonic() - _SECONDS_UNTIL_STALLED
        if sum(each > lately for each in self._progress.values()) < _MOST_THREADS:
            thread = threading.Thread(target=self._work, name=self._name, daemon=True)
            with contextlib.suppress(RuntimeError):  # the system has none for us just now
                thread.start()
                self._progress[thread] = time.monotonic()

    def _work(self) -> None:
        while job := self._next_job():
            self._do(job)
            del job  # or an idle thread would keep a closed member in memory

    def _do(self, job: _Job) -> None:
        try:
            outcome = partial(job.result.set_result, job.work())
        except (StopIteration, SystemExit) as error:  # a future refuses one, the other ends a loop
            outcome = partial(job.result.set_exception, RuntimeError(repr(error)))
        except Exception as error:
            outcome = partial(job.result.set_exception, error)
        with self._changed:
            self._outcomes.append(outcome)
            is_last = not self._jobs
        if is_last:
            job.result.get_loop().call_soon_threadsafe(self._settle)

    def _next_job(self) -> _Job | None:
        with self._changed:
            if not self._jobs and not self._has_idle_thread:
                self._has_idle_thread = True
                self._changed.wait(_SECONDS_IDLE)
                self._has_idle_thread = False
            if not self._jobs:
                del self._progress[threading.current_thread()]
                return None
            self._progress[threading.current_thread()] = time.monotonic()
            return self._jobs.popleft()
