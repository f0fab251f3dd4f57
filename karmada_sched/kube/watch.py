"""The one watch loop: list, follow, and start over whenever that is needed.

Each watch is a coroutine that only waits. `Workers` make its requests and report its changes, one
job at a time, so that a watch needs a thread only while it has something to do.
"""

from __future__ import annotations

import asyncio
import contextlib
import functools
import itertools
import logging
import math
import random
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from urllib3.util import wait_for_read

from karmada_sched.errors import KarmadaSchedError, describe
from karmada_sched.kube.api import ApiError
from karmada_sched.kube.arrivals import Lull
from karmada_sched.kube.event_loop import Sleeper, event_loop
from karmada_sched.kube.gathering import Gathering
from karmada_sched.kube.listing import Change, Collection, GarbledWatchError, WatchEndedError
from karmada_sched.kube.workers import Workers
from karmada_sched.model.binding import qualified
from karmada_sched.model.fields import Manifest
from karmada_sched.model.outlined_pod import OutlinedPod

_log = logging.getLogger(__name__)
_FIRST_PAUSE, _LONGEST_PAUSE, _PAUSE_IF_UNAVAILABLE = 0.1, 3.0, 15.0
_GONE, _VERSION_TOO_NEW = 410, 504
_SECONDS_TO_LINGER = 1.0
_GATHERING = Gathering()

OnChange = Callable[[str, Manifest | None], object]
"""Takes ``namespace/name``, and the object or, once it is deleted, ``None``."""


def key_of(manifest: Manifest) -> str:
    """The ``namespace/name`` of an object from an API server."""
    if type(manifest) is OutlinedPod:
        return qualified(manifest.outline.namespace, manifest.outline.name)
    metadata = manifest.raw["metadata"]
    return qualified(metadata.get("namespace", ""), metadata["name"])


