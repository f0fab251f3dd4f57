"""What a workload asks for."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import Any, Literal

import attrs

from karmada_sched.errors import InputError
from karmada_sched.model.fields import EMPTY, Fields, Json
from karmada_sched.model.pod_constraints import name_constraints
from karmada_sched.model.pod_resources import pod_limits, pod_requests
from karmada_sched.model.quantity import INT32_MAX, INT64_MAX, Quantity
from karmada_sched.model.resources import (
    MEMORY,
    PODS,
    ResourceList,
    amounts,
    format_resources,
)
from karmada_sched.model.rollout import Rollout
from karmada_sched.model.selectors import LabelSelector, NodeSelectorTerm
from karmada_sched.model.taints import Toleration

Unit = Literal["replicas", "sets"]


def _positive_quantities(values: Mapping[str, Quantity | str | float]) -> ResourceList:
    parsed = {name: Quantity.parse(value) for name, value in values.items()}
    for name, value in parsed.items():
        if value.nanos < 0:
            raise InputError(f"the request for {name} must not be negative, but is {value}")
    return {name: value for name, value in parsed.items() if value}


def _check_replicas(owner: object, _attribute: object, replicas: int) -> None:
    if not isinstance(replicas, int) or not 0 <= replicas <= INT32_MAX:
        of = f" of component {owner.name!r}" if isinstance(owner, Component) else ""
        raise InputError(f"the replicas{of} must be from 0 to {INT32_MAX}, not {replicas}")


def _content(template: Fields | None) -> Json | None:
    return None if template is None else template.raw


@attrs.frozen(cache_hash=True)
class ReplicaRequest:
    """What one replica, which is one pod, needs from a node."""

    quantities: ResourceList = attrs.field(factory=dict, converter=_positive_quantities, hash=False)
    """Its exact requests. Strings and numbers are parsed, and zeros dropped."""
    node_selector: Mapping[str, str] = attrs.field(factory=dict, hash=False)
    node_affinity: tuple[NodeSelectorTerm, ...] = ()
    """Alternatives, of which one must match. Empty means no constraint."""
    tolerations: tuple[Toleration, ...] = ()
    priority_class: str = ""
    template: Fields | None = attrs.field(default=None, eq=_content, hash=False, repr=False)
    """The whole pod template. Bindings and Karmada's estimator protocol do not carry it."""
    limits: ResourceList = attrs.field(hash=False, repr=False, kw_only=True)
    """The pod's limits. Only a template tells them."""
    constraints: frozenset[str] = attrs.field(repr=False, kw_only=True)
    """Names what else the template asks for, such as ``host ports`` or ``volumes``."""
    resources: Mapping[str, int] = attrs.field(init=False, eq=False, repr=False)
    """The requests as nodes count them: cpu in millicores, the rest in whole units."""
    traits: tuple[str, ...] = attrs.field(init=False, eq=False, repr=False)
    """The names by which a plugin's ``only_for`` can ask for it."""
    _amounts: frozenset[tuple[str, int]] = attrs.field(init=False, repr=False)
    _labels: frozenset[tuple[str, str]] = attrs.field(init=False, repr=False)
    """Templates often differ in nothing else, and would then all have one hash."""

    @limits.default
    def _limits_of_the_template(self) -> ResourceList:
        return pod_limits(self.template.child("spec")) if self.template else {}

    @constraints.default
    def _constraints_of_the_template(self) -> frozenset[str]:
        return frozenset(name_constraints(self.template) if self.template else ())

    def __attrs_post_init__(self) -> None:
        resources = amounts(self.quantities)
        resources.pop(PODS, None)
        for name, value in resources.items():
            if value > INT64_MAX:
                raise InputError(f"the request for {name} is too large")
        object.__setattr__(self, "resources", resources)
        object.__setattr__(self, "_amounts", frozenset(resources.items()))
        labels = self.template.at("metadata.labels").raw if self.template else EMPTY
        object.__setattr__(self, "_labels", frozenset((k, str(v)) for k, v in labels.items()))
        extended = ["extended resources"] if any("/" in name for name in resources) else []
        object.__setattr__(self, "traits", (*self.constraints, *resources, *extended, *labels))

    @classmethod
    def from_template(cls, template: Fields) -> ReplicaRequest:
        """What a pod made from this template (its ``metadata`` and ``spec``) needs."""
        spec = template.child("spec")
        affinity = spec.at("affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution")
        requests = pod_requests(spec)
        _warn_of_memory_unit(spec, requests)
        return cls(
            requests,
            spec.text_map("nodeSelector"),
            NodeSelectorTerm.read_all(affinity),
            tuple(map(Toleration.read, spec.children("tolerations"))),
            spec.text("priorityClassName"),
            template,
        )

    @classmethod
    def read(cls, requirements: Fields) -> ReplicaRequest:
        """Read a binding's ``replicaRequirements``."""
        claim = requirements.child("nodeClaim")
        requests = requirements.quantities("resourceRequest")
        _warn_of_memory_unit(requirements.child("resourceRequest"), requests)
        return cls(
            requests,
            claim.text_map("nodeSelector"),
            NodeSelectorTerm.read_all(claim.child("hardNodeAffinity")),
            tuple(map(Toleration.read, claim.children("tolerations"))),
            requirements.text("priorityClassName"),
        )

    def to_manifest(self) -> dict[str, Any]:
        """A binding's ``replicaRequirements``."""
        terms = [term.to_manifest() for term in self.node_affinity]
        claim = without_empty(
            hardNodeAffinity=without_empty(nodeSelectorTerms=terms),
            nodeSelector=dict(self.node_selector),
            tolerations=[toleration.to_manifest() for toleration in self.tolerations],
        )
        return without_empty(
            nodeClaim=claim,
            resourceRequest=format_resources(self.quantities),
            priorityClassName=self.priority_class,
        )


