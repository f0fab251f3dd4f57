"""HAMi's shared NVIDIA GPUs.

A node lists each card as many GPUs, and its memory and cores not at all. What there really is
stands in an annotation of the node, and what is taken in one of each pod.

A container that gives neither ``gpumem`` nor its percentage, or 100 ``gpucores``, has its cards to
itself. A card takes only as many containers as it is registered for, and one if it is split with
MIG. In a member with HAMi, GPU pods get only its nodes, unless they name another scheduler.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from karmada_sched import (
    BoolArray,
    Constraint,
    Deadline,
    Demand,
    FieldNeeds,
    Fields,
    InputError,
    Node,
    NodeColumns,
    NodeLimits,
    Pod,
    Warn,
    hookimpl,
)
from karmada_sched_plugins.shared_gpus.cards import DEFAULT_SCHEDULERS, GPU, limits
from karmada_sched_plugins.shared_gpus.hami_cards import (
    ANNOTATIONS,
    CORES,
    MEMORY,
    PERCENTAGE,
    Card,
    PodAsk,
    Use,
    read_allocated,
    read_cards,
)

REASON = "too few HAMi cards with enough left of them"
_REGISTERED, _CORDONED = "hami.io/node-nvidia-register", "hami.io/device-cordon"
_ALLOCATED = "hami.io/vgpu-devices-allocated"
_RESOURCES = frozenset((GPU, MEMORY, PERCENTAGE, CORES))
_NEVER_ALLOCATABLE = (MEMORY, PERCENTAGE, CORES, "nvidia.com/priority")
_NO_ROOM = (Card("", Use(), "", 0, ""),)


class _NodeCards(NamedTuple):
    named: tuple[Card, ...] = ()
    nameless: tuple[Card, ...] = ()
    """The same without their uuids, so that nodes in the same state are equal."""
    warning: str = ""


class HamiGpus:
    """Counts the memory, cores and tasks of each card on the nodes that HAMi has registered."""

    accepts_many_members = True
    only_for = _RESOURCES

    @hookimpl
    def declare_fields(self) -> FieldNeeds:
        return FieldNeeds(
            node=_annotations(_REGISTERED, _CORDONED),
            pod=_annotations(_ALLOCATED),
            template=(
                *_annotations(*ANNOTATIONS),
                "spec.schedulerName",
                "spec.containers.resources",
                "spec.initContainers.resources",
                "spec.initContainers.restartPolicy",
            ),
        )

    @hookimpl
    def constrain_pods(
        self, demand: Demand, nodes: NodeColumns, deadline: Deadline, warn: Warn
    ) -> Constraint | list[NodeLimits] | None:
        if not _has_hami(nodes):
            return None
        asks = [_ask(each.request.resources, each.request.template) for each in demand.components]
        if not any(asks):
            return None
        found = nodes.derived(_cards)
        if warning := next((each.warning for each in found if each.warning), ""):
            warn(warning)
        by_uuid = any(any(ask.uuids) for ask in asks if ask)
        cards = [each.named if by_uuid else each.nameless for each in found]
        return limits(cards, asks, nodes, REASON, deadline)

    @hookimpl
    def claim_resources(self, nodes: NodeColumns) -> dict[str, BoolArray] | None:
        if not _has_hami(nodes):
            return None
        return dict.fromkeys(_NEVER_ALLOCATABLE, nodes.categorical(_is_registered).where(bool))


def _annotations(*keys: str) -> tuple[str, ...]:
    return tuple(f"metadata.annotations[{key}]" for key in keys)


def _is_registered(node: Node) -> bool:
    return bool(node.fields) and _REGISTERED in Fields(node.fields).at("metadata.annotations")


def _has_hami(nodes: NodeColumns) -> bool:
    return any(nodes.categorical(_is_registered).values)


def _ask(resources: Mapping[str, int], template: Fields | None) -> PodAsk | None:
    if _RESOURCES.isdisjoint(resources):
        return None
    pod = template or Fields({})
    scheduler = pod.child("spec").text("schedulerName")
    # HAMi's webhook hands its scheduler the pods that name no other.
    return PodAsk.read(resources, pod, scheduler in DEFAULT_SCHEDULERS or "hami" in scheduler)


def _cards(node: Node, pods: Sequence[Pod]) -> _NodeCards:
    if not _is_registered(node):
        return _NodeCards()
    try:
        cards, warning = _with_pods(_usable_cards(node), pods), ""
    except InputError as error:
        cards = _NO_ROOM
        warning = f"HAMi's annotations on node {node.name} or its pods cannot be read: {error}"
    if any(card.mode == "mig" for card in cards):
        warning = "a card that HAMi splits with MIG is counted for one container, so more may fit"
    return _NodeCards(cards, tuple(sorted(card._replace(uuid="") for card in cards)), warning)


def _usable_cards(node: Node) -> list[Card]:
    annotations = Fields(node.fields).at("metadata.annotations")
    cordoned = {each.strip() for each in annotations.text(_CORDONED).split(",")}
    return [card for card in read_cards(annotations.text(_REGISTERED)) if card.uuid not in cordoned]


def _with_pods(empty: Sequence[Card], pods: Sequence[Pod]) -> tuple[Card, ...]:
    used: dict[str, Use] = {}
    awaited = []
    for pod in pods:
        fields = Fields(pod.fields)
        if allocated := read_allocated(fields.at("metadata.annotations").text(_ALLOCATED)):
            for uuid, use in allocated:
                used[uuid] = use.plus(used.get(uuid, Use()))
        elif ask := _ask(pod.resources, fields):
            awaited.append(ask)
    cards = tuple(card._replace(used=used.get(card.uuid, Use())) for card in empty) or _NO_ROOM
    for ask in awaited:
        # If it does not fit in this order, where it really is cannot be told.
        cards = ask.take(cards) or _NO_ROOM
    return cards
