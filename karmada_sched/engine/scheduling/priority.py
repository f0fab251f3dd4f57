"""Whether two bindings compete for the same room, and which of them must go first."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from karmada_sched.engine.state.record import Record
from karmada_sched.model.binding import clusters_gaining
from karmada_sched.model.resources import PODS
from karmada_sched.pipeline.decision import Decision


def clusters_taken(record: Record, decision: Decision) -> set[str]:
    """The clusters where a decision takes room."""
    if not decision.scheduled or record.sized.demand is None:
        return set()
    return set(clusters_gaining(record.binding, decision.targets))


def clusters_claimed(record: Record) -> set[str]:
    """The clusters where a binding's claim holds room."""
    return {each.cluster for each in record.holds} if record.claim else set()


def want_the_same(one: Record, other: Record) -> bool:
    """Whether both request some resource. One that requests nothing still wants a pod's slot."""
    demands = (each.sized.demand for each in (one, other))
    ours, theirs = (set(each.resources if each else ()) - {PODS} for each in demands)
    return not ours or not theirs or not ours.isdisjoint(theirs)


def has_rival_on(taker: Record, clusters: Collection[str], rivals: Iterable[Record]) -> bool:
    """Whether one of the waiting `rivals` lacks the same kind of room on one of these clusters."""
    return any(
        (wait := rival.turn.wait)
        and any(name in each.count_on for each in wait.obstacle.shortages for name in clusters)
        and want_the_same(taker, rival)
        for rival in rivals
    )


def earliest_twin(record: Record, waiting: Iterable[Record]) -> Record | None:
    """The first to come of those before a binding that want just the same, and have no claim."""
    earlier = (e for e in waiting if e.turn.arrival < record.turn.arrival and not e.claim)
    wish = _wish(record)
    twins = (each for each in earlier if _wish(each) == wish)
    return min(twins, key=lambda each: each.turn.arrival, default=None)


def _wish(record: Record) -> tuple[object, ...]:
    """Its templates are left out, since their labels have its name."""
    turn, binding = record.turn, record.sized
    size = binding.demand and binding.demand.resources
    return turn.rank, turn.queue, binding.replicas, size, binding.placement
