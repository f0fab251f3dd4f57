"""An estimator server as a member: Karmada's, of any release, or our own."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import grpc
import msgspec
from google.protobuf.message import DecodeError

from karmada_sched.errors import KarmadaSchedError
from karmada_sched.model.answers import Estimate
from karmada_sched.model.binding import ObjectReference
from karmada_sched.model.deadline import Deadline
from karmada_sched.model.quantity import INT32_MAX
from karmada_sched.model.reservation import Reservation
from karmada_sched.model.workload import Demand, ReplicaRequest
from karmada_sched.rpc import protocol
from karmada_sched.rpc.channel import Channel
from karmada_sched.rpc.encoding import encode_capacity, encode_stuck
from karmada_sched.rpc.endpoint import Endpoint

_log = logging.getLogger(__name__)
_UNREACHABLE = (grpc.StatusCode.DEADLINE_EXCEEDED, grpc.StatusCode.UNAVAILABLE)
_FIRST_PAUSE, _LONGEST_PAUSE, _LONGEST_CALL = 0.5, 10.0, 3600.0
# Each shape costs the server a packing. Past this many, the pipeline subtracts their totals.
_MOST_SHAPES = 16


class EstimatorError(KarmadaSchedError):
    """An estimator server failed, or cannot be reached."""


class EstimatorClient:
    """One cluster's estimator, behind a circuit breaker.

    A call that times out or finds no server opens the breaker. Calls then fail at once, and the
    failed question is repeated in the background until it is answered, so no decision waits again.

    :param explain_below: Ask what limits any count below this; it costs the server a millisecond.
    """

    def __init__(self, cluster: str, endpoint: Endpoint, explain_below: int = INT32_MAX) -> None:
        self.endpoint = endpoint
        self._cluster = cluster
        self._channel = Channel(endpoint)
        self._metadata = ((protocol.EXPLAIN_BELOW, str(explain_below)),)
        self._lock = threading.Lock()
        self._outage = ""
        self._closed = threading.Event()

    def estimate(
        self, demand: Demand, reserved: Sequence[Reservation], deadline: Deadline
    ) -> Callable[[], Estimate | None]:
        """Ask how many units of `demand` fit."""
        assumed = reserved if len(reserved) <= _MOST_SHAPES else ()
        method = protocol.SETS if demand.unit == "sets" else protocol.REPLICAS
        reply = self._send(method, encode_capacity(self._cluster, demand, assumed), deadline)
        return lambda: self._as_estimate(*reply(), sent_all=len(assumed) == len(reserved))

    def count_stuck(
        self, resource: ObjectReference, threshold: float, deadline: Deadline
    ) -> Callable[[], int | None]:
        """Ask how many replicas are unschedulable."""
        reply = self._send(
            protocol.STUCK, encode_stuck(self._cluster, resource, threshold), deadline
        )
        return lambda: count if (count := reply()[0]) >= 0 else None

    def close(self) -> None:
        """End the connection."""
        with self._lock:
            self._closed.set()
            self._channel.close()

    def _as_estimate(
        self, count: int, details: protocol.Details | None, *, sent_all: bool
    ) -> Estimate | None:
        if count < 0:
            return None
        given = details or protocol.Details(honours_reservations=self.endpoint.honours_reservations)
        growth = min(max(given.growth, 0), count)
        why = given.limited_by or f"the estimator at {self._channel.address}"
        honours = sent_all and given.honours_reservations
        return Estimate(count - growth, why, growth, honours, given.upper_bound)

    def _send(
        self, method: str, request: bytes, deadline: Deadline
    ) -> Callable[[], tuple[int, protocol.Details | None]]:
        seconds = min(deadline.remaining(), _LONGEST_CALL)
        if self._outage or self._closed.is_set():
            return partial(_fail, f"not asked, since {self._outage or 'the client is closed'}")
        return partial(
            self._await, self._channel.send(method, request, seconds, self._metadata), seconds
        )

    def _await(self, call: Any, seconds: float) -> tuple[int, protocol.Details | None]:
        try:
            count = protocol.decode_count(call.result())
            details = dict(call.trailing_metadata() or ()).get(protocol.DETAILS)
            return count, msgspec.json.decode(details, type=protocol.Details) if details else None
        except (DecodeError, msgspec.DecodeError) as error:
            raise EstimatorError(f"{self._channel.address} answered nonsense: {error}") from None
        except (grpc.RpcError, grpc.FutureCancelledError):
            problem = f"{self._channel.address}: {call.code().name}: {(call.details() or '')[:300]}"
            if call.code() in _UNREACHABLE:
                self._trip(problem, seconds)
            raise EstimatorError(problem) from None

    def _trip(self, problem: str, seconds: float) -> None:
        with self._lock:
            if self._outage:
                return
            self._outage = problem
        _log.info("the estimator of %s is skipped until it answers: %s", self._cluster, problem)
        threading.Thread(target=self._probe, args=(seconds,), name="probe", daemon=True).start()

    def _probe(self, seconds: float) -> None:
        request = encode_capacity(self._cluster, Demand.of_replicas(ReplicaRequest()), ())
        pause = _FIRST_PAUSE
        while not self._closed.wait(pause):
            with self._lock:
                if self._closed.is_set():
                    return
                self._channel.reconnect()
                call = self._channel.send(protocol.REPLICAS, request, max(seconds, 1))
            if call.code() not in _UNREACHABLE:
                _log.info("the estimator of %s answers again", self._cluster)
                self._outage = ""
                return
            pause = min(pause * 2, _LONGEST_PAUSE)


def _fail(problem: str) -> Any:
    raise EstimatorError(problem)
