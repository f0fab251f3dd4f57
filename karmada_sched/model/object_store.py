"""`ObjectStore`: keeps the objects of the kinds that plugins have declared, as they change."""

from __future__ import annotations

import copy
import threading
from collections.abc import Iterable

import msgspec

from karmada_sched.model.fields import Manifest
from karmada_sched.model.objects import GroupKind, ObjectKind, Objects
from karmada_sched.model.projection import IDENTITY_PATHS, field_tree, project
from karmada_sched.model.shelf import Packed, Shelf, content_of

_TYPE_KEYS = ("apiVersion", "kind")


class ObjectStore:
    """Takes changes, and hands out snapshots. Safe across threads."""

    def __init__(self, kinds: Iterable[ObjectKind] = ()) -> None:
        self.kinds = {kind.group_kind: kind for kind in kinds}
        self._fields = {key: field_tree(IDENTITY_PATHS + k.paths) for key, k in self.kinds.items()}
        self._objects: dict[GroupKind, dict[str, Manifest | Packed]] = {
            key: {} for key in self.kinds
        }
        self._shelves = {key: Shelf({}) for key in self.kinds}
        self._snapshot = Objects(self._shelves)
        self._changed: set[GroupKind] = set()
        self._origins: dict[tuple[object, ...], Manifest] = {}
        self._readable: dict[GroupKind, bool] = {}
        self.changes = 0
        """How many there have been."""
        self._lock = threading.Lock()

    def copy(self) -> ObjectStore:
        """A store that starts as this one is, and then changes on its own."""
        twin = copy.copy(self)
        with self._lock:
            twin._objects = {kind: dict(each) for kind, each in self._objects.items()}
            twin._changed, twin._lock = set(self._changed), threading.Lock()
        return twin

    def declare(self, kinds: Iterable[ObjectKind]) -> None:
        """Take these kinds from now on. Only one that is declared as before keeps its objects."""
        fresh = ObjectStore(kinds)
        with self._lock:
            same = {key for key, kind in fresh.kinds.items() if self.kinds.get(key) == kind}
            self.kinds, self._fields = fresh.kinds, fresh._fields
            self._objects = fresh._objects | {key: self._objects[key] for key in same}
            self._shelves = fresh._shelves | {key: self._shelves[key] for key in same}
            self._snapshot = Objects(self._shelves)
            self._changed &= same
            self.changes += 1

    def add(self, manifest: Manifest) -> None:
        """Store an object from a file, if its kind is wanted."""
        if place := self._place_of(manifest):
            self.put(*place, manifest)

    def exchange(self, old: Manifest | None, new: Manifest | None) -> None:
        """Add an object from a file in place of another."""
        if new:
            self.add(new)
        if old and (place := self._place_of(old)) and place != (new and self._place_of(new)):
            self.put(*place, None)

    def _place_of(self, manifest: Manifest) -> tuple[GroupKind, str] | None:
        if (kind := self.kinds.get((manifest.group, manifest.kind))) is None:
            return None
        metadata = manifest.child("metadata")
        return kind.group_kind, kind.key_of(metadata.text("namespace"), metadata.text("name"))

    def put(self, kind: GroupKind, key: str, manifest: Manifest | None) -> bool:
        """Store an object, or with ``None`` remove it. Says whether a kept field has changed."""
        if manifest and (only := self.kinds[kind].name) and key.rpartition("/")[2] != only:
            return False
        kept = self._kept(kind, manifest) if manifest else None
        with self._lock:
            objects = self._objects[kind]
            old = objects.get(key)
            if content_of(old) == content_of(kept):
                return False
            if kept:
                objects[key] = kept
            else:
                del objects[key]
            self._changed.add(kind)
            self.changes += 1
            return True

    def _kept(self, kind: GroupKind, manifest: Manifest) -> Manifest | Packed:
        content = project(manifest.raw, self._fields[kind])
        if condense := self.kinds[kind].condense:
            content = condense(content)
        if not (self.kinds[kind].is_numerous and self.kinds[kind].in_members):
            return manifest.replace(content)
        head = {key: content[key] for key in _TYPE_KEYS if key in content}
        rest = {key: value for key, value in content.items() if key not in head}
        try:
            source = type(manifest), manifest.source, *head.values()
            origin = self._origins.setdefault(source, manifest.replace(head))
            # The copy leaves behind the encoder's spare room, which is a third more.
            return Packed(bytes(memoryview(msgspec.msgpack.encode(rest))), origin)
        except (OverflowError, TypeError, UnicodeError):  # holds what no API server gives
            return manifest.replace(content)

    def set_readable(self, kind: GroupKind, is_readable: bool) -> None:
        """Note whether an API server lets us list a kind, for `Objects.knows`."""
        with self._lock:
            if kind in self.kinds and self._readable.get(kind) != is_readable:
                self._readable = self._readable | {kind: is_readable}
                self._changed.add(kind)
                self.changes += 1

    def snapshot(self) -> Objects:
        """As they are now. Later changes do not show in it."""
        with self._lock:
            if self._changed:
                self._shelves = self._shelves | {
                    kind: Shelf(
                        dict(self._objects[kind]),
                        self._shelves[kind].by_object,
                        self._readable.get(kind),
                    )
                    for kind in self._changed
                }
                self._snapshot = Objects(self._shelves)
                self._changed.clear()
            return self._snapshot
