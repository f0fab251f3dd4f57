"""Decoding JSON while skipping the fields that nobody reads, which is several times faster."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Protocol, TypedDict

import msgspec

from karmada_sched.formats.pruning import needs_pruning
from karmada_sched.model.fields import EMPTY
from karmada_sched.model.projection import FieldTree

_ANY_KIND = ""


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
    """Decodes JSON arrays of objects, and keeps at least the fields of `tree`.

    :param by_kind: Fewer fields, which are enough for the objects of some kinds.
    """

    def __init__(self, tree: FieldTree, by_kind: Mapping[str, FieldTree] = EMPTY) -> None:
        self._trees = {**by_kind, _ANY_KIND: tree}
        self._decoders: dict[str, msgspec.json.Decoder[list[Any]]] = {}
        self._last_kind = _ANY_KIND

    def decode(self, text: str) -> list[Any]:
        """As for `ArrayDecoder`."""
        values = self._by_their_kind(text)
        return [] if any(map(needs_pruning, values)) else values

    def _by_their_kind(self, text: str) -> list[Any]:
        """kubectl writes each kind's objects together, so these are likely to be like the last."""
        expected = self._last_kind
        values = self._decoder(expected).decode(text)
        kinds = set(map(self._kind_of, values))
        self._last_kind = kinds.pop() if len(kinds) == 1 else _ANY_KIND
        if expected not in (_ANY_KIND, self._last_kind):
            return self._decoder(_ANY_KIND).decode(text)
        return values

    def _kind_of(self, value: Any) -> str:
        kind = value.get("kind") if type(value) is dict else None
        return kind if type(kind) is str and kind in self._trees else _ANY_KIND

    def _decoder(self, kind: str) -> msgspec.json.Decoder[list[Any]]:
        if kind not in self._decoders:
            element = skimming_type(self._trees[kind])
            self._decoders[kind] = msgspec.json.Decoder(list[element])  # type: ignore[valid-type]
        return self._decoders[kind]
