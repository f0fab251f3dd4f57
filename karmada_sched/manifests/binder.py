"""The binding that Karmada's controllers make from a resource and its policy."""

import copy
import uuid
from collections.abc import Mapping
from typing import Any

from karmada_sched.errors import brief
from karmada_sched.manifests.policies import Policy
from karmada_sched.model.binding import BINDING_API_VERSION, DEFAULT_SCHEDULER, ObjectReference
from karmada_sched.model.fields import Fields, Json, Manifest
from karmada_sched.model.workload import Workload, without_empty

_COPIED = ("propagateDeps", "preserveResourcesOnDeletion")
_FROM_POLICY = (
    *_COPIED,
    *("placement", "schedulerName", "conflictResolution", "failover", "suspension"),
    *("schedulePriority", "workloadAffinityGroups"),
)
_CLAIM_PREFIXES = ("propagationpolicy.karmada.io/", "clusterpropagationpolicy.karmada.io/")
_KEPT_ON_UPDATE = ("clusters", "gracefulEvictionTasks", "requiredBy", "rescheduleTriggeredAt")


def binding_name(resource: ObjectReference) -> str:
    """The name that Karmada gives a resource's binding."""
    return f"{resource.name.replace(':', '.')}-{resource.kind}".lower()


def build_binding(
    manifest: Manifest,
    resource: ObjectReference,
    workload: Workload,
    policy: Policy | None,
    existing: Json,
    priorities: Mapping[str, int],
) -> Manifest:
    """The binding for a resource. If it has an `existing` one, that is updated."""
    old = Fields(existing)
    reference = without_empty(
        apiVersion=resource.api_version,
        kind=resource.kind,
        namespace=resource.namespace,
        name=resource.name,
        uid=resource.uid or old.at("spec.resource").text("uid"),
        resourceVersion=manifest.child("metadata").raw.get("resourceVersion"),
    )
    spec = {"resource": reference, **workload.to_manifest(resource.namespace)}
    spec |= {key: value for key, value in old.child("spec").raw.items() if key in _KEPT_ON_UPDATE}
    metadata = dict(old.child("metadata").raw)
    metadata |= without_empty(name=binding_name(resource), namespace=resource.namespace)
    if "uid" in reference:
        owner = {key: reference[key] for key in ("apiVersion", "kind", "name", "uid")}
        metadata["ownerReferences"] = [owner | {"controller": True, "blockOwnerDeletion": True}]
    if policy:
        spec |= _from_policy(policy.manifest.child("spec"), manifest.labels, priorities)
        metadata |= _claimed(old.child("metadata"), policy)
    if old.at("spec.suspension").flag("scheduling"):
        spec["suspension"] = spec.get("suspension", {}) | {"scheduling": True}
    kind = "ResourceBinding" if resource.namespace else "ClusterResourceBinding"
    built = {"apiVersion": BINDING_API_VERSION, "kind": kind, "metadata": metadata, "spec": spec}
    # No warnings: the resource and the policy have had theirs.
    return Manifest(built | without_empty(status=existing.get("status")), manifest.source)


def with_rules_of(binding: Manifest, existing: Manifest) -> Manifest:
    """A binding that was built without a policy, under the rules of the `existing` one."""
    rules = {key: value for key, value in existing.child("spec").raw.items() if key in _FROM_POLICY}
    return Manifest({**binding.raw, "spec": {**binding.raw["spec"], **rules}}, existing.source)


def with_policy(
    binding: Manifest,
    policy: Policy,
    labels: Mapping[str, str] | None,
    priorities: Mapping[str, int],
) -> Manifest:
    """A binding under a new or changed policy. What cannot be worked out stays as it is.

    :param labels: Those of its resource, if they are known.
    """
    old, rules = binding.child("spec"), policy.manifest.child("spec")
    kept = set() if labels is not None else {"workloadAffinityGroups"}
    if rules.child("schedulePriority").text("priorityClassName") not in ("", *priorities):
        kept.add("schedulePriority")
        rules = Fields({**rules.raw, "schedulePriority": None})
    spec = {key: value for key, value in old.raw.items() if key in kept or key not in _FROM_POLICY}
    spec = _from_policy(rules, labels or {}, priorities) | spec
    if old.child("suspension").flag("scheduling"):
        spec["suspension"] = spec.get("suspension", {}) | {"scheduling": True}
    metadata = {**binding.child("metadata").raw, **_claimed(binding.child("metadata"), policy)}
    return Manifest({**binding.raw, "metadata": metadata, "spec": spec})


