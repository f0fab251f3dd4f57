"""What is read from a Karmada control plane: once by commands, and all the time by servers."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from karmada_sched.errors import InputError
from karmada_sched.kube import resources
from karmada_sched.kube.api import Api, ApiError
from karmada_sched.kube.kubeconfig import Access
from karmada_sched.kube.listing import Collection
from karmada_sched.kube.watch import Watch
from karmada_sched.model.fields import Manifest, Warn
from karmada_sched.model.objects import GroupKind, ObjectKind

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
        *(Collection(api, each) for each in (*known, *overrides)),
        *(declared_collection(api, each) for each in declared),
    ):
        resource = collection.resource
        try:
            yield from (Manifest(each.raw, kubeconfig, warn) for each in collection)
        except ApiError as error:
            problem = f"{kubeconfig}: cannot list {resource.plural or resource.kind}: {error}"
            if resource in required or not (error.is_forbidden or error.is_not_found):
                raise InputError(problem) from None
            if error.is_forbidden or resource in known:
                warn(problem)


def declared_collection(api: Api, kind: ObjectKind) -> Collection:
    """The objects of a kind that a plugin has declared."""
    return Collection(api, resources.Resource(kind.api_version, kind.kind, ""), kind.paths)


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
