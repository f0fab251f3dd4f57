"""FlinkDeployments."""

import itertools
from typing import Any

from karmada_sched import (
    Binding,
    Component,
    Fields,
    Manifest,
    Quantity,
    ReplicaRequest,
    Workload,
    hookimpl,
)
from karmada_sched_plugins.interpreters.jvm import memory_size, settings

_MAIN_CONTAINER = "flink-main-container"
_SLOTS = "taskmanager.numberOfTaskSlots"


class Flink:
    """Reads FlinkDeployments, with memory sizes as Flink understands them."""

    @hookimpl
    def interpret_workload(self, manifest: Manifest) -> Workload | None:
        if (manifest.group, manifest.kind) != ("flink.apache.org", "FlinkDeployment"):
            return None
        spec = manifest.child("spec")
        manager, workers = spec.child("jobManager"), spec.child("taskManager")
        slots = settings(spec, "flinkConfiguration").count(_SLOTS, 1) or 1
        for_the_job = -(-(spec.child("job").count("parallelism", 1) or 1) // slots)
        return Workload(
            components=[
                Component("jobmanager", manager.count("replicas", 1), _request(spec, "jobManager")),
                Component(
                    "taskmanager",
                    workers.count("replicas", for_the_job),
                    _request(spec, "taskManager"),
                ),
            ]
        )

    @hookimpl
    def count_running_pods(self, binding: Binding, status: Fields, placed: int) -> int | None:
        if (binding.resource.group, binding.resource.kind) != (
            "flink.apache.org",
            "FlinkDeployment",
        ):
            return None
        state, workers = status.child("jobStatus").text("state"), status.child("taskManager")
        if state in ("FINISHED", "FAILED", "CANCELED"):
            return placed
        if state != "RUNNING":
            return 0
        # After a rescale the job runs on for a while at its old size.
        managers = sum(c.replicas for c in binding.workload.components if c.name == "jobmanager")
        return managers + workers.count("replicas", placed - managers)


def _request(spec: Fields, role_name: str) -> ReplicaRequest:
    role = spec.child(role_name)
    owner = role if "podTemplate" in role else spec
    template = _overlay(dict(spec.child("podTemplate").raw), dict(role.child("podTemplate").raw))
    pod = Fields(template, owner, "podTemplate").child("spec")
    containers = {each.text("name"): each.raw for each in pod.children("containers")}
    main = {
        **containers.pop(_MAIN_CONTAINER, {}),
        "name": _MAIN_CONTAINER,
        "resources": _resources(role, settings(spec, "flinkConfiguration"), role_name.lower()),
    }
    template["spec"] = {**pod.raw, "containers": [main, *containers.values()]}
    return ReplicaRequest.from_template(Fields(template, owner, "podTemplate"))


def _resources(role: Fields, conf: Fields, prefix: str) -> dict[str, dict[str, Quantity]]:
    resources = {
        kind: _sizes(role.child("resources").child(kind)) for kind in ("requests", "limits")
    }
    if any(resources.values()):
        return resources
    old = role.child("resource")
    sizes = {
        "cpu": old.quantity("cpu"),
        "memory": memory_size(old, "memory"),
        "ephemeral-storage": old.quantity("ephemeralStorage"),
    }
    requests = {name: size for name, size in sizes.items() if size is not None}
    limits = dict(requests)
    for name in requests.keys() & {"cpu", "memory"}:
        if factor := conf.quantity(f"kubernetes.{prefix}.{name}.limit-factor"):
            limits[name] = Quantity(requests[name].nanos * factor.nanos // 10**9)
    return {"requests": requests, "limits": limits}


def _sizes(fields: Fields) -> dict[str, Quantity]:
    sizes = {
        name: memory_size(fields, name) if name == "memory" else fields.quantity(name)
        for name in fields.raw
    }
    return {name: size for name, size in sizes.items() if size is not None}


def _overlay(base: Any, top: Any) -> Any:
    """Merge two templates: mappings by key, and lists by name or else by position."""
    if isinstance(base, dict) and isinstance(top, dict):
        return base | {key: _overlay(base.get(key), value) for key, value in top.items()}
    if isinstance(base, list) and isinstance(top, list):
        if all(isinstance(each, dict) and isinstance(each.get("name"), str) for each in base + top):
            by_name = [{each["name"]: each for each in items} for items in (base, top)]
            return list(_overlay(*by_name).values())
        return list(itertools.starmap(_overlay, itertools.zip_longest(base, top)))
    return base if top is None else top
