"""The other objects that plugins read, of the control plane or of one member."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, TypeVar, cast

import attrs

from karmada_sched.model.binding import qualified
from karmada_sched.model.columns import ColumnCache
from karmada_sched.model.fields import EMPTY, Json, Manifest
from karmada_sched.model.projection import as_paths, field_tree, project
from karmada_sched.model.shelf import Packed, Shelf, unpacked

_Value = TypeVar("_Value")
GroupKind = tuple[str, str]
Read = tuple[GroupKind, str | None]
"""One object's ``namespace/name``, a whole ``namespace/``, or with ``None`` all of that kind."""


@attrs.frozen
class ObjectKind:
    """A kind of object that a plugin reads."""

    api_version: str
    """The version to ask an API server for. A file may give another of the same group."""
    kind: str
    paths: tuple[str, ...] = attrs.field(default=("metadata", "spec", "status"), converter=as_paths)
    """The fields to keep, as in `FieldNeeds`. Naming few makes large dumps quick to read."""
    namespaced: bool = attrs.field(default=True, kw_only=True)
    in_members: bool = attrs.field(default=False, kw_only=True)
    """Whether it is read from each member, and not from the control plane."""
    is_numerous: bool = attrs.field(default=False, kw_only=True)
    """Whether a member may have thousands. They are then kept packed, in a fifth of the memory,
    and unpacked for each `Objects.get`. Read them with `Objects.each`, and not with `all`."""
    name: str = attrs.field(default="", kw_only=True)
    """If given, only the objects of this name are read from a member."""
    condense: Callable[[Json], Json] | None = attrs.field(default=None, kw_only=True)
    """Rewrites the kept fields of those, so that a mere heartbeat in them is no change."""
    group_kind: GroupKind = attrs.field(init=False, eq=False, repr=False)
    """For example ``("apps", "Deployment")``."""

    @group_kind.default
    def _group_and_kind(self) -> GroupKind:
        return self.api_version.rpartition("/")[0], self.kind

    def key_of(self, namespace: str, name: str) -> str:
        """The ``namespace/name`` under which one of its objects is kept."""
        return qualified((namespace or "default") if self.namespaced else "", name)

    def covers(self, other: ObjectKind) -> bool:
        """Whether all that `other` asks for is kept of this one."""
        return set(other.paths) <= set(self.paths) and attrs.evolve(other, paths=self.paths) == self


def reads_touching(kind: GroupKind, key: str) -> list[Read]:
    """The reads whose outcome depends on one object."""
    return [(kind, key), (kind, f"{key.rpartition('/')[0]}/"), (kind, None)]


def merged_kinds(kinds: Iterable[ObjectKind]) -> list[ObjectKind]:
    """Each kind once, with the paths of all that declared it."""
    merged: dict[tuple[GroupKind, bool], ObjectKind] = {}
    for kind in kinds:
        first = merged.setdefault(key := (kind.group_kind, kind.in_members), kind)
        merged[key] = attrs.evolve(first, paths=tuple(dict.fromkeys(first.paths + kind.paths)))
        if (first.name, first.condense) != (kind.name, kind.condense):
            name = kind.name if kind.name == first.name else ""
            merged[key] = attrs.evolve(merged[key], name=name, condense=None)
    return list(merged.values())


_NOTHING = Shelf({})


class AddedObjects:
    """Made-up objects without a namespace, for `Objects.plus`."""

    def __init__(self, manifests: Iterable[Manifest]) -> None:
        self._by_kind: dict[GroupKind, dict[str, Manifest]] = {}
        for each in manifests:
            self._by_kind.setdefault((each.group, each.kind), {})[each.name] = each
        self._last: dict[GroupKind, tuple[Shelf, Shelf]] = {}

    def laid_over(self, shelves: Mapping[GroupKind, Shelf]) -> Mapping[GroupKind, Shelf]:
        """Shelves of its own for all kinds, so that what plugins remember on each stays apart."""
        if not self._by_kind:
            return shelves
        for kind, base in shelves.items():
            if not (last := self._last.get(kind)) or last[0] is not base:
                objects, memory = base.objects, base.by_object
                if added := self._by_kind.get(kind):
                    objects, memory = objects | added, last[1].by_object if last else ColumnCache()
                self._last[kind] = base, Shelf(objects, memory, base.is_readable)
        return {kind: self._last[kind][1] for kind in shelves}