def without_empty(**entries: Any) -> dict[str, Any]:
    """The entries that Kubernetes would write out."""
    return {key: value for key, value in entries.items() if value}


def _warn_of_memory_unit(fields: Fields, requests: ResourceList) -> None:
    memory = requests.get(MEMORY)
    if memory and (memory.units < 1024 or memory != Quantity.of(memory.units)):
        if memory.binary:  # 0.1Gi is no whole number of bytes, and no mistake either
            return
        fields.warn(
            "",
            f"memory {memory} is about {memory.units} bytes, because to Kubernetes the unit m "
            "means a thousandth and no unit means bytes; did you mean Mi or Gi?",
        )


@attrs.frozen
class Component:
    """A group of identical pods, such as a Flink job's task managers."""

    name: str
    replicas: int = attrs.field(validator=_check_replicas)
    request: ReplicaRequest = attrs.field(
        factory=ReplicaRequest, validator=attrs.validators.instance_of(ReplicaRequest)
    )


def _as_components(components: Iterable[Component]) -> tuple[Component, ...]:
    return tuple(components)


@attrs.frozen
class Variant:
    """A workload as its overrides leave it for some clusters."""

    clusters: frozenset[str]
    workload: Workload


@attrs.frozen
class Workload:
    """The pods of a manifest: `replicas` of one `request`, or else `components`.

    With neither, the object is copied whole to each cluster and takes no room.
    """

    replicas: int = attrs.field(default=0, validator=_check_replicas)
    request: ReplicaRequest | None = attrs.field(
        default=None,
        validator=attrs.validators.optional(attrs.validators.instance_of(ReplicaRequest)),
    )
    components: tuple[Component, ...] = attrs.field(default=(), converter=_as_components)
    pod_selector: LabelSelector | None = attrs.field(default=None, eq=False, kw_only=True)
    """Selects its pods, and no others, in its namespace of a member. Their room is then reserved
    only until they appear there."""
    is_divisible: bool = attrs.field(default=True, eq=False, kw_only=True)
    """If not, all its replicas go to one cluster, whatever the policy says."""
    completions: int = attrs.field(default=0, eq=False, kw_only=True)
    """A Job's, which Karmada divides among its clusters. A member refuses to have its part changed,
    so the proportions between the clusters stay as they were first placed."""
    deadline_seconds: int | None = attrs.field(default=None, eq=False, kw_only=True)
    """So long after its start, a member ends it for good. Give only a limit that is enforced."""
    rollout: Rollout | None = attrs.field(default=None, eq=False, kw_only=True)
    """How a new template replaces its pods. With ``None``, all the old ones go first."""
    is_scalable: bool = attrs.field(default=False, eq=False, kw_only=True)
    """Whether its ``spec.replicas`` may be left out, or set by an autoscaler. That is then its
    `replicas`, or those of its first component."""
    on_each_node: ReplicaRequest | None = attrs.field(default=None, eq=False, kw_only=True)
    """For an object that is copied whole, the pod that it runs on every node that suits it."""
    is_suspended: bool = attrs.field(default=False, eq=False, kw_only=True)
    """Whether its own spec keeps it from having pods."""
    has_finished: bool = attrs.field(default=False, eq=False, kw_only=True)
    """Whether the manifest's own status says so. It is set from ``count_finished_pods``."""
    variants: tuple[Variant, ...] = attrs.field(default=(), kw_only=True, repr=False)
    """They are set from ``override_manifest``."""
    _last_demand: Demand | None = attrs.field(default=None, init=False, eq=False, repr=False)

    def __attrs_post_init__(self) -> None:
        if self.components and (self.replicas or self.request):
            raise ValueError("a workload has either components, or replicas and a request")
        seen = set()
        for index, component in enumerate(self.components):
            if not component.name or component.name in seen:
                problem = f"{component.name!r} is used twice" if component.name else "is empty"
                raise InputError(f"components[{index}].name {problem}")
            seen.add(component.name)

    @classmethod
    def read(cls, spec: Fields) -> Workload:
        """Read it from a binding's spec."""
        components = [
            Component(
                each.text("name"),
                each.count("replicas", 0),
                ReplicaRequest.read(each.child("replicaRequirements")),
            )
            for each in spec.children("components")
        ]
        if components:
            try:
                return cls(components=components)
            except InputError as error:
                key, _, problem = str(error).partition(" ")
                raise spec.error(key, problem) from None
        request = None
        if "replicaRequirements" in spec:
            request = ReplicaRequest.read(spec.child("replicaRequirements"))
        return cls(spec.count("replicas", 0), request)

    def to_manifest(self, namespace: str) -> dict[str, Any]:
        """Its part of a binding's spec."""
        components = [
            {"name": each.name, "replicas": each.replicas}
            | without_empty(replicaRequirements=each.request.to_manifest())
            for each in self.components
        ]
        spec = without_empty(replicas=self.replicas, components=components)
        if self.request is not None:
            requirements = self.request.to_manifest() | without_empty(namespace=namespace)
            spec["replicaRequirements"] = requirements
        return spec

    def on(self, cluster: str) -> Workload:
        """The workload as that cluster is sent it."""
        for each in self.variants:
            if cluster in each.clusters:
                return each.workload
        return self

    def demand(self, namespace: str) -> Demand | None:
        """What to ask estimators about it; ``None`` if it has no pods to size."""
        if (known := self._last_demand) is None or known.namespace != namespace:
            object.__setattr__(self, "_last_demand", known := self._demand(namespace))
        return known

    def _demand(self, namespace: str) -> Demand | None:
        if self.components:
            return Demand(self.components, "sets", namespace)
        if self.replicas or self.request is not None:
            return Demand.of_replicas(self.request or ReplicaRequest(), namespace)
        return None


