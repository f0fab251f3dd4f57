"""Dynamic Resource Allocation: counts the devices that pods claim, one by one.

A node's free devices are no single number: which of them one pod gets decides whether the next
fits. So the allocation is replayed. `slices` and `claims` read the objects, `inventory` and
`layout` keep a member's devices between estimates, `matching` makes a puzzle of a claim on a node,
`allocator` solves it, and `ledger` notes what one estimate has handed out. `meters` has what
devices use up by degrees, `reserved` gives devices to the pods that are on their way, and
`releases` says which claims let go of their devices when pods end.
"""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from karmada_sched import (
    BoolArray,
    Constraint,
    Deadline,
    Demand,
    DeviceCount,
    FieldNeeds,
    InputError,
    MemberCap,
    NodeColumns,
    NodeLimits,
    ObjectKind,
    Objects,
    Refusal,
    ReplicaRequest,
    Reservation,
    ResourceQuota,
    Warn,
    hookimpl,
)
from karmada_sched_plugins.affinity import refused_by_affinity
from karmada_sched_plugins.counts import NO_LIMIT
from karmada_sched_plugins.devices.caps import consumer_caps, quota_caps
from karmada_sched_plugins.devices.cautions import (
    warn_of_bad_pools,
    warn_of_left_out,
    warn_of_unknown_kinds,
)
from karmada_sched_plugins.devices.claims import (
    Claim,
    Reference,
    UnmetClaimError,
    Use,
    read_claim,
    references,
    resolve,
    served,
)
from karmada_sched_plugins.devices.competition import Competition
from karmada_sched_plugins.devices.extended import (
    CONTAINER_RESOURCES,
    classes_by_resource,
    devices_wanted,
)
from karmada_sched_plugins.devices.kinds import ALL_KINDS, SLICES
from karmada_sched_plugins.devices.layout import layout_of
from karmada_sched_plugins.devices.ledger import Ledger
from karmada_sched_plugins.devices.releases import Fate, GonePods, released_claims
from karmada_sched_plugins.devices.reserved import ledger_after_reserved
from karmada_sched_plugins.devices.selectors import compiled, has_cel

NAME = "dynamic resource claims"
REASON = "too few free devices that suit the claims"
_POD_CLAIMS = "spec.resourceClaims"
_UNMET = "no way to meet the claims ({})"
_INSTALL = "device claims are not counted without CEL: pip install 'karmada-sched[dra]'"


