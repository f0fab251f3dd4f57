"""Kubeflow's TrainJobs, each of which becomes a JobSet made from a runtime's template.

Every job of the runtime counts, initializers included. The trainer has ``numNodes``, of which an
MPI launcher may be one. ``resourcesPerNode``, ``runtimePatches`` and both kinds of override are
followed, and a limit without a request in the first counts as the request. Without its runtime, a
job is sized from ``resourcesPerNode`` alone, or not at all.
"""

from collections.abc import Iterator

from karmada_sched import (
    Binding,
    Component,
    Fields,
    Manifest,
    ObjectKind,
    Objects,
    Warn,
    Workload,
    hookimpl,
)
from karmada_sched_plugins.interpreters.deadlines import active_deadline
from karmada_sched_plugins.interpreters.ended import CountsEndedJobs, has_ended
from karmada_sched_plugins.interpreters.jobset import all_started, jobset_pod, jobset_selector
from karmada_sched_plugins.interpreters.pods import Json, PodDraft, merge, resources
from karmada_sched_plugins.interpreters.volcano import constrain_network

_TRAIN_JOB = ("trainer.kubeflow.org", "TrainJob")
_VERSION = "trainer.kubeflow.org/v1alpha1"
_PATHS = ("spec.mlPolicy", "spec.podGroupPolicy", "spec.template")
_RUNTIMES = {
    "TrainingRuntime": ObjectKind(_VERSION, "TrainingRuntime", _PATHS),
    "ClusterTrainingRuntime": ObjectKind(
        _VERSION, "ClusterTrainingRuntime", _PATHS, namespaced=False
    ),
}
_STEP = "trainer.kubeflow.org/trainjob-ancestor-step"
_NODE = "node"
_PLAIN_JOB = {"name": _NODE, "template": {"metadata": {"labels": {_STEP: "trainer"}}}}
_PLAIN_RUNTIME = Fields({"template": {"spec": {"replicatedJobs": [_PLAIN_JOB]}}})


class KubeflowTrainer(CountsEndedJobs):
    """Reads TrainJobs, with the TrainingRuntime or ClusterTrainingRuntime that they name."""

    @hookimpl
    def declare_kinds(self, templates: bool) -> list[ObjectKind]:
        return list(_RUNTIMES.values()) if templates else []

    @hookimpl
    def interpret_workload(
        self, manifest: Manifest, objects: Objects, warn: Warn
    ) -> Workload | None:
        if manifest.group == _TRAIN_JOB[0] and manifest.kind in _RUNTIMES:
            return Workload()  # only a TrainJob makes pods of its template
        if (manifest.group, manifest.kind) != _TRAIN_JOB:
            return None
        reference = manifest.at("spec.runtimeRef")
        kind = reference.choice("kind", _RUNTIMES, "ClusterTrainingRuntime")
        name = reference.required_text("name")
        if runtime := objects.get(_RUNTIMES[kind], name, manifest.namespace):
            jobs = runtime.at("spec.template.spec").children("replicatedJobs")
            if manifest.at("spec.trainer") and "trainer" not in map(_step, jobs):
                warn(
                    f"no job of its {kind} {name} has the label {_STEP}: trainer, so Trainer may "
                    f"ignore spec.trainer; it is counted only for a job named {_NODE}"
                )
            return _workload(manifest, runtime.child("spec"))
        warn(f"its {kind} {name} is not given, so what that adds to its pods is not counted")
        if not manifest.at("spec.trainer.resourcesPerNode"):
            return None
        return _workload(manifest, _PLAIN_RUNTIME, "training runtime")

    @hookimpl
    def count_running_pods(self, binding: Binding, status: Fields, placed: int) -> int | None:
        if (binding.resource.group, binding.resource.kind) != _TRAIN_JOB:
            return None
        over = has_ended(binding, status)
        return placed if over or all_started(status.children("jobsStatus")) else 0


