"""HTTP for probes, metrics and the webhook: aiohttp, on a thread of its own."""

from __future__ import annotations

import asyncio
import os
import socket
import ssl
import threading
from collections.abc import Coroutine, Iterable
from typing import Any

from aiohttp import web

from karmada_sched.errors import ConfigError, brief

_SECONDS_TO_FINISH = 3.0


def join_address(host: str, port: int | str) -> str:
    """``host:port``, with brackets for IPv6."""
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def bind(address: str, default_host: str = "") -> socket.socket:
    """A socket that owns ``host:port`` and does not listen yet. No host means all interfaces."""
    host, colon, port = address.rpartition(":")
    if not colon or not port.isdecimal() or int(port) >= 2**16:
        raise ConfigError(f"{brief(address)} is no address such as 127.0.0.1:8080 or :8080")
    host = host.strip("[]") or default_host
    ipv6 = ":" in host or (not host and socket.has_dualstack_ipv6())
    bound = socket.socket(socket.AF_INET6 if ipv6 else socket.AF_INET)
    try:
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        if ipv6:
            bound.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
        bound.bind((host, int(port)))
    except OSError as error:
        bound.close()
        raise _cannot_listen(join_address(host, port), error) from None
    return bound


def _cannot_listen(address: str, error: OSError) -> ConfigError:
    cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error
    return ConfigError(f"cannot listen on {address}: {cause}")


class HttpServer:
    """Serves any number of sockets, from entry to exit."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._runners: list[web.AppRunner] = []

    def __enter__(self) -> HttpServer:
        threading.Thread(target=self._loop.run_forever, name="http", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        while self._runners:
            self._run(self._runners.pop().cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)

    def serve(
        self,
        bound: socket.socket,
        routes: Iterable[web.RouteDef],
        tls: ssl.SSLContext | None = None,
        most_bytes: int = 2**16,
    ) -> None:
        """Start to listen on a socket from `bind`."""

        async def start() -> None:
            application = web.Application(client_max_size=most_bytes)
            application.add_routes(routes)
            runner = web.AppRunner(
                application, access_log=None, shutdown_timeout=_SECONDS_TO_FINISH
            )
            await runner.setup()
            self._runners.append(runner)
            await web.SockSite(runner, bound, ssl_context=tls, backlog=1024).start()

        try:
            self._run(start())
        except OSError as error:
            raise _cannot_listen(join_address(*bound.getsockname()[:2]), error) from None

    def _run(self, work: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(work, self._loop).result()
