"""`OutlinedPod`: a pod from an API server that need not be decoded if its like has been."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from karmada_sched.model.fields import Json, LiveManifest, Manifest


class Outline(NamedTuple):
    """What tells a pod from the others of its workload, and what does not."""

    namespace: str
    name: str
    node_name: str
    shape: bytes
    """Equal for pods that agree on `SHAPE_PATHS` and on their kept fields."""


class OutlinedPod(LiveManifest):
    """It is decoded when one of its fields is first read."""

    __slots__ = ("_decode", "outline")

    def __init__(self, outline: Outline, decode: Callable[[], Manifest]) -> None:
        self.outline, self._decode = outline, decode

    def __bool__(self) -> bool:
        return True

    def __getattr__(self, name: str) -> object:
        """Python calls this only for the slots that are not filled yet."""
        whole = self._decode()
        Manifest.__init__(self, whole.raw, whole.source, whole._warn)
        return object.__getattribute__(self, name)

    def replace(self, raw: Json) -> Manifest:
        return LiveManifest(raw, self.source, self._warn)
