"""What a decision writes into a binding, as JSON merge patches."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from karmada_sched.model.binding import HELD_COMPONENTS, PRODUCER, TAINT_MANAGER, Binding, Target
from karmada_sched.model.fields import Fields, Json
from karmada_sched.model.workload import without_empty
from karmada_sched.pipeline.job_split import split_annotation

APPLIED_PLACEMENT = "policy.karmada.io/applied-placement"
SUCCESS_MESSAGE = "Binding has been scheduled successfully."
_TASKS, _SECONDS_OF_A_TASK = "gracefulEvictionTasks", 60
_compact = json.JSONEncoder(separators=(",", ":"), default=str).encode


def merge(original: Json, patch: Json) -> dict[str, Any]:
    """Apply a JSON merge patch, leaving `original` as it is."""
    merged = dict(original)
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        elif isinstance(value, dict):
            merged[key] = merge(merged[key] if isinstance(merged.get(key), dict) else {}, value)
        else:
            merged[key] = value
    return merged


def timestamp(moment: datetime) -> str:
    """A time as Kubernetes writes it."""
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def placement_patch(
    binding: Binding, targets: Sequence[Target], purge_reason: str = ""
) -> dict[str, Any]:
    """Sets ``spec.clusters``, and records which placement they came from."""
    placement = dict(Fields(binding.manifest).at("spec.placement").raw)
    # A set that returns after an eviction is credited with the sizes that it had.
    shares = (*(each.share for each in binding.evictions if not targets), *targets)
    sizes = {share.name: dict(share.components) for share in shares if share.components}
    annotations = {
        APPLIED_PLACEMENT: _compact(placement),
        HELD_COMPONENTS: _compact(sizes) if sizes else None,
        **split_annotation(binding, targets),
    }
    return {
        "metadata": {"annotations": annotations},
        "spec": clusters_patch(binding, targets, purge_reason),
    }


def clusters_patch(
    binding: Binding, targets: Sequence[Target], purge_reason: str = ""
) -> dict[str, Any]:
    """The part of a spec's patch with the clusters, and with the eviction tasks if they change.

    A cluster that is entered loses its task, if that is ours or for a taint. Karmada would
    otherwise hold back its pods, or delete them when the task ends.

    :param purge_reason: If given, each cluster that is left gets a task of ours. Karmada then
        deletes the workload there before it creates it anywhere else.
    """
    old = [dict(each.raw) for each in Fields(binding.manifest).child("spec").children(_TASKS)]
    staying = {each.name for each in targets}
    new = [
        task
        for task in old
        if task.get("fromCluster") not in staying
        or task.get("producer") not in (PRODUCER, TAINT_MANAGER)
    ]
    for left in binding.targets if purge_reason else ():
        if left.name not in staying and all(task.get("fromCluster") != left.name for task in new):
            # Karmada stamps it, by the same clock that it ends it by.
            task = {
                "fromCluster": left.name,
                "purgeMode": "Directly",
                "producer": PRODUCER,
                "reason": purge_reason,
                "gracePeriodSeconds": _SECONDS_OF_A_TASK,
            }
            new.append(task | without_empty(replicas=left.replicas))
    clusters = {"clusters": [target.to_manifest() for target in targets] or None}
    return clusters if new == old else clusters | {_TASKS: new or None}


def status_patch(
    manifest: Json, reason: str, message: str, affinity_name: str, now: datetime
) -> dict[str, Any]:
    """Sets the ``Scheduled`` condition and, on success, what the scheduler has observed."""
    stored = Fields(manifest)
    succeeded, stamp = reason == "Success", timestamp(now)
    condition = {
        "type": "Scheduled",
        "status": str(succeeded),
        "reason": str(reason),
        "message": message,
        "lastTransitionTime": stamp,
    }
    conditions = [dict(each.raw) for each in stored.child("status").children("conditions")]
    old = next((each for each in conditions if each.get("type") == "Scheduled"), None)
    if old is None:
        conditions.append(condition)
    else:
        if old.get("status") == condition["status"] and old.get("lastTransitionTime"):
            del condition["lastTransitionTime"]
        old.update(condition)
    status: dict[str, Any] = {"conditions": conditions}
    if succeeded:
        status["lastScheduledTime"] = stamp
        status["schedulerObservedGeneration"] = stored.child("metadata").raw.get("generation")
        status["schedulerObservingAffinityName"] = affinity_name or None
    return {"status": status}