def _workload(manifest: Manifest, runtime: Fields, *unmodelled: str) -> Workload:
    spec, policy = manifest.child("spec"), runtime.child("mlPolicy")
    jobset = runtime.child("template")
    for patch in _patches(spec, jobset):
        jobset = Fields(merge(jobset, patch), runtime, "template")
    annotations = {**jobset.at("metadata.annotations").raw, **spec.child("annotations").raw}
    all_jobs = jobset.child("spec").children("replicatedJobs")
    trainers = {job.text("name") for job in all_jobs if _step(job) == "trainer"} or {_NODE}
    components = []
    for job in all_jobs:
        is_trainer = job.text("name") in trainers
        size = _pods_of_one_job(job, policy, spec.child("trainer"), is_trainer=is_trainer)
        pod = jobset_pod(manifest.name, annotations, jobset.child("spec"), job, size)
        launcher_is_a_node = policy.child("mpi").flag("runLauncherAsNode")
        if is_trainer or (launcher_is_a_node and job.text("name") == _NODE):
            _size_node(pod, spec.at("trainer.resourcesPerNode"))
        constrain_network(pod, runtime.at("podGroupPolicy.volcano"))
        pod.constrain(*unmodelled)
        jobs = 1 if _step(job) else job.count("replicas", 1)
        components.append(Component(job.text("name"), jobs * size, pod.request()))
    return Workload(
        components=components,
        pod_selector=jobset_selector(manifest.name),
        deadline_seconds=active_deadline(manifest.child("spec")),
    )


def _step(job: Fields) -> str:
    return job.at("template.metadata.labels").text(_STEP)


def _patches(spec: Fields, jobset: Fields) -> Iterator[Fields]:
    """The TrainJob's changes to the JobSet, in the form of each version of the API."""
    for override in spec.children("podSpecOverrides"):
        pod_spec = {key: value for key, value in override.raw.items() if key != "targetJobs"}
        yield _for_targets(override, {"spec": pod_spec}, jobset)
    for override in spec.children("podTemplateOverrides"):
        template = {key: dict(override.child(key).raw) for key in ("metadata", "spec")}
        yield _for_targets(override, template, jobset)
    for patch in spec.children("runtimePatches"):
        yield patch.at("trainingRuntimeSpec.template")


def _for_targets(override: Fields, template: Json, jobset: Fields) -> Fields:
    targets = {target.text("name") for target in override.children("targetJobs")}
    jobs = [
        {"name": job.text("name"), "template": {"spec": {"template": template}}}
        for job in jobset.child("spec").children("replicatedJobs")
        if job.text("name") in targets
    ]
    return Fields({"spec": {"replicatedJobs": jobs}})


def _size_node(pod: PodDraft, sizes: Fields) -> None:
    # Older Trainers drop the runtime's request, which makes a lone limit the request. That is the
    # larger of the two readings.
    limits = sizes.quantities("limits")
    patch = resources(limits | sizes.quantities("requests"), limits)
    if claims := sizes.children("claims"):
        patch["resources"]["claims"] = [claim.raw for claim in claims]
    if sizes:
        pod.patch_container(pod.container(_NODE, or_first=True), patch)


def _pods_of_one_job(job: Fields, policy: Fields, trainer: Fields, *, is_trainer: bool) -> int:
    pods = job.at("template.spec").count("parallelism", 1)
    if is_trainer and policy:
        pods = policy.count("numNodes", 1 if _step(job) else pods)
    if "mpi" not in policy:
        return trainer.count("numNodes", pods) if is_trainer else pods
    # With MPI the trainer step is the launcher, and the nodes are a job of their own.
    if job.text("name") != _NODE or "numNodes" not in trainer:
        return pods
    nodes = trainer.count("numNodes", 0)
    return max(nodes - 1, 1) if policy.child("mpi").flag("runLauncherAsNode") else nodes
