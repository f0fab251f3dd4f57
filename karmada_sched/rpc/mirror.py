"""Keeps a server's copy of a caller's reservations and objects in step with the caller.

A busy fleet has thousands of reservations, of which a few change between two questions. So only
changes are sent, and the server goes on from the nodes that it has found for the others. Whenever
the two disagree about the revision, as after a restart or a lost call, the caller starts over.

That also bounds a server's memory. All that a caller has sent counts against one limit, whether or
not it has been taken back since. A caller that reaches it starts over with what it still has.
"""

from __future__ import annotations

import threading
import uuid
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

import attrs

from karmada_sched.errors import InputError
from karmada_sched.member.holds.index import ReservationIndex
from karmada_sched.model.fields import EMPTY, Manifest
from karmada_sched.model.object_store import ObjectStore
from karmada_sched.model.objects import GroupKind, ObjectKind, Objects
from karmada_sched.model.reservation import OwnPods, Reservation
from karmada_sched.model.workload import Demand
from karmada_sched.rpc import extension
from karmada_sched.rpc.extension import ChangedObject, Reserved, Update, Wishes

_CHANGES_IN_ONE_CALL = 250
_MOST_CALLERS = 16
_MOST_RESERVATIONS = 200_000
_MOST_OBJECTS = 100_000
_MOST_BYTES = 256 * 2**20
"""Of memory, for all callers together."""
_BYTES_FOR_A_VALUE = 64


class Sender:
    """What one server has been told. One thread at a time may use it."""

    def __init__(self, wishes: Wishes) -> None:
        self.wishes, self.digest = wishes, extension.digest(wishes)
        self._caller, self._revision, self._count = uuid.uuid4().hex, 0, 0
        self._reserved: dict[str, Sequence[Reservation]] = {}
        self._numbers: dict[str, dict[int, int]] = {}
        """By cluster and by the `id` of a reservation, which `_reserved` keeps alive."""
        self._objects: dict[GroupKind, Mapping[str, Manifest]] = {}

    def updates(
        self, reserved: Mapping[str, Sequence[Reservation]], objects: Objects
    ) -> list[Update]:
        """What brings the server up to date for these clusters: at least one, to send in order."""
        added: list[tuple[int, str, Reservation]] = []
        released: list[tuple[int, str]] = []
        for cluster, listed in reserved.items():
            if listed is not self._reserved.get(cluster, ()):
                self._compare(cluster, listed, added, released)
        changed = list(self._changed_objects(objects))
        if not (added or released or changed):
            return [Update(self._caller, self._revision, self._revision)]
        step = _CHANGES_IN_ONE_CALL
        return [
            self._update(
                added[start : start + step],
                [] if start else released,
                changed[start : start + step],
            )
            for start in range(0, max(len(added), len(changed), 1), step)
        ]

    def _compare(
        self,
        cluster: str,
        listed: Sequence[Reservation],
        added: list[tuple[int, str, Reservation]],
        released: list[tuple[int, str]],
    ) -> None:
        numbers, now = (
            self._numbers.setdefault(cluster, {}),
            dict(zip(map(id, listed), listed, strict=True)),
        )
        released += ((numbers.pop(key), cluster) for key in numbers.keys() - now.keys())
        for key in [key for key in now if key not in numbers]:
            numbers[key] = self._count = self._count + 1
            added.append((self._count, cluster, now[key]))
        self._reserved[cluster] = listed

    def _changed_objects(self, objects: Objects) -> Iterator[ChangedObject]:
        for wanted in self.wishes.kinds:
            kind = (wanted.group, wanted.kind)
            before, now = self._objects.get(kind, EMPTY), objects.by_key(kind)
            if now is before:
                continue
            self._objects[kind] = now
            yield from (ChangedObject(*kind, key, None) for key in before.keys() - now.keys())
            for key, manifest in now.items():
                if manifest is not before.get(key):
                    yield ChangedObject(*kind, key, extension.excerpt(manifest.raw, wanted.paths))

    def _update(
        self,
        added: Iterable[tuple[int, str, Reservation]],
        released: Sequence[tuple[int, str]],
        objects: Sequence[ChangedObject],
    ) -> Update:
        positions: dict[Demand, int] = {}

        def position(demand: Demand) -> int:
            return positions.setdefault(demand, len(positions))

        entries = []
        for number, cluster, each in added:
            own = each.own_pods
            entry = Reserved(
                number,
                cluster,
                position(each.demand),
                each.count,
                selector=extension.encode_selector(own.selector) if own else (),
                expected=position(own.expected) if own else None,
                labels=dict(each.labels) if self.wishes.labels else {},
                is_claim=each.is_claim,
                once_gone=extension.encode_departures(each.once_gone) or (),
                may_move=each.may_move,
            )
            entries.append(entry)
        demands = [extension.encode_demand(each, self.wishes.template_paths) for each in positions]
        self._revision += 1
        return Update(
            self._caller, self._revision - 1, self._revision, demands, entries, released, objects
        )


