"""FlinkDeployments.

The task managers are ``taskManager.replicas``, or else the widest parallelism divided by the slots.
Redundant ones and a minimum of slots raise that, and a session cluster counts one unless it states
more. Slot sharing groups are set in a job's code, and so are not seen.

Sizes come from a role's ``resources``, or else ``resource``, or else ``flinkConfiguration``. Memory
is read as the operator does: ``2048m``, ``2G`` and ``2GiB`` are 2Gi, but ``1.5g`` is 1.5e9 bytes. A
role's template is laid over the common one, with lists merged by position unless the operator is
told to merge by name.

Unmodelled are pod template files, memory that only the operator's defaults give, and
``slotmanager.min-total-resource.*``.
"""

import math

from karmada_sched import (
    Binding,
    Component,
    Fields,
    LabelSelector,
    Manifest,
    Quantity,
    ReplicaRequest,
    Warn,
    Workload,
    hookimpl,
)
from karmada_sched_plugins.interpreters.ended import CountsEndedJobs, has_ended, is_flink_restarting
from karmada_sched_plugins.interpreters.flink_config import option_map, slots
from karmada_sched_plugins.interpreters.flink_pods import flink_pod
from karmada_sched_plugins.interpreters.settings import Settings

_DEPLOYMENT = ("flink.apache.org", "FlinkDeployment")
_NOT_SIZED = {
    "FlinkSessionJob": "the task managers that its session cluster starts for it are not counted",
    "FlinkBlueGreenDeployment": "the pods of its two FlinkDeployments are not counted",
}
_OVERRIDES = "pipeline.jobvertex-parallelism-overrides"


class Flink(CountsEndedJobs):
    """Reads FlinkDeployments, with memory sizes as Flink understands them."""

    @hookimpl
    def interpret_workload(self, manifest: Manifest, warn: Warn) -> Workload | None:
        if manifest.group == _DEPLOYMENT[0] and manifest.kind in _NOT_SIZED:
            warn(_NOT_SIZED[manifest.kind])
        if (manifest.group, manifest.kind) != _DEPLOYMENT:
            return None
        spec = manifest.child("spec")
        conf = Settings(spec, "flinkConfiguration")
        mode = spec.choice("mode", ("native", "standalone"), "native")
        native = mode == "native"
        own = {"app": manifest.name, "type": f"flink-{mode}-kubernetes"}
        counts = {
            "jobManager": _job_managers(spec, conf),
            "taskManager": _task_managers(spec, conf, native=native),
        }
        components = []
        for field, count in counts.items():
            pod = flink_pod(spec, conf, field, native=native)
            pod.label(own | {"component": field.lower()})
            components.append(Component(field.lower(), count, pod.request()))
        return Workload(components=components, pod_selector=LabelSelector.of(own))

    @hookimpl
    def count_running_pods(self, binding: Binding, status: Fields, placed: int) -> int | None:
        if (binding.resource.group, binding.resource.kind) != _DEPLOYMENT:
            return None
        managers = status.text("jobManagerDeploymentStatus")
        if is_flink_restarting(status):
            return 0
        state = status.child("jobStatus").text("state")
        if has_ended(binding, status):
            return placed
        session_is_up = not state and managers == "READY"
        return _registered_pods(binding, status) if state == "RUNNING" or session_is_up else 0


def _job_managers(spec: Fields, conf: Settings) -> int:
    configured = conf.count("kubernetes.jobmanager.replicas", 1)
    if "jobManager" not in spec:
        return configured
    return spec.child("jobManager").count("replicas", 1) or configured


def _task_managers(spec: Fields, conf: Settings, *, native: bool) -> int:
    def to_run(parallelism: int) -> int:
        return math.ceil(parallelism / slots(conf))

    stated = spec.child("taskManager").count("replicas", 0)
    parallelism = spec.child("job").count("parallelism", 0) or conf.count("parallelism.default", 1)
    if "job" not in spec:
        parallelism = 1
    widest = _widest_override(conf)
    if not native:
        stated = stated or conf.count("kubernetes.internal.taskmanager.replicas", 0)
        return stated or to_run(widest or parallelism)
    # The widest override becomes the default. Flink asks for as many as that needs, whatever
    # number is stated.
    needed = max(stated, to_run(widest)) or to_run(parallelism)
    needed += conf.count("slotmanager.redundant-taskmanager-num", 0)
    return max(needed, to_run(conf.count("slotmanager.number-of-slots.min", 0)))


def _widest_override(conf: Settings) -> int:
    values = option_map(conf, _OVERRIDES).values()
    if not all(value.isdecimal() and len(value) < 10 for value in values):
        fields, field = conf.source(_OVERRIDES)
        raise fields.error(field, "expected a whole number for each vertex")
    return max(map(int, values), default=0)


def _registered_pods(binding: Binding, status: Fields) -> int:
    """The job managers, and the task managers that have reported to them.

    ``taskManager.replicas`` is only the number wanted. The real one shows in the total of the
    pods' CPU limits, and is believed only where that comes out even.
    """
    info, workload = Settings(status, "clusterInfo"), binding.workload
    unknown = info.text("total-cpu").startswith("-")  # the operator's sum of unset options
    total = 0 if unknown else round(info.number("total-cpu", 0) * 1000)
    roles = {each.name: each for each in workload.components}
    if "jobmanager" not in roles or "taskmanager" not in roles:
        # Karmada has sized it as replicas, each as large as the larger role.
        largest = _cpu_limit(workload.request or ReplicaRequest())
        return total // largest if largest and total <= largest * workload.replicas else 0
    managers, workers = roles["jobmanager"], roles["taskmanager"]
    if not (each := _cpu_limit(workers.request)):
        return managers.replicas
    count, rest = divmod(total - _cpu_limit(managers.request) * managers.replicas, each)
    return managers.replicas + (count if not rest and 0 <= count <= workers.replicas else 0)


def _cpu_limit(request: ReplicaRequest) -> int:
    """In millicores. A binding that comes without its template tells only the request."""
    return {**request.quantities, **request.limits}.get("cpu", Quantity()).millis
