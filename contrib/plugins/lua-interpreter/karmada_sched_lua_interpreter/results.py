"""Turns what a script has returned into a `Workload`."""

import math
from typing import Any

import attrs

from karmada_sched import Fields, Manifest, Warn, Workload

from .errors import ScriptError
from .wording import lua_type_of

_LONGEST_COMPONENT_NAME = 32
_UNKNOWN_FIELDS_TO_NAME = 5

# The fields of a table, or of each table in a list. ``None`` is a value that is taken as it is.
_Shape = dict[str, "_Shape | None"]
_EXPRESSION: _Shape = dict.fromkeys(("key", "operator", "values"))
_REQUIREMENTS: _Shape = {
    "resourceRequest": None,
    "priorityClassName": None,
    "nodeClaim": {
        "nodeSelector": None,
        "tolerations": dict.fromkeys(("key", "operator", "value", "effect", "tolerationSeconds")),
        "hardNodeAffinity": {
            "nodeSelectorTerms": {"matchExpressions": _EXPRESSION, "matchFields": _EXPRESSION}
        },
    },
}
_BINDING_SPEC: _Shape = {
    "replicas": None,
    "replicaRequirements": _REQUIREMENTS | {"namespace": None},
    "components": {"name": None, "replicas": None, "replicaRequirements": _REQUIREMENTS},
}


def read_replicas(replicas: object, requirements: object, namespace: str, warn: Warn) -> Workload:
    """The results of ``GetReplicas``, for a workload in `namespace`."""
    if isinstance(replicas, bool) or not isinstance(replicas, int | float):
        raise ScriptError(f"the replicas must be a number, not {lua_type_of(replicas)}")
    if replicas < 0:
        raise ScriptError(f"the replicas must not be negative, but are {replicas}")
    spec = _as_spec({"replicas": math.floor(replicas), "replicaRequirements": requirements}, warn)
    returned = spec.child("replicaRequirements")
    if returned.text("namespace", namespace) != namespace:
        returned.warn("namespace", f"is ignored: pods count in the workload's own, {namespace}")
    return Workload.read(spec)


def read_components(components: object, warn: Warn) -> Workload:
    """The result of ``GetComponents``."""
    if components is None or components == {}:
        return Workload()
    if not isinstance(components, list):
        raise ScriptError(f"the components must be a list or nil, not {lua_type_of(components)}")
    spec = _as_spec({"components": components}, warn)
    for each in spec.children("components"):
        if len(each.text("name")) > _LONGEST_COMPONENT_NAME:
            raise each.error("name", f"is longer than {_LONGEST_COMPONENT_NAME} characters")
    workload = Workload.read(spec)
    # Scripts often build the list with `pairs`, whose order is arbitrary.
    return attrs.evolve(workload, components=sorted(workload.components, key=lambda c: c.name))


def _as_spec(results: dict[str, Any], warn: Warn) -> Fields:
    unknown: list[str] = []
    spec = _known_fields(results, _BINDING_SPEC, "", unknown)
    if unknown:
        named = sorted(set(unknown))[:_UNKNOWN_FIELDS_TO_NAME]
        more = " and more" if len(set(unknown)) > len(named) else ""
        warn(f"unknown fields are ignored: {', '.join(named)}{more}")
    return Manifest(spec, warn=warn)


def _known_fields(value: Any, shape: _Shape | None, path: str, unknown: list[str]) -> Any:
    """Karmada takes a field's name in any letter case. Adds the other fields to `unknown`."""
    if shape is None or not isinstance(value, list | dict):
        return value
    if isinstance(value, list):
        return [_known_fields(each, shape, path, unknown) for each in value]
    names = {name.lower(): name for name in shape}
    known = {}
    for key in sorted(value):  # of two spellings, the same one must win each time
        if name := names.get(key.lower()):
            known[name] = _known_fields(value[key], shape[name], f"{path}{name}.", unknown)
        else:
            unknown.append(path + key[:80])
    return known
