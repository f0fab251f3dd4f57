"""What the scheduler stores on a binding, so that the next leader goes on where it has stopped.

Each is JSON in an annotation. One that cannot be read counts as absent.
"""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Annotated, TypeVar

import msgspec

from karmada_sched.model.binding import Target
from karmada_sched.model.quantity import INT32_MAX

CLAIM = "karmada-sched/claim"
PREEMPTED = "karmada-sched/preempted"
MOVE = "karmada-sched/move"
FINISHED = "karmada-sched/finished"
STRANDED = "karmada-sched/stranded"
_Count = Annotated[int, msgspec.Meta(ge=0, le=INT32_MAX)]
_Time = Annotated[datetime, msgspec.Meta(tz=True)]
_Record = TypeVar("_Record")


class _Struct(msgspec.Struct, rename="camel", omit_defaults=True, frozen=True):
    pass


class StoredTarget(_Struct, frozen=True):
    """A `Target`."""

    name: str
    replicas: _Count = 0
    components: dict[str, _Count] = {}


class Victim(_Struct, frozen=True):
    """A binding's share that a claim is to evict, or else waits for."""

    binding: str
    uid: str
    share: StoredTarget
    priority: int = 0
    """The one that it had when it was chosen."""
    staying: _Count = 0
    """How many replicas it has there beyond `share`."""
    wanted: _Count | None = None
    """How many pods it had, if fewer than `share` says, as near the end of a Job."""


class StoredClaim(_Struct, frozen=True):
    """On a binding that waits: the placement that is held for it."""

    clusters: tuple[StoredTarget, ...]
    since: _Time
    """Of two claims of one priority, the older one goes first."""
    expires: _Time
    """It also tells this claim from any other of that binding."""
    victims: tuple[Victim, ...] = ()
    basis: int = 0
    """A checksum of what its binding asked for."""
    behind: tuple[Victim, ...] = ()
    """The shares in its way that are left to end by themselves."""
    progressed: _Time | None = None
    """When one of them last ended."""
    may_move: bool = False


class Preempted(_Struct, frozen=True):
    """On a victim. It stays, so that the same claim never evicts it again."""

    by: str
    claim: _Time
    """The `expires` of that binding's claim."""
    cluster: str
    generation: int
    """The victim's last one before the eviction."""
    staying: _Count = 0
    """How many replicas it has kept there."""


class StoredMove(_Struct, frozen=True):
    """On a binding that is on its old and its new clusters at once, or else on neither."""

    old: tuple[StoredTarget, ...]
    new: tuple[StoredTarget, ...]
    expires: _Time
    affinity_name: str = ""
    old_pods_first: bool = False
    """Whether it has left the old ones, and enters the new ones once its pods have gone."""
    by_descheduler: bool = False


class StoredFinish(_Struct, frozen=True):
    """On a workload that has run to its end. A member's status goes when it leaves that member."""

    clusters: tuple[StoredTarget, ...] = ()
    """The shares that have finished."""
    whole: bool = False
    """Whether those are all."""
    spec: int = 0
    """A checksum of the resource's spec, if that was read. An edit may start it again."""


class StoredStranding(_Struct, frozen=True):
    """On a binding, for each cluster where its pods have not started."""

    since: _Time
    until: _Time
    """That cluster is avoided until then."""
    shape: int
    """A checksum of what its pods ask of a node."""
    reason: str = ""
    times: Annotated[int, msgspec.Meta(ge=1, le=INT32_MAX)] = 1
    had_begun: bool = False
    is_rescued: bool = False
    kept: _Count = 0
    """How many replicas that rescue was to leave there."""
    is_rollout: bool = False
    """Whether the pods are those of a new template, while the old ones may all run."""


def read_record(annotations: Mapping[str, object], key: str, form: type[_Record]) -> _Record | None:
    """The one under that key."""
    if not isinstance(text := annotations.get(key), str):
        return None
    try:
        return msgspec.json.decode(text, type=form)
    except (msgspec.DecodeError, RecursionError):
        return None


def record_text(record: object) -> str | None:
    """The annotation's value in a merge patch, where ``None`` removes it."""
    return None if record is None else msgspec.json.encode(record).decode()


def checksum(value: object) -> int:
    """Stands for a JSON value in a record, to tell whether that has changed."""
    return zlib.crc32(msgspec.json.encode(value, order="sorted", enc_hook=str))


def moment(seconds: float) -> datetime:
    """A time of the engine's, to store."""
    return datetime.fromtimestamp(seconds, UTC)


def to_stored(targets: Iterable[Target]) -> tuple[StoredTarget, ...]:
    """A placement, to store."""
    return tuple(StoredTarget(each.name, each.replicas, dict(each.components)) for each in targets)


def from_stored(targets: Iterable[StoredTarget]) -> tuple[Target, ...]:
    """The reverse."""
    return tuple(Target(each.name, each.replicas, each.components) for each in targets)
