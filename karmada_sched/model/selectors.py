"""Selectors over labels and fields."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from typing import Any

import attrs

from karmada_sched.model.fields import Fields
from karmada_sched.model.quantity import INT64_MAX

LABEL_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist")
_INTEGER = re.compile(r"[+-]?[0-9]{1,19}")


def _integer(text: str | None) -> int | None:
    if text is None or not _INTEGER.fullmatch(text):
        return None
    return int(text) if -INT64_MAX - 1 <= int(text) <= INT64_MAX else None


@attrs.frozen
class Requirement:
    """One condition on a label or field, such as ``zone In (a, b)``."""

    key: str
    operator: str
    values: tuple[str, ...] = ()

    @classmethod
    def read(cls, fields: Fields) -> Requirement:
        """Read it as written, well formed or not."""
        return cls(fields.text("key"), fields.text("operator"), fields.texts("values"))

    @classmethod
    def read_checked(cls, fields: Fields, operators: Collection[str]) -> Requirement:
        """Read it, and refuse it unless it is well formed."""
        key, operator = fields.required_text("key"), fields.choice("operator", operators)
        requirement = cls(key, operator, fields.texts("values"))
        if not requirement.well_formed:
            rule = "takes no" if requirement.values else "needs"
            raise fields.error("values", f"operator {operator} {rule} values")
        return requirement

    @property
    def well_formed(self) -> bool:
        """Whether the operator is known and the values suit it."""
        if not self.key:
            return False
        if self.operator in ("In", "NotIn"):
            return bool(self.values)
        if self.operator in ("Gt", "Lt"):
            return len(self.values) == 1 and _integer(self.values[0]) is not None
        return self.operator in LABEL_OPERATORS and not self.values

    def matches(self, value: str | None) -> bool:
        """Whether a label with this value (``None``: no such label) satisfies it."""
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
        number = _integer(value)
        if number is None or not self.well_formed:
            return False
        bound = int(self.values[0])
        return number > bound if self.operator == "Gt" else number < bound

    def to_manifest(self) -> dict[str, Any]:
        """Its Kubernetes form."""
        values = {"values": list(self.values)} if self.values else {}
        return {"key": self.key, "operator": self.operator, **values}


@attrs.frozen
class LabelSelector:
    """Requirements that must all hold. With none, everything matches."""

    requirements: tuple[Requirement, ...] = ()

    @classmethod
    def of(cls, labels: Mapping[str, str]) -> LabelSelector:
        """The selector that needs exactly these label values."""
        return cls(tuple(Requirement(key, "In", (value,)) for key, value in labels.items()))

    @classmethod
    def read(cls, fields: Fields) -> LabelSelector:
        """Read ``matchLabels`` and ``matchExpressions``."""
        fields.warn_of_unknown_keys("matchLabels", "matchExpressions")
        expressions = [
            Requirement.read_checked(expression, LABEL_OPERATORS)
            for expression in fields.children("matchExpressions")
        ]
        return cls((*cls.of(fields.text_map("matchLabels")).requirements, *expressions))

    def matches(self, labels: Mapping[str, str]) -> bool:
        """Whether an object with these labels is selected."""
        return all(each.matches(labels.get(each.key)) for each in self.requirements)


@attrs.frozen
class NodeSelectorTerm:
    """One alternative of a required node affinity."""

    labels: tuple[Requirement, ...] = ()
    """``matchExpressions``."""
    fields: tuple[Requirement, ...] = ()
    """``matchFields``."""

    @classmethod
    def read_all(cls, selector: Fields) -> tuple[NodeSelectorTerm, ...]:
        """Read the ``nodeSelectorTerms`` of a node selector."""
        return tuple(
            cls(
                tuple(map(Requirement.read, term.children("matchExpressions"))),
                tuple(map(Requirement.read, term.children("matchFields"))),
            )
            for term in selector.children("nodeSelectorTerms")
        )

    def to_manifest(self) -> dict[str, Any]:
        """Its Kubernetes form."""
        parts = {"matchExpressions": self.labels, "matchFields": self.fields}
        return {key: [each.to_manifest() for each in part] for key, part in parts.items() if part}
