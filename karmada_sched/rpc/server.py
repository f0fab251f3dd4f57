"""The gRPC server: admission, deadlines and status codes around an `Answerer`.

A bad request, or one beyond the bounds in `decoding` and `mirror`, gets ``INVALID_ARGUMENT``, and
one that is too large ``RESOURCE_EXHAUSTED``. A question about stuck replicas gets ``NOT_FOUND`` for
a missing object, and ``UNIMPLEMENTED`` for a kind that is not counted. A node-level plugin's fault
is ``INTERNAL``.
"""

from __future__ import annotations

import contextlib
import logging
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from queue import Empty, SimpleQueue
from types import MappingProxyType
from typing import Any, NamedTuple

import attrs
import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from karmada_sched.certificates import Certificates, Material
from karmada_sched.errors import (
    ConfigError,
    InputError,
    KarmadaSchedError,
    StuckCallError,
    describe,
)
from karmada_sched.framework.profile import Profile, Run
from karmada_sched.framework.profiles import Profiles
from karmada_sched.member.holds.index import ReservationIndex
from karmada_sched.member.table.stuck import UnknownWorkloadError, UnsupportedKindError
from karmada_sched.model.answers import Estimate
from karmada_sched.model.deadline import Deadline
from karmada_sched.model.quantity import INT32_MAX
from karmada_sched.rpc import decoding, extension, protocol
from karmada_sched.rpc.answerer import Answerer, ExtensionService
from karmada_sched.rpc.metrics import EstimatorMetrics

_log = logging.getLogger(__name__)
_DECODERS: Mapping[str, Callable[[bytes], decoding.CapacityQuestion | decoding.StuckQuestion]]
_DECODERS = MappingProxyType(
    {
        protocol.REPLICAS: decoding.decode_replicas,
        protocol.SETS: decoding.decode_sets,
        protocol.STUCK: decoding.decode_stuck,
    }
)
_STATUS_CODES = (
    (UnknownWorkloadError, grpc.StatusCode.NOT_FOUND),
    (UnsupportedKindError, grpc.StatusCode.UNIMPLEMENTED),
    (InputError, grpc.StatusCode.INVALID_ARGUMENT),
)
_THREADS_FOR_TURNING_AWAY = 8
_MOST_CALLS = 4096
_SECONDS_WITHOUT_DEADLINE = 30.0
# An answer of -1 must reach the caller before its deadline, or it counts as a failed call.
_SHARE_OF_DEADLINE = 0.9
_IN_WORDS = MappingProxyType(
    {"overloaded": "it is overloaded", "deadline": "it has run out of time"}
)


class _Service(NamedTuple):
    """What one version of the configuration answers with. A call keeps the one it began with."""

    profile: Profile
    answerer: Answerer
    extension: ExtensionService


@attrs.define
class _Call:
    service: _Service
    run: Run
    method: str
    """Karmada's name for what it asks; empty until that is known."""


class _AbstainError(Exception):
    """Ends a call with -1, for the cause that it names."""


class _Turnstile:
    """Lets `parallelism` calls work and `queue` wait. All others are turned away at once."""

    def __init__(self, parallelism: int, queue: int) -> None:
        # Queues of tokens, because a Semaphore is written in Python and several times slower.
        self._places, self._turns = SimpleQueue[None](), SimpleQueue[None]()
        for tokens, count in ((self._places, parallelism + queue), (self._turns, parallelism)):
            for _ in range(count):
                tokens.put(None)

    def enter(self, seconds: float) -> None:
        try:
            self._places.get_nowait()
            try:
                self._turns.get(timeout=seconds)
            except Empty:
                self._places.put(None)
                raise
        except Empty:
            raise _AbstainError("overloaded") from None

    def leave(self) -> None:
        self._turns.put(None)
        self._places.put(None)


@attrs.frozen
class ServerSettings:
    """Where and how to serve."""

    address: str
    certificates: Certificates | None = None
    parallelism: int = 16
    queue: int = 64


