"""The room that is held and not used yet."""

from __future__ import annotations

from collections.abc import Iterator

import attrs

from karmada_sched.engine.state.hold import Hold
from karmada_sched.engine.state.record import Record
from karmada_sched.engine.state.state import State
from karmada_sched.member.holds.placing import not_yet_come


def unfilled_holds(state: State) -> Iterator[tuple[Record, Hold]]:
    """Those of all bindings."""
    for record in state.records.values():
        for hold in unfilled_holds_of(state, record):
            yield record, hold


def unfilled_holds_of(state: State, record: Record) -> Iterator[Hold]:
    """A hold may outlast the wait for its pods, since a followed member takes them off itself."""
    for hold in record.holds:
        pods, member = hold.pods, state.members.get(hold.cluster)
        if pods and pods.own_pods and member and (table := member.table):
            present = table.bound_pods(pods.demand.namespace, pods.own_pods.selector)
            pods = not_yet_come(pods, pods.own_pods, present) if present else pods
        if pods and pods.count * pods.demand.pods > 0:
            yield hold if pods is hold.pods else attrs.evolve(hold, pods=pods)
