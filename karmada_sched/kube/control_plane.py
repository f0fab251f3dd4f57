"""What offline commands read from a Karmada control plane."""

from collections.abc import Iterator

from karmada_sched.errors import InputError
from karmada_sched.kube import resources
from karmada_sched.kube.api import Api, ApiError
from karmada_sched.kube.credentials import Access
from karmada_sched.kube.listing import Collection
from karmada_sched.model.fields import Manifest, Warn

_BESIDE_CLUSTERS = (
    resources.POLICIES,
    resources.CLUSTER_POLICIES,
    resources.FEDERATED_QUOTAS,
    resources.PRIORITY_CLASSES,
)


def read_control_plane(kubeconfig: str, warn: Warn, *, clusters_only: bool) -> Iterator[Manifest]:
    """Its Clusters, policies, quotas and priority classes. Only the Clusters must be readable."""
    api = Api(Access(kubeconfig))
    for resource in (resources.CLUSTERS, *(() if clusters_only else _BESIDE_CLUSTERS)):
        try:
            yield from (Manifest(each.raw, kubeconfig, warn) for each in Collection(api, resource))
        except ApiError as error:
            problem = f"{kubeconfig}: cannot list {resource.plural}: {error}"
            if resource is resources.CLUSTERS or not (error.is_forbidden or error.is_not_found):
                raise InputError(problem) from None
            warn(problem)
