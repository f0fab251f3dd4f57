"""Checks on plugins' answers that several chains share."""

import operator
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

import numpy as np

from karmada_sched.errors import brief, counted
from karmada_sched.framework.profile import BadAnswerError
from karmada_sched.model.answers import Refusal
from karmada_sched.model.columns import BoolArray, Columns, IntArray
from karmada_sched.model.quantity import INT32_MAX, INT64_MAX

_Expected = TypeVar("_Expected")


def unexpected(answer: object, expected: str) -> BadAnswerError:
    """The error for an answer of the wrong type."""
    return BadAnswerError(f"answered with {type(answer).__name__}, expected {expected}")


def check_type(answer: object, expected: type[_Expected]) -> _Expected:
    """The answer, if it is an instance of `expected`."""
    if not isinstance(answer, expected):
        raise unexpected(answer, expected.__name__)
    return answer


def check_row(name: object, columns: Columns, noun: str = "cluster") -> int:
    """The position of a name that the plugin was asked about."""
    row = columns.row_of(name) if isinstance(name, str) else None
    if row is None:
        raise BadAnswerError(f"answered about {noun} {brief(name)}, which it was not asked about")
    return row


def check_count(value: Any, most: int = INT32_MAX) -> int:
    """A whole number that is not negative. Above `most`, all mean "plenty"."""
    if type(value) is int and 0 <= value <= most:  # the usual case, once for each cluster
        return value
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise BadAnswerError(f"answered with the count {brief(value)}, which is no whole number")
    if value < 0:
        raise BadAnswerError(f"answered with the negative count {value}")
    return min(operator.index(value), most)


def check_counts(values: Any, shape: tuple[int, ...]) -> IntArray:
    """An array of whole numbers that are not negative."""
    counts = np.asarray(values)
    if counts.shape != shape:
        raise BadAnswerError(f"answered with an array of shape {counts.shape}, expected {shape}")
    if counts.size and counts.dtype.kind not in "iu":
        raise BadAnswerError(f"answered with counts of type {counts.dtype}, expected integers")
    if counts.size and counts.min() < 0:
        raise BadAnswerError(f"answered with the negative count {counts.min()}")
    if counts.dtype == np.uint64:
        counts = np.minimum(counts, INT64_MAX)
    return counts.astype(np.int64, copy=False)


def check_mask(values: Any, length: int) -> BoolArray:
    """One boolean for each row."""
    mask = np.asarray(values)
    if mask.shape != (length,) or (length and mask.dtype != bool):
        raise BadAnswerError(
            f"answered with a mask of {mask.dtype} and shape {mask.shape}, "
            f"expected {counted(length, 'boolean')}"
        )
    return mask.astype(bool, copy=False)


def check_refusals(answer: object, columns: Columns, noun: str) -> list[Refusal]:
    """A filter's answer, in any of its forms, as masks."""
    if isinstance(answer, Refusal):
        answer = [answer]
    elif isinstance(answer, Mapping):
        by_reason: dict[str, list[str]] = {}
        for name, reason in answer.items():
            check_row(name, columns, noun)
            if reason is not None:
                by_reason.setdefault(check_type(reason, str), []).append(name)
        return [Refusal(columns.named(names), reason) for reason, names in by_reason.items()]
    if not isinstance(answer, Iterable):
        raise unexpected(answer, "reasons by name, or Refusal values")
    return [
        Refusal(
            check_mask(check_type(each, Refusal).rows, len(columns)),
            str(each.reason),
            spares_running=bool(each.spares_running),
        )
        for each in answer
    ]