class Watch:
    """Reports every object of a collection, and then every change, in order, from other threads.

    :param optional: Count the collection as empty while it is forbidden or does not exist.
    :param on_readable: Is told whether we may list it. One that does not exist is just empty.
    :param may_lag: Start from the API server's cache, which the first changes then catch up.
    :param seconds: How long one request lasts, and so how soon silence is noticed.
    :param owner: Whose collection it is, for the log.
    :param behind: Another watch of the same server. While that fails, this one does not try.
    :param shares_threads: Take turns with all other such watches, as a fleet's thousands must.
    :param gathers: While such watches are busy, report changes a little late. See `Gathering`.
    :param held_keys: Gives the keys that `on_change` holds, which then need not be kept twice.
    """

    def __init__(
        self,
        collection: Collection,
        on_change: OnChange,
        *,
        optional: bool = False,
        on_readable: Callable[[bool], None] = lambda _: None,
        may_lag: bool = False,
        seconds: float = 30,
        owner: str = "",
        behind: Watch | None = None,
        shares_threads: bool = False,
        gathers: bool = False,
        held_keys: Callable[[], Iterable[str]] | None = None,
    ) -> None:
        self._collection, self._on_change, self._optional = collection, on_change, optional
        self._on_readable, self._may_lag, self._behind = on_readable, may_lag, behind
        self._name = collection.resource.plural or f"{collection.resource.kind} objects"
        self.kind = collection.resource.group_kind
        self.title = f"the {self._name} of {owner}" if owner else self._name
        self._seconds = max(round(seconds), 1)
        # A hundred members that each lack a few kinds would keep asking for them all the time.
        self._pause_if_unavailable = _PAUSE_IF_UNAVAILABLE * (4 if behind else 1)
        self._keys: set[str] = set()
        self._held_keys = held_keys
        self._version = ""
        self._is_stopped, self._sleeper = False, Sleeper()
        self._shares_threads, self._gathers = shares_threads, gathers
        self._listers, self._askers, self._readers = (
            _shared_workers(event_loop())
            if shares_threads
            else [Workers(f"watch-{self._name}")] * 3
        )
        self._held_up: list[Sleeper] = []
        """The watches that are waiting `behind` this one."""
        self._changes_read = 0
        self.synced = threading.Event()
        """Set once the first list has been reported."""
        self.available = True
        """False while an optional collection cannot be read."""
        self.heard = -math.inf
        """When, by `time.monotonic`, the server last showed that nothing is being missed."""
        self.failure: ApiError | None = None
        """How the last request has failed, until one succeeds."""
        self.listed = 0
        """How many objects its lists have had."""

    def start(self) -> None:
        """Begin, and return at once."""
        asyncio.run_coroutine_threadsafe(self._run(), event_loop())

    def stop(self) -> None:
        """Report nothing more."""
        self._is_stopped = True
        self._sleeper.wake()

    def silent_for(self) -> float:
        """Seconds for which changes may have been missed."""
        return time.monotonic() - self.heard if self.available else 0.0

    async def _run(self) -> None:
        pause = _FIRST_PAUSE
        while not self._is_stopped:
            if self._behind and self._behind._holds_up(self._sleeper):
                await self._sleeper.sleep(math.inf)
                continue
            started = time.monotonic()
            try:
                await self._list_and_follow()
            except Exception:
                _log.exception("the watch of %s broke; listing again", self.title)
                self._version = ""
            if time.monotonic() - started > self._seconds / 2 and self.heard > started:
                pause = _FIRST_PAUSE
            elif not self._is_stopped:
                wait = pause if self.available else self._pause_if_unavailable
                await self._sleeper.sleep(wait * random.uniform(0.5, 1))
                pause = min(pause * 2, _LONGEST_PAUSE)

    def _holds_up(self, other: Sleeper) -> bool:
        """Whether a watch behind this one must wait. If so, it will be woken."""
        if is_in_doubt := bool(self.failure) or not self.synced.is_set():
            self._held_up.append(other)
        return is_in_doubt

    def _wake_those_held_up(self) -> None:
        while self._held_up and not self.failure:
            self._held_up.pop(0).wake()

    async def _list_and_follow(self) -> None:
        try:
            if not self._version:
                await self._listers.run(self._list)
                self._wake_those_held_up()
            await self._follow()
        except ApiError as error:
            await self._readers.run(partial(self._recover, error))

    def _recover(self, error: ApiError) -> None:
        if isinstance(error, WatchEndedError) or error.code in (_GONE, _VERSION_TOO_NEW):
            level = logging.WARNING if isinstance(error, GarbledWatchError) else logging.INFO
            _log.log(level, "listing %s again: %s", self.title, error)
            self._version = ""
            return
        is_news = self.failure is None or self.failure.code != error.code
        if self._optional and (error.is_forbidden or error.is_not_found):
            if self.available:  # most clusters lack some kinds, and so have no such objects
                level = logging.WARNING if error.is_forbidden else logging.DEBUG
                _log.log(level, "going on without %s: %s", self.title, error)
            # In this order, or another thread might take the whole server for failed.
            self.available, self.failure, self._version = False, error, ""
            self._on_readable(not error.is_forbidden)
            self._forget(self._reported())
            return
        self.failure = error
        if is_news and not self._is_stopped:
            level = logging.DEBUG if self._behind and not error.code else logging.WARNING
            _log.log(level, "cannot watch %s, and will try again: %s", self.title, error)

    def _list(self) -> None:
        if self._is_stopped:  # while it waited for a thread
            return
        gone, version, started = self._reported(), "", time.monotonic()
        # Only the first list may lag: a later one would take us back in time.
        from_cache = self._may_lag and not self.synced.is_set()
        listed = self._collection.list(from_cache=from_cache, turn=self._listers.turn)
        with contextlib.closing(listed):
            for each in listed:
                if self._is_stopped:
                    return
                if isinstance(each, str):
                    version = each
                else:
                    gone.discard(key := key_of(each))
                    self.listed += 1
                    self._report(key, each)
        self._version, self.available = version, True
        self._on_readable(True)
        self._hear(started)
        self._forget(gone)

    def _hear(self, moment: float) -> None:
        if self.failure and (self.failure.code or not self._behind):
            _log.info("watching %s again", self.title)
        self.heard, self.failure = moment, None

    def _reported(self) -> set[str]:
        return set(self._held_keys() if self._held_keys else self._keys)

    def _forget(self, keys: set[str]) -> None:
        for key in keys:
            self._report(key, None)
        self.synced.set()

    async def _follow(self) -> None:
        with contextlib.closing(self._collection.changes(self._version, self._seconds)) as changes:
            # The first sign of life counts only when the changes that follow it are being read.
            first = await self._askers.run(lambda: None if self._is_stopped else next(changes))
            read = partial(self._read, itertools.chain([first], changes))
            last_read = time.monotonic()
            while not self._is_stopped and (lull := await self._readers.run(read)):
                self._wake_those_held_up()
                count, self._changes_read, now = self._changes_read, 0, time.monotonic()
                if self._gathers and (pause := _GATHERING.pause_after(count, last_read, now)):
                    await self._sleeper.sleep(pause)
                else:
                    await self._sleeper.sleep(lull.deadline - now, or_readable=lull.socket)
                last_read = now
        self._wake_those_held_up()

    def _read(self, changes: Iterator[Change | Lull | None]) -> Lull | None:
        """Report what has come. ``None`` says that the request is over."""
        for change in changes:
            if self._is_stopped:
                break
            if isinstance(change, Lull):
                # With a thread of its own, a busy watch is quicker if it keeps that.
                if self._shares_threads or not wait_for_read(change.socket, _SECONDS_TO_LINGER):
                    return change
                continue
            if change:
                if manifest := change.manifest:
                    self._report(key_of(manifest), None if change.type == "DELETED" else manifest)
                self._version = change.version
                self._changes_read += 1
            self._hear(time.monotonic())
        return None

    def _report(self, key: str, manifest: Manifest | None) -> None:
        if manifest is None:
            self._keys.discard(key)
        elif not self._held_keys:
            self._keys.add(key)
        try:
            if not self._is_stopped:
                self._on_change(key, manifest)
        except KarmadaSchedError as error:
            # It is not gone, so its last readable version goes on counting.
            _log.warning("passing over %s of %s: %s", key, self.title, describe(error))


@functools.cache
def _shared_workers(_loop: asyncio.AbstractEventLoop) -> list[Workers]:
    """Three sets, so that no change waits for a long list or for a distant server's answer."""
    return [Workers("list-members"), Workers("ask-members"), Workers("watch-members")]


class Watches:
    """Several watches that start, sync and stop together."""

    def __init__(self, *watches: Watch) -> None:
        self.watches = watches

    def __enter__(self) -> Watches:
        for watch in self.watches:
            watch.start()
        return self

    def __exit__(self, *_: object) -> None:
        for watch in self.watches:
            watch.stop()

    def wait_until_synced(self, cancelled: Callable[[], bool]) -> bool:
        """Whether they synced before `cancelled` came true."""
        for watch in self.watches:
            while not watch.synced.wait(0.05):
                if cancelled():
                    return False
        return True

    def silent_for(self) -> float:
        """The longest silence of any of them."""
        return max((watch.silent_for() for watch in self.watches), default=0.0)
