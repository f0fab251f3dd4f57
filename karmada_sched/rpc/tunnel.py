"""TLS that does not verify the server, which grpcio cannot do by itself."""

from __future__ import annotations

import asyncio
import contextlib
import ssl
import tempfile
import threading
from pathlib import Path

from karmada_sched.certificates import TlsFiles


class UnverifiedTunnel:
    """A socket that only this user can open, and that leads to `address` through TLS."""

    def __init__(self, address: str, files: TlsFiles) -> None:
        host, _, port = address.rpartition(":")
        self._host, self._port = host.strip("[]"), int(port)
        self._context = files.context(server=False)
        self._context.check_hostname, self._context.verify_mode = False, ssl.CERT_NONE
        self._context.set_alpn_protocols(["h2"])
        self._folder = tempfile.TemporaryDirectory(prefix="karmada-sched-")
        self._socket = Path(self._folder.name) / "tunnel"
        self.target = f"unix:{self._socket}"
        """What to open a plaintext channel to."""
        self._listening, self._closing = threading.Event(), asyncio.Event()
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._run, name="tunnel", daemon=True).start()
        self._listening.wait()

    def close(self) -> None:
        """End its connections."""
        self._loop.call_soon_threadsafe(self._closing.set)

    def _run(self) -> None:
        with self._folder, asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve())

    async def _serve(self) -> None:
        try:
            server = await asyncio.start_unix_server(self._relay, self._socket)
        finally:
            self._listening.set()
        await self._closing.wait()
        server.close()

    async def _relay(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(OSError, asyncio.CancelledError):
            far = await asyncio.open_connection(self._host, self._port, ssl=self._context)
            await asyncio.gather(_copy(reader, far[1]), _copy(far[0], writer))


async def _copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    with contextlib.closing(sink), contextlib.suppress(OSError):
        while data := await source.read(2**16):
            sink.write(data)
            await sink.drain()