class DynamicResources:
    """Gives each pod the devices that its ResourceClaims ask for, as kube-scheduler would."""

    accepts_many_members = True
    only_for = (NAME, "extended resources")

    @hookimpl
    def declare_fields(self, templates: bool) -> FieldNeeds:
        of_pods = (_POD_CLAIMS,) if templates else ()
        return FieldNeeds(pod=of_pods, template=(_POD_CLAIMS, *CONTAINER_RESOURCES))

    @hookimpl
    def declare_kinds(self, templates: bool) -> Sequence[ObjectKind] | None:
        return ALL_KINDS if templates else None

    @hookimpl
    def claim_constraints(
        self, demand: Demand, nodes: NodeColumns, objects: Objects, deadline: Deadline, warn: Warn
    ) -> list[str]:
        if NAME not in demand.constraints:
            return []
        if not has_cel():
            warn(_INSTALL)
            return []
        uses = [use for use, _ in _uses(demand, 1, objects, {}, ())]
        lacks_kinds = warn_of_unknown_kinds(uses, nodes, objects, warn)
        return [] if warn_of_left_out(uses, objects, deadline, warn) or lacks_kinds else [NAME]

    @hookimpl
    def claim_resources(
        self, demand: Demand, nodes: NodeColumns, objects: Objects
    ) -> dict[str, BoolArray] | None:
        plain = _served_resources(demand, nodes, objects) if has_cel() else ()
        return {name: nodes.allocatable(name) == 0 for name in plain} or None

    @hookimpl
    def filter_nodes(
        self,
        request: ReplicaRequest,
        demand: Demand,
        nodes: NodeColumns,
        objects: Objects,
        deadline: Deadline,
    ) -> Refusal | None:
        # This changes no count. But placed replicas are credited only on nodes that pass filters.
        if NAME not in request.constraints or not has_cel():
            return None
        try:
            uses = resolve(_named(demand, request), objects, nodes.gone_pods, _quietly)
            uses = _countable(uses, objects)
            ledger = Ledger(layout_of(nodes, objects, deadline), nodes, deadline, _quietly)
            _check_selectors(uses, ledger, _tried_nodes(request, nodes, deadline))
        except UnmetClaimError as error:
            return Refusal(np.ones(len(nodes), dtype=bool), _UNMET.format(error))
        return Refusal(ledger.ill_equipped(uses), "too few devices that suit the claims")

    @hookimpl
    def constrain_pods(
        self, demand: Demand, nodes: NodeColumns, objects: Objects, deadline: Deadline, warn: Warn
    ) -> Constraint | list[NodeLimits] | None:
        plain = _served_resources(demand, nodes, objects, warn)
        if NAME not in demand.constraints and not plain:
            return None
        if not has_cel():
            warn(_INSTALL)
            return None
        requests = [component.request for component in demand.components]
        try:
            wanted = [
                _countable(resolve(_named(demand, each), objects, nodes.gone_pods, warn), objects)
                + _made_up(each, plain, objects)
                for each in requests
            ]
            ledger = _ledger(nodes, objects, deadline, warn)
            for request, uses in zip(requests, wanted, strict=True):
                _check_selectors(uses, ledger, _tried_nodes(request, nodes, deadline))
        except UnmetClaimError as error:
            nothing = np.zeros(len(nodes), dtype=np.int64)
            return [NodeLimits(nothing, _UNMET.format(error))] * len(requests)
        if plain:
            made_up = [use for uses in wanted for use in uses if use.resource]
            warn_of_unknown_kinds(made_up, nodes, objects, warn)
            warn_of_left_out(made_up, objects, deadline, warn)
        kinds = set(filter(None, wanted))
        if len(kinds) > 1 or not all(map(ledger.is_node_by_node, kinds)):
            return Competition(ledger, wanted, REASON)
        counts = {uses: ledger.counts(uses) for uses in kinds}
        unlimited = np.full(len(nodes), NO_LIMIT)
        return [NodeLimits(counts.get(uses, unlimited), REASON) for uses in wanted]

    @hookimpl
    def count_devices(
        self, nodes: NodeColumns, objects: Objects, deadline: Deadline
    ) -> list[DeviceCount] | None:
        if not objects.all(SLICES):
            return None
        layout = layout_of(nodes, objects, deadline)
        any_may_be_held = bool(layout.inventory.unknown_holders)
        if has_cel() and not any_may_be_held:
            ledger = _ledger(nodes, objects, deadline, _quietly)
        else:
            ledger = Ledger(layout, nodes, deadline, _quietly)
        total, taken = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
        for bank, device, is_free in ledger.devices():
            place = bank.pool.driver, bank.reach.node
            total[place] += 1
            taken[place] += any_may_be_held or not is_free or bool(device.taints)
        return [DeviceCount(*place, total[place], taken[place]) for place in total]

    @hookimpl
    def cap_member(
        self,
        demand: Demand,
        quotas: Sequence[ResourceQuota],
        reserved: Sequence[Reservation],
        nodes: NodeColumns,
        objects: Objects,
    ) -> MemberCap | None:
        plain = _served_resources(demand, nodes, objects) if quotas else ()
        if NAME not in demand.constraints and not plain:
            return None
        gone = nodes.gone_pods
        wanted = _uses(demand, 1, objects, gone, plain)
        if not quotas and not any(use.shared_as for use, _ in wanted):
            return None
        coming = [
            use
            for each in reserved
            if each.demand.namespace == demand.namespace
            for use in _uses(
                each.demand,
                each.count,
                objects,
                gone,
                _served_resources(each.demand, nodes, objects),
            )
        ]
        deleted = _deleted_claims(demand.namespace, objects, gone) if quotas else ()
        caps = (
            *consumer_caps(wanted, coming),
            *quota_caps(wanted, coming, deleted, quotas, objects),
        )
        return min(caps, key=lambda cap: cap.count, default=None)


