"""What the rules between pods have in common: selecting pods, and counting them by node."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import numpy as np

from karmada_sched import (
    BoolArray,
    Demand,
    Fields,
    IntArray,
    LabelSelector,
    NodeColumns,
    NodeLimits,
    Requirement,
)

IDENTITY_PATHS = ("metadata.labels", "metadata.deletionTimestamp")
_NO_LIMIT = 2**31 - 1


class Identity(NamedTuple):
    """What a selector sees of a pod."""

    namespace: str
    labels: tuple[tuple[str, str], ...]
    terminating: bool


def identify(namespace: str, pod: Fields) -> Identity:
    """The identity of a pod, or of those made from a template."""
    metadata = pod.child("metadata")
    labels = tuple(metadata.text_map("labels").items())
    return Identity(namespace, labels, "deletionTimestamp" in metadata)


def templates_of(demand: Demand) -> list[Fields]:
    """Each component's template, empty where it has none; no list at all if none has one."""
    templates = [component.request.template for component in demand.components]
    return [each or Fields({}) for each in templates] if any(templates) else []


def read_selector(rule: Fields, pod: Fields) -> LabelSelector | None:
    """The selector in one of `pod`'s rules; ``None`` if it has none, and so selects no pod."""
    if "labelSelector" not in rule:
        return None
    labels = pod.child("metadata").text_map("labels")
    from_own_labels = [
        Requirement(key, operator, (labels[key],))
        for field, operator in (("matchLabelKeys", "In"), ("mismatchLabelKeys", "NotIn"))
        for key in rule.texts(field)
        if key in labels
    ]
    written = LabelSelector.read(rule.child("labelSelector")).requirements
    return LabelSelector((*written, *from_own_labels))


def per_node(groups: Iterable[Mapping[int, int]], nodes: NodeColumns) -> IntArray:
    """The pods of some groups of `NodeColumns.group_pods`, as one column."""
    rows: list[int] = []
    pods: list[int] = []
    for group in groups:
        rows += group
        pods += group.values()
    return np.bincount(np.array(rows, dtype=np.int64), pods, len(nodes)).astype(np.int64)


def count_selected(nodes: NodeColumns, selects: Callable[[Identity], bool]) -> IntArray:
    """How many pods on each node pass a test."""
    groups = nodes.group_pods(identify)
    return per_node((rows for identity, rows in groups.items() if selects(identity)), nodes)


def as_limits(allowed: BoolArray, reason: str, *, once: BoolArray | bool = False) -> NodeLimits:
    """Any number of pods on each allowed node, but only one where `once` holds."""
    return NodeLimits(np.where(allowed, np.where(once, 1, _NO_LIMIT), 0), reason)
