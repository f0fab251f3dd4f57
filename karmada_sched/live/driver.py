"""Drives the engine from an API server, by the real clock.

One thread owns the engine. Watches and finished writes only post to its mailbox, so nothing locks.
"""

from __future__ import annotations

import contextlib
import logging
import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from queue import Empty, SimpleQueue

from karmada_sched.engine.effects import ReadTemplate, Remember, Write
from karmada_sched.engine.engine import Engine
from karmada_sched.engine.events import (
    ObjectChanged,
    PodVisibilityChanged,
    Recalled,
    RoomGained,
    TemplateRead,
    WriteEnded,
)
from karmada_sched.engine.outbox import WRITES_AT_ONCE
from karmada_sched.errors import counted
from karmada_sched.kube import resources
from karmada_sched.kube.api import Api
from karmada_sched.kube.control_plane import watch_control_plane
from karmada_sched.kube.leases import Term
from karmada_sched.kube.listing import Collection
from karmada_sched.kube.watch import Watch, Watches
from karmada_sched.live.forecaster import Forecaster
from karmada_sched.live.gate_hints import GateHints
from karmada_sched.live.members.directory import MemberDirectory
from karmada_sched.live.members.lookup import SERVICE_PATHS
from karmada_sched.live.memory_store import MemoryStore
from karmada_sched.live.metrics import Observer
from karmada_sched.live.setups import Setup, SetupFollower
from karmada_sched.live.status.publisher import StatusPublisher
from karmada_sched.live.template_reader import TemplateReader
from karmada_sched.live.writer import Writer
from karmada_sched.model.binding import BINDING_KINDS
from karmada_sched.model.fields import Manifest

_log = logging.getLogger(__name__)
_LONGEST_WAIT = 0.2
_SHORTEST_PAUSE_IN_LOOKS, _LONGEST_PAUSE_IN_LOOKS, _PAIRS_A_SECOND = 0.02, 1.0, 2000
_MOST_READS_AT_ONCE = 64
_PAUSE_AFTER_A_BUG = 0.01