def _quietly(_warning: str) -> None:
    """For look-ups that `constrain_pods` also makes, and reports on."""


def _named(demand: Demand, request: ReplicaRequest) -> tuple[Reference, ...]:
    return references(demand.namespace, request.template) if request.template else ()


def _countable(uses: tuple[Use, ...], objects: Objects) -> tuple[Use, ...]:
    """Where the devices are unknown, only a claim that has its own already says anything."""
    return uses if objects.knows(SLICES) else tuple(use for use in uses if use.has_devices)


def _served_resources(
    demand: Demand, nodes: NodeColumns, objects: Objects, warn: Warn = _quietly
) -> list[str]:
    """The demand's plain requests that devices may serve on some node."""
    extended = {name for c in demand.components for name in c.request.resources if "/" in name}
    names = sorted(extended & classes_by_resource(objects).keys()) if extended else ()
    unlisted = [name for name in names if not nodes.allocatable(name).all()]
    if unlisted and not objects.knows(SLICES):
        warn(
            "a member does not show its ResourceSlice objects, "
            f"so {unlisted[0]} counts only on the nodes that list it"
        )
    return unlisted if unlisted and objects.all(SLICES) else []


def _made_up(request: ReplicaRequest, plain: Sequence[str], objects: Objects) -> tuple[Use, ...]:
    if not plain:
        return ()
    wanted = devices_wanted(request.resources, request.template)
    return served((each for each in wanted.items() if each[0] in plain), objects)


def _uses(
    demand: Demand, units: int, objects: Objects, gone: GonePods, plain: Sequence[str]
) -> list[tuple[Use, int]]:
    """The claims that can be looked up, each with how many pods have it."""
    found = []
    for component in demand.components:
        with contextlib.suppress(UnmetClaimError):
            uses = resolve(_named(demand, component.request), objects, gone, _quietly)
            uses += _made_up(component.request, plain, objects)
            found += [(use, component.replicas * units) for use in uses]
    return found


def _deleted_claims(namespace: str, objects: Objects, gone: GonePods) -> Iterator[Claim]:
    """The claims of a namespace that go with their pods, as far as they can be read."""
    here = {namespace: gone[namespace]} if namespace in gone else {}
    for claim, fate in released_claims(objects, here):
        if fate is Fate.DELETED:
            with contextlib.suppress(UnmetClaimError, InputError):
                yield read_claim(claim, objects, _quietly)


def _ledger(nodes: NodeColumns, objects: Objects, deadline: Deadline, warn: Warn) -> Ledger:
    """The devices that are left once reserved pods have theirs."""
    layout = layout_of(nodes, objects, deadline)
    if unknown := layout.inventory.unknown_holders:
        raise UnmetClaimError(
            f"ResourceClaim {min(unknown)} cannot be read, and may hold any device"
        )
    warn_of_bad_pools(layout.inventory, warn)
    return ledger_after_reserved(layout, nodes, objects, deadline, warn)


def _check_selectors(uses: Sequence[Use], ledger: Ledger, tried: Iterator[BoolArray]) -> None:
    """An error on any one node ends kube-scheduler's attempt to place the pod."""
    for option in (option for use in uses for option in use.claim.options):
        for expression in option.selection.expressions:
            if problem := compiled(expression).problem:
                raise UnmetClaimError(f"a selector {problem}")
    if error := ledger.selector_error(uses, tried):
        raise UnmetClaimError(error)


def _tried_nodes(
    request: ReplicaRequest, nodes: NodeColumns, deadline: Deadline
) -> Iterator[BoolArray]:
    """The filters that a node passes before its devices are looked at."""
    yield from (~each.rows for each in refused_by_affinity(request, nodes, deadline))
    yield nodes.taints.where(lambda taints: not any(t.repels(request.tolerations) for t in taints))
