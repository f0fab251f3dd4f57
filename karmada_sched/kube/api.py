"""Requests to an API server, as raw JSON: the client's typed models are twenty times slower."""

from __future__ import annotations

import contextlib
import copy
import logging
import math
import threading
import time
from collections.abc import Callable, Generator, Iterator, Mapping
from functools import partial
from typing import Any, TypeVar
from urllib.parse import urlencode, urlsplit

import attrs
import msgspec
import urllib3

from karmada_sched.errors import ConfigError, InputError, KarmadaSchedError, describe
from karmada_sched.formats.pruning import read_object
from karmada_sched.kube.arrivals import Lull, arrivals
from karmada_sched.kube.credentials import CredentialError
from karmada_sched.kube.kubeconfig import Access
from karmada_sched.kube.limiter import Limiter
from karmada_sched.kube.transport import Transport
from karmada_sched.model.deadline import Deadline
from karmada_sched.model.fields import EMPTY, Json

_log = logging.getLogger(__name__)
_CONNECT_SECONDS = 5.0
_SECONDS_BETWEEN_RELOADS = 1.0
_MOST_RETRIES = 10  # as in client-go
_LONGEST_MESSAGE = 2000
_READ_SIZE = 2**17
_UNAUTHORIZED, _FORBIDDEN, _NOT_FOUND, _CONFLICT = 401, 403, 404, 409
_TOO_MANY_REQUESTS, _SERVER_ERROR = 429, 500

_Piece = TypeVar("_Piece")
OnResponse = Callable[[str, str, str], object]
"""Takes a request's status code or ``<error>``, its method and its host."""


class ApiError(KarmadaSchedError):
    """The API server refused a request or, with `code` 0, could not be reached."""

    def __init__(self, message: str, code: int = 0, reason: str = "") -> None:
        super().__init__(message[:_LONGEST_MESSAGE])
        self.code, self.reason = code, reason

    @classmethod
    def of_status(cls, body: bytes, code: int = 0) -> ApiError:
        """From a ``Status`` object, or whatever a proxy sent in its place."""
        try:
            status = msgspec.json.decode(body)
            return cls(str(status["message"]), int(status["code"]), str(status.get("reason", "")))
        except (ValueError, TypeError, KeyError, RecursionError, msgspec.DecodeError):
            return cls(f"HTTP {code}: {body[:200].decode(errors='backslashreplace').strip()}", code)

    @property
    def is_conflict(self) -> bool:
        """Whether somebody else wrote the object first."""
        return self.code == _CONFLICT

    @property
    def is_not_found(self) -> bool:
        """Whether the object, or its whole kind, does not exist."""
        return self.code == _NOT_FOUND

    @property
    def is_forbidden(self) -> bool:
        """Whether RBAC or an admission webhook said no."""
        return self.code == _FORBIDDEN

    @property
    def is_throttled(self) -> bool:
        """Whether the server has asked us to slow down for longer than we could wait."""
        return self.code == _TOO_MANY_REQUESTS

    @property
    def is_server_error(self) -> bool:
        """Whether the server is broken, and so has not refused the request itself."""
        return self.code >= _SERVER_ERROR


class _Session:
    """The current transport, which all views of one `Api` share."""

    def __init__(self, access: Access) -> None:
        self._lock = threading.Lock()
        self._loaded = -_SECONDS_BETWEEN_RELOADS
        self.transport = transport = Transport(access)
        # New credentials must not lead to another cluster, whatever current-context says by then.
        self._access = attrs.evolve(access, context=transport.context_name)
        if not transport.verifies:
            _log.info(
                "the certificate of %s is not verified, as its kubeconfig asks", transport.host
            )

    def reload(self) -> None:
        with self._lock:
            if time.monotonic() - self._loaded >= _SECONDS_BETWEEN_RELOADS:
                self._loaded = time.monotonic()
                try:
                    self.transport = Transport(self._access)
                except ConfigError as error:
                    _log.warning("keeping the credentials in use: %s", error)


