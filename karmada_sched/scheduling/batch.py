"""Several decisions in a row, each of which takes its room before the next is made."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import attrs

from karmada_sched.estimation.member import LocalMember
from karmada_sched.model.binding import Binding
from karmada_sched.model.cluster_columns import ClusterColumns
from karmada_sched.scheduling.attempt import World
from karmada_sched.scheduling.bindings import BindingIndex
from karmada_sched.scheduling.decision import Decision
from karmada_sched.scheduling.pipeline import Pipeline
from karmada_sched.scheduling.reservations import ReservationLedger, room_added


def schedule_batch(
    pipeline: Pipeline,
    pending: Sequence[Binding],
    everyone: Iterable[Binding],
    clusters: ClusterColumns,
    members: Mapping[str, LocalMember],
) -> Iterator[Decision]:
    """Decide on `pending` by priority, and then in the order given."""
    index, ledger = BindingIndex(everyone), ReservationLedger()
    world = World(clusters, members, index, ledger)
    gates = pipeline.registry.gates
    if "PriorityBasedScheduling" in gates:
        pending = sorted(pending, key=lambda binding: -binding.priority)
    for binding in pending:
        decision = pipeline.decide(binding, world)
        index.put(attrs.evolve(binding, targets=decision.targets))
        if decision.scheduled and "SchedulingOvercommitProtection" in gates:
            for cluster, reservation in room_added(binding, decision.targets).items():
                ledger.put(binding.key, cluster, reservation)
        yield decision
