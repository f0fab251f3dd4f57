"""Asks the interpreter chain which pods a manifest will run."""

from __future__ import annotations

from functools import partial

import attrs

from karmada_sched.errors import InputError, PluginError
from karmada_sched.framework.checks import check_count, check_type
from karmada_sched.framework.profile import Run
from karmada_sched.manifests.binder import binding_name
from karmada_sched.manifests.overridden import with_variants
from karmada_sched.model.binding import Binding, ObjectReference
from karmada_sched.model.cluster_columns import ClusterColumns
from karmada_sched.model.fields import Manifest
from karmada_sched.model.workload import Workload

_UNKNOWN = Workload()


def interpret(
    run: Run, manifest: Manifest, clusters: ClusterColumns, *, for_estimate: bool
) -> Workload:
    """The interpreter chain's answer.

    :raises InputError: If an interpreter finds the manifest wrong.
    """
    size = partial(_size, run, for_estimate=for_estimate)
    if (workload := size(manifest)) is _UNKNOWN:
        return workload
    if workload.components or workload.request:
        workload = with_variants(run, manifest, workload, clusters, size)
    if not for_estimate and _has_finished(run, manifest, workload):
        return attrs.evolve(workload, has_finished=True)
    return attrs.evolve(workload, is_suspended=True) if _is_suspended(manifest) else workload


def _size(run: Run, manifest: Manifest, *, for_estimate: bool) -> Workload:
    def check(answer: object) -> Workload:
        return check_type(answer, Workload)

    try:
        answer = run.ask_first(
            "interpret_workload", check, manifest=manifest, for_estimate=for_estimate
        )
        workload = answer[1] if answer else _UNKNOWN
        for link in run.profile.links["amend_workload"] if answer else ():
            workload = run.call(link, check, manifest=manifest, workload=workload) or workload
    except PluginError as error:
        if not isinstance(cause := error.__cause__, InputError):
            raise
        located = str(cause).startswith(str(manifest.error("", "")))
        raise (cause if located else manifest.error("", str(cause))) from None
    return workload


def _is_suspended(manifest: Manifest) -> bool:
    """By the fields that operators have in common. What Kueue manages, it resumes in the member."""
    spec = manifest.raw.get("spec")
    parts = [spec, spec.get("runPolicy"), spec.get("job")] if isinstance(spec, dict) else []
    mappings = (each for each in parts if isinstance(each, dict))
    says_so = any(m.get("suspend") is True or m.get("state") == "suspended" for m in mappings)
    says_so |= "kubeflow-resource-stopped" in manifest.at("metadata.annotations")
    return says_so and "kueue.x-k8s.io/queue-name" not in manifest.labels


def _has_finished(run: Run, manifest: Manifest, workload: Workload) -> bool:
    """By its own status, which outlasts the members' statuses in its binding."""
    status, generation = manifest.child("status"), manifest.child("metadata").raw.get("generation")
    if not status or status.raw.get("observedGeneration", generation) != generation:
        return False
    resource = ObjectReference(
        manifest.api_version, manifest.kind, manifest.name, manifest.namespace
    )
    binding = Binding(binding_name(resource), resource.namespace, resource, workload)
    pods = max(sum(each.replicas for each in workload.components), workload.replicas, 1)
    answer = run.ask_first(
        "count_finished_pods", check_count, binding=binding, status=status, placed=pods
    )
    return answer is not None and answer[1] >= pods
