"""Keeping only the fields of an object that somebody asked for."""

from __future__ import annotations

import marshal
import sys
from collections.abc import Iterable, Mapping
from typing import Any

import attrs

FieldTree = dict[str, "FieldTree"]
"""Field names to the names wanted below them. An empty tree keeps the whole value."""


IDENTITY_PATHS = ("apiVersion", "kind", "metadata.name", "metadata.namespace")


def field_tree(paths: Iterable[str]) -> FieldTree:
    """The tree of some dotted paths. Lists on the way are passed through."""
    below: dict[str, list[str]] = {}
    for path in paths:
        if path.startswith("["):
            key, _, rest = path[1:].partition("]")
        else:
            key = path.partition(".")[0].partition("[")[0]
            rest = path.removeprefix(key)
        rest = rest.removeprefix(".")
        below.setdefault(key, []).append(rest)
    return {key: field_tree(rests) if all(rests) else {} for key, rests in below.items()}


def project(value: Any, tree: FieldTree) -> Any:
    """The part of `value` that `tree` names, without the branches that end up empty."""
    if not tree:
        return value
    if isinstance(value, list):
        return [part for item in value if (part := project(item, tree))]
    if not isinstance(value, dict):
        return value
    kept = {}
    for key, below in tree.items():
        if (part := value.get(key)) is not None and (not below or (part := project(part, below))):
            kept[key] = part
    return kept


class SharingProjector:
    """Projects many objects, and stores equal parts once. Pods of a workload differ in little."""

    _MOST = 8192

    def __init__(self, tree: FieldTree) -> None:
        self._tree = tree
        self._outline = [(key, tuple(below)) for key, below in tree.items()]
        self._by_outline: dict[bytes, Any] = {}
        self._parts: dict[bytes, Any] = {}

    def project(self, value: Mapping[str, Any]) -> Any:
        """Equal to ``project(value, tree)``."""
        # Looking up the top two levels as they are is several times quicker than projecting.
        outline = [
            list(map(part.get, below)) if below and type(part) is dict else (part,)
            for key, below in self._outline
            for part in (value.get(key),)
        ]
        try:
            key = marshal.dumps(outline, 2)
        except ValueError:  # holds a type that no file gives
            return project(value, self._tree)
        if (found := self._by_outline.get(key)) is None:
            found = self._remember(self._by_outline, key, self._share(project(value, self._tree)))
        return found

    def _share(self, value: Any) -> Any:
        if not isinstance(value, dict | list):
            return sys.intern(value) if type(value) is str else value
        if (found := self._parts.get(key := marshal.dumps(value, 2))) is not None:
            return found
        if isinstance(value, list):
            return self._remember(self._parts, key, [self._share(each) for each in value])
        shared = {self._share(name): self._share(each) for name, each in value.items()}
        return self._remember(self._parts, key, shared)

    def _remember(self, known: dict[bytes, Any], key: bytes, value: Any) -> Any:
        if len(known) >= self._MOST:
            known.clear()
        known[key] = value
        return value


def _as_paths(paths: Iterable[str]) -> tuple[str, ...]:
    return (paths,) if isinstance(paths, str) else tuple(paths)


@attrs.frozen
class FieldNeeds:
    """Dotted paths, such as ``metadata.annotations``, to keep in `Node.fields` and `Pod.fields`.

    A key that has dots goes in brackets: ``metadata.annotations[example.com/owner]``.
    """

    node: tuple[str, ...] = attrs.field(default=(), converter=_as_paths)
    pod: tuple[str, ...] = attrs.field(default=(), converter=_as_paths)

    def __or__(self, other: FieldNeeds) -> FieldNeeds:
        return FieldNeeds(self.node + other.node, self.pod + other.pod)
