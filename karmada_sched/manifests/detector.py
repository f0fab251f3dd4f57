"""From the inventory to bindings, as Karmada's resource detector would make them."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial

import attrs

from karmada_sched.errors import PluginError
from karmada_sched.framework.profile import Run
from karmada_sched.manifests.binder import binding_name, build_binding, with_rules_of
from karmada_sched.manifests.interpreting import interpret
from karmada_sched.manifests.inventory import Identity, Inventory, identity, is_binding
from karmada_sched.manifests.policies import Policy, PolicyIndex, claiming_policy
from karmada_sched.manifests.scaling import Minimum, Minimums, scale_of, with_replicas
from karmada_sched.manifests.spelling import meant_as
from karmada_sched.manifests.unsized import NotSized, asks_for_resources, installs_others
from karmada_sched.model.binding import DEFAULT_SCHEDULER, Binding, ObjectReference, qualified
from karmada_sched.model.cluster_columns import ClusterColumns
from karmada_sched.model.fields import EMPTY, Manifest
from karmada_sched.model.objects import GroupKind, Objects, Read
from karmada_sched.model.placement import Placement, Strategy
from karmada_sched.model.workload import Workload

_RESERVED_NAMESPACES = ("karmada-system", "karmada-cluster")
_RESERVED_PREFIXES = ("karmada-es-", "kube-")


@attrs.frozen
class Subject:
    """A binding to decide on."""

    binding: Binding
    warnings: tuple[str, ...] = ()
    fault: PluginError | None = None
    """An interpreter's failure, which leaves the binding without sizes."""
    stored: Binding | None = None
    """The binding that was given, if its resource was given too and has updated it."""
    not_sized: NotSized | None = None
    source: Manifest = attrs.field(kw_only=True)
    """Its resource if that was given, and else the binding itself."""
    policy: Policy | None = attrs.field(default=None, kw_only=True)
    minimum: Minimum | None = attrs.field(default=None, kw_only=True)
    """An autoscaler's, if that has raised its replicas or may raise those of a cluster."""
    has_new_template: bool | None = attrs.field(default=None, kw_only=True)
    """Whether its pod templates differ from their last version; ``None`` if that is not known."""
    unchanged_on: frozenset[str] = attrs.field(default=frozenset(), kw_only=True)
    """With a new template, those of its clusters where overrides leave its pods as they are."""
    is_deleted: bool = attrs.field(default=False, kw_only=True)


