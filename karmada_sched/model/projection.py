"""Keeping only the fields of an object that somebody asked for."""

from __future__ import annotations

import hashlib
import marshal
import sys
from collections.abc import Iterable
from typing import Any

import attrs

FieldTree = dict[str, "FieldTree"]
"""Field names to the names wanted below them. An empty tree keeps the whole value."""


IDENTITY_PATHS = ("apiVersion", "kind", "metadata.name", "metadata.namespace")
_DIGEST_BYTES = 15  # one more would take 16 more of memory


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


class Sharing:
    """Stores equal parts of many values once. The pods of a workload differ in little."""

    _MOST = 2048

    def __init__(self) -> None:
        self._known: dict[bytes, Any] = {}
        self._older: dict[bytes, Any] = {}
        """What `_known` had when it was last full. A part that stays in use is never forgotten."""

    def share(self, value: Any) -> Any:
        """An equal value, made as far as possible of parts that were given before."""
        if not isinstance(value, (dict, list)):
            return sys.intern(value) if type(value) is str else value
        if (key := fingerprint(value)) is None:
            return value
        if (shared := self._known.get(key)) is None:
            shared = self._older.pop(key, None) or self._of_shared_parts(value)
            if len(self._known) >= self._MOST:
                self._known, self._older = {}, self._known
            self._known[key] = shared
        return shared

    def _of_shared_parts(self, value: dict[Any, Any] | list[Any]) -> Any:
        if isinstance(value, dict):
            return {self.share(name): self.share(each) for name, each in value.items()}
        return [self.share(each) for each in value]


def digest(content: bytes) -> bytes:
    """A key that stands for the content in a cache, in a small part of its memory."""
    return hashlib.sha256(content).digest()[:_DIGEST_BYTES]


def fingerprint(value: Any) -> bytes | None:
    """The `digest` of a decoded value; ``None`` if it holds a type that no file gives."""
    try:
        return digest(marshal.dumps(value, 2))
    except ValueError:
        return None


def as_paths(paths: Iterable[str]) -> tuple[str, ...]:
    """One path, or several."""
    return (paths,) if isinstance(paths, str) else tuple(paths)


@attrs.frozen
class FieldNeeds:
    """Dotted paths, such as ``metadata.annotations``, to keep in `Node.fields` and `Pod.fields`.

    A key that has dots goes in brackets: ``metadata.annotations[example.com/owner]``.
    """

    node: tuple[str, ...] = attrs.field(default=(), converter=as_paths)
    pod: tuple[str, ...] = attrs.field(default=(), converter=as_paths)
    template: tuple[str, ...] = attrs.field(default=(), converter=as_paths, kw_only=True)
    """What a node-level hook reads of `ReplicaRequest.template` beside the `pod` paths. An
    estimator server is sent only those parts, and never a container's environment."""

    def __or__(self, other: FieldNeeds) -> FieldNeeds:
        return FieldNeeds(
            self.node + other.node, self.pod + other.pod, template=self.template + other.template
        )
