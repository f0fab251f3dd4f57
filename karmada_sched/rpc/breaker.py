"""The circuit breaker in front of one estimator server.

A server that times out or is unreachable is skipped, and probed in the background until it answers.
If one of its methods then times out again, only that method is left out, for longer each time.
"""

from __future__ import annotations

import contextlib
import logging
import threading
from collections import Counter

from karmada_sched.errors import ConfigError
from karmada_sched.model.deadline import Deadline
from karmada_sched.model.workload import Demand, ReplicaRequest
from karmada_sched.rpc import protocol
from karmada_sched.rpc.channel import Channel, EstimatorError, UnreachableError
from karmada_sched.rpc.encoding import encode_capacity
from karmada_sched.rpc.endpoint import Endpoint

_log = logging.getLogger(__name__)
_FIRST_PAUSE, _LONGEST_PAUSE, _LONGEST_CALL = 0.5, 10.0, 3600.0
_SKIP_SECONDS, _LONGEST_SKIP = 30.0, 300.0


class Breaker:
    """A call that times out or finds no server opens it.

    Calls then fail at once, and a probe runs in the background until the server answers, so that
    no decision waits again.
    """

    def __init__(self, endpoint: Endpoint) -> None:
        self.channel = Channel(endpoint)
        self.cluster = ""
        """One that the server answers for, which the probe asks about."""
        self._lock = threading.Lock()
        self._outage = ""
        self._time_outs: Counter[str] = Counter()
        self._skipping: dict[str, Deadline] = {}
        self._closed = threading.Event()

    def refusal(self, topic: str) -> str:
        """Why such a question is not to be asked now; empty if it is."""
        if self._outage or self._closed.is_set():
            return f"not asked, since {self._outage or 'the client is closed'}"
        if (skip := self._skipping.get(topic)) and skip.remaining():
            return f"not asked, since {topic} keeps timing out"
        return ""

    def call(self, method: str, request: bytes, deadline: Deadline, *, topic: str) -> bytes:
        """Send one request, and return its response. Time-outs are counted for each `topic`."""
        seconds = min(deadline.remaining(), _LONGEST_CALL)
        try:
            return self.channel.call(method, request, seconds)
        except UnreachableError as error:
            if deadline.remaining() < seconds / 10:
                self._count_time_out(topic)
            self._trip(str(error), seconds)
            raise

    def answered(self, topic: str) -> None:
        """A whole question has been answered in time."""
        self._time_outs.pop(topic, None)

    def close(self) -> None:
        """End the connection."""
        with self._lock:
            self._closed.set()
            self.channel.close()

    def _count_time_out(self, topic: str) -> None:
        """A server that answers the probe may still be too slow, as Karmada's is for large sets."""
        self._time_outs[topic] += 1
        if (repeats := self._time_outs[topic] - 1) > 0:
            self._skipping[topic] = Deadline().within(min(_SKIP_SECONDS * repeats, _LONGEST_SKIP))

    def _trip(self, problem: str, seconds: float) -> None:
        with self._lock:
            if self._outage:
                return
            self._outage = problem
        _log.info("the estimator of %s is skipped until it answers: %s", self.cluster, problem)
        threading.Thread(target=self._probe, args=(seconds,), name="probe", daemon=True).start()

    def _probe(self, seconds: float) -> None:
        request, pause = _least_request(self.cluster), _FIRST_PAUSE
        while not self._closed.wait(pause):
            try:
                with self._lock:
                    if self._closed.is_set():
                        return
                    self.channel.reconnect()
                self.channel.call(protocol.REPLICAS, request, max(seconds, 1))
            except (UnreachableError, ConfigError):  # the latter while TLS files are half written
                pause = min(pause * 2, _LONGEST_PAUSE)
                continue
            except EstimatorError:
                pass  # a quick refusal holds up no decision
            _log.info("the estimator of %s answers again", self.cluster)
            self._outage = ""
            return


def why_unreachable(cluster: str, endpoint: Endpoint, seconds: float) -> str:
    """Probe a server once. Empty if it answers anything."""
    with contextlib.closing(Channel(endpoint)) as channel:
        try:
            channel.call(protocol.REPLICAS, _least_request(cluster), seconds)
        except EstimatorError as error:
            return str(error) if isinstance(error, UnreachableError) else ""
    return ""


def _least_request(cluster: str) -> bytes:
    return encode_capacity(cluster, Demand.of_replicas(ReplicaRequest()), ())