@attrs.frozen
class Detector:
    """Matches resources with policies and interprets them."""

    inventory: Inventory
    run_for: Callable[[str], Run]
    preemption: bool = True
    read_by_plugins: Collection[GroupKind] = ()
    """Kinds that workloads refer to, such as runtimes. Their pod templates run nothing."""
    keeps_rules: bool = False
    """Whether a resource that no policy selects goes on under the rules of its binding."""
    clusters: ClusterColumns = attrs.field(factory=ClusterColumns)
    last_applied: Mapping[Identity, Manifest] = attrs.field(factory=dict)
    counts_daemons: bool = False
    """Whether the caller allows for the pods that an object runs on each node."""
    _policies: PolicyIndex = attrs.field(init=False)
    _autoscalers: Minimums = attrs.field(init=False)

    @_autoscalers.default
    def _index_autoscalers(self) -> Minimums:
        return Minimums(self.inventory.others)

    @_policies.default
    def _index_policies(self) -> PolicyIndex:
        return PolicyIndex(self.inventory.policies)

    def subjects(self, *, need_policy: bool) -> list[Subject]:
        """The bindings, in input order. A resource updates its binding if both are given."""
        given = {str(ref): each for ref, each in self.inventory.subjects if is_binding(each)}
        subjects: dict[str, Subject] = {}
        owners: dict[str, ObjectReference] = {}
        for resource, manifest in self.inventory.subjects:
            if is_binding(manifest):
                if str(resource) not in subjects:
                    subjects[str(resource)] = self._given(manifest)
                continue
            key = qualified(resource.namespace, binding_name(resource))
            if subject := self._detect(resource, manifest, given.get(key), need_policy):
                if (owner := owners.setdefault(key, resource)) is not resource:
                    raise manifest.error(
                        "", f"its binding would be {key}, as for the {owner.api_version} one"
                    )
                subjects[key] = subject
        return list(subjects.values())

    def _given(self, manifest: Manifest) -> Subject:
        binding = Binding.read(manifest)
        not_sized = (
            self._overridden(binding.resource, [(binding.resource, {})]) if binding.demand else None
        )
        if not_sized:
            manifest.warn("", f"is not sized: {not_sized.reason}")
        minimum = self._autoscalers.minimum_of(binding.resource) if binding.has_replicas else None
        if minimum and minimum.is_for_each_cluster and binding.is_divided:
            return Subject(binding, not_sized=not_sized, source=manifest, minimum=minimum)
        if minimum and minimum.raises(binding.replicas):
            raised = Binding.read(with_replicas(manifest, minimum.replicas))
            return Subject(raised, (), None, binding, not_sized, source=manifest, minimum=minimum)
        return Subject(binding, not_sized=not_sized, source=manifest)

    def _detect(
        self,
        resource: ObjectReference,
        manifest: Manifest,
        existing: Manifest | None,
        need_policy: bool,
    ) -> Subject | None:
        annotations = (existing or manifest).child("metadata").text_map("annotations")
        policy = claiming_policy(
            self._policies,
            resource,
            manifest.labels,
            annotations,
            preemption=self.preemption,
        )
        kept = existing if self.keeps_rules and not policy else None
        if need_policy and not policy:
            self._warn_of_near_miss(resource, manifest)
        run = self.run_for(_scheduler_name(policy.manifest if policy else kept))
        reads: set[Read] = set()
        run.objects, fault = run.objects.noting_reads(reads), None
        stored = Binding.read(existing) if existing else None
        size = partial(interpret, run, clusters=self.clusters, for_estimate=not need_policy)
        try:
            workload, minimum = size(manifest), None
            if workload.is_scalable:
                rules = (policy.manifest if policy else kept) if need_policy else None
                replicas = self._replicas_once_applied(manifest, workload, stored)
                replicas = self._scaled_back(resource, replicas, stored)
                replicas, minimum = self._autoscaled(resource, workload, replicas, rules)
                if replicas != scale_of(workload):
                    workload = size(with_replicas(manifest, replicas))
        except PluginError as error:
            workload, minimum, fault = Workload(), None, error
        not_sized = (
            None
            if fault
            else self._why_not_sized(
                resource, manifest, workload, _objects_read(run.objects, reads)
            )
        )
        if need_policy and not kept and (problem := _why_not_propagated(resource, policy)):
            # Objects without pods come along with most inputs, and matter only if they are all.
            has_pods = fault or not_sized or workload != Workload()
            if policy or has_pods or len(self.inventory.subjects) == 1:
                manifest.warn("", problem)
            return None
        if workload.has_finished and not existing:  # applying a manifest drops its status
            workload = attrs.evolve(workload, has_finished=False)
        old = existing.raw if existing else EMPTY
        built = build_binding(manifest, resource, workload, policy, old, self.inventory.priorities)
        if kept:
            built = with_rules_of(built, kept)
        binding = attrs.evolve(
            Binding.read(built, workload), labels=manifest.labels, labels_are_known=True
        )
        if not existing and not resource.uid:  # a stored one would have a uid, at random
            binding = attrs.evolve(
                binding, tie_breaker=str(uuid.uuid5(uuid.NAMESPACE_URL, ascii(binding.key)))
            )
        if not_sized:
            manifest.warn("", f"is not sized: {not_sized.reason}")
        warnings = tuple(run.warnings)
        return Subject(
            binding,
            warnings,
            fault,
            stored,
            not_sized,
            source=manifest,
            policy=policy,
            minimum=minimum,
        )

    def _replicas_once_applied(
        self, manifest: Manifest, workload: Workload, stored: Binding | None
    ) -> int:
        """kubectl leaves alone a field that a manifest lacks, unless its last version had it."""
        if "replicas" in manifest.child("spec") or not (stored and stored.demand):
            return scale_of(workload)
        running, last = scale_of(stored.workload), self.last_applied.get(identity(manifest))
        if last and "replicas" in last.child("spec"):
            if running > (default := scale_of(workload)):
                problem = f"is taken out, so applying it scales from {running} down to {default}"
                manifest.warn("spec.replicas", problem)
            return scale_of(workload)
        return running

    def _scaled_back(self, resource: ObjectReference, replicas: int, stored: Binding | None) -> int:
        """The load has not changed, so a FederatedHPA soon returns to the number that runs."""
        minimum = self._autoscalers.minimum_of(resource)
        if replicas and stored and stored.demand and minimum and not minimum.is_for_each_cluster:
            return max(replicas, scale_of(stored.workload))
        return replicas

    def _autoscaled(
        self, resource: ObjectReference, workload: Workload, replicas: int, rules: Manifest | None
    ) -> tuple[int, Minimum | None]:
        if (minimum := self._autoscalers.minimum_of(resource)) is None:
            return replicas, None
        placement = Placement.read(rules.at("spec.placement")) if rules else Placement()
        is_divided = placement.strategy is not Strategy.DUPLICATED and not workload.components
        if minimum.is_for_each_cluster and is_divided and replicas:
            return replicas, minimum  # Karmada divides the replicas as they are written
        return (minimum.replicas, minimum) if minimum.raises(replicas) else (replicas, None)

    def _why_not_sized(
        self,
        resource: ObjectReference,
        manifest: Manifest,
        workload: Workload,
        referred_to: Iterable[tuple[ObjectReference, Mapping[str, str]]],
    ) -> NotSized | None:
        if workload == Workload():
            if installs_others(manifest):
                return NotSized(
                    resource,
                    f"this {resource.kind} installs pods that nobody has counted; "
                    "give its rendered manifests instead",
                )
            if workload.on_each_node and self.counts_daemons:
                return self._overridden(resource, [(resource, manifest.labels)])
            is_referred_to = (resource.group, resource.kind) in self.read_by_plugins
            if is_referred_to or not asks_for_resources(manifest):
                return None
            return NotSized(
                resource,
                f"no interpreter counts the pods of this {resource.kind}, so it is copied whole "
                "and takes no room; the interpret_workload hook can size it",
            )
        if not self.inventory.overrides:
            return None
        return self._overridden(resource, [*referred_to])

    def _overridden(
        self,
        resource: ObjectReference,
        sources: Sequence[tuple[ObjectReference, Mapping[str, str]]],
    ) -> NotSized | None:
        """Whether an override that cannot be applied here changes where the sizes come from."""
        for each in self.inventory.overrides.values():
            for source, labels in sources if each.sized_path else ():
                if each.selects(source, labels):
                    of = "" if source is resource else f" of {source.kind} {source}"
                    return NotSized(
                        resource, f"{each.name} changes {each.sized_path}{of} after the decision"
                    )
        return None

    def _warn_of_near_miss(self, resource: ObjectReference, manifest: Manifest) -> None:
        selected = self._policies.selected_types
        if (resource.api_version, resource.kind) in selected:
            return
        for api_version, kind in sorted(selected):
            if kind == resource.kind or meant_as(resource.kind, [kind]):
                given = f"{resource.api_version} {resource.kind}"
                manifest.warn("", f"a policy selects {api_version} {kind}, but this is {given}")


