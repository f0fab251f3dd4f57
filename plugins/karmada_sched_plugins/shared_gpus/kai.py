"""KAI Scheduler's fractions of a GPU, which pods ask for in annotations.

The pods that share a card have one group label, and so has a *reservation pod* that requests the
card for them. KAI removes that pod with the last of the others, so its request is not counted.

The fullest card that has room is used first, and a shared card is lost to pods that want a whole
one.
"""

from __future__ import annotations

import contextlib
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import attrs
import numpy as np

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
    ReplicaRequest,
    hookimpl,
)
from karmada_sched_plugins.shared_gpus.cards import DEFAULT_SCHEDULERS, GPU, limits

NAME = "GPU fractions"
REASON = "no GPU with enough left of it"
_FRACTION, _MEMORY, _CARDS = "gpu-fraction", "gpu-memory", "gpu-fraction-num-devices"
_GROUP = "runai-gpu-group"
_PATHS = (
    "spec.schedulerName",
    *(f"metadata.annotations[{key}]" for key in (_FRACTION, _MEMORY, _CARDS)),
)
_MEMORY_IF_UNKNOWN = 100
_MIB = 2**20
_MOST_CARDS = 4096


class _Card(NamedTuple):
    """In MiB."""

    free: int
    memory: int


@attrs.frozen
class _Part:
    """So much of each of some cards."""

    cards: int
    fraction: float = 1
    memory: int = 0

    @property
    def is_for_one_card(self) -> bool:
        return self.cards == 1

    def of(self, memory: int) -> int:
        return self.memory or max(int(self.fraction * memory), 1)

    def take(self, cards: tuple[_Card, ...]) -> tuple[_Card, ...] | None:
        if not cards and self.fraction == 1 and not self.memory:
            return cards  # whole GPUs may come from elsewhere, such as a DeviceClass
        after, wanted = [], self.cards
        for free, memory in sorted(cards):  # KAI fills the fullest card first
            fits = wanted > 0 and free >= self.of(memory)
            after.append(_Card(free - fits * self.of(memory), memory))
            wanted -= fits
        return None if wanted else tuple(after)


class KaiFractions:
    """Counts the parts of a GPU that pods ask KAI Scheduler for."""

    accepts_many_members = True
    only_for = (NAME, GPU)

    @hookimpl
    def declare_fields(self, templates: bool) -> FieldNeeds | None:
        return FieldNeeds(pod=("metadata.labels", *_PATHS), template=_PATHS) if templates else None

    @hookimpl
    def claim_constraints(self) -> list[str]:
        return [NAME]

    @hookimpl
    def constrain_pods(
        self, demand: Demand, nodes: NodeColumns, deadline: Deadline
    ) -> Constraint | list[NodeLimits] | None:
        if NAME not in demand.constraints and not _wants_whole_beside_shared(demand, nodes):
            return None
        try:
            asks = [_ask_of(each.request) for each in demand.components]
        except InputError as error:
            refused = NodeLimits(np.zeros(len(nodes), np.int64), f"no place for it ({error})")
            return [refused] * len(demand.components)
        return limits(nodes.derived(_cards), asks, nodes, REASON, deadline) if any(asks) else None

    @hookimpl
    def claim_resources(self, demand: Demand, nodes: NodeColumns) -> dict[str, BoolArray] | None:
        if not _wants_whole_beside_shared(demand, nodes):
            return None
        return {GPU: np.array(nodes.derived(_has_idle_reservation), dtype=bool)}


def _wants_whole_beside_shared(demand: Demand, nodes: NodeColumns) -> bool:
    wants_whole = any(GPU in each.request.resources for each in demand.components)
    return wants_whole and bool(nodes.group_pods(_is_sharing))


def _is_sharing(_namespace: str, pod: Fields) -> bool | None:
    return True if _groups(pod) or _running_part(pod) else None


def _ask_of(request: ReplicaRequest) -> _Part | None:
    part, whole = _read_part(request.template or Fields({})), request.resources.get(GPU)
    if part and whole:
        raise InputError(f"KAI refuses a pod that asks for both {GPU} and a part of one")
    return _Part(whole) if whole else part


def _read_part(pod: Fields) -> _Part | None:
    annotations = pod.at("metadata.annotations")
    fraction, memory = annotations.text(_FRACTION), annotations.text(_MEMORY)
    if not (fraction or memory) or pod.child("spec").text("schedulerName") in DEFAULT_SCHEDULERS:
        return None
    if fraction and memory:
        raise InputError(f"KAI refuses a pod with both {_FRACTION} and {_MEMORY}")
    cards = _positive(_CARDS, annotations.text(_CARDS, "1"))
    if memory:
        return _Part(cards, memory=_positive(_MEMORY, memory))
    with contextlib.suppress(ValueError):
        if 0 < float(fraction) < 1:
            return _Part(cards, float(fraction))
    raise InputError(f"{_FRACTION} must be above 0 and below 1, not {fraction!r}")


def _positive(key: str, text: str) -> int:
    if not re.fullmatch("[0-9]{1,18}", text) or not int(text):
        raise InputError(f"{key} must be a whole number above 0, not {text!r}")
    return int(text)


def _running_part(pod: Fields) -> _Part | None:
    try:
        return _read_part(pod)
    except InputError:  # KAI has given such a pod nothing
        return None


def _groups(pod: Fields) -> set[str]:
    labels = pod.at("metadata.labels").raw
    return {str(labels[key]) for key in labels if str(key).partition("/")[0] == _GROUP}


def _card_memory(node: Node) -> int:
    label = node.labels.get(f"{GPU}.memory", "")
    if not re.fullmatch("[0-9]{3,18}", label):
        return _MEMORY_IF_UNKNOWN
    memory = int(label) if int(label) < _MIB else int(label) // _MIB  # some nodes give bytes
    return max(memory - memory % 100, _MEMORY_IF_UNKNOWN)


def _cards(node: Node, pods: Sequence[Pod]) -> tuple[_Card, ...]:
    if not (count := min(node.allocatable.get(GPU, 0), _MOST_CARDS)):
        return ()
    memory, whole, awaited = _card_memory(node), 0, []
    used: Counter[str] = Counter()
    for pod in pods:
        fields = Fields(pod.fields)
        part, groups = _running_part(fields), _groups(fields)
        if part and groups:
            used.update(dict.fromkeys(groups, part.of(memory)))
        elif part:
            awaited.append(part)
        elif not groups:
            whole += pod.resources.get(GPU, 0)
    free = [0] * min(whole, count) + [max(memory - each, 0) for each in used.values()]
    cards = tuple(_Card(each, memory) for each in sorted((free + [memory] * count)[:count]))
    for part in awaited:
        # If it does not fit in this order, where it really is cannot be told.
        cards = part.take(cards) or (_Card(0, memory),) * count
    return cards


def _has_idle_reservation(node: Node, pods: Sequence[Pod]) -> bool:
    """Whether a card is requested for a group whose pods have all ended."""
    reserved: set[str] = set()
    shared: set[str] = set()
    for pod in pods if node.allocatable.get(GPU) else ():
        (reserved if GPU in pod.resources else shared).update(_groups(Fields(pod.fields)))
    return bool(reserved - shared)
