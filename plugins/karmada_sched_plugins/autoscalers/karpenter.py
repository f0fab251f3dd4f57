"""Karpenter's NodePools as node groups."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import attrs
import numpy as np

from karmada_sched import (
    Fields,
    InputError,
    Manifest,
    Node,
    NodeColumns,
    NodeGroup,
    ObjectKind,
    Objects,
    Requirement,
    Taint,
    hookimpl,
)
from karmada_sched_plugins.counts import amounts

_POOL_LABEL = "karpenter.sh/nodepool"
_CONDITIONS = ("status.conditions.type", "status.conditions.status")
POOLS = ObjectKind(
    "karpenter.sh/v1",
    "NodePool",
    (
        *("metadata.deletionTimestamp", "spec.limits", "spec.replicas", "status.resources"),
        *("spec.template.metadata.labels", "spec.template.spec.requirements"),
        *("spec.template.spec.taints", "spec.template.spec.startupTaints"),
        *_CONDITIONS,
    ),
    namespaced=False,
    in_members=True,
)
CLAIMS = ObjectKind(
    "karpenter.sh/v1",
    "NodeClaim",
    (
        *("metadata.deletionTimestamp", f"metadata.labels[{_POOL_LABEL}]"),
        *("status.nodeName", "status.capacity", "status.allocatable"),
        *_CONDITIONS,
    ),
    namespaced=False,
    in_members=True,
)
_NODES = "nodes"
_INCLUSIVE = {"Gte": ("Gt", -1), "Lte": ("Lt", 1)}


@attrs.frozen
class _Claim:
    """A node that Karpenter has ordered."""

    pool: str
    node: str = ""
    """Empty until it has registered."""
    is_starting: bool = False
    capacity: Mapping[str, int] = attrs.field(factory=dict)
    allocatable: Mapping[str, int] = attrs.field(factory=dict)


class Karpenter:
    """Counts the nodes that a member's NodePools may add."""

    @hookimpl
    def declare_kinds(self) -> list[ObjectKind]:
        return [POOLS, CLAIMS]

    @hookimpl
    def node_groups(self, nodes: NodeColumns, objects: Objects) -> Iterator[NodeGroup]:
        for pool in objects.all(POOLS):
            rows = np.flatnonzero(nodes.label(_POOL_LABEL).among([pool.name])).tolist()
            claims = [each for each in objects.each(CLAIMS, _read_claim) if each.pool == pool.name]
            try:
                yield _group(pool, [nodes[row] for row in rows], claims)
            except InputError as error:
                yield NodeGroup(pool.name, why_none=f"cannot be read: {error}")


def _group(pool: Manifest, nodes: Sequence[Node], claims: Sequence[_Claim]) -> NodeGroup:
    template = pool.at("spec.template")
    spec = template.child("spec")
    rules = [_read_requirement(each) for each in spec.children("requirements")]
    labels = {r.key: r.values[0] for r in rules if r.operator == "In" and len(r.values) == 1}
    labels |= template.child("metadata").text_map("labels") | {_POOL_LABEL: pool.name}
    starting = [each for each in claims if each.is_starting]
    startup_taints = {each.text("key") for each in spec.children("startupTaints")}
    claimed = {each.node for each in claims}
    # A dump may lack the NodeClaims, and then a startup taint tells.
    tainted = [
        node.name
        for node in nodes
        if node.name not in claimed and any(each.key in startup_taints for each in node.taints)
    ]
    left = _left(pool, nodes, claims)
    group = NodeGroup(
        pool.name,
        nodes=[node.name for node in nodes],
        allocatable=next((each.allocatable for each in starting if each.allocatable), {}),
        labels=labels,
        taints=Taint.read_all(spec),
        limits={name: amount for name, amount in left.items() if name != _NODES},
        starting=len(starting) + len(tainted),
        unready=[*(each.node for each in starting if each.node), *tainted],
        outdated=[node.name for node in nodes if _has_drifted(node, rules)],
        min_size=pool.child("spec").count("replicas", 0),
        why_none=_why_none(pool),
    )
    return attrs.evolve(group, more=min(group.more, left.get(_NODES, group.more)))


def _left(pool: Manifest, nodes: Sequence[Node], claims: Sequence[_Claim]) -> dict[str, int]:
    """The pool's limits less what it has. Its status lags, so the nodes are added up too."""
    names = {node.name for node in nodes}
    sizes = [node.capacity or node.allocatable for node in nodes]
    # A claim that is not launched yet has no size. It is taken to be like the largest node.
    largest = max(sizes, key=lambda each: each.get("cpu", 0), default={})
    sizes += (each.capacity or largest for each in claims if each.node not in names)
    used = Counter({_NODES: len(sizes)})
    for size in sizes:
        used.update(size)
    used |= Counter(amounts(pool.child("status"), "resources"))
    limits = amounts(pool.child("spec"), "limits")
    left = {name: limit - used[name] for name, limit in limits.items()}
    # Once any limit is passed, Karpenter launches nothing.
    return left if all(each >= 0 for each in left.values()) else {_NODES: 0}


def _why_none(pool: Manifest) -> str:
    conditions = _conditions(pool)
    if pool.deleting:
        return "is being deleted"
    if "replicas" in pool.child("spec"):
        return "has a fixed number of nodes"
    if conditions.get("Ready", "True") != "True":
        return "is not ready"
    if conditions.get("NodeRegistrationHealthy") == "False":
        return "has nodes that fail to register"
    return ""


def _has_drifted(node: Node, rules: Sequence[Requirement]) -> bool:
    """Whether the pool's requirements now rule it out."""
    return any(
        each.key in node.labels and not each.matches(node.labels[each.key]) for each in rules
    )


def _read_requirement(fields: Fields) -> Requirement:
    key, operator, values = fields.text("key"), fields.text("operator"), fields.texts("values")
    if operator in _INCLUSIVE and len(values) == 1 and values[0].isdecimal():
        operator, step = _INCLUSIVE[operator]
        values = (str(int(values[0]) + step),)
    return Requirement(key, operator, values)


def _read_claim(claim: Manifest) -> _Claim:
    try:
        status = claim.child("status")
        return _Claim(
            "" if claim.deleting else claim.labels.get(_POOL_LABEL, ""),
            status.text("nodeName"),
            _conditions(claim).get("Initialized") != "True",
            amounts(status, "capacity"),
            amounts(status, "allocatable"),
        )
    except InputError as error:
        claim.pass_over(error)
        return _Claim("")


def _conditions(manifest: Manifest) -> dict[str, str]:
    listed = manifest.child("status").children("conditions")
    return {each.text("type"): each.text("status") for each in listed}
