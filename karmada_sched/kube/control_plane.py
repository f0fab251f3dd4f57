"""What is read from a Karmada control plane: once by commands, and all the time by servers."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial

from karmada_sched.errors import InputError
from karmada_sched.formats.pruning import why_pruned
from karmada_sched.formats.salvage import cautious_quota, left_as_it_is
from karmada_sched.kube import resources
from karmada_sched.kube.api import Api, ApiError
from karmada_sched.kube.kubeconfig import Access
from karmada_sched.kube.listing import Collection
from karmada_sched.kube.watch import Watch
from karmada_sched.manifests.override_policy import Override
from karmada_sched.manifests.policies import Policy
from karmada_sched.model.binding import BINDING_KINDS, Binding
from karmada_sched.model.cluster import Cluster
from karmada_sched.model.federated_quota import FederatedQuota
from karmada_sched.model.fields import Manifest, Warn
from karmada_sched.model.objects import GroupKind, ObjectKind

_log = logging.getLogger(__name__)
_WATCHED_PATHS = (
    *(f"metadata.{key}" for key in ("uid", "generation", "labels", "annotations")),
    "metadata.deletionTimestamp",
    "spec",
    "status",
)
_BINDINGS = (resources.BINDINGS, resources.CLUSTER_BINDINGS)
_BESIDE_CLUSTERS = (
    resources.POLICIES,
    resources.CLUSTER_POLICIES,
    resources.FEDERATED_QUOTAS,
    resources.PRIORITY_CLASSES,
)
_READERS: Mapping[GroupKind, Callable[[Manifest], object]] = {
    resources.CLUSTERS.group_kind: Cluster.read,
    resources.BINDINGS.group_kind: Binding.read,
    resources.CLUSTER_BINDINGS.group_kind: Binding.read,
    resources.POLICIES.group_kind: Policy.read,
    resources.CLUSTER_POLICIES.group_kind: Policy.read,
    resources.OVERRIDES.group_kind: Override.read,
    resources.CLUSTER_OVERRIDES.group_kind: Override.read,
    resources.FEDERATED_QUOTAS.group_kind: FederatedQuota.read,
}


def read_control_plane(
    kubeconfig: str,
    warn: Warn,
    declared: Iterable[ObjectKind],
    *,
    clusters_only: bool,
    with_bindings: bool = False,
) -> Iterator[Manifest]:
    """Its Clusters, policies, quotas and priority classes, and the kinds that plugins declare.

    Only the Clusters and the bindings must be readable.
    """
    api = Api(Access(kubeconfig))
    required = (resources.CLUSTERS, *(_BINDINGS if with_bindings else ()))
    known = (*required, *(() if clusters_only else _BESIDE_CLUSTERS))
    overrides = (resources.OVERRIDES, resources.CLUSTER_OVERRIDES)
    for collection in (
        *(Collection(api, each, warn=warn) for each in (*known, *overrides)),
        *(declared_collection(api, each, warn) for each in declared),
    ):
        resource = collection.resource
        try:
            for each in filter(None, map(_usable, collection)):
                yield Manifest(each.raw, kubeconfig, warn)
        except ApiError as error:
            problem = f"{kubeconfig}: cannot list {resource.plural or resource.kind}: {error}"
            if resource in required or not (error.is_forbidden or error.is_not_found):
                raise InputError(problem) from None
            if error.is_forbidden or resource in known:
                warn(problem)


def _usable(manifest: Manifest) -> Manifest | None:
    """The object, or what stands in for a malformed one as it does in a server."""
    try:
        if read := _READERS.get((manifest.group, manifest.kind)):
            read(manifest)
        if not (manifest.kind in BINDING_KINDS and why_pruned(manifest.raw)):
            return manifest
    except InputError as error:
        manifest.pass_over(error)
    if manifest.kind in BINDING_KINDS:
        return left_as_it_is(manifest)
    if manifest.kind == resources.FEDERATED_QUOTAS.kind:
        return cautious_quota(manifest)[0]
    if manifest.kind == resources.CLUSTERS.kind:  # one that serves no API takes no more
        return manifest.replace({**manifest.raw, "spec": None, "status": None})
    return None


def declared_collection(api: Api, kind: ObjectKind, warn: Warn = _log.warning) -> Collection:
    """The objects of a kind that a plugin has declared."""
    resource = resources.Resource(kind.api_version, kind.kind, "")
    return Collection(api, resource, kind.paths, warn=warn)


def watch_declared(
    api: Api,
    kinds: Iterable[ObjectKind],
    on_change: Callable[[GroupKind, str, Manifest | None], object],
) -> list[Watch]:
    """Watches of the kinds that plugins have declared. One that cannot be read counts as empty."""
    return [
        Watch(declared_collection(api, each), partial(on_change, each.group_kind), optional=True)
        for each in kinds
    ]


def watch_control_plane(
    api: Api,
    kinds: Iterable[resources.Resource],
    on_change: Callable[[str, str, Manifest | None], object],
    paths: Iterable[str] = _WATCHED_PATHS,
) -> list[Watch]:
    """Watches that give `on_change` an object's kind, its key and the object itself.

    A control plane may well have no FederatedResourceQuotas, or not let us see them.
    """
    return [
        Watch(
            Collection(api, each, paths),
            partial(on_change, each.kind),
            optional=each is resources.FEDERATED_QUOTAS,
        )
        for each in kinds
    ]
