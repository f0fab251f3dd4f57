"""The nodes of several members as one table, for plugins that accept that."""

from __future__ import annotations

import bisect
import itertools
import operator
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from karmada_sched.member.table.node_columns import Layout, NodeColumns
from karmada_sched.model.columns import BoolArray, IntArray, read_only
from karmada_sched.model.fields import Fields
from karmada_sched.model.node import Node
from karmada_sched.model.pod import Pod

_Value = TypeVar("_Value")
_name = operator.attrgetter("name")


class JoinedNodes(NodeColumns):
    """One member's rows after another's. Names can repeat.

    Whatever depends on pods is put together from the members' own columns, which remember it.
    It has no `gone_pods`, since those would count against one member's objects for all.
    """

    def __init__(
        self, parts: Mapping[str, NodeColumns], earlier: JoinedNodes | None = None
    ) -> None:
        self.parts, self._parts = parts, list(parts.values())
        self._layouts: list[Layout] = [part._layout for part in self._parts]
        if earlier and earlier._layouts != self._layouts:
            earlier = None
        layout = earlier._layout if earlier else Layout(itertools.chain.from_iterable(self._parts))
        super().__init__(layout, [])
        self.starts = [0, *itertools.accumulate(len(each.nodes) for each in self._layouts[:-1])]
        """The first row of each member."""
        self.positions = {name: position for position, name in enumerate(parts)}
        if earlier:
            self._take_totals_from(earlier)

    def rows(self, cluster: str) -> range:
        """Those of one member."""
        start = self.starts[self.positions[cluster]]
        return range(start, start + len(self.parts[cluster]))

    def named(self, names: Iterable[str]) -> BoolArray:
        return self.categorical(_name).among(names)

    def pods_on(self, row: int) -> Sequence[Pod]:
        part = bisect.bisect_right(self.starts, row) - 1
        return self._parts[part].pods_on(row - self.starts[part])

    def _take_totals_from(self, earlier: JoinedNodes) -> None:
        """A decision changes the pods of only a few members."""
        parts = zip(self.starts, self._parts, earlier._parts, strict=True)
        changed = [(start, part) for start, part, old in parts if part is not old]
        for (kind, resource), column in list(earlier._totals.items()):
            patched = column.copy()
            for start, part in changed:
                own = _total_of(part, kind, resource)
                patched[start : start + len(own)] = own
            self._totals[kind, resource] = read_only(patched)

    def _total(self, kind: str, resource: str) -> IntArray:
        if resource not in self.resources:  # requests choose the names: keep only real ones
            return self._layout.zeros
        if (key := (kind, resource)) not in self._totals:
            columns = [_total_of(part, kind, resource) for part in self._parts]
            self._totals[key] = read_only(np.concatenate(columns))
        return self._totals[key]

    def _group(self, key_of: Callable[[str, Fields], Hashable]) -> Mapping[Any, Mapping[int, int]]:
        groups = (part.group_pods(key_of) for part in self._parts)
        return _JoinedGroups([each for each in zip(self.starts, groups, strict=True) if each[1]])

    def _derive(self, value_of: Callable[[Node, Sequence[Pod]], _Value]) -> tuple[_Value, ...]:
        return tuple(itertools.chain.from_iterable(part.derived(value_of) for part in self._parts))


def _total_of(part: NodeColumns, kind: str, resource: str) -> IntArray:
    return part._total(kind, resource) if resource in part._layout.resources else part._layout.zeros


class _JoinedGroups(Mapping[Hashable, Mapping[int, int]]):
    """Most callers look only at the keys, so a group's rows are joined when they are asked for."""

    def __init__(self, parts: list[tuple[int, Mapping[Any, Mapping[int, int]]]]) -> None:
        self._parts = parts

    def __getitem__(self, key: Hashable) -> Mapping[int, int]:
        rows = {
            start + row: count
            for start, groups in self._parts
            for row, count in groups.get(key, {}).items()
        }
        if not rows:
            raise KeyError(key)
        return rows

    def __iter__(self) -> Iterator[Hashable]:
        return iter(dict.fromkeys(key for _, groups in self._parts for key in groups))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __bool__(self) -> bool:
        return bool(self._parts)
