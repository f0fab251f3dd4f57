"""Decodes pods only as far as their `Outline`, since most are like one that was read before.

The fields that anybody reads stay slices of the JSON text. Those that make up a pod's shape are
hashed, and only a pod of a new shape is ever turned into dicts.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import Any

import msgspec

from karmada_sched.formats.pruning import read_object
from karmada_sched.model.fields import Manifest
from karmada_sched.model.outlined_pod import Outline, OutlinedPod
from karmada_sched.model.projection import FieldTree, digest, field_tree

_Path = tuple[str, ...]
"""The keys that lead to one field."""
_Paths = tuple[str, ...]
"""Several dotted paths."""
_REQUIRED_TEXTS = (("metadata", "namespace"), ("metadata", "name"), ("metadata", "resourceVersion"))
_NODE_NAME = ("spec", "nodeName")
_MAPPINGS = ((), ("metadata",), ("spec",), ("status",), ("spec", "affinity"))
"""These are never lists, so that the shape can have some of their fields and not others."""
_MISSING = msgspec.Raw(b"null")


class PodOutliner:
    """It refuses what is unusual, which the caller then reads in the ordinary way.

    :param paths: All that is read of a pod.
    :param as_manifest: Takes those fields, if they are ever decoded.
    """

    def __init__(
        self, paths: _Paths, shape_paths: _Paths, as_manifest: Callable[[Any], Manifest]
    ) -> None:
        self._pods, self._changes, self._shape = _decoders(paths, shape_paths)
        self._as_manifest = as_manifest

    @staticmethod
    def can_outline(fields: FieldTree) -> bool:
        """Not if the whole metadata or spec is read, since no two pods are then alike."""
        return bool(fields.get("metadata") and fields.get("spec"))

    def decode(self, text: str) -> list[OutlinedPod]:
        """The pods of a JSON array.

        :raises msgspec.DecodeError: If it is no such array.
        """
        return [self._outlined(each)[1] for each in self._pods.decode(text)]

    def decode_change(self, line: bytes) -> tuple[str, str, OutlinedPod] | None:
        """The type of an event, its version and its pod."""
        try:
            change: Any = self._changes.decode(line)
        except (msgspec.DecodeError, RecursionError, UnicodeError):
            return None
        return change.type, *self._outlined(change.object)

    def _outlined(self, pod: Any) -> tuple[str, OutlinedPod]:
        namespace, name, version, node_name = _texts_of(pod)
        shape = digest(msgspec.json.encode(self._shape(pod)))
        outline = Outline(namespace, name, node_name or "", shape)
        return version, OutlinedPod(outline, partial(self._whole, pod))

    def _whole(self, pod: Any) -> Manifest:
        return self._as_manifest(read_object([msgspec.json.encode(pod)]))


def _attribute(key: str) -> str:
    """A key may be any text, but an attribute's name may not."""
    return f"key_{key.encode().hex()}"


def _getter(*paths: _Path) -> Callable[[Any], Any]:
    return operator.attrgetter(*(".".join(map(_attribute, each)) for each in paths))


_texts_of = _getter(*_REQUIRED_TEXTS, _NODE_NAME)


@lru_cache(maxsize=8)
def _decoders(paths: _Paths, shape_paths: _Paths) -> tuple[Any, Any, Callable[[Any], Any]]:
    """One for arrays of pods, one for changes, and what picks a shape. Members share them."""
    fields, shape = field_tree(paths), field_tree(shape_paths)
    pod = _struct(fields, shape, ())
    change = msgspec.defstruct("Change", [("type", str), ("object", pod)], gc=False)
    pods = msgspec.json.Decoder(list[pod])  # type: ignore[valid-type]
    return pods, msgspec.json.Decoder(change), _getter(*_parts(shape, fields, ()))


def _struct(tree: FieldTree, shape: FieldTree, path: _Path) -> Any:
    return msgspec.defstruct(
        "Part",
        [
            (_attribute(key), *_field(below, shape.get(key) if shape else {}, (*path, key)))
            for key, below in tree.items()
        ],
        rename={_attribute(key): key for key in tree},
        kw_only=True,
        omit_defaults=True,
        frozen=True,
        gc=False,
    )


def _field(tree: FieldTree, shape: FieldTree | None, path: _Path) -> tuple[Any, Any]:
    """Its type and its default. `shape` is ``None`` where the shape has nothing of it."""
    if path in _REQUIRED_TEXTS:
        return str, msgspec.NODEFAULT
    if path == _NODE_NAME:
        return str | None, None
    if not tree or (shape is None and path[:-1] in _MAPPINGS):
        return msgspec.Raw, _MISSING
    part = _struct(tree, shape or {}, path)
    if path in _MAPPINGS:
        return part, msgspec.NODEFAULT if path == ("metadata",) else part()
    return part | list[part] | None, None  # type: ignore[valid-type]


def _parts(wanted: FieldTree, decoded: FieldTree, path: _Path) -> Iterator[_Path]:
    """The decoded parts that hold all that is `wanted`."""
    if wanted and decoded and path in _MAPPINGS:
        for key, below in wanted.items():
            yield from _parts(below, decoded[key], (*path, key))
    else:
        yield path
