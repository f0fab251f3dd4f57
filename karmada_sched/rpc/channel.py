"""The one channel to an estimator, rebuilt when its certificates or its address change."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from typing import Any

import grpc

from karmada_sched.certificates import Certificates, Material
from karmada_sched.errors import KarmadaSchedError
from karmada_sched.rpc import protocol
from karmada_sched.rpc.endpoint import Endpoint
from karmada_sched.rpc.tunnel import UnverifiedTunnel

_OPTIONS = (
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 2000),
    ("grpc.use_local_subchannel_pool", 1),  # so that a rebuilt channel really reconnects
    ("grpc.service_config_disable_resolution", 1),
)
_UNREACHABLE = (grpc.StatusCode.DEADLINE_EXCEEDED, grpc.StatusCode.UNAVAILABLE)
_SECONDS_FOR_CALLS_UNDER_WAY = 30.0


class EstimatorError(KarmadaSchedError):
    """An estimator server has failed."""


class UnreachableError(EstimatorError):
    """It cannot be reached, or has not answered in time."""


class Channel:
    """Sends calls. Safe across threads."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._certificates = Certificates(endpoint.tls) if endpoint.tls else None
        self._lock = threading.Lock()
        self._addresses = list(endpoint.addresses)
        self._open(self._certificates.current() if self._certificates else None)

    @property
    def address(self) -> str:
        """The address in use."""
        return self._addresses[0]

    def call(
        self,
        method: str,
        request: bytes,
        seconds: float,
        metadata: tuple[tuple[str, str], ...] = (),
    ) -> tuple[bytes, Mapping[str, Any]]:
        """The response, and its trailing metadata."""
        with self._lock:
            if self._certificates and (fresh := self._certificates.current()) is not self._material:
                retire = threading.Timer(_SECONDS_FOR_CALLS_UNDER_WAY, _close, self._resources)
                retire.daemon = True
                self._open(fresh)
                retire.start()
            send = self._methods[method]
        try:
            response, call = send.with_call(request, timeout=seconds, metadata=metadata)
        except grpc.RpcError as error:
            problem = f"{self.address}: {error.code().name}: {(error.details() or '')[:300]}"
            raise (UnreachableError if error.code() in _UNREACHABLE else EstimatorError)(
                problem
            ) from None
        except ValueError:  # how grpcio says that the channel has just been closed
            raise EstimatorError(f"{self.address}: the connection is closed") from None
        return response, dict(call.trailing_metadata() or ())

    def reconnect(self) -> None:
        """Drop the connection, which may be dead without knowing it, and try the next address."""
        with self._lock:
            old = self._resources
            self._addresses.append(self._addresses.pop(0))
            self._open(self._material)
            _close(*old)

    def close(self) -> None:
        """End the connection and all calls."""
        with self._lock:
            _close(*self._resources)

    def _open(self, material: Material | None) -> None:
        tunnel = None
        if material is None or self._endpoint.tls is None:
            channel = grpc.insecure_channel(self.address, _OPTIONS)
        elif self._endpoint.verify:
            cert, key, ca = (part or None for part in material)
            credentials = grpc.ssl_channel_credentials(ca, key, cert)
            channel = grpc.secure_channel(self.address, credentials, _OPTIONS)
        else:
            tunnel = UnverifiedTunnel(self.address, self._endpoint.tls)
            options = (*_OPTIONS, ("grpc.default_authority", self.address))
            channel = grpc.insecure_channel(tunnel.target, options)
        self._material, self._resources = material, (channel, tunnel)
        self._methods: dict[str, grpc.UnaryUnaryMultiCallable[bytes, bytes]] = {
            method: channel.unary_unary(f"/{protocol.SERVICE}/{method}")
            for method in (protocol.REPLICAS, protocol.SETS, protocol.STUCK)
        }


def _close(channel: grpc.Channel, tunnel: UnverifiedTunnel | None) -> None:
    channel.close()
    if tunnel:
        tunnel.close()
