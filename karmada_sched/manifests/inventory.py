"""Sorts the objects of the input by what they are."""

from __future__ import annotations

from collections.abc import Collection, Iterable

import attrs

from karmada_sched.errors import suggest
from karmada_sched.manifests.override_policy import Override
from karmada_sched.manifests.policies import Policy
from karmada_sched.manifests.spelling import check_type_names
from karmada_sched.model.binding import BINDING_KINDS, ObjectReference, qualified
from karmada_sched.model.cluster import Cluster
from karmada_sched.model.federated_quota import FederatedQuota
from karmada_sched.model.fields import Manifest

_CLUSTER_SCOPED = frozenset(
    """APIService CSIDriver CSINode CertificateSigningRequest ClusterOverridePolicy
    ClusterPropagationPolicy ClusterResourceBinding ClusterRole ClusterRoleBinding
    CustomResourceDefinition DeviceClass FlowSchema GatewayClass IngressClass
    MutatingWebhookConfiguration Namespace Node PersistentVolume PriorityClass
    PriorityLevelConfiguration RuntimeClass StorageClass ValidatingAdmissionPolicy
    ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration VolumeAttachment""".split()
)
_GROUP_OF_KIND = {
    "Cluster": "cluster.karmada.io",
    "PropagationPolicy": "policy.karmada.io",
    "ClusterPropagationPolicy": "policy.karmada.io",
    "FederatedResourceQuota": "policy.karmada.io",
    "OverridePolicy": "policy.karmada.io",
    "ClusterOverridePolicy": "policy.karmada.io",
    "ResourceBinding": "work.karmada.io",
    "ClusterResourceBinding": "work.karmada.io",
    "Work": "work.karmada.io",
}
_CLUSTER = ("cluster.karmada.io", "Cluster")
Identity = tuple[str, str, str]
"""An object's group, its kind, and its name with the namespace that it is written with."""


@attrs.define
class Inventory:
    """Everything that was given with ``-f``."""

    clusters: list[Cluster] = attrs.field(factory=list)
    policies: list[Policy] = attrs.field(factory=list)
    overrides: dict[str, Override] = attrs.field(factory=dict)
    subjects: list[tuple[ObjectReference, Manifest]] = attrs.field(factory=list)
    """Bindings, and resources that may get one, in the order given."""
    priorities: dict[str, int] = attrs.field(factory=dict)
    """The value of each PriorityClass."""
    quotas: list[FederatedQuota] = attrs.field(factory=list)
    others: list[Manifest] = attrs.field(factory=list)
    """All objects, for the plugins that declare their kinds. Of namesakes, the later counts."""

    @classmethod
    def of(cls, manifests: Iterable[Manifest], namespace: str = "default") -> Inventory:
        """Sort objects. One that is given twice counts once, in its later form.

        :param namespace: That of the namespaced objects which name none.
        """
        inventory = cls()
        for reference, manifest in _distinct(manifests, namespace):
            inventory._add(reference, manifest)
        return inventory

    def fall_back_on(self, other: Inventory) -> None:
        """Add all but the workloads and bindings of `other` that have no namesake here."""
        stored_clusters = {each.name: each for each in other.others if is_cluster(each)}
        applied = [
            Cluster.read(applied_over(stored_clusters.get(each.name), each))
            for each in self.others
            if is_cluster(each)
        ]
        clusters = other.clusters + self.clusters + applied
        self.clusters = list({each.name: each for each in clusters}.values())
        self.policies = list({str(each): each for each in other.policies + self.policies}.values())
        self.overrides = other.overrides | self.overrides
        self.others = other.others + self.others
        self.priorities = other.priorities | self.priorities
        stored = {str(each): each for each in other.quotas}
        # A quota's manifest shows new limits, but seldom the usage.
        given = {
            str(each): attrs.evolve(each, used=each.used or stored.get(str(each), each).used)
            for each in self.quotas
        }
        self.quotas = list((stored | given).values())

    def clusters_without_status(self) -> set[str]:
        """The names of those that have none in any version."""
        clusters = list(filter(is_cluster, self.others))
        return {each.name for each in clusters} - {c.name for c in clusters if c.child("status")}

    def without(self, deleted: Collection[Identity]) -> Inventory:
        """The same, less some objects."""
        if not deleted:
            return self
        return Inventory.of(each for each in self.others if identity(each) not in deleted)

    def add_bindings_of(self, other: Inventory) -> None:
        """Put those that have no namesake here first: they are older."""
        own = {str(reference) for reference, each in self.subjects if is_binding(each)}
        self.subjects[:0] = (
            (reference, each)
            for reference, each in other.subjects
            if is_binding(each) and str(reference) not in own
        )

    def _add(self, reference: ObjectReference, manifest: Manifest) -> None:
        kind, group = manifest.kind, manifest.group
        self.others.append(manifest)
        if _GROUP_OF_KIND.get(kind) != group:
            _warn_if_misspelt(manifest)
            if (group, kind) == ("scheduling.k8s.io", "PriorityClass"):
                self.priorities[manifest.name] = manifest.integer("value", 0)
            self.subjects.append((reference, manifest))
        elif kind == "Cluster":
            self.clusters.append(Cluster.read(manifest))
        elif kind.endswith("PropagationPolicy"):
            self.policies.append(Policy.read(manifest))
        elif kind.endswith("OverridePolicy"):
            override = Override.read(manifest)
            self.overrides[override.name] = override
        elif kind == "FederatedResourceQuota":
            self.quotas.append(FederatedQuota.read(manifest))
        elif kind in BINDING_KINDS:
            if not manifest.api_version.endswith("/v1alpha2"):
                raise manifest.error("apiVersion", "only work.karmada.io/v1alpha2 is supported")
            self.subjects.append((reference, manifest))


