"""`Avoidance`: the members where pods of some namespace and shape have not started.

No estimate knows every rule of a member, so what has been stranded there stands in for them. It is
stored on the binding that was stranded, which is how a new leader knows it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import attrs

from karmada_sched.engine.alarms import Alarms
from karmada_sched.engine.annotations import StoredStranding, checksum
from karmada_sched.engine.state.record import Record
from karmada_sched.engine.stored import StoredBinding
from karmada_sched.model.binding import Binding
from karmada_sched.pipeline.world import World

FIRST_SECONDS_AVOIDED = 600


class _Lesson(NamedTuple):
    namespace: str
    shape: int
    cluster: str


def shape_of(sized: Binding) -> int:
    """A checksum of what a binding's pods ask of a node, whatever their number and their names."""
    requests = (each.request for each in (sized.demand.components if sized.demand else ()))
    return checksum([(each.to_manifest(), sorted(each.constraints)) for each in requests])


class Avoidance:
    """What it has learnt outlasts the binding that it came from.

    :param on_end: Is told of a cluster that is avoided no longer.
    """

    def __init__(self, alarms: Alarms, on_end: Callable[[str], object]) -> None:
        self._alarms, self._on_end = alarms, on_end
        self._by_namespace: dict[str, dict[_Lesson, tuple[str, StoredStranding]]] = {}
        """Each with the key of its binding."""

    def follow(self, record: Record, old: StoredBinding | None, now: float) -> None:
        """Take in a binding's new version."""
        new, before = record.stored.stranded, old.stranded if old else {}
        if new == before:
            return
        namespace = record.binding.resource.namespace
        for cluster, mark in before.items():
            lesson = _Lesson(namespace, mark.shape, cluster)
            is_its_own = self._by_namespace.get(namespace, {}).get(lesson) == (record.key, mark)
            if is_its_own and cluster not in new:
                self._end(lesson, now)
        for cluster, mark in new.items():
            # Its pods may have a fault of their own, so the time does not double for others.
            lesson = _Lesson(namespace, mark.shape, cluster)
            until = mark.since.timestamp() + FIRST_SECONDS_AVOIDED
            known = self._by_namespace.get(namespace, {}).get(lesson)
            if until > now and (known is None or known[1].since <= mark.since):
                self._by_namespace.setdefault(namespace, {})[lesson] = record.key, mark
                self._alarms.set(lesson, self._end, until)

    def with_lessons(self, world: World, record: Record) -> World:
        """The world with the clusters that are closed to a binding, and those that it avoids."""
        lessons = self._by_namespace.get(record.binding.resource.namespace, {})
        if not lessons and not record.stored.stranded:
            return world
        shape = shape_of(record.sized)
        closed = {
            cluster: f"it is avoided until {mark.until:%Y-%m-%d %H:%M} UTC, since its pods did "
            f"not start there ({mark.reason})"
            for cluster, mark in record.stored.stranded.items()
            if mark.shape == shape and world.now < mark.until.timestamp()
        }
        avoided = {
            lesson.cluster: f"it is avoided for now, since pods of this shape, of {key}, did not "
            f"start there ({mark.reason})"
            for lesson, (key, mark) in lessons.items()
            if lesson.shape == shape
        }
        return attrs.evolve(world, closed=closed, avoided=avoided)

    def avoided_for_like_pods(self, record: Record) -> list[str]:
        """The clusters that a binding uses only if it has no other."""
        lessons = self._by_namespace.get(record.binding.resource.namespace, {})
        shape = shape_of(record.sized) if lessons else None
        return sorted(each.cluster for each in lessons if each.shape == shape)

    def _end(self, lesson: _Lesson, now: float) -> None:
        self._alarms.cancel(lesson, self._end)
        del self._by_namespace[lesson.namespace][lesson]
        if not self._by_namespace[lesson.namespace]:
            del self._by_namespace[lesson.namespace]
        self._on_end(lesson.cluster)