class LiveDriver:
    """Runs one engine for one term. Without a `writer`, the engine must ask for no write."""

    def __init__(
        self,
        engine: Engine,
        directory: MemberDirectory,
        reader: TemplateReader,
        writer: Writer | None,
        observer: Observer,
        memory: MemoryStore | None = None,
        status: StatusPublisher | None = None,
        forecaster: Forecaster | None = None,
    ) -> None:
        self._memory, self._status, self._forecaster = memory, status, forecaster
        self._engine, self._directory = engine, directory
        self._reader, self._writer, self._observer = reader, writer, observer
        self._mailbox: SimpleQueue[Callable[[], object]] = SimpleQueue()
        self._setups: SetupFollower | None = None
        self._gains: dict[str, int] = {}
        self._seeing_new_pods: set[str] = set()
        self._last_look, self._hints = 0.0, GateHints()
        # The engine compares times with bindings' timestamps, but they must not jump.
        self._epoch = time.time() - time.monotonic()

    @contextlib.contextmanager
    def following(self, api: Api, newest: Callable[[], Setup], term: Term) -> Iterator[bool]:
        """Watch the control plane. Says whether all of it was read before the term ended."""
        kinds = [resources.CLUSTERS, resources.BINDINGS, resources.CLUSTER_BINDINGS]
        watches = watch_control_plane(api, kinds, self.post_change)
        self._setups = setups = SetupFollower(
            newest, self._engine, self._directory, api, self._post, self.post_change, self._now
        )
        if (lookup := self._directory.lookup).by_service:
            found = Collection(api, resources.SERVICES, SERVICE_PATHS, namespace=lookup.namespace)
            on_change = partial(self._post, self._directory.set_service)
            watches.append(Watch(found, on_change, optional=True))
        with Watches(*watches) as running, closing(setups), closing(self._directory):
            setups.take_newest()
            running.wait_until_synced(term.is_over)
            if is_synced := setups.wait_until_synced(term.is_over):
                self._read_mailbox(0)
                cache = self._engine.state.cache
                _log.info(
                    "synced: %s, %s",
                    counted(len(cache.clusters), "cluster"),
                    counted(len(cache.records), "binding"),
                )
            yield is_synced

    def post_change(self, kind: str, key: str, manifest: Manifest | None) -> None:
        """Take what a watch of the control plane has seen. Safe from any thread."""
        self._post(self._object_changed, kind, key, manifest)

    def run(self, term: Term) -> None:
        """Step until the term is over, and let the writes under way end."""
        if self._memory and self._engine.scheduling.memories.are_kept:
            self._engine.apply(Recalled(self._memory.read()), self._now())
        with ThreadPoolExecutor(WRITES_AT_ONCE, "write") as writers, _reading() as readers:
            while not term.is_over():
                if self._setups and self._setups.take_newest():
                    self._setups.wait_until_synced(term.is_over)
                    self._read_mailbox(0)
                    continue
                started = self._now()
                self._look_at_members(started)
                try:
                    with self._observer.stepping():
                        effects, next_due = self._engine.step(started)
                except Exception:
                    _log.exception("a step broke; going on")
                    effects, next_due = [], started + _PAUSE_AFTER_A_BUG
                if term.is_over():
                    return  # a decision that was cut short says nothing about its binding
                self._observer.stepped(effects, self._now() - started)
                for effect in effects:
                    if isinstance(effect, Write) and self._writer:
                        writers.submit(self._perform, self._writer, effect)
                    elif isinstance(effect, ReadTemplate):
                        readers.submit(self._read, effect)
                    elif isinstance(effect, Remember) and self._memory:
                        writers.submit(self._memory.write, effect.texts)
                if self._forecaster:
                    self._forecaster.expire(self._engine, self._now())
                if self._status:
                    self._status.stepped(self._engine, effects, self._now(), writers)
                with self._forecasting(next_due):
                    patience = min(next_due, self._next_look) - self._now()
                    self._read_mailbox(min(max(patience, 0), _LONGEST_WAIT))

    def _forecasting(self, next_due: float) -> contextlib.AbstractContextManager[None]:
        """Forecasts get only the time in which the engine has nothing to do."""
        if self._forecaster and next_due > self._now() and self._mailbox.empty():
            return self._forecaster.while_idle(self._engine, self._now())
        return contextlib.nullcontext()

    @property
    def _next_look(self) -> float:
        """Soon while a few wait for room. A look may cost an estimate for each on each member."""
        pairs = self._engine.scheduling.queue.waiting_count * len(self._directory.members)
        pause = max(pairs / _PAIRS_A_SECOND, _SHORTEST_PAUSE_IN_LOOKS) if pairs else math.inf
        return self._last_look + min(pause, _LONGEST_PAUSE_IN_LOOKS)

    def _look_at_members(self, now: float) -> None:
        """Pods come and go far too often for each change to be an event."""
        self._directory.refresh()
        if now < self._next_look:
            return
        self._last_look, before = now, self._gains
        members = self._directory.members.items()
        self._gains = {name: each.gains for name, each in members}
        if gained := [
            name for name in before | self._gains if before.get(name) != self._gains.get(name)
        ]:
            self._engine.apply(RoomGained(gained), now)
        seeing = {name for name, each in members if each.sees_new_pods}
        if changed := seeing ^ self._seeing_new_pods:
            self._engine.apply(PodVisibilityChanged(changed), now)
        self._seeing_new_pods = seeing

    def _now(self) -> float:
        return self._epoch + time.monotonic()

    def _post(self, handle: Callable[..., object], *arguments: object) -> None:
        """Have the engine's thread call `handle`. Safe from any thread."""
        self._mailbox.put(partial(handle, *arguments))

    def _read_mailbox(self, patience: float) -> None:
        """Handle all that has been posted, waiting up to `patience` seconds for the first."""
        with contextlib.suppress(Empty):
            for position in range(self._mailbox.qsize() + 1):
                message = self._mailbox.get(timeout=0 if position else patience)
                try:
                    message()
                except Exception:
                    _log.exception("passing over a change that could not be handled")

    def _object_changed(self, kind: str, key: str, manifest: Manifest | None) -> None:
        self._engine.apply(ObjectChanged(kind, key, manifest), self._now())
        if kind == resources.CLUSTERS.kind:
            self._directory.set_cluster(key, self._engine.state.cache.cluster(key))
        elif kind in BINDING_KINDS and (record := self._engine.state.records.get(key)):
            self._hints.check(record.stored)

    def _perform(self, writer: Writer, write: Write) -> None:
        self._post(self._write_ended, writer.perform(write))

    def _read(self, read: ReadTemplate) -> None:
        self._post(self._template_read, self._reader.perform(read))

    def _template_read(self, event: TemplateRead) -> None:
        self._engine.apply(event, self._now())

    def _write_ended(self, event: WriteEnded) -> None:
        self._engine.apply(event, self._now())
        self._observer.written(event)


@contextlib.contextmanager
def _reading() -> Iterator[ThreadPoolExecutor]:
    """Unlike writes, reads are not waited for at the end of a term."""
    readers = ThreadPoolExecutor(_MOST_READS_AT_ONCE, "read")
    try:
        yield readers
    finally:
        readers.shutdown(wait=False, cancel_futures=True)
