"""`Present`: a copy of an engine's state at one moment, which another thread may use.

Decisions wait while it is taken. So it gathers references, nearly all to values that never change.
A record's `template` and `stays` do, and may be read a little later than the rest.
"""

from __future__ import annotations

import copy
import itertools
import math
import operator
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import attrs

from karmada_sched.engine.engine import Engine
from karmada_sched.engine.state.record import Record
from karmada_sched.member.table.table import MemberTable
from karmada_sched.model.cluster import Cluster
from karmada_sched.model.federated_quota import FederatedQuota
from karmada_sched.model.object_store import ObjectStore
from karmada_sched.pipeline.obstacle import Obstacle
from karmada_sched.pipeline.pipeline import Pipeline
from karmada_sched.simulation.forecast.plugins import plugins_in_the_way
from karmada_sched.simulation.forecast.run_times import end_of

MOST_FORECASTS = 500
"""Each end costs a look at all that wait, so a longer queue is left out."""
_COPIED = (
    *("key", "stored", "sized", "template", "assumed", "holds", "finish", "has_restarted"),
    *("came_at", "placed_at", "failing_since", "outcome", "stays"),
)
_fields_of = operator.attrgetter(*_COPIED)


@attrs.frozen(kw_only=True)
class Present:
    """What a forecast starts from."""

    now: float
    pipeline: Pipeline
    """With a registry of its own, which no reload changes."""
    waiting: Mapping[str, Obstacle | None]
    """The head of the queue in order and all claimants, each with what it has last failed for."""
    clusters: Sequence[Cluster]
    quotas: Sequence[FederatedQuota]
    others: ObjectStore
    memories: Mapping[str, str]
    steady_since: Mapping[str, float]
    is_worth_playing: bool
    """Whether some end is known, and the plugins allow it. If not, no table has been copied."""
    tables: Mapping[str, MemberTable]
    """Of the followed members. The others go by their summaries, so that no server is asked."""
    _fields: Sequence[tuple[object, ...]]

    @classmethod
    def of(cls, engine: Engine, now: float) -> Present:
        """Only the engine's own thread may call this."""
        state, cache = engine.state, engine.state.cache
        placed = [r for r in state.records.values() if r.assumed or r.stored.binding.targets]
        waiting = _head_of(engine.scheduling.queue.in_order())
        waiting += (record for record, _ in state.claimants() if record.turn.wait)
        is_worth_playing = not plugins_in_the_way(engine.pipeline.registry) and (
            any(claim.victims for _, claim in state.claimants())
            or any(end_of(each, now) < math.inf for each in placed)
        )
        members = state.members.items() if is_worth_playing else ()
        return cls(
            now=now,
            pipeline=attrs.evolve(engine.pipeline, registry=copy.copy(engine.pipeline.registry)),
            waiting={r.key: r.turn.wait.obstacle if r.turn.wait else None for r in waiting},
            clusters=list(cache.clusters),
            quotas=[each for named in cache.quotas.values() for each in named.values()],
            others=cache.others.copy(),
            memories=engine.scheduling.memories.copy(),
            steady_since=dict(state.steady_since),
            is_worth_playing=is_worth_playing,
            tables={name: table.copy() for name, each in members if (table := each.table)},
            fields=list(map(_fields_of, dict.fromkeys([*placed, *waiting]))),
        )

    def records(self) -> Iterable[Record]:
        """Copies of those that are placed or in `waiting`, with the fields that forecasts read."""
        for values in self._fields:
            yield Record(**dict(zip(_COPIED, values, strict=True)))  # type: ignore[arg-type]


def _head_of(in_order: Sequence[Record]) -> list[Record]:
    """Within a rank the queues take turns, so that one tenant's thousands hide no other's."""
    head: list[Record] = []
    for _, equals in itertools.groupby(in_order, lambda each: each.turn.rank):
        queues = defaultdict[str, list[Record]](list)
        for record in equals:
            if record.turn.wait or not record.binding.targets:  # or it is only being looked at
                queues[record.turn.queue].append(record)
        in_turns = itertools.chain.from_iterable(itertools.zip_longest(*queues.values()))
        head += itertools.islice(filter(None, in_turns), MOST_FORECASTS - len(head))
        if len(head) == MOST_FORECASTS:
            break
    return head