@attrs.frozen
class Copy:
    """What a server knows of one caller, at one revision."""

    revision: int
    reservations: ReservationIndex
    objects: Objects
    store: ObjectStore
    weight: int = 0
    """About how many bytes all its updates have taken."""
    entries_sent: int = 0

    @property
    def object_count(self) -> int:
        """Of all kinds."""
        return sum(len(self.objects.by_key(kind)) for kind in self.store.kinds)


class Receiver:
    """The copies of the latest few callers. Safe across threads."""

    def __init__(self, kinds: Collection[ObjectKind]) -> None:
        self._kinds, self._lock = kinds, threading.Lock()
        self._copies: dict[str, Copy] = {}
        self._nothing = self._empty_copy()

    def take(self, update: Update) -> Copy | None:
        """The caller's state after an update; ``None`` if it must start over."""
        if not update.revision:
            return self._nothing
        with self._lock:
            copy = self._copies.pop(update.caller, None) if update.since else self._empty_copy()
            if copy is None or copy.revision != update.since:
                return None
            if update.revision != update.since:
                if (weight := copy.weight + _weight_of(update)) > _MOST_BYTES:
                    if copy.entries_sent > copy.reservations.size + copy.object_count:
                        return None
                    raise InputError(
                        f"the caller's objects and reservations take over {_MOST_BYTES >> 20} MiB"
                    )
                copy = _updated(copy, update, weight)
            copies = self._copies
            copies[update.caller] = copy
            while (
                len(copies) > _MOST_CALLERS or sum(c.weight for c in copies.values()) > _MOST_BYTES
            ):
                del copies[next(iter(copies))]
            return copy

    def _empty_copy(self) -> Copy:
        store = ObjectStore(self._kinds)
        return Copy(0, ReservationIndex(), store.snapshot(), store)


def _weight_of(update: Update) -> int:
    """Decoded, many small values take far more than their text."""
    text = extension.encode(update)
    return len(text) + _BYTES_FOR_A_VALUE * sum(map(text.count, b",:[{"))


def _updated(copy: Copy, update: Update, weight: int) -> Copy:
    for each in update.objects:
        if (kind := (each.group, each.kind)) in copy.store.kinds:
            copy.store.put(kind, each.key, None if each.content is None else Manifest(each.content))
    demands = [extension.decode_demand(each) for each in update.demands]
    changes: list[tuple[int, str, Reservation | None]]
    changes = [(number, cluster, None) for number, cluster in update.released]
    changes += ((each.number, each.cluster, _reservation(each, demands)) for each in update.added)
    # Calls that are still under way go on with the index as it was.
    reservations = copy.reservations.as_if(changes)
    if reservations.size > _MOST_RESERVATIONS:
        raise InputError(f"the caller has more than {_MOST_RESERVATIONS} reservations")
    sent = copy.entries_sent + len(update.added) + len(update.released) + len(update.objects)
    copy = Copy(update.revision, reservations, copy.store.snapshot(), copy.store, weight, sent)
    if copy.object_count > _MOST_OBJECTS:
        raise InputError(f"the caller has more than {_MOST_OBJECTS} objects")
    return copy


def _reservation(given: Reserved, demands: Sequence[Demand]) -> Reservation:
    if max(given.demand, given.expected or 0) >= len(demands):
        raise InputError("a reservation names a demand that was not sent")
    own = None
    if given.expected is not None:
        own = OwnPods(extension.decode_selector(given.selector), demands[given.expected])
    return Reservation(
        demands[given.demand],
        given.count,
        own_pods=own,
        labels=given.labels,
        is_claim=given.is_claim,
        once_gone=extension.decode_departures(given.once_gone),
        may_move=given.may_move,
    )
