"""JobSets.

Each job counts its ``replicas`` times its parallel pods, even if it waits for others. Exclusive
topology is followed, except by node selector.
"""

from collections.abc import Mapping

from karmada_sched import Binding, Component, Fields, LabelSelector, Manifest, Workload, hookimpl
from karmada_sched_plugins.interpreters.deadlines import of_jobset
from karmada_sched_plugins.interpreters.ended import CountsEndedJobs, has_ended
from karmada_sched_plugins.interpreters.kubernetes import job_pods
from karmada_sched_plugins.interpreters.pods import PodDraft

_JOBSET = ("jobset.x-k8s.io", "JobSet")
JOBSET_NAME = "jobset.sigs.k8s.io/jobset-name"
JOB_EXCLUSIVE = "alpha.jobset.sigs.k8s.io/exclusive-topology"
JOB_EXCLUSIVE_NAME = "JobSet's exclusive topology"
_ON_LABELLED_NODES = "alpha.jobset.sigs.k8s.io/node-selector"
# Ours, on the templates that estimates are made for.
JOB_SIZE = "karmada-sched/pods-of-a-job"


def jobset_selector(name: str) -> LabelSelector:
    """Selects the pods of the JobSet of that name."""
    return LabelSelector.of({JOBSET_NAME: name})


def jobset_pod(
    name: str, annotations: Mapping[str, str], spec: Fields, job: Fields, size: int
) -> PodDraft:
    """The pod of one replicated `job`, in the JobSet with that name, annotations and spec.

    :param size: How many pods each of its jobs runs at once.
    """
    pod = PodDraft(job.at("template.spec"))
    pod.label(
        {JOBSET_NAME: name, "jobset.sigs.k8s.io/replicatedjob-name": job.required_text("name")}
    )
    own = job.at("template.metadata.annotations")
    marks = own if JOB_EXCLUSIVE in own else Fields(annotations)
    if label := marks.text(JOB_EXCLUSIVE):
        pod.annotate({JOB_EXCLUSIVE: label, JOB_SIZE: str(max(size, 1))})
        pod.constrain(JOB_EXCLUSIVE_NAME)
        if _ON_LABELLED_NODES in marks:
            pod.constrain("JobSet's nodes that are labelled for each job")
    _mount_claims(pod, name, spec)
    return pod


def _mount_claims(pod: PodDraft, name: str, spec: Fields) -> None:
    """A pod gets those of the JobSet's claims that one of its containers mounts."""
    containers = (*pod.spec.children("containers"), *pod.spec.children("initContainers"))
    mounted = {mount.text("name") for each in containers for mount in each.children("volumeMounts")}
    for policy in spec.children("volumeClaimPolicies"):
        for template in policy.children("templates"):
            if (volume := template.child("metadata").text("name")) in mounted:
                pod.mount_shared_claim(f"{volume}-{name}", template)


def all_started(jobs: list[Fields]) -> bool:
    """Whether no job waits. Their statuses count jobs and not pods, so no more can be told."""
    return bool(jobs) and all(map(_has_started, jobs))


def _has_started(job: Fields) -> bool:
    # A job that has succeeded is no longer active, so it cannot stand in for one that waits.
    ready = job.count("ready", 0)
    none_waits = ready >= job.count("active", 0) and not job.count("suspended", 0)
    return none_waits and ready + job.count("succeeded", 0) > 0


class JobSet(CountsEndedJobs):
    """Reads JobSets: each replicated job is a component."""

    @hookimpl
    def interpret_workload(self, manifest: Manifest) -> Workload | None:
        if (manifest.group, manifest.kind) != _JOBSET:
            return None
        spec, annotations = manifest.child("spec"), manifest.at("metadata.annotations").raw
        components = [
            Component(
                job.required_text("name"),
                job.count("replicas", 1) * size,
                jobset_pod(manifest.name, annotations, spec, job, size).request(),
            )
            for job in spec.children("replicatedJobs")
            for size in [job_pods(job.at("template.spec"))]
        ]
        return Workload(
            components=components,
            pod_selector=jobset_selector(manifest.name),
            deadline_seconds=of_jobset(spec),
        )

    @hookimpl
    def count_running_pods(self, binding: Binding, status: Fields, placed: int) -> int | None:
        if (binding.resource.group, binding.resource.kind) != _JOBSET:
            return None
        started = all_started(status.children("replicatedJobsStatus"))
        return placed if started or has_ended(binding, status) else 0