def is_binding(manifest: Manifest) -> bool:
    """Whether it is one of Karmada's two kinds of binding."""
    return manifest.kind in BINDING_KINDS and manifest.group == "work.karmada.io"


def is_cluster(manifest: Manifest) -> bool:
    """Whether it is Karmada's Cluster."""
    return (manifest.group, manifest.kind) == _CLUSTER


def identity(manifest: Manifest) -> Identity:
    """The same for two versions of an object, whichever files they are in."""
    is_global = manifest.kind in _CLUSTER_SCOPED or is_cluster(manifest)
    name = qualified("" if is_global else manifest.namespace, manifest.name)
    return manifest.group, manifest.kind, name


def applied_over(stored: Manifest | None, cluster: Manifest) -> Manifest:
    """A Cluster that is written without a status keeps what Karmada has put on the stored one."""
    if stored is None or cluster.child("status") or not stored.child("status"):
        return cluster
    old, new = stored.child("spec"), cluster.child("spec")
    taints = {
        (each.text("key"), each.text("effect")): each.raw
        for each in old.children("taints")
        if each.text("key").startswith("cluster.karmada.io/")
    } | {(each.text("key"), each.text("effect")): each.raw for each in new.children("taints")}
    spec = {
        "resourceModels": old.raw.get("resourceModels"),
        **new.raw,
        "taints": [*taints.values()],
    }
    return cluster.replace({**cluster.raw, "spec": spec, "status": stored.raw["status"]})


def _warn_if_misspelt(manifest: Manifest) -> None:
    kinds = [kind for kind, group in _GROUP_OF_KIND.items() if group == manifest.group]
    if kinds:
        manifest.warn("kind", f"is not a kind that scheduling uses{suggest(manifest.kind, kinds)}")
    elif manifest.kind in _GROUP_OF_KIND and "karmada" in manifest.api_version:
        manifest.warn("apiVersion", f"is not in the group {_GROUP_OF_KIND[manifest.kind]}")


def _distinct(
    manifests: Iterable[Manifest], namespace: str
) -> Iterable[tuple[ObjectReference, Manifest]]:
    objects = []
    for manifest in manifests:
        manifest.required_text("apiVersion")
        check_type_names(manifest)
        if (manifest.group, manifest.kind) == ("", "Node"):
            raise manifest.error("", "is part of a member's dump; give it with --member NAME=PATH")
        if manifest.group not in ("kustomize.config.k8s.io", "karmada-sched"):
            objects.append(manifest)
        else:
            manifest.warn("", "is no resource, and is passed over")
    scoped = {
        (each.child("spec").text("group"), each.at("spec.names").text("kind"))
        for each in objects
        if each.kind == "CustomResourceDefinition" and each.child("spec").text("scope") == "Cluster"
    } | {_CLUSTER}
    found: dict[tuple[str, str, str], tuple[ObjectReference, Manifest]] = {}
    for given in objects:
        manifest = _named(given, len(found))
        is_global = manifest.kind in _CLUSTER_SCOPED or (manifest.group, manifest.kind) in scoped
        metadata = manifest.child("metadata")
        if not is_global and not metadata.text("namespace") and namespace != "default":
            placed = {**metadata.raw, "namespace": namespace}
            manifest = manifest.replace({**manifest.raw, "metadata": placed})
        reference = ObjectReference(
            manifest.api_version,
            manifest.kind,
            manifest.name,
            "" if is_global else manifest.namespace,
            manifest.child("metadata").text("uid"),
        )
        key = (manifest.group, manifest.kind, str(reference))
        if key in found and is_cluster(manifest) and _has_one_status(found[key][1], manifest):
            # One is a dump of the control plane, and the other is to be applied to it.
            manifest = applied_over(*sorted((found[key][1], manifest), key=_lacks_status))
        elif key in found and found[key][1].raw != manifest.raw:
            earlier = found[key][1].source or "the input"
            manifest.warn("", f"is given twice, differing from {earlier}; the later one counts")
        found[key] = reference, manifest
    return found.values()


def _lacks_status(manifest: Manifest) -> bool:
    return not manifest.child("status")


def _has_one_status(one: Manifest, other: Manifest) -> bool:
    return _lacks_status(one) != _lacks_status(other)


def _named(manifest: Manifest, position: int) -> Manifest:
    """Give a ``generateName`` object a name, as the API server would, but a repeatable one."""
    metadata = manifest.child("metadata")
    if metadata.text("name") or not (prefix := metadata.text("generateName")):
        return manifest
    return manifest.replace(
        {**manifest.raw, "metadata": {**metadata.raw, "name": f"{prefix}{position:05}"}}
    )
