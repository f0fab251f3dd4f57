"""The pods that get a member's new nodes before any other: those that wait, and those we hold."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from karmada_sched.errors import InputError
from karmada_sched.member.holds.placing import Placed
from karmada_sched.member.holds.spots import reserved_name
from karmada_sched.member.table.own_pods import is_selected
from karmada_sched.model.fields import Fields
from karmada_sched.model.pod import WaitingPod
from karmada_sched.model.reservation import Reservation
from karmada_sched.model.resources import bulk, of_amounts
from karmada_sched.model.taints import Toleration
from karmada_sched.model.workload import Demand, ReplicaRequest

_MOST_KINDS = 32
_ANYWHERE = (Toleration(operator="Exists"),)


class Pending(NamedTuple):
    """So many alike pods."""

    namespace: str
    request: ReplicaRequest
    pods: int

    @property
    def demand(self) -> Demand:
        """One of them."""
        return Demand.of_replicas(self.request, self.namespace)


def find_pending(
    waiting: Iterable[WaitingPod], placed: Placed, claims: Sequence[Reservation]
) -> list[Pending]:
    """Each kind costs as much as an estimate, so the rarest are merged."""
    counts: Counter[tuple[str, ReplicaRequest]] = Counter()
    for each in (*_held_without_node(placed, claims), *_waiting(waiting, placed)):
        if each.request.constraints:
            counts[each.namespace, each.request] += each.pods
        elif each.pods > 0:
            counts["", without_template(each.request)] += each.pods
    kinds = [Pending(*kind, pods) for kind, pods in (+counts).most_common()]
    if len(kinds) > _MOST_KINDS:
        kinds[_MOST_KINDS:] = [_average(kinds[_MOST_KINDS:])]
    return sorted(kinds, key=lambda each: bulk(each.request.resources), reverse=True)


def without_template(request: ReplicaRequest) -> ReplicaRequest:
    """Its size, and the nodes that it selects and tolerates."""
    return ReplicaRequest(
        request.quantities, request.node_selector, request.node_affinity, request.tolerations
    )


def _held_without_node(placed: Placed, claims: Sequence[Reservation]) -> Iterator[Pending]:
    held = [(each.spots.admitted, each.spots.taken) for each in placed.laid]
    for reservation, taken in (*held, *((each, ()) for each in claims)):
        if reservation is None:
            continue
        for each in reservation.demand.components:
            on_nodes = sum(count for _, pod, count in taken if pod.name == reserved_name(each))
            if (pods := each.replicas * reservation.count - on_nodes) > 0:
                yield Pending(reservation.demand.namespace, each.request, pods)


def _waiting(waiting: Iterable[WaitingPod], placed: Placed) -> Iterator[Pending]:
    """Not the placeholders, which give way, nor the pods that a hold stands for already."""
    alike: dict[Hashable, list[WaitingPod]] = {}
    for each in waiting:
        if not each.pod.is_placeholder:  # pods of one shape share these values
            key = each.pod.namespace, id(each.pod.resources), id(each.pod.fields), id(each.rules)
            alike.setdefault(key, []).append(each)
    holds = [each for each in placed.laid if each.given.own_pods] if alike else []
    held = [each.outstanding.count * each.outstanding.demand.pods for each in holds]
    for first, *others in alike.values():
        pods = 1 + len(others)
        for index, (given, _, _) in enumerate(holds):
            assert given.own_pods
            if is_selected(first.pod, given.demand.namespace, given.own_pods.selector):
                covered = min(pods, held[index])
                pods, held[index] = pods - covered, held[index] - covered
        if pods:
            yield Pending(first.pod.namespace, _request_of(first), pods)


def _request_of(waiting: WaitingPod) -> ReplicaRequest:
    size, fields = of_amounts(waiting.pod.resources), waiting.pod.fields
    try:
        rules = ReplicaRequest.from_template(Fields({"spec": waiting.rules}))
        return ReplicaRequest(
            size, rules.node_selector, rules.node_affinity, rules.tolerations, "", Fields(fields)
        )
    except InputError:
        return ReplicaRequest(size, tolerations=_ANYWHERE)


def _average(kinds: Sequence[Pending]) -> Pending:
    pods, total = sum(each.pods for each in kinds), Counter[str]()
    for each in kinds:
        total.update({name: n * each.pods for name, n in each.request.resources.items()})
    size = of_amounts({name: -(-n // pods) for name, n in total.items()})
    return Pending("", ReplicaRequest(size, tolerations=_ANYWHERE), pods)
