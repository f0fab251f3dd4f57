"""Decoding JSON while skipping the fields that nobody reads, which is several times faster."""

from __future__ import annotations

import functools
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any, Protocol, TypedDict

import msgspec

from karmada_sched.formats.pruning import needs_pruning
from karmada_sched.model.fields import EMPTY
from karmada_sched.model.projection import FieldTree, field_tree

_ANY_KIND = ""
_ARRAYS_REMEMBERED = 8


def skimming_type(tree: FieldTree) -> Any:
    """A type that msgspec decodes into plain dicts that have only the fields of `tree`."""
    if not tree:
        return Any
    fields = {key: skimming_type(below) for key, below in tree.items()}
    mapping: Any = TypedDict("Skimmed", fields, total=False)  # type: ignore[misc]
    return mapping | list[mapping] | None


class ArrayDecoder(Protocol):
    """Decodes many items of a list in one call."""

    def decode(self, text: str) -> list[Any]:
        """The items of a JSON array; none if one of them is beyond the limits.

        :raises msgspec.DecodeError: If it is no such array.
        """


class Skimmer:
    """Decodes JSON arrays of objects, and keeps at least the fields at `paths`.

    :param by_kind: Fewer paths, which are enough for the objects of some kinds.
    """

    def __init__(self, paths: Sequence[str], by_kind: Mapping[str, Sequence[str]] = EMPTY) -> None:
        self._paths = {**by_kind, _ANY_KIND: paths}
        self._recent_kinds: deque[frozenset[str]] = deque(maxlen=_ARRAYS_REMEMBERED)

    def decode(self, text: str) -> list[Any]:
        """As for `ArrayDecoder`. It keeps the fields of all the kinds that it has met lately."""
        expected = frozenset().union(*self._recent_kinds) or frozenset([_ANY_KIND])
        values = self._decode_as(expected, text)
        self._recent_kinds.append(kinds := frozenset(map(self._kind_of, values)))
        if _ANY_KIND not in expected and not kinds <= expected:
            values = self._decode_as(kinds, text)
        return [] if any(map(needs_pruning, values)) else values

    def _kind_of(self, value: Any) -> str:
        kind = value.get("kind") if type(value) is dict else None
        return kind if type(kind) is str and kind in self._paths else _ANY_KIND

    def _decode_as(self, kinds: frozenset[str], text: str) -> list[Any]:
        paths = tuple(path for kind in sorted(kinds) for path in self._paths[kind])
        return _array_decoder(paths).decode(text)


@functools.lru_cache(maxsize=256)
def _array_decoder(paths: tuple[str, ...]) -> msgspec.json.Decoder[list[Any]]:
    """Its types are large and slow to make, and all members need the same."""
    element = skimming_type(field_tree(paths))
    return msgspec.json.Decoder(list[element])  # type: ignore[valid-type]
