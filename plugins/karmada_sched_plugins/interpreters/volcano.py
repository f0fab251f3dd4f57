"""Volcano Jobs.

Each task counts its ``minAvailable``, or else its least partitions, or else its ``replicas``. Tasks
are then raised in order until the job's own ``minAvailable`` is met. Unmodelled are hard network
topology, partitions, the NUMA policy, and its plugins' ports on the host's network.
"""

from karmada_sched import (
    Binding,
    Component,
    Fields,
    LabelSelector,
    Manifest,
    ReplicaRequest,
    Workload,
    hookimpl,
)
from karmada_sched_plugins.interpreters.deadlines import of_volcano_job
from karmada_sched_plugins.interpreters.ended import CountsEndedJobs, has_ended
from karmada_sched_plugins.interpreters.pods import NETWORK_TOPOLOGY, PodDraft

_JOB = ("batch.volcano.sh", "Job")
_CRON_JOB = ("batch.volcano.sh", "CronJob")
_PLUGINS_WITH_PORTS = ("mpi", "pytorch", "ray", "tensorflow")


def constrain_network(pod: PodDraft, owner: Fields) -> None:
    """Name a ``networkTopology`` that the pods cannot start without."""
    topology = owner.child("networkTopology")
    if topology and topology.choice("mode", ("hard", "soft"), "hard") == "hard":
        pod.constrain(NETWORK_TOPOLOGY)


class Volcano(CountsEndedJobs):
    """Reads Volcano Jobs: each task counts the pods that the job cannot start without."""

    @hookimpl
    def interpret_workload(self, manifest: Manifest, for_estimate: bool) -> Workload | None:
        if (manifest.group, manifest.kind) == _JOB:
            own = {"volcano.sh/job-name": manifest.name}
            components = _components(manifest.child("spec"), manifest.namespace, own)
            pods = sum(each.replicas for each in components)
            return Workload(
                components=components,
                pod_selector=LabelSelector.of(own),
                deadline_seconds=of_volcano_job(manifest.child("spec"), pods),
            )
        if (manifest.group, manifest.kind) == _CRON_JOB:
            run = manifest.at("spec.jobTemplate.spec")
            return Workload(
                components=_components(run, manifest.namespace, {}) if for_estimate else ()
            )
        return None

    @hookimpl
    def count_running_pods(self, binding: Binding, status: Fields, placed: int) -> int | None:
        if (binding.resource.group, binding.resource.kind) != _JOB:
            return None
        if has_ended(binding, status):
            return placed
        return status.count("running", 0) + status.count("succeeded", 0)


def _components(spec: Fields, namespace: str, own: dict[str, str]) -> list[Component]:
    tasks = spec.children("tasks")
    missing = max(spec.count("minAvailable", 0) - sum(map(_minimum, tasks)), 0)
    components = []
    for index, task in enumerate(tasks):
        added = min(missing, max(task.count("replicas", 0) - _minimum(task), 0))
        missing -= added
        labels = own | {
            "volcano.sh/job-namespace": namespace,
            "volcano.sh/queue-name": spec.text("queue", "default"),
            "volcano.sh/task-spec": task.text("name", f"default{index}"),
        }
        name = task.text("name", f"task-{index}")
        components.append(Component(name, _minimum(task) + added, _request(spec, task, labels)))
    return components


def _minimum(task: Fields) -> int:
    partitions = task.child("partitionPolicy")
    in_partitions = partitions.count("minPartitions", 0) * partitions.count("partitionSize", 0)
    return task.count("minAvailable", in_partitions or task.count("replicas", 0))


def _request(spec: Fields, task: Fields, labels: dict[str, str]) -> ReplicaRequest:
    pod = PodDraft(task)
    pod.label(labels)
    pod.replace(
        priorityClassName=pod.spec.text("priorityClassName") or spec.text("priorityClassName"),
        schedulerName=pod.spec.text("schedulerName") or spec.text("schedulerName") or "volcano",
    )
    plugins = spec.child("plugins").raw
    if pod.spec.flag("hostNetwork") and any(name in plugins for name in _PLUGINS_WITH_PORTS):
        pod.constrain("the ports of Volcano's plugins")
    for index, volume in enumerate(spec.children("volumes")):
        if name := volume.text("volumeClaimName"):
            pod.mount_claim(name)
        elif claim := volume.child("volumeClaim"):
            # All tasks share it, under a name that the controller makes up.
            name = f"{labels.get('volcano.sh/job-name', 'job')}-pvc-new{index}"
            pod.mount_shared_claim(name, Fields({"spec": dict(claim.raw)}, volume, "volumeClaim"))
    constrain_network(pod, spec)
    if partitions := task.child("partitionPolicy"):
        pod.constrain("Volcano's partitions")
        constrain_network(pod, partitions)
    if task.text("topologyPolicy", "none") != "none":
        pod.constrain("Volcano's NUMA policy")
    return pod.request()