class Objects:
    """The objects of the kinds that plugins have declared, at one moment."""

    def __init__(
        self, shelves: Mapping[GroupKind, Shelf] | None = None, reads: set[Read] | None = None
    ) -> None:
        self._shelves, self._reads = shelves or {}, reads

    def get(self, kind: ObjectKind, name: str, namespace: str = "") -> Manifest | None:
        """The object of that name. `namespace` counts only for a namespaced kind."""
        key = kind.key_of(namespace, name)
        stored = self._shelf(kind, key).objects.get(key)
        return None if stored is None else unpacked(stored)

    def all(self, kind: ObjectKind) -> Sequence[Manifest]:
        """Every object of a kind, by namespace and name."""
        return self.each(kind, _itself)

    def in_namespace(self, kind: ObjectKind, namespace: str) -> Sequence[Manifest]:
        """Those of `all` in one namespace. A change in another then concerns nobody."""
        shelf = self._shelf(kind, f"{namespace}/")
        return shelf.by_namespace.get(namespace, ())

    def knows(self, kind: ObjectKind, *or_beside: ObjectKind) -> bool:
        """Whether an object of a member that is not here does not exist, and is not just unseen.

        That is so if the member's API server lets us list the kind. A dump does not say what it
        was asked for, so it must have an object of the kind, or of one of `or_beside`.
        """
        shelf = self._shelf(kind, None)
        if shelf.is_readable is not None:
            return shelf.is_readable
        return any(self._shelf(each, None).objects for each in (kind, *or_beside))

    def each(self, kind: ObjectKind, read: Callable[[Manifest], _Value]) -> Sequence[_Value]:
        """``read(object)`` for each of `all`, called again only for those that have changed.

        `read` is the key of that memory, so pass a named function or a frozen value. Until an
        object of the kind changes, the very same sequence is returned.
        """
        shelf = self._shelf(kind, None)

        def read_all() -> tuple[Any, ...]:
            old_objects, old_values = shelf.by_object.peek(read) or (EMPTY, EMPTY)
            values = {}
            for key in sorted(shelf.objects):
                stored = shelf.objects[key]
                is_same = old_objects.get(key) is stored
                values[key] = old_values[key] if is_same else read(unpacked(stored))
            shelf.by_object.put(read, (shelf.objects, values))
            return tuple(values.values())

        return shelf.derived.get(("each", read), read_all)

    def derived(self, kind: ObjectKind, compute: Callable[[Objects], _Value]) -> _Value:
        """``compute(objects)``, called again only once an object of `kind` has changed.

        It must read no other kind. It is the key of that memory, as for `each`.
        """
        key: Hashable = ("derived", compute)
        return self._shelf(kind, None).derived.get(key, lambda: (compute(self),))[0]

    def plus(self, added: AddedObjects) -> Objects:
        """These objects and some more, for a trial."""
        return Objects(added.laid_over(self._shelves), self._reads)

    def noting_reads(self, reads: set[Read]) -> Objects:
        """The same objects, which add to `reads` what plugins look for."""
        return Objects(self._shelves, reads)

    def note_reads(self, reads: Iterable[Read]) -> None:
        """Count what an estimator server has looked for as if it had been looked for here."""
        if self._reads is not None:
            self._reads.update(reads)

    def by_key(self, kind: GroupKind) -> Mapping[str, Manifest]:
        """The control plane's objects of a kind, as the very same mapping until they change.

        It is no read. Only a member's objects are ever packed.
        """
        return cast("Mapping[str, Manifest]", self._shelves.get(kind, _NOTHING).objects)

    def _shelf(self, kind: ObjectKind, key: str | None) -> Shelf:
        if self._reads is not None:
            self._reads.add((kind.group_kind, key))
        return self._shelves.get(kind.group_kind, _NOTHING)


class MemberObjects(Objects):
    """What node-level hooks read: a member's objects, and for other kinds the control plane's.

    It remembers which kinds were looked at, and so can tell where the hooks' answers still hold.
    """

    def __init__(self, member: Objects, control_plane: Objects) -> None:
        self._member, self._control_plane = member, control_plane
        self._of_member: dict[GroupKind, Shelf] = {}
        self._of_control_plane: dict[GroupKind, Shelf] = {}
        self._named: dict[tuple[GroupKind, str, tuple[str, ...]], Manifest | Packed | None] = {}
        """The member's objects that were asked for by name, each with the fields that count.
        Members' other Namespaces, say, may then differ."""

    def _shelf(self, kind: ObjectKind, key: str | None) -> Shelf:
        if key is not None and kind.in_members and not key.endswith("/"):
            shelf = self._member._shelf(kind, key)
            self._named[kind.group_kind, key, kind.paths] = shelf.objects.get(key)
            return shelf
        source = self._member if kind.in_members else self._control_plane
        looked_at = self._of_member if kind.in_members else self._of_control_plane
        looked_at[kind.group_kind] = shelf = source._shelf(kind, key)
        return shelf

    def holds_for(self, member: Objects, control_plane: Objects) -> bool:
        """Whether these have the same objects, of all the kinds that were looked at."""
        if self._of_control_plane and not _has_same(control_plane, self._of_control_plane):
            return False
        if member is self._member:
            return True
        for (kind, key, paths), seen in self._named.items():
            now = member._shelves.get(kind, _NOTHING).objects.get(key)
            if now is not seen and _fields_at(now, paths) != _fields_at(seen, paths):
                return False
        return _has_same(member, self._of_member)

    def has_same_as(self, other: MemberObjects) -> bool:
        """Whether what `other` has looked at is the same here. If so, it counts as looked at."""
        if not other.holds_for(self._member, self._control_plane):
            return False
        self._of_control_plane |= other._of_control_plane
        self._named |= other._named
        for kind in other._of_member.keys() - self._of_member.keys():
            self._of_member[kind] = self._member._shelves.get(kind, _NOTHING)
        return True

    def continued(self, member: Objects, control_plane: Objects) -> MemberObjects:
        """A view of newer objects for which `holds_for` is true, with the memory of this one."""
        newer = MemberObjects(member, control_plane)
        newer._of_member |= self._of_member
        newer._named |= self._named
        newer._of_control_plane |= self._of_control_plane
        return newer


def _fields_at(stored: Manifest | Packed | None, paths: tuple[str, ...]) -> object:
    return None if stored is None else project(unpacked(stored).raw, _tree(paths))


_tree = functools.cache(field_tree)


def _has_same(objects: Objects, looked_at: Mapping[GroupKind, Shelf]) -> bool:
    for kind, old in looked_at.items():
        new = objects._shelves.get(kind, _NOTHING)
        if new.is_readable != old.is_readable:
            return False
        if new is old or not (new.objects or old.objects):
            continue
        if len(new.objects) != len(old.objects) or new.digest != old.digest:
            return False
    return True


def _itself(manifest: Manifest) -> Manifest:
    return manifest
