"""Kubernetes Events, sent in the background so that they never hold up a decision.

A binding's two Events cost the API server a third as much as its placement does. So during a burst
of decisions only a trickle is sent, and the rest follow once it is over or the queue is half full.
A steady load is no burst, so no event gives way for long. At the end of a term, what cannot be sent
in a moment is counted as dropped.
"""

from __future__ import annotations

import logging
import queue
import threading
import time
from collections import deque
from collections.abc import Callable
from datetime import UTC, datetime
from typing import NamedTuple

from karmada_sched.errors import KarmadaSchedError, counted
from karmada_sched.kube.api import Api
from karmada_sched.kube.resources import EVENTS
from karmada_sched.model.binding import ObjectReference
from karmada_sched.model.workload import without_empty
from karmada_sched.pipeline.patches import timestamp

_log = logging.getLogger(__name__)
_MOST_WAITING = 4096
_EVENTS_A_SECOND_IN_A_BURST = 20
_PAUSE_DURING_A_BURST = 0.2
_LONGEST_DELAY, _SECONDS_TO_FINISH = 30.0, 2.0
_LONGEST_MESSAGE = 1024
_LONGEST_NAME_PREFIX = 230


class _Event(NamedTuple):
    about: ObjectReference
    warning: bool
    reason: str
    message: str
    at: datetime


class EventRecorder:
    """A bounded queue and its sender. Give it an `Api` with a limiter of its own."""

    def __init__(self, api: Api, source: str, on_dropped: Callable[[], None]) -> None:
        self._api, self._source, self._on_dropped = api, source, on_dropped
        self._waiting: queue.Queue[_Event] = queue.Queue(_MOST_WAITING)
        self._recorded_at: deque[float] = deque(maxlen=_EVENTS_A_SECOND_IN_A_BURST)
        self._is_ending = self._closed = False
        self._sender = threading.Thread(target=self._send_all, name="events", daemon=True)

    def __enter__(self) -> EventRecorder:
        self._sender.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._is_ending = True
        self._sender.join(_SECONDS_TO_FINISH)
        self._closed = True
        if left := self._waiting.qsize():
            _log.warning("dropped %s that could not be sent in time", counted(left, "event"))
        for _event in range(left):
            self._on_dropped()

    def record(self, about: ObjectReference, reason: str, message: str, *, warning: bool) -> None:
        """Queue an event, or drop it if too many are waiting."""
        if len(message) > _LONGEST_MESSAGE:
            message = f"{message[: _LONGEST_MESSAGE - 3]}..."
        self._recorded_at.append(time.monotonic())
        try:
            self._waiting.put_nowait(_Event(about, warning, reason, message, datetime.now(UTC)))
        except queue.Full:
            self._on_dropped()

    def _gives_way(self, event: _Event) -> bool:
        if self._is_ending or (datetime.now(UTC) - event.at).total_seconds() > _LONGEST_DELAY:
            return False
        latest = self._recorded_at
        is_burst = len(latest) == latest.maxlen and time.monotonic() - latest[0] < 1
        return is_burst and self._waiting.qsize() < _MOST_WAITING // 2

    def _send_all(self) -> None:
        while not self._closed and not (self._is_ending and self._waiting.empty()):
            try:
                event = self._waiting.get(timeout=0.2)
                if self._gives_way(event):
                    time.sleep(_PAUSE_DURING_A_BURST)
                self._send(event)
            except queue.Empty:
                pass
            except KarmadaSchedError as error:
                self._on_dropped()
                _log.debug("cannot record an event: %s", error)

    def _send(self, event: _Event) -> None:
        about, moment = event.about, timestamp(event.at)
        prefix = about.name[:_LONGEST_NAME_PREFIX].lower().replace(":", "-").rstrip(".-")
        manifest = {
            "apiVersion": EVENTS.api_version,
            "kind": EVENTS.kind,
            "metadata": {"name": f"{prefix}.{time.time_ns():x}"},
            "involvedObject": without_empty(
                apiVersion=about.api_version,
                kind=about.kind,
                namespace=about.namespace,
                name=about.name,
                uid=about.uid,
            ),
            "type": "Warning" if event.warning else "Normal",
            "reason": event.reason,
            "message": event.message,
            "source": {"component": self._source},
            "reportingComponent": self._source,
            "firstTimestamp": moment,
            "lastTimestamp": moment,
            "count": 1,
        }
        self._api.create(EVENTS.path(about.namespace or "default"), manifest)