class EstimatorServer:
    """Serves Karmada's three methods and our own, gRPC health and reflection."""

    def __init__(
        self,
        settings: ServerSettings,
        answerer: Answerer,
        registry: Profiles,
        metrics: EstimatorMetrics,
    ) -> None:
        self._settings, self._metrics = settings, metrics
        self.reconfigure(answerer, registry)
        self._turnstile = _Turnstile(settings.parallelism, settings.queue)
        threads = settings.parallelism + settings.queue + _THREADS_FOR_TURNING_AWAY
        handlers: dict[str, grpc.RpcMethodHandler[Any, Any]] = {
            method: grpc.unary_unary_rpc_method_handler(partial(self._call, method))
            for method in _DECODERS
        }
        own: dict[str, grpc.RpcMethodHandler[Any, Any]] = {
            extension.METHOD: grpc.unary_unary_rpc_method_handler(self._call_extension)
        }
        self._server = grpc.server(
            ThreadPoolExecutor(threads, "estimate"),
            [
                grpc.method_handlers_generic_handler(protocol.SERVICE, handlers),
                grpc.method_handlers_generic_handler(extension.SERVICE, own),
            ],
            options=[
                ("grpc.so_reuseport", 0),
                ("grpc.max_receive_message_length", decoding.MAX_REQUEST_BYTES),
            ],
            maximum_concurrent_rpcs=_MOST_CALLS,
        )
        self._health = health.HealthServicer()
        self._health.set(protocol.SERVICE, health_pb2.HealthCheckResponse.SERVING)
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        services = (protocol.SERVICE, health.SERVICE_NAME, reflection.SERVICE_NAME)
        reflection.enable_server_reflection(services, self._server)

    def reconfigure(self, answerer: Answerer, registry: Profiles) -> None:
        """Answer all later calls with these. Callers then send their state again."""
        own_call = ExtensionService(answerer, registry)
        self._service = _Service(registry.default_profile, answerer, own_call)

    def start(self) -> None:
        """Open the port."""
        address, certificates = self._settings.address, self._settings.certificates
        try:
            if certificates:
                self._server.add_secure_port(address, _reloading_credentials(certificates))
            else:
                self._server.add_insecure_port(address)
        except RuntimeError:
            raise ConfigError(f"cannot listen on {address}; is the port in use?") from None
        self._server.start()

    def stop(self, grace: float) -> None:
        """Refuse new calls, and give those under way `grace` seconds."""
        self._health.enter_graceful_shutdown()
        self._server.stop(grace).wait()

    def _call(self, method: str, data: bytes, context: grpc.ServicerContext) -> bytes:
        with self._serving(context, method) as call:
            try:
                return protocol.encode_count(self._count(method, data, call))
            except _AbstainError as abstention:
                self._metrics.abstained(str(abstention))
                return protocol.encode_count(protocol.NO_OPINION)

    def _call_extension(self, data: bytes, context: grpc.ServicerContext) -> bytes:
        with self._serving(context, "") as call:
            question, own_call = extension.decode(data, extension.Question), call.service.extension
            if (copy := own_call.take_in(question)) is None:
                return extension.encode(extension.Reply(start_over=own_call.wishes))
            if question.admit:
                with contextlib.suppress(_AbstainError), self._turn(call.run):
                    return extension.encode(own_call.admit(call.run, *question.admit, copy))
            if not question.clusters:
                return extension.encode(extension.Reply())
            decoding.check_size(demand := extension.decode_demand(question.demand))
            call.method = protocol.SETS if demand.unit == "sets" else protocol.REPLICAS
            try:
                with self._turn(call.run):
                    reply = own_call.answer(call.run, question, demand, copy)
                if reply.problems:
                    self._metrics.abstained("stale")
            except _AbstainError as abstention:
                self._metrics.abstained(cause := str(abstention))
                reply = extension.Reply(problems=dict.fromkeys(question.clusters, _IN_WORDS[cause]))
            return extension.encode(reply)

    @contextlib.contextmanager
    def _serving(self, context: grpc.ServicerContext, method: str) -> Iterator[_Call]:
        """Gives a call its deadline, its status code if it fails, and its place in the metrics."""
        started, ok = time.perf_counter(), False
        seconds = min(context.time_remaining(), _SECONDS_WITHOUT_DEADLINE) * _SHARE_OF_DEADLINE
        service = self._service
        run = Run(service.profile, deadline=Deadline().within(seconds), now=time.time())
        call = _Call(service, run, method)
        try:
            yield call
            ok = True
        except Exception as error:
            if not isinstance(error, KarmadaSchedError):
                _log.exception("%s broke", call.method or extension.METHOD)
            codes = (code for kind, code in _STATUS_CODES if isinstance(error, kind))
            context.abort(next(codes, grpc.StatusCode.INTERNAL), describe(error)[:1000])
        finally:
            if call.method:
                self._metrics.answered(
                    call.method, ok, time.perf_counter() - started, call.run.timings
                )

    @contextlib.contextmanager
    def _turn(self, run: Run) -> Iterator[None]:
        self._turnstile.enter(run.deadline.remaining())
        try:
            yield
        except StuckCallError:
            raise _AbstainError("deadline") from None
        finally:
            self._turnstile.leave()
        if not run.deadline.remaining():
            raise _AbstainError("deadline")

    def _count(self, method: str, data: bytes, call: _Call) -> int:
        run, answerer = call.run, call.service.answerer
        with self._turn(run):
            question = _DECODERS[method](data)
            if answerer.problem(question.cluster):
                raise _AbstainError("stale")
            if isinstance(question, decoding.StuckQuestion):
                estimate = answerer.count_stuck(run, question)
            else:
                estimate = self._estimate(call, question)
        if estimate is None:
            raise _AbstainError("no_answer")
        return min(estimate.count + estimate.growth, INT32_MAX)

    def _estimate(self, call: _Call, question: decoding.CapacityQuestion) -> Estimate | None:
        cluster, assumed = question.cluster, ReservationIndex()
        for position, reservation in enumerate(question.assumed):
            assumed.put(position, cluster, reservation)
        found = call.service.answerer.count(
            call.run, [cluster], question.demand, assumed, explain_below=0
        )
        return found.get(cluster)


def _reloading_credentials(certificates: Certificates) -> grpc.ServerCredentials:
    def configuration(material: Material) -> grpc.ServerCertificateConfiguration:
        pairs = [(material.key, material.cert)]
        return grpc.ssl_server_certificate_configuration(pairs, material.ca or None)

    in_use = certificates.current()

    def on_handshake() -> Any:
        nonlocal in_use
        previous, in_use = in_use, certificates.current()
        return None if in_use is previous else configuration(in_use)

    return grpc.dynamic_ssl_server_credentials(configuration(in_use), on_handshake, bool(in_use.ca))
