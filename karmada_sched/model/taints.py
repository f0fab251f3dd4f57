"""Taints and tolerations, which follow the same rules on clusters and on nodes."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import attrs

from karmada_sched.model.fields import Fields

_EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")


@attrs.frozen
class Taint:
    """A mark that keeps workloads away unless they tolerate it."""

    key: str
    value: str = ""
    effect: str = "NoSchedule"

    @classmethod
    def read_all(cls, spec: Fields) -> tuple[Taint, ...]:
        """Read the ``taints`` of a cluster's or a node's spec."""
        return tuple(
            cls(taint.text("key"), taint.text("value"), taint.choice("effect", _EFFECTS))
            for taint in spec.children("taints")
        )

    def repels(self, tolerations: Iterable[Toleration]) -> bool:
        """Whether it forbids placing a workload that has these tolerations."""
        if self.effect == "PreferNoSchedule":
            return False
        return not any(toleration.tolerates(self) for toleration in tolerations)

    def __str__(self) -> str:
        return f"{self.key}{f'={self.value}' if self.value else ''}:{self.effect}"


@attrs.frozen
class Toleration:
    """Permission to ignore some taints. An empty key or effect stands for any."""

    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""
    seconds: int | None = None
    """``tolerationSeconds``, which plays no part in placement."""

    @classmethod
    def read(cls, fields: Fields) -> Toleration:
        """Read one toleration."""
        fields.warn_of_unknown_keys("key", "operator", "value", "effect", "tolerationSeconds")
        return cls(
            fields.text("key"),
            fields.choice("operator", ("Equal", "Exists", "Lt", "Gt"), ""),
            fields.text("value"),
            fields.choice("effect", _EFFECTS, ""),
            fields.integer("tolerationSeconds", None),
        )

    def tolerates(self, taint: Taint) -> bool:
        """Whether it covers `taint`."""
        if self.effect not in ("", taint.effect) or self.key not in ("", taint.key):
            return False
        if self.operator in ("", "Equal"):
            return self.value == taint.value
        return self.operator == "Exists"

    def to_manifest(self) -> dict[str, Any]:
        """Its Kubernetes form."""
        texts = {"key": self.key, "operator": self.operator, "value": self.value}
        written: dict[str, Any] = {k: v for k, v in (texts | {"effect": self.effect}).items() if v}
        if self.seconds is not None:
            written["tolerationSeconds"] = self.seconds
        return written