def _claimed(metadata: Fields, policy: Policy) -> dict[str, Any]:
    def unclaimed(key: str) -> dict[str, str]:
        return {
            k: v for k, v in metadata.text_map(key).items() if not k.startswith(_CLAIM_PREFIXES)
        }

    label = f"{policy.prefix}/permanent-id"
    # A policy that was never stored has no id yet. A derived one keeps the output repeatable.
    identity = policy.manifest.labels.get(label) or str(
        uuid.uuid5(uuid.NAMESPACE_URL, ascii(str(policy)))
    )
    return {
        "annotations": unclaimed("annotations") | policy.claim,
        "labels": unclaimed("labels") | {label: identity},
    }


def _from_policy(
    spec: Fields, labels: Mapping[str, str], priorities: Mapping[str, int]
) -> dict[str, Any]:
    rules = spec.at("placement.workloadAffinity")
    keys = {
        f"{kind}Group": rules.child(kind).text("groupByLabelKey")
        for kind in ("affinity", "antiAffinity")
    }
    return {
        "placement": _defaulted_placement(spec.child("placement")),
        "schedulerName": spec.text("schedulerName", DEFAULT_SCHEDULER),
        "conflictResolution": spec.choice("conflictResolution", ("Abort", "Overwrite"), "Abort"),
        **{key: spec.flag(key) for key in _COPIED if key in spec},
        **without_empty(
            failover=_defaulted_failover(spec.child("failover")),
            suspension=dict(spec.child("suspension").raw),
            schedulePriority=_priority(spec.child("schedulePriority"), priorities),
            workloadAffinityGroups={
                group: f"{key}={labels[key]}" for group, key in keys.items() if key in labels
            },
        ),
    }


def _without_nulls(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _without_nulls(each) for key, each in value.items() if each is not None}
    if isinstance(value, list):
        return [_without_nulls(each) for each in value if each is not None]
    return copy.copy(value)


def _defaulted_placement(fields: Fields) -> dict[str, Any]:
    placement: dict[str, Any] = _without_nulls(fields.raw)
    for constraint in placement.get("spreadConstraints", ()):
        if not constraint.get("spreadByField") and not constraint.get("spreadByLabel"):
            constraint["spreadByField"] = "cluster"
        constraint["minGroups"] = constraint.get("minGroups") or 1
    if (scheduling := placement.get("replicaScheduling")) is not None:
        scheduling["replicaSchedulingType"] = scheduling.get("replicaSchedulingType") or "Divided"
        if scheduling["replicaSchedulingType"] == "Divided":
            preference = scheduling.get("replicaDivisionPreference") or "Weighted"
            scheduling["replicaDivisionPreference"] = preference
    return placement


def _defaulted_failover(fields: Fields) -> dict[str, Any]:
    failover: dict[str, Any] = _without_nulls(fields.raw)
    for kind in ("application", "cluster"):
        if kind in fields:
            failover[kind]["purgeMode"] = fields.child(kind).text("purgeMode", "Gracefully")
    if application := failover.get("application"):
        conditions = _without_nulls(fields.at("application.decisionConditions").raw)
        application["decisionConditions"] = {"tolerationSeconds": 300} | conditions
        if application["purgeMode"] == "Gracefully":
            application.setdefault("gracePeriodSeconds", 600)
    return failover


def _priority(fields: Fields, priorities: Mapping[str, int]) -> dict[str, int]:
    name = fields.text("priorityClassName")
    if name and name not in priorities:
        fields.warn(
            "priorityClassName", f"no PriorityClass {brief(name)} is given, so the priority is 0"
        )
    return without_empty(priority=priorities.get(name))