class Api:
    """An API server. Safe across threads. Every failure is an `ApiError`."""

    def __init__(
        self, access: Access, limiter: Limiter | None = None, on_response: OnResponse | None = None
    ) -> None:
        self._session = _Session(access)
        self._limiter, self._on_response = limiter or Limiter(), on_response
        self._guard: Callable[[], None] | None = None
        self._timeout, self._deadline = 30.0, Deadline()
        self._prefix = self._user = ""
        self._accept = "application/json"

    def using(
        self,
        *,
        limiter: Limiter | None = None,
        guard: Callable[[], None] | None = None,
        timeout: float | None = None,
        deadline: Deadline | None = None,
    ) -> Api:
        """The same connections under other rules.

        :param guard: Runs just before each write is sent.
        :param timeout: Seconds for each request, with its credentials and its retries.
        :param deadline: No request is sent or awaited after it, rate limit included.
        """
        view = copy.copy(self)
        view._limiter = limiter or self._limiter
        view._guard = guard or self._guard
        view._timeout = timeout or self._timeout
        view._deadline = deadline or self._deadline
        return view

    def below(self, prefix: str) -> Api:
        """The API server that this one passes requests on to, from that path."""
        view = copy.copy(self)
        view._prefix = prefix
        return view

    def acting_as(self, user: str) -> Api:
        """The same connections, as with ``kubectl --as``. An account gets its usual groups."""
        view = copy.copy(self)
        view._user = user
        return view

    def accepting(self, media_types: str) -> Api:
        """The same connections, asking for answers in another form of JSON."""
        view = copy.copy(self)
        view._accept = media_types
        return view

    def get(self, path: str) -> dict[str, Any]:
        """Read an object."""
        return self._exchange("GET", path)

    def create(self, path: str, manifest: Json) -> dict[str, Any]:
        """Add an object to the collection at `path`."""
        return self._exchange("POST", path, manifest)

    def replace(self, path: str, manifest: Json) -> dict[str, Any]:
        """Overwrite an object, unless its ``resourceVersion`` has moved on."""
        return self._exchange("PUT", path, manifest)

    def patch(self, path: str, patch: Json, version: str) -> dict[str, Any]:
        """Apply a merge patch, unless the object has moved on from that ``resourceVersion``."""
        metadata = {**patch.get("metadata", EMPTY), "resourceVersion": version}
        # Looking for unknown fields has the server decode the whole object once more.
        return self._exchange(
            "PATCH", f"{path}?fieldValidation=Ignore", {**patch, "metadata": metadata}
        )

    def delete(self, path: str) -> None:
        """Remove an object."""
        self._exchange("DELETE", path)

    def stream(
        self, path: str, query: Mapping[str, object], *, compressed: bool = False
    ) -> Iterator[bytes]:
        """The body of a GET in large pieces, after an empty one that says the answer has begun."""
        encoding = "gzip" if compressed else "identity"
        return self._answer("GET", f"{path}?{urlencode(query)}", None, encoding, _pieces)

    def follow(self, path: str, query: Mapping[str, object]) -> Iterator[bytes | Lull]:
        """Like `stream`, but it gives a `Lull` wherever that would wait for more."""
        read = partial(arrivals, longest_silence=self._timeout)
        return self._answer("GET", f"{path}?{urlencode(query)}", None, "identity", read)

    def _exchange(self, method: str, path: str, body: Json | None = None) -> dict[str, Any]:
        """The object that the server answers with, pruned if it is beyond our limits."""
        sent = None if body is None else msgspec.json.encode(body)
        with contextlib.closing(self._answer(method, path, sent, "identity", _pieces)) as pieces:
            try:
                return read_object(pieces)
            except InputError as error:
                raise ApiError(unreadable(error)) from None

    def _answer(
        self,
        method: str,
        url: str,
        body: bytes | None,
        encoding: str,
        read: Callable[[urllib3.BaseHTTPResponse], Iterator[_Piece]],
    ) -> Generator[bytes | _Piece, None, None]:
        with _reaching(self._session.transport.host):
            response = self._send(method, url, body, encoding)
            try:
                yield b""
                yield from read(response)
            except BaseException:
                response.close()
                raise
            finally:
                response.release_conn()

    def _send(
        self, method: str, url: str, body: bytes | None, encoding: str
    ) -> urllib3.BaseHTTPResponse:
        if not self._limiter.wait(self._deadline.remaining()):
            raise ApiError("--kube-api-qps leaves no time for this request", _TOO_MANY_REQUESTS)
        deadline, has_reloaded = self._deadline.within(self._timeout), False
        for _ in range(_MOST_RETRIES + 1):
            response = self._send_once(method, url, body, encoding, deadline)
            if response.status < 300:
                return response
            said = self._session.transport.without_secrets(response.read(_READ_SIZE))
            error = ApiError.of_status(said, response.status)
            if not response.closed:  # the rest of it must not be taken for the next answer
                response.close()
            response.release_conn()
            if response.status == _UNAUTHORIZED and not has_reloaded:
                self._session.reload()
                has_reloaded = True
            elif (pause := _pause_asked_for(response)) < deadline.remaining():
                time.sleep(pause)
            else:
                break
        raise error

    def _send_once(
        self, method: str, url: str, body: bytes | None, encoding: str, deadline: Deadline
    ) -> urllib3.BaseHTTPResponse:
        transport = self._session.transport
        pool, headers = transport.prepare(deadline.remaining())
        if self._user:
            for name in [each for each in headers if each.startswith("Impersonate-")]:
                del headers[name]
            headers["Impersonate-User"] = self._user
        headers |= {
            "Accept": self._accept,
            "Content-Type": f"application/{'merge-patch+json' if method == 'PATCH' else 'json'}",
            "User-Agent": "karmada-sched",
            "Accept-Encoding": encoding,
        }
        if self._guard and method != "GET":
            self._guard()
        if not (seconds := deadline.remaining()):
            raise ApiError("there was no time left to send the request")
        status = "<error>"
        try:
            response = pool.urlopen(
                method,
                transport.host + self._prefix + url,
                body=body,
                headers=headers,
                # A watch may be silent for its whole time-out, however late it began.
                timeout=urllib3.Timeout(
                    connect=min(_CONNECT_SECONDS, seconds),
                    read=self._timeout if "watch=true" in url else seconds,
                ),
                retries=False,
                redirect=False,
                preload_content=False,
            )
            status = str(response.status)
            return response
        finally:
            if self._on_response:
                self._on_response(status, method, urlsplit(transport.host).netloc)


def unreadable(error: Exception) -> str:
    """The complaint about an answer that is not what an API server sends."""
    return f"the API server's answer cannot be read: {error}"


def _pieces(response: urllib3.BaseHTTPResponse) -> Iterator[bytes]:
    while piece := response.read(_READ_SIZE, decode_content=True):
        yield piece


def _pause_asked_for(response: urllib3.BaseHTTPResponse) -> float:
    """Seconds until a request is to be sent again; infinite if it is not."""
    asked = response.headers.get("Retry-After", "")
    if response.status == _TOO_MANY_REQUESTS:
        return int(asked) if asked.isdecimal() else 1
    return int(asked) if response.status >= _SERVER_ERROR and asked.isdecimal() else math.inf


@contextlib.contextmanager
def _reaching(host: str) -> Iterator[None]:
    try:
        yield
    except (urllib3.exceptions.HTTPError, OSError, CredentialError) as error:
        raise ApiError(f"cannot reach {host}: {describe(error)}") from None
