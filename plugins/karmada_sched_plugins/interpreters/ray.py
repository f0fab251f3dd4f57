"""KubeRay's clusters, jobs and services."""

import attrs

from karmada_sched import (
    Binding,
    Component,
    Demand,
    Fields,
    Manifest,
    ReplicaRequest,
    Workload,
    hookimpl,
)
from karmada_sched_plugins.interpreters.kubernetes import has_condition


class Ray:
    """Reads RayClusters, RayJobs and RayServices."""

    @hookimpl
    def interpret_workload(self, manifest: Manifest) -> Workload | None:
        match manifest.group, manifest.kind:
            case "ray.io", "RayCluster":
                return Workload(components=_components(manifest.child("spec")))
            case "ray.io", "RayJob":
                return Workload(components=_components(manifest.at("spec.rayClusterSpec")))
            case "ray.io", "RayService":
                return _as_one_template(_components(manifest.at("spec.rayClusterConfig")))
        return None

    @hookimpl
    def count_running_pods(self, binding: Binding, status: Fields, placed: int) -> int | None:
        match binding.resource.group, binding.resource.kind:
            case "ray.io", "RayCluster":
                return _running(status)
            case "ray.io", "RayJob":
                over = status.text("jobDeploymentStatus") in ("Complete", "Failed")
                return placed if over else _running(status.child("rayClusterStatus"))
            case "ray.io", "RayService":
                return _running(status.at("activeServiceStatus.rayClusterStatus"))
        return None


def _running(cluster: Fields) -> int:
    workers = max(
        cluster.count("readyWorkerReplicas", 0), cluster.count("availableWorkerReplicas", 0)
    )
    head = workers > 0 or cluster.text("state") == "ready" or has_condition(cluster, "HeadPodReady")
    return head + workers


def _components(cluster: Fields) -> list[Component]:
    if not cluster:
        return []
    head = Component(
        "ray-head", 1, ReplicaRequest.from_template(cluster.at("headGroupSpec.template"))
    )
    return [head] + [
        Component(
            group.text("groupName", f"worker-{number}"),
            _pods(group),
            ReplicaRequest.from_template(group.child("template")),
        )
        for number, group in enumerate(cluster.children("workerGroupSpecs"), 1)
    ]


def _pods(group: Fields) -> int:
    replicas = max(group.count("replicas", 0), group.count("minReplicas", 0))
    return min(replicas, group.count("maxReplicas", replicas)) * (group.count("numOfHosts", 1) or 1)


def _as_one_template(components: list[Component]) -> Workload:
    """Every pod counts as the largest, resource by resource, on the head's nodes."""
    if not components:
        return Workload()
    requests = [component.request.quantities for component in components]
    names = {name for request in requests for name in request}
    largest = {name: max(each[name] for each in requests if name in each) for name in sorted(names)}
    request = attrs.evolve(
        components[0].request,
        quantities=largest,
        template=None,
        limits={},
        constraints=Demand(components).constraints,
    )
    return Workload(sum(component.replicas for component in components), request)