def _with_pods(components: Iterable[Component]) -> tuple[Component, ...]:
    return tuple(component for component in components if component.replicas)


@attrs.frozen(cache_hash=True)
class Demand:
    """One unit of what an estimator counts: a replica, or a whole set of components.

    A replica is a set of one component with one pod, so the same arithmetic serves both.
    """

    components: tuple[Component, ...] = attrs.field(converter=_with_pods)
    """Those with at least one replica, in the order that their pods are created."""
    unit: Unit = "sets"
    namespace: str = ""
    traits: Collection[str] = attrs.field(init=False, eq=False, repr=False)
    """The `ReplicaRequest.traits` of all its components."""

    @traits.default
    def _traits_of_all(self) -> Collection[str]:
        if len(self.components) == 1:
            return self.components[0].request.traits
        return {name for each in self.components for name in each.request.traits}

    @classmethod
    def of_replicas(cls, request: ReplicaRequest, namespace: str = "") -> Demand:
        """The demand whose unit is one replica."""
        return cls((Component("replica", 1, request),), "replicas", namespace)

    @property
    def pods(self) -> int:
        """Pods in one unit."""
        return sum(component.replicas for component in self.components)

    @property
    def constraints(self) -> frozenset[str]:
        """The `ReplicaRequest.constraints` of all its components."""
        if len(self.components) == 1:  # every node-level plugin asks
            return self.components[0].request.constraints
        return frozenset().union(*(each.request.constraints for each in self.components))

    @property
    def resources(self) -> dict[str, int]:
        """What one unit requests in all, ``pods`` included; cpu is in millicores."""
        if len(self.components) == 1 and self.components[0].replicas == 1:
            return {**self.components[0].request.resources, PODS: 1}
        total: dict[str, int] = {}
        for component in self.components:
            for name, value in component.request.resources.items():
                total[name] = total.get(name, 0) + value * component.replicas
        return total | {PODS: self.pods}
