"""Named things as NumPy columns: what clusters and nodes have in common."""

from __future__ import annotations

import abc
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, Generic, TypeVar

import attrs
import numpy as np
from numpy.typing import NDArray

from karmada_sched.model.quantity import INT64_MAX
from karmada_sched.model.selectors import Requirement

IntArray = NDArray[np.int64]
BoolArray = NDArray[np.bool_]

_Value = TypeVar("_Value", bound=Hashable)
_Array = TypeVar("_Array", bound=NDArray[Any])
_Result = TypeVar("_Result")


def read_only(array: _Array) -> _Array:
    """Lock an array that plugins share."""
    array.setflags(write=False)
    return array


def int_column(values: Iterable[int]) -> IntArray:
    """A locked column of amounts. One beyond 64 bits saturates and does not wrap."""
    listed = list(values)
    try:
        return read_only(np.array(listed, dtype=np.int64))
    except OverflowError:
        return read_only(np.array([min(value, INT64_MAX) for value in listed], dtype=np.int64))


class ColumnCache:
    """Columns worked out on first use. Bounded, because requests choose the keys."""

    _LIMIT = 256

    def __init__(self) -> None:
        self._columns: dict[Hashable, Any] = {}

    def get(self, key: Hashable, compute: Callable[[], _Result]) -> _Result:
        """The column for `key`. Threads that race compute the same value twice."""
        column: _Result | None = self._columns.get(key)
        if column is None:
            column = compute()
            self.put(key, column)
        return column

    def peek(self, key: Hashable) -> Any:
        """The column for `key`, or ``None``."""
        return self._columns.get(key)

    def put(self, key: Hashable, column: object) -> None:
        """Store a column."""
        if len(self._columns) >= self._LIMIT:
            self._columns = {}
        self._columns[key] = column


@attrs.frozen(eq=False)
class Categorical(Generic[_Value]):
    """A column with few distinct values, so that a test runs once for each and not per row."""

    values: Mapping[_Value, int]
    """Each distinct value, and its code. Codes count up from 0."""
    codes: IntArray
    """Each row's code."""

    @staticmethod
    def of(rows: Iterable[_Value]) -> Categorical[_Value]:
        """The column that holds these values."""
        values: dict[_Value, int] = {}
        return Categorical(values, int_column(values.setdefault(row, len(values)) for row in rows))

    def where(self, test: Callable[[_Value], object]) -> BoolArray:
        """The rows whose value passes `test`."""
        return np.array([bool(test(value)) for value in self.values], dtype=bool)[self.codes]

    def among(self, wanted: Iterable[_Value]) -> BoolArray:
        """The rows whose value is one of `wanted`."""
        codes = [self.values[value] for value in wanted if value in self.values]
        if len(codes) == 1:
            only: BoolArray = self.codes == codes[0]
            return only
        chosen = np.zeros(len(self.values), dtype=bool)
        chosen[codes] = True
        return chosen[self.codes]

    def map(self, number: Callable[[_Value], float]) -> NDArray[Any]:
        """For each row, `number` of its value."""
        return np.array([number(value) for value in self.values])[self.codes]


class Columns(abc.ABC):
    """Rows that have names and labels. Every array follows the order of `names`."""

    @property
    @abc.abstractmethod
    def names(self) -> Sequence[str]:
        """Each row's name."""

    @abc.abstractmethod
    def __len__(self) -> int: ...

    @abc.abstractmethod
    def label(self, key: str) -> Categorical[str | None]:
        """Each row's value for a label; ``None`` where it has none."""

    @abc.abstractmethod
    def row_of(self, name: str) -> int | None:
        """The position of the row called `name`."""

    def named(self, names: Iterable[str]) -> BoolArray:
        """The rows that have one of these names."""
        mask = np.zeros(len(self), dtype=bool)
        mask[[row for name in names if (row := self.row_of(name)) is not None]] = True
        return mask

    def matching(self, requirements: Iterable[Requirement]) -> BoolArray:
        """The rows whose labels satisfy all of `requirements`."""
        mask = np.ones(len(self), dtype=bool)
        for requirement in requirements:
            label = self.label(requirement.key)
            if requirement.operator == "In":
                mask &= label.among(requirement.values)
            elif requirement.operator == "NotIn":
                mask &= ~label.among(requirement.values)
            else:
                mask &= label.where(requirement.matches)
        return mask
