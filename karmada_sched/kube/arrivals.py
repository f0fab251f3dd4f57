"""Reads what has arrived of a long answer, and never waits for more.

urllib3 makes the request, so TLS, proxies and credentials are as for any other. But it can only
read by blocking, which would take a thread for each watch. So the body is read from its socket.
"""

from __future__ import annotations

import math
import re
import socket
import ssl
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import urllib3

_READ_SIZE, _MOST_READS = 2**14, 64  # a TLS record holds no more
_CHUNK_START = re.compile(rb"(?:\r\n)?([0-9a-fA-F]+)[^\r\n]*\r\n")
_LONGEST_FRAMING = 2**16
_NOTHING_YET = (BlockingIOError, ssl.SSLWantReadError)


class Lull(NamedTuple):
    """All that has come has been read."""

    socket: socket.socket
    """Becomes readable when there is more."""
    deadline: float
    """When, by `time.monotonic`, the silence becomes an error."""


def arrivals(response: urllib3.BaseHTTPResponse, longest_silence: float) -> Iterator[bytes | Lull]:
    """The pieces of a body that is not compressed. After the last, the connection can be reused.

    :raises OSError: If the connection breaks or is silent for too long.
    """
    # The response's connection has let go of the socket if the server is to close it.
    plain: Any = response._fp  # type: ignore[attr-defined]
    connection = plain.fp.raw._sock
    usual_timeout = connection.gettimeout()
    connection.settimeout(0)
    body = _Chunked() if plain.chunked else _Unframed(plain.length)
    deadline = time.monotonic() + longest_silence
    try:
        received = [plain.fp.read1()]  # what came with the headers
    except _NOTHING_YET:
        received = []
    while True:
        stop = _receive(connection, received)
        if data := b"".join(received):
            received.clear()
            deadline = time.monotonic() + longest_silence
            yield from body.pieces(data)
            del data
        if body.is_complete or (isinstance(stop, EOFError) and body.ends_with_connection):
            connection.settimeout(usual_timeout)
            plain.close()
            return
        if isinstance(stop, _NOTHING_YET):
            if time.monotonic() >= deadline:
                raise TimeoutError(f"it has been silent for {longest_silence:g} s")
            yield Lull(connection, deadline)
        elif isinstance(stop, EOFError):
            raise ConnectionError("the connection was closed in the middle of an answer")
        elif stop:
            raise stop


def _receive(connection: Any, received: list[bytes]) -> Exception | None:
    """Add to `received`, and give what has stopped that. It counts only after those bytes."""
    try:
        for _ in range(_MOST_READS):
            if not (data := connection.recv(_READ_SIZE)):
                return EOFError()
            received.append(data)
    except OSError as error:
        return error.with_traceback(None)
    return None


class _Unframed:
    def __init__(self, length: int | None) -> None:
        self._left = math.inf if length is None else length
        self.ends_with_connection = length is None

    @property
    def is_complete(self) -> bool:
        return self._left <= 0

    def pieces(self, data: bytes) -> Iterator[bytes]:
        self._left -= len(data)
        yield data


class _Chunked:
    ends_with_connection = False

    def __init__(self) -> None:
        self.is_complete = False
        self._left = 0
        """How much of a chunk is still to come."""
        self._framing = b""
        """What has come of the lines between two chunks."""

    def pieces(self, data: bytes) -> Iterator[bytes]:
        data, at = self._framing + data, 0
        while at < len(data):
            if not self._left:
                if not (start := _CHUNK_START.match(data, at)):
                    break
                if not (size := int(start[1], 16)):
                    self.is_complete = data.endswith(b"\r\n\r\n")
                    break
                self._left, at = size, start.end()
            if piece := data[at : at + self._left]:
                self._left, at = self._left - len(piece), at + len(piece)
                yield piece
        self._framing = data[at:]
        is_garbled = not _CHUNK_START.match(self._framing) and b"\n" in self._framing[2:]
        if is_garbled or len(self._framing) > _LONGEST_FRAMING:
            raise ConnectionError("the answer has a chunk without a length")
