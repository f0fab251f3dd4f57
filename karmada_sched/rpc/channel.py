"""The one channel to an estimator, rebuilt when its certificates or its address change."""

from __future__ import annotations

import threading
from typing import Any

import grpc

from karmada_sched.certificates import Certificates, Material
from karmada_sched.rpc import protocol
from karmada_sched.rpc.endpoint import Endpoint
from karmada_sched.rpc.tunnel import UnverifiedTunnel

_OPTIONS = (
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 2000),
    ("grpc.use_local_subchannel_pool", 1),  # so that a rebuilt channel really reconnects
    ("grpc.service_config_disable_resolution", 1),
)
_SECONDS_FOR_CALLS_UNDER_WAY = 30.0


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

    def send(
        self,
        method: str,
        request: bytes,
        seconds: float,
        metadata: tuple[tuple[str, str], ...] = (),
    ) -> Any:
        """Start a call, and give its future."""
        with self._lock:
            if self._certificates and (fresh := self._certificates.current()) is not self._material:
                retire = threading.Timer(_SECONDS_FOR_CALLS_UNDER_WAY, _close, self._resources)
                retire.daemon = True
                retire.start()
                self._open(fresh)
            return self._methods[method].future(request, timeout=seconds, metadata=metadata)

    def reconnect(self) -> None:
        """Drop the connection, which may be dead without knowing it, and try the next address."""
        with self._lock:
            _close(*self._resources)
            self._addresses.append(self._addresses.pop(0))
            self._open(self._material)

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