def _objects_read(
    objects: Objects, reads: Iterable[Read]
) -> Iterator[tuple[ObjectReference, Mapping[str, str]]]:
    """Each with its labels."""
    for kind, wanted in reads:
        # Overrides of claims and volumes are applied, so they leave nothing unsized.
        is_storage = kind in (("", "PersistentVolumeClaim"), ("", "PersistentVolume"))
        found = {} if is_storage or kind[0] == "policy.karmada.io" else objects.by_key(kind)
        for key in found if wanted is None else found.keys() & {wanted}:
            each, namespace = found[key], key.rpartition("/")[0]
            yield ObjectReference(each.api_version, each.kind, each.name, namespace), each.labels


def _scheduler_name(rules: Manifest | None) -> str:
    """That of a policy or a binding."""
    return (
        rules.child("spec").text("schedulerName", DEFAULT_SCHEDULER) if rules else DEFAULT_SCHEDULER
    )


def _why_not_propagated(resource: ObjectReference, policy: Policy | None) -> str:
    is_namespace = (resource.api_version, resource.kind) == ("v1", "Namespace")
    namespace = resource.name if is_namespace else resource.namespace
    if namespace in _RESERVED_NAMESPACES or namespace.startswith(_RESERVED_PREFIXES):
        return f"Karmada never propagates from the namespace {namespace}, so it is not scheduled"
    return "" if policy else "no policy selects it, so it is not scheduled"
