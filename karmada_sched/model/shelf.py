"""The objects of one kind at one moment, which `ObjectStore` makes and `Objects` reads."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec

from karmada_sched.model.columns import ColumnCache
from karmada_sched.model.fields import Manifest
from karmada_sched.model.lazy import lazy


class Packed(NamedTuple):
    """An object of a numerous kind."""

    content: bytes
    origin: Manifest
    """One from the same source, with only the ``apiVersion`` and ``kind`` that `content` lacks."""


def unpacked(stored: Manifest | Packed) -> Manifest:
    """The object, however it is kept."""
    if isinstance(stored, Packed):
        return stored.origin.replace(
            {**stored.origin.raw, **msgspec.msgpack.decode(stored.content)}
        )
    return stored


def content_of(stored: Manifest | Packed | None) -> object:
    """What tells whether two objects are equal, without unpacking them."""
    return stored.content if isinstance(stored, Packed) else stored and stored.raw


class Shelf:
    """The objects of one kind at one moment."""

    def __init__(
        self,
        objects: dict[str, Manifest | Packed],
        earlier: ColumnCache | None = None,
        is_readable: bool | None = None,
    ) -> None:
        self.objects = objects
        self.is_readable = is_readable
        """Whether an API server lets us list the kind; ``None`` where none was asked."""
        self.derived, self.by_object = ColumnCache(), earlier or ColumnCache()

    @lazy
    def by_namespace(self) -> Mapping[str, Sequence[Manifest]]:
        """Each namespace's objects, by name."""
        found: dict[str, list[Manifest]] = {}
        for key in sorted(self.objects):
            found.setdefault(key.rpartition("/")[0], []).append(unpacked(self.objects[key]))
        return found

    @lazy
    def digest(self) -> bytes:
        """The same for two shelves with equal objects."""
        raw = {key: content_of(stored) for key, stored in self.objects.items()}
        return hashlib.sha256(msgspec.json.encode(raw, order="sorted", enc_hook=str)).digest()
