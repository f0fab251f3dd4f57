"""Gives devices to the reserved pods, which have no ResourceClaims yet that would show theirs.

Every estimate starts from that, and from one to the next few nodes get another pod. So as long as
pods take only their own node's devices, the last outcome is kept, and only those nodes are redone.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import operator
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from karmada_sched import Deadline, Fields, InputError, Node, NodeColumns, Objects, Pod, Warn
from karmada_sched_plugins.devices.claims import (
    Reference,
    UnmetClaimError,
    Use,
    references,
    resolve,
    served,
)
from karmada_sched_plugins.devices.extended import devices_wanted
from karmada_sched_plugins.devices.kinds import ALL_KINDS, CLAIMS, CLASSES, SLICES
from karmada_sched_plugins.devices.layout import Layout
from karmada_sched_plugins.devices.ledger import Ledger, OwnUse

_Wants = tuple[tuple[Reference, ...], tuple[tuple[str, int], ...]]
"""The claims that a pod names, and the extended resources that its node does not list."""


class _Outcome(NamedTuple):
    inputs: object
    """All that it depends on, other than the pods."""
    wants: Sequence[list[_Wants]]
    """By node."""
    use: OwnUse


class _Memory:
    """One member's last outcome. Threads that race do the same work twice."""

    def __init__(self, _objects: Objects) -> None:
        self.last: _Outcome | None = None


def ledger_after_reserved(
    layout: Layout, nodes: NodeColumns, objects: Objects, deadline: Deadline, warn: Warn
) -> Ledger:
    """The devices that are left once reserved pods have theirs."""
    # Without their ResourceClaims, bound pods' templates are the best guess at what they hold.
    wants = nodes.derived(_claims_of if hides_holdings(nodes, objects) else _reserved_claims)
    new_ledger, rows = functools.partial(Ledger, layout, nodes, deadline, warn), range(len(nodes))
    if not any(wants):
        return new_ledger()

    @functools.cache
    def uses_of(of_pod: _Wants) -> tuple[Use, ...]:
        named, plain = of_pod
        return resolve(named, objects, nodes.gone_pods, lambda _: None) + served(plain, objects)

    def give_devices(ledger: Ledger, on: Iterable[int]) -> OwnUse | None:
        for row in on:
            deadline.check()
            ledger.clear(row)
            for of_pod in wants[row]:
                with contextlib.suppress(UnmetClaimError):
                    ledger.take(uses_of(of_pod), row)
        return ledger.own_use_alone()

    memory, use = objects.derived(CLASSES, _Memory), None
    inputs = layout, nodes.gone_pods, [objects.derived(kind, _version) for kind in ALL_KINDS]
    if (last := memory.last) and last.inputs == inputs:
        ledger, have_changed = new_ledger(last.use), map(operator.is_not, last.wants, wants)
        use = give_devices(ledger, itertools.compress(rows, have_changed))
    if use is None:  # where nodes compete, the order of all pods counts
        ledger = new_ledger()
        use = give_devices(ledger, itertools.compress(rows, wants))
    memory.last = use and _Outcome(inputs, wants, use)
    return ledger


def _version(_objects: Objects) -> object:
    """For `Objects.derived`, which asks for a new one whenever an object of the kind changes."""
    return object()


def _reserved_claims(node: Node, pods: Sequence[Pod]) -> list[_Wants]:
    """Those of each reserved pod, in order. Bound pods' devices show in their ResourceClaims."""
    return _claims_of(node, [pod for pod in pods if not pod.node_name or pod.is_simulated])


def _claims_of(node: Node, pods: Sequence[Pod]) -> list[_Wants]:
    found = []
    for pod in pods:
        fields = Fields(pod.fields)
        unlisted = {k: n for k, n in pod.resources.items() if not node.allocatable.get(k)}
        plain = tuple(devices_wanted(unlisted, fields).items())
        with contextlib.suppress(InputError):  # another's pod must not stop this count
            found.append((references(pod.namespace, fields), plain))
    return list(filter(any, found))


def _runs_claims(_node: Node, pods: Sequence[Pod]) -> bool:
    bound = (pod for pod in pods if pod.node_name and not pod.is_simulated)
    return any(Fields(pod.fields).child("spec").children("resourceClaims") for pod in bound)


def hides_holdings(nodes: NodeColumns, objects: Objects) -> bool:
    """Whether devices may be held by ResourceClaims that are not here."""
    if objects.knows(CLAIMS):
        return False
    return not objects.knows(CLAIMS, SLICES) or any(nodes.derived(_runs_claims))
