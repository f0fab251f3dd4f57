"""Stores equal values once. A member's many claims and volumes are of a few kinds."""

import functools
from collections.abc import Hashable
from typing import TypeVar, cast

_Value = TypeVar("_Value", bound=Hashable)


def shared(value: _Value) -> _Value:
    """An equal value that was given before, or else this one."""
    return cast("_Value", _first(value))


@functools.lru_cache(maxsize=1024, typed=True)
def _first(value: Hashable) -> Hashable:
    return value
