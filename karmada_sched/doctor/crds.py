"""Whether the control plane serves Karmada's kinds, with the fields that the servers use."""

from collections.abc import Iterator

from karmada_sched.doctor.findings import Finding, Mend, State
from karmada_sched.doctor.mends import Kubectl
from karmada_sched.kube import resources
from karmada_sched.kube.api import Api, ApiError
from karmada_sched.kube.discovery import Discovery
from karmada_sched.kube.resources import Resource, group_path
from karmada_sched.model.fields import Fields

_WRITTEN = (
    "spec.clusters.replicas",
    *(f"spec.gracefulEvictionTasks.{key}" for key in ("producer", "purgeMode")),
    "status.conditions",
    "status.lastScheduledTime",
    "status.schedulerObservedGeneration",
    "status.schedulerObservingAffinityName",
)
_OF_FEATURES = (
    "spec.clusters.components",
    "spec.components",
    "spec.schedulePriority",
    "spec.suspension.scheduling",
    "spec.workloadAffinityGroups",
)
_FIELDS: dict[Resource, tuple[tuple[str, ...], tuple[str, ...]]] = {
    resources.CLUSTERS: ((), ()),
    resources.BINDINGS: (_WRITTEN, _OF_FEATURES),
    resources.CLUSTER_BINDINGS: (_WRITTEN, _OF_FEATURES),
    resources.FEDERATED_QUOTAS: (("status.overall", "status.overallUsed"), ()),
}
"""For each kind, the fields that the servers cannot do without, and those that they can."""


def check_crds(api: Api, kubectl: Kubectl) -> Iterator[Finding]:
    """One finding for each kind."""
    for resource in _FIELDS:
        state, message = _judge(api, resource)
        mend = _mend(resource, kubectl) if state in (State.FAULT, State.WARNING) else None
        yield Finding(f"kind {resource.kind}", state, message, mend)


def _judge(api: Api, resource: Resource) -> tuple[State, str]:
    version, (required, optional) = resource.api_version, _FIELDS[resource]
    try:
        found = Discovery(api).find(*resource.group_kind, version)
    except ApiError as error:
        is_absent = error.is_not_found or error.is_server_error
        return State.FAULT if is_absent else State.UNKNOWN, f"{version}: {error}"
    if found.api_version != version:
        return State.FAULT, f"it is served in {found.api_version}, and not in {version}"
    if not required:
        return State.OK, f"{version} is served"
    try:
        schema = _schema(api, resource)
    except ApiError as error:
        return State.UNKNOWN, f"{version} is served, but its schema cannot be read: {error}"
    if dropped := [path for path in required if not _keeps(schema, path)]:
        return State.FAULT, f"its CRD drops what the servers write: {', '.join(dropped)}"
    if dropped := [path for path in optional if not _keeps(schema, path)]:
        return State.WARNING, f"its CRD is too old for {', '.join(dropped)}"
    return State.OK, f"{version} is served, with every field"


def _schema(api: Api, resource: Resource) -> Fields:
    """From OpenAPI, which any user may read, unlike the CRD itself."""
    document = Fields(api.get(f"/openapi/v3{group_path(resource.api_version)}"))
    schemas = document.at("components.schemas")
    for name in schemas.raw:
        if name.endswith(f".{resource.kind}"):
            return schemas.child(name)
    raise ApiError("it is not published yet")


def _keeps(schema: Fields, path: str) -> bool:
    for key in path.split("."):
        schema = schema.child("items") or schema
        if key not in schema.child("properties"):
            return schema.flag("x-kubernetes-preserve-unknown-fields")
        schema = schema.child("properties").child(key)
    return True


def _mend(resource: Resource, kubectl: Kubectl) -> Mend:
    group, command = resource.group_kind[0], kubectl.direct()
    if resource is resources.CLUSTERS:
        return Mend(
            "Use the kubeconfig of Karmada's API server, and have karmada-aggregated-apiserver "
            "running. To see its state",
            f"{command} describe apiservice v1alpha1.{group}",
        )
    file = f"charts/karmada/_crds/bases/{group.partition('.')[0]}/{group}_{resource.plural}.yaml"
    return Mend(
        "Upgrade Karmada if it is older than v1.19. Then, in its source folder",
        f"{command} apply --server-side --force-conflicts -f {file}",
    )
