"""A member cluster as the Karmada control plane describes it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

import attrs

from karmada_sched.model.fields import Fields, Manifest
from karmada_sched.model.quantity import Quantity
from karmada_sched.model.resources import ResourceList, add_resources, amount
from karmada_sched.model.taints import Taint


@attrs.frozen
class ModelGrade:
    """A size class of a cluster's resource model, and how many nodes are in it."""

    minimum: Mapping[str, int]
    """The least that such a node has free; cpu is in millicores."""
    nodes: int


@attrs.frozen
class ResourceSummary:
    """A cluster's totals, as its status reports them."""

    allocatable: ResourceList = attrs.field(factory=dict)
    allocated: ResourceList = attrs.field(factory=dict)
    allocating: ResourceList = attrs.field(factory=dict)
    """Requests of pods that wait for a node."""
    grades: tuple[ModelGrade, ...] = ()
    """From the lowest grade up; empty unless the cluster has models and reports their counts."""
    ready_nodes: int = attrs.field(default=0, kw_only=True)
    """``status.nodeSummary.readyNum``."""
    spare: Mapping[str, int] = attrs.field(init=False, eq=False, repr=False)
    """Allocatable less allocated and allocating, at least 0; cpu is in millicores."""

    def __attrs_post_init__(self) -> None:
        taken, none = add_resources(self.allocated, self.allocating), Quantity()
        spare = {
            name: max(amount(name, size - taken.get(name, none)), 0)
            for name, size in self.allocatable.items()
        }
        object.__setattr__(self, "spare", spare)


@attrs.frozen
class Cluster:
    """One member cluster."""

    name: str
    labels: Mapping[str, str] = attrs.field(factory=dict)
    annotations: Mapping[str, str] = attrs.field(factory=dict)
    provider: str = ""
    region: str = ""
    zones: tuple[str, ...] = ()
    taints: tuple[Taint, ...] = ()
    apis: frozenset[tuple[str, str]] | None = None
    """The (apiVersion, kind) pairs that it serves; ``None`` means all."""
    summary: ResourceSummary | None = None
    ready: bool = True
    deleting: bool = False
    sync_mode: str = "Push"

    @classmethod
    def read(cls, manifest: Manifest) -> Cluster:
        """Read a ``cluster.karmada.io`` Cluster."""
        spec, status = manifest.child("spec"), manifest.child("status")
        old_zone = spec.text("zone")
        return cls(
            name=manifest.name,
            labels=manifest.labels,
            annotations=manifest.child("metadata").text_map("annotations"),
            provider=spec.text("provider"),
            region=spec.text("region"),
            zones=spec.texts("zones") or ((old_zone,) if old_zone else ()),
            taints=Taint.read_all(spec),
            apis=frozenset(
                (group.text("groupVersion"), resource.text("kind"))
                for group in status.children("apiEnablements")
                for resource in group.children("resources")
            ),
            summary=_read_summary(spec, status) if "resourceSummary" in status else None,
            ready=any(
                condition.text("type") == "Ready" and condition.text("status") == "True"
                for condition in status.children("conditions")
            ),
            deleting=manifest.deleting,
            sync_mode=spec.text("syncMode", "Push"),
        )


def _read_summary(spec: Fields, status: Fields) -> ResourceSummary:
    summary = status.child("resourceSummary")
    nodes: Counter[int] = Counter()
    for modeling in summary.children("allocatableModelings"):
        nodes[modeling.count("grade", 0)] += modeling.count("count", 0)
    models = {model.count("grade", 0): model for model in spec.children("resourceModels")}
    grades = [ModelGrade(_read_minimum(models[grade]), nodes[grade]) for grade in sorted(models)]
    return ResourceSummary(
        summary.quantities("allocatable"),
        summary.quantities("allocated"),
        summary.quantities("allocating"),
        tuple(grades) if nodes else (),
        ready_nodes=status.child("nodeSummary").count("readyNum", 0),
    )


def _read_minimum(model: Fields) -> dict[str, int]:
    minimum = {}
    for bounds in model.children("ranges"):
        name, least = bounds.required_text("name"), bounds.quantity("min")
        minimum[name] = amount(name, least) if least else 0
    return minimum
