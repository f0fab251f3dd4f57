"""A member's nodes at one moment, as read-only columns."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np

from karmada_sched.member.table.load import Load
from karmada_sched.member.table.pod_groups import regroup
from karmada_sched.model.columns import (
    Categorical,
    ColumnCache,
    Columns,
    IntArray,
    int_column,
    read_only,
)
from karmada_sched.model.fields import EMPTY, Fields
from karmada_sched.model.lazy import lazy
from karmada_sched.model.node import Node
from karmada_sched.model.pod import FoundPods, Pod
from karmada_sched.model.quantity import INT64_MAX
from karmada_sched.model.taints import Taint

_Value = TypeVar("_Value")
_Key = TypeVar("_Key", bound=Hashable)
GonePods = Mapping[str, Mapping[str, Pod]]


class Layout:
    """What changes only when nodes do, so that snapshots share it."""

    def __init__(self, nodes: Iterable[Node]) -> None:
        self.nodes = tuple(nodes)
        self.names = tuple(node.name for node in self.nodes)
        self.rows = {name: row for row, name in enumerate(self.names)}
        self.cache = ColumnCache()
        self.claimed_resources: set[str] = set()
        """One set for all the layouts that a member has had."""
        self.zeros = read_only(np.zeros(len(self.nodes), dtype=np.int64))
        self.no_label = Categorical[str | None]({None: 0} if self.nodes else {}, self.zeros)

    @classmethod
    def by_name(cls, nodes: Iterable[Node]) -> Layout:
        """The nodes of one member."""
        return cls(sorted(nodes, key=lambda node: node.name))

    @lazy
    def label_keys(self) -> frozenset[str]:
        """Those that any node has."""
        return frozenset().union(*(node.labels for node in self.nodes))

    @lazy
    def resources(self) -> frozenset[str]:
        """The names of those that any node has."""
        return frozenset().union(*(node.allocatable for node in self.nodes))


class NodeColumns(Columns):
    """A member's nodes in name order. Iterate for `Node` values, or use columns for speed.

    Amounts are int64: cpu in millicores, the rest in whole units. A resource that a node lacks
    is 0. The arrays are shared, and locked against writing.
    """

    gone_pods: GonePods
    """By namespace and name, the pods that a trial or a simulation has ended.

    The member's quotas and other objects still show what they hold, such as devices. A plugin that
    counts such things gives them back. Until more pods go, it is the same mapping.
    """

    def __init__(
        self,
        layout: Layout,
        loads: list[Load],
        totals: Mapping[tuple[str, str], IntArray] | None = None,
        gone_pods: GonePods = EMPTY,
    ) -> None:
        self.gone_pods = gone_pods
        self._layout = layout
        self._loads = loads
        self._totals = dict(totals or {})
        self._cache = ColumnCache()
        self._compared: tuple[list[Load], list[int]] = (loads, [])
        """Some other loads, and the rows in which they differ from these."""

    def __len__(self) -> int:
        return len(self._layout.nodes)

    def __iter__(self) -> Iterator[Node]:
        return iter(self._layout.nodes)

    def __getitem__(self, row: int) -> Node:
        return self._layout.nodes[row]

    @property
    def names(self) -> Sequence[str]:
        """Each node's name."""
        return self._layout.names

    def row_of(self, name: str) -> int | None:
        """The position of the node called `name`."""
        return self._layout.rows.get(name)

    def label(self, key: str) -> Categorical[str | None]:
        """Each node's value for a label; ``None`` where it has none."""
        if key not in self._layout.label_keys:  # a request can name thousands
            return self._layout.no_label
        return self._layout.cache.get(
            ("label", key), lambda: Categorical.of(node.labels.get(key) for node in self)
        )

    @property
    def taints(self) -> Categorical[tuple[Taint, ...]]:
        """Each node's taints, a cordon among them."""
        return self._layout.cache.get("taints", lambda: Categorical.of(n.taints for n in self))

    def categorical(self, value_of: Callable[[Node], _Key]) -> Categorical[_Key]:
        """``value_of(node)`` for each node, remembered until nodes change. Pass no lambda."""
        return self._layout.cache.get(value_of, lambda: Categorical.of(map(value_of, self)))

    def allocatable(self, resource: str) -> IntArray:
        """What each node has for pods."""
        return self._layout.cache.get(
            ("allocatable", resource),
            lambda: int_column(node.allocatable.get(resource, 0) for node in self),
        )

    def requested(self, resource: str) -> IntArray:
        """What the pods on each node request."""
        return self._total("requested", resource)

    def unrequested(self, resource: str) -> IntArray:
        """The cpu or memory that kube-scheduler's ranking adds for containers without requests."""
        return self._total("unrequested", resource)

    def free(self, resource: str) -> IntArray:
        """Allocatable less requested, at least 0."""
        if resource not in self.resources:
            return self._layout.zeros
        column: IntArray = self._cache.get(
            ("free", resource),
            lambda: read_only(np.maximum(self.allocatable(resource) - self.requested(resource), 0)),
        )

        return column

    def pods_on(self, row: int) -> Sequence[Pod]:
        """The pods on one node, reserved ones included."""
        return self._loads[row].pods

    def derived(self, value_of: Callable[[Node, Sequence[Pod]], _Value]) -> Sequence[_Value]:
        """``value_of(node, its_pods)`` for each node, called again only where pods changed.

        `value_of` is the key of that memory, so pass a named function and not a new lambda.
        """
        return self._cache.get(("derived", value_of), lambda: self._derive(value_of))

    def group_pods(
        self, key_of: Callable[[str, Fields], _Key | None]
    ) -> Mapping[_Key, Mapping[int, int]]:
        """For each ``key_of(namespace, pod_fields)``, how many pods have that key on each row.

        Pods whose key is ``None`` are left out. It is remembered in the same way as `derived`.
        """
        return self._cache.get(("groups", key_of), lambda: self._group(key_of))

    @property
    def claimed_resources(self) -> frozenset[str]:
        """Those that plugins have counted their own way on this member. `free` is no bound."""
        return frozenset(self._layout.claimed_resources)

    def note_claimed(self, resources: Iterable[str]) -> None:
        """Add to `claimed_resources`, for arithmetic that asks no plugin."""
        self._layout.claimed_resources.update(resources)

    def hand_over(self, layout: Layout) -> None:
        """Let the member's next layout keep what outlasts its nodes."""
        layout.claimed_resources = self._layout.claimed_resources

    def with_nodes(self, added: Iterable[Node]) -> NodeColumns:
        """These nodes and some empty ones."""
        layout = Layout.by_name((*self, *added))
        if len(layout.rows) < len(layout.nodes):
            raise ValueError("each node needs a name of its own")
        loads = dict(zip(self.names, self._loads, strict=True))
        in_order = [loads.get(name) or Load() for name in layout.names]
        return NodeColumns(layout, in_order, gone_pods=self.gone_pods)

    def extended(self, layout: Layout, loads: Sequence[Load]) -> NodeColumns:
        """These nodes, and the further ones that `layout` has after them, with their `loads`."""
        totals = {}
        for (kind, resource), column in list(self._totals.items()):
            more = layout.cache.get(
                ("added", kind, resource), partial(_total_of, loads, kind, resource)
            )
            totals[kind, resource] = read_only(np.concatenate([column, more]))
        return NodeColumns(layout, [*self._loads, *loads], totals, self.gone_pods)

    def load(self, row: int) -> Load:
        """What runs on one node."""
        return self._loads[row]

    def with_loads(
        self, changed: Mapping[int, Load], gone_pods: GonePods | None = None
    ) -> NodeColumns:
        """The same nodes with other pods on some rows. Only those rows are worked out again."""
        loads = self._loads.copy()
        for row, load in changed.items():
            loads[row] = load
        totals = {}
        for (kind, resource), column in list(self._totals.items()):
            totals[kind, resource] = patched = column.copy()
            for row, load in changed.items():
                patched[row] = min(getattr(load, kind).get(resource, 0), INT64_MAX)
            read_only(patched)
        gone_pods = self.gone_pods if gone_pods is None else gone_pods
        nodes = NodeColumns(self._layout, loads, totals, gone_pods)
        rows = [row for row in sorted(changed) if loads[row] is not self._loads[row]]
        nodes._compared = self._loads, rows
        return nodes

    def with_pods(self, added: Mapping[int, Iterable[Pod]]) -> NodeColumns:
        """The same nodes with more pods on some rows."""
        return self.with_loads({row: self._loads[row].plus(pods) for row, pods in added.items()})

    @property
    def resources(self) -> frozenset[str]:
        """The names of the resources that any node has."""
        return self._layout.resources

    def _total(self, kind: str, resource: str) -> IntArray:
        column = self._totals.get((kind, resource))
        if column is None:
            column = _total_of(self._loads, kind, resource)
            if resource in self.resources:  # requests choose the names: keep only real ones
                self._totals[kind, resource] = column
        return column

    def _group(self, key_of: Callable[[str, Fields], Hashable]) -> Mapping[Any, Mapping[int, int]]:
        key = ("groups", key_of)
        old_loads, old_groups = self._layout.cache.peek(key) or ([Load()] * len(self), {})
        groups = regroup(old_groups, old_loads, self._loads, self._differing(old_loads), key_of)
        self._layout.cache.put(key, (self._loads, groups))
        return groups

    def with_reserved_pods(self, added: Mapping[int, Sequence[tuple[Pod, int]]]) -> NodeColumns:
        """`with_pods` for pods that come with a count."""
        loads = self._loads
        return self.with_loads({row: loads[row].plus_reserved(pods) for row, pods in added.items()})

    def without_pods(self, leaving: Iterable[FoundPods]) -> NodeColumns:
        """The nodes once some of their bound pods have ended."""
        by_row: dict[int, list[Pod]] = {}
        guessed: set[int] = set()
        for found in leaving:
            guessed.update(map(id, found.pods if found.is_guess else ()))
            for pod in found.pods:
                if (row := self.row_of(pod.node_name)) is not None:
                    by_row.setdefault(row, []).append(pod)
        if not by_row:
            return self
        loads, ended = {}, list[Pod]()
        for row, pods in by_row.items():
            loads[row], removed = self._loads[row].without(pods)
            ended += (pod for pod in removed if id(pod) not in guessed)
        return self.with_loads(loads, with_gone(self.gone_pods, ended))

    def with_rows_of(self, other: NodeColumns, rows: Iterable[int]) -> NodeColumns:
        """The nodes with the pods that `other` has on some rows, and with its `gone_pods`."""
        return self.with_loads({row: other._loads[row] for row in rows}, other.gone_pods)

    def set_aside(self, resource: str) -> IntArray:
        """The part of `requested` that is for reserved pods."""
        return self._total("set_aside", resource)

    def changed_rows(self, later: NodeColumns) -> list[int] | None:
        """The rows whose pods differ in `later`; ``None`` if the nodes themselves do."""
        return list(later._differing(self._loads)) if self._layout is later._layout else None

    def _differing(self, loads: list[Load]) -> list[int]:
        """The rows that have other loads here. Each index of pods asks, mostly about the same."""
        compared, rows = self._compared
        if compared is not loads:
            differ = map(operator.is_not, loads, self._loads)
            rows = list(itertools.compress(range(len(self)), differ))
            self._compared = loads, rows
        return rows

    def is_overfull(self, row: int) -> bool:
        """Whether a node lacks some of what is reserved on it."""
        load, size = self._loads[row], self[row].allocatable
        return any(name in size and load.requested[name] > size[name] for name in load.set_aside)

    def _derive(self, value_of: Callable[[Node, Sequence[Pod]], _Value]) -> tuple[_Value, ...]:
        key = ("derived", value_of)
        old_loads, old_values = self._layout.cache.peek(key) or (None, [None] * len(self))
        patched: list[Any] = list(old_values)
        for row in self._differing(old_loads) if old_loads else range(len(self)):
            patched[row] = value_of(self[row], self._loads[row].pods)
        self._layout.cache.put(key, (self._loads, values := tuple(patched)))
        return values


def _total_of(loads: Iterable[Load], kind: str, resource: str) -> IntArray:
    return int_column(getattr(load, kind).get(resource, 0) for load in loads)


def with_gone(gone: GonePods, ended: Iterable[Pod]) -> GonePods:
    """`NodeColumns.gone_pods` with more pods. Simulated ones show in no object, so are left out."""
    added: dict[str, dict[str, Pod]] = {}
    for pod in ended:
        if not pod.is_simulated:
            added.setdefault(pod.namespace, {})[pod.name] = pod
    changed = {
        namespace: {**gone.get(namespace, EMPTY), **each} for namespace, each in added.items()
    }
    return {**gone, **changed} if changed else gone
