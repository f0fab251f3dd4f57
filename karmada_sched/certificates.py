"""TLS files, which may be replaced while a server runs."""

from __future__ import annotations

import base64
import logging
import re
import threading
import time
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import attrs

from karmada_sched.errors import ConfigError, describe

if TYPE_CHECKING:
    import ssl

_log = logging.getLogger(__name__)
_SECONDS_BETWEEN_LOOKS = 1.0
_PRIVATE_KEY = re.compile(rb"PRIVATE KEY-----([^-]+)-----END")
# By their object identifiers. grpcio loads some of these, and then fails every handshake.
_KEYS_BEYOND_GRPCIO = {
    "Ed25519": "06032b6570",
    "Ed448": "06032b6571",
    "P-224": "06052b81040021",
    "P-521": "06052b81040023",
    "secp256k1": "06052b8104000a",
    "RSA-PSS": "06092a864886f70d01010a",
}


class Material(NamedTuple):
    """The content of the files, in PEM; empty for those not given."""

    cert: bytes
    key: bytes
    ca: bytes


@attrs.frozen
class TlsFiles:
    """Our own certificate and key, and the authority that the other side's must come from."""

    cert: str = ""
    key: str = ""
    ca: str = ""

    def __attrs_post_init__(self) -> None:
        if bool(self.cert) != bool(self.key):
            raise ConfigError(
                f"TLS needs a certificate and its key, but only {self.cert or self.key} is given"
            )

    def context(self, *, server: bool) -> ssl.SSLContext:
        """The files, loaded.

        :raises ConfigError: If one is missing or malformed, or the key is not the certificate's.
        """
        import ssl  # slow to load, and most commands never come here

        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if server else ssl.PROTOCOL_TLS_CLIENT)
        blamed = f"{self.cert} with {self.key}"
        try:
            if self.cert:
                context.load_cert_chain(self.cert, self.key, password="")
            if blamed := self.ca:
                context.load_verify_locations(self.ca)
        except OSError as error:
            raise ConfigError(f"cannot use {blamed} for TLS: {describe(error)}") from None
        return context

    def read(self) -> Material:
        """The files' content, unchecked."""
        try:
            return Material(*(Path(p).read_bytes() if p else b"" for p in attrs.astuple(self)))
        except OSError as error:
            raise ConfigError(f"cannot read {error.filename} for TLS: {error.strerror}") from None


class Certificates:
    """The newest usable content of some files. A half-written rotation leaves the old in use."""

    def __init__(self, files: TlsFiles, *, for_grpc: bool = False) -> None:
        self.files, self._for_grpc = files, for_grpc
        self._material = files.read()
        self._check(self._material)
        self._lock = threading.Lock()
        self._next_look = 0.0
        self._complaint = ""

    def current(self) -> Material:
        """The same object for as long as the files stay the same."""
        with self._lock:
            if time.monotonic() >= self._next_look:
                self._next_look = time.monotonic() + _SECONDS_BETWEEN_LOOKS
                self._look()
            return self._material

    def _check(self, material: Material) -> None:
        self.files.context(server=False)
        if self._for_grpc and (found := _PRIVATE_KEY.search(material.key)):
            key = base64.b64decode(found[1])
            for name, identifier in _KEYS_BEYOND_GRPCIO.items():
                if bytes.fromhex(identifier) in key:
                    raise ConfigError(
                        f"cannot use {self.files.cert} for gRPC: grpcio does not support {name} "
                        "keys; issue it with an RSA, P-256 or P-384 key"
                    )

    def _look(self) -> None:
        try:
            if (material := self.files.read()) != self._material:
                self._check(material)
                if material == self.files.read():  # or else what was checked is something else
                    self._material, self._complaint = material, ""
                    _log.info("reloaded the TLS files %s", self.files.cert or self.files.ca)
        except ConfigError as error:
            if str(error) != self._complaint:
                _log.warning("keeping the TLS files in use: %s", error)
            self._complaint = str(error)
