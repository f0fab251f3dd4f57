"""What the rules between pods have in common: selecting pods, and counting them by node."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import attrs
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
from karmada_sched_plugins.counts import NO_LIMIT

IDENTITY_PATHS = ("metadata.labels", "metadata.deletionTimestamp")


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


def exact_labels(selector: LabelSelector | None) -> tuple[tuple[str, str], ...] | None:
    """The labels that a selector wants, in order; ``None`` if it allows several values of one."""
    if selector is None:
        return None
    wanted = {each.key: each.values[0] for each in selector.requirements if each.values}
    is_exact = set(LabelSelector.of(wanted).requirements) == set(selector.requirements)
    return tuple(sorted(wanted.items())) if is_exact else None


@attrs.frozen
class _IdentifyBy:
    """Tells pods apart by some of their labels only."""

    keys: tuple[str, ...]

    def __call__(self, namespace: str, pod: Fields) -> Identity:
        metadata = pod.child("metadata")
        labels = metadata.child("labels")
        known = tuple((key, labels.text(key)) for key in self.keys if key in labels.raw)
        return Identity(namespace, known, "deletionTimestamp" in metadata)


def count_selected(
    nodes: NodeColumns,
    selects: Callable[[Identity], bool],
    selector: LabelSelector | None,
    namespaces: Iterable[str] | None,
) -> IntArray:
    """How many pods on each node pass a test, which takes only pods that `selector` matches.

    :param namespaces: The only ones whose pods can pass, if they are known.
    """
    keys = {each.key for each in selector.requirements} if selector else ()
    groups = nodes.group_pods(_IdentifyBy(tuple(sorted(keys))))
    candidates: Iterable[Identity] = groups
    if namespaces is not None and (labels := exact_labels(selector)) is not None:
        # Most selectors are like this, and need no walk through every workload of the member.
        named = (
            Identity(each, labels, leaving) for each in namespaces for leaving in (False, True)
        )
        candidates = (each for each in named if each in groups)
    return per_node((groups[each] for each in candidates if selects(each)), nodes)


def as_limits(allowed: BoolArray, reason: str, *, once: BoolArray | bool = False) -> NodeLimits:
    """Any number of pods on each allowed node, but only one where `once` holds."""
    most = np.broadcast_to(np.where(once, 1, NO_LIMIT), allowed.shape)
    return NodeLimits(np.where(allowed, most, 0), reason, when_empty=most)
