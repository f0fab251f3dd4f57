"""Reads the input of one call: files, and the control plane behind them."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import attrs

from karmada_sched.errors import InputError, PluginError
from karmada_sched.library.members import KeptMembers, Sight
from karmada_sched.library.sources import Source, flatten
from karmada_sched.manifests.detector import Detector, Subject
from karmada_sched.manifests.interpreting import interpret
from karmada_sched.manifests.inventory import Identity, Inventory, identity, is_binding
from karmada_sched.manifests.policies import Policy
from karmada_sched.manifests.policy_changes import PolicyChanges, unless_lazy, warn_of_unused
from karmada_sched.manifests.reader import Reader
from karmada_sched.manifests.recorded import Recorded
from karmada_sched.manifests.versions import OverrideEdits, has_new_images, has_new_template
from karmada_sched.member.interface import Member
from karmada_sched.model.binding import Binding
from karmada_sched.model.cluster_columns import ClusterColumns
from karmada_sched.model.fields import Manifest, Warn, ignore
from karmada_sched.model.object_store import ObjectStore
from karmada_sched.model.objects import Objects
from karmada_sched.model.sized import with_resource
from karmada_sched.model.workload import Workload
from karmada_sched.pipeline.pipeline import Pipeline


@attrs.frozen
class Inputs:
    """The clusters, workloads and other objects that one call has read."""

    clusters: ClusterColumns
    subjects: list[Subject]
    inventory: Inventory
    objects: Objects
    sight: Sight

    @property
    def members(self) -> Mapping[str, Member]:
        """Those of this call."""
        return self.sight.members


class Reading(NamedTuple):
    """The input as some of the clusters would get it."""

    inputs: Inputs
    clusters: ClusterColumns


@attrs.frozen
class Present:
    """A control plane, which is read once for a call."""

    inventory: Inventory = attrs.field(factory=Inventory)
    resources: dict[str, Manifest | None] = attrs.field(factory=dict)
    """By binding, those that have been asked for."""

    def without(self, deleted: Collection[Identity]) -> Present:
        """The same, less some objects."""
        return Present(self.inventory.without(deleted), self.resources)


@attrs.frozen
class InputReader:
    """The reader of one call's `Inputs`.

    `namespace` is that of the objects which name none. Without it, the contexts say.
    """

    pipeline: Pipeline
    reader: Reader
    kubeconfig: str
    members: KeptMembers
    namespace: str

    def read(self, sources: Source) -> Inputs:
        """The bindings of `sources`, and the workloads that a policy selects."""
        inventory = self.inventory(self.reader.read(flatten(sources)))
        if self.kubeconfig:
            inventory.fall_back_on(self._control_plane())
        return self._detect(inventory, need_policy=True)

    def read_for_each_cluster(self, sources: Source) -> list[Reading]:
        """All workloads, with or without a policy: once for each namespace that they would get."""
        inventories = self._by_namespace(self.reader.read(flatten(sources)))
        own = {name: each.namespace for name, each in self.members.contexts.items()}
        readings = []
        for namespace, inventory in inventories.items():
            if self.kubeconfig:
                inventory.fall_back_on(self._control_plane(clusters_only=True))
            inputs = self._detect(inventory, need_policy=False)
            clusters = inputs.clusters
            if len(inventories) > 1:
                names = [name for name in clusters.names if own.get(name, "default") == namespace]
                clusters = clusters.take(clusters.named(names))
            readings.append(Reading(inputs, clusters))
        return [each for each in readings if len(each.clusters)]

    def inventory(self, manifests: Iterable[Manifest]) -> Inventory:
        """For bindings, which have one namespace on all their clusters."""
        first, *others = self._by_namespace(manifests).values()
        if others:
            self.reader.warn(
                "the contexts have different namespaces, so the objects that name none are taken "
                "to be in default; give another with -n"
            )
        return first

    def read_with_the_present(self, sources: Source) -> Inputs:
        """Also the control plane's bindings. Policies in `sources` apply to those they claim."""
        inventory = self.inventory(self.reader.read(flatten(sources)))
        return self.with_the_present(inventory, self.read_present())

    def read_present(self) -> Present:
        """Empty without a control plane."""
        return Present(self._control_plane(with_bindings=True)) if self.kubeconfig else Present()

    def with_the_present(
        self,
        inventory: Inventory,
        present: Present,
        base: Inputs | None = None,
        *,
        for_plan: bool = False,
        is_base: bool = False,
    ) -> Inputs:
        """The same for objects that have been read. `base` has their last versions."""
        changed = list(inventory.policies)
        if self.kubeconfig:
            inventory.fall_back_on(present.inventory)
            inventory.add_bindings_of(present.inventory)
        last_applied = {identity(each): each for _, each in base.inventory.subjects} if base else {}
        inputs = self._detect(
            inventory,
            need_policy=True,
            may_be_empty=bool(self.kubeconfig or base or is_base),
            keeps_rules=True,
            last_applied=last_applied,
            counts_daemons=for_plan,
        )
        subjects = self._completed(inputs, changed, present)
        subjects = self._compared(subjects, inputs, present, base)
        subjects = [s for each in subjects if (s := unless_lazy(each, last_applied))]
        warn_of_unused(changed, (each.binding for each in subjects))
        return attrs.evolve(inputs, subjects=subjects)

    def _control_plane(
        self, *, clusters_only: bool = False, with_bindings: bool = False
    ) -> Inventory:
        from karmada_sched.kube.control_plane import read_control_plane

        declared = self.pipeline.registry.control_plane_kinds
        manifests = read_control_plane(
            self.kubeconfig,
            self.reader.warn,
            declared,
            clusters_only=clusters_only,
            with_bindings=with_bindings,
        )
        return Inventory.of(manifests)

    def _detect(
        self,
        inventory: Inventory,
        *,
        need_policy: bool,
        may_be_empty: bool = False,
        **options: Any,
    ) -> Inputs:
        wanted = {(r.api_version, r.kind) for r, each in inventory.subjects if not is_binding(each)}
        sight = self.members.sight(inventory.clusters, wanted, inventory.clusters_without_status())
        clusters, registry = sight.clusters, self.pipeline.registry
        if not inventory.subjects and not may_be_empty:
            raise InputError("there is no workload or binding in the input")
        store = ObjectStore(registry.control_plane_kinds)
        for manifest in inventory.others:
            store.add(manifest)
        run_for = partial(self.pipeline.run_for, objects=store.snapshot())
        preemption = "PropagationPolicyPreemption" in registry.gates
        detector = Detector(
            inventory, run_for, preemption, store.kinds, clusters=clusters, **options
        )
        subjects = detector.subjects(need_policy=need_policy)
        stored = [each.stored or each.binding for each in subjects] if inventory.quotas else []
        inventory.quotas = [each.less_unseen_use(stored) for each in inventory.quotas]
        return Inputs(clusters, subjects, inventory, store.snapshot(), sight)

    def _completed(
        self, inputs: Inputs, changed: Sequence[Policy], present: Present
    ) -> list[Subject]:
        """Give each binding that came without its resource its policy and its real sizes."""
        inventory, gates = inputs.inventory, self.pipeline.registry.gates
        policies = PolicyChanges(
            inventory.policies,
            changed,
            inventory.priorities,
            preemption="PropagationPolicyPreemption" in gates,
        )
        bare = [each.binding for each in inputs.subjects if is_binding(each.source)]
        resources = self._read_resources(bare, present, self.reader.warn)
        subjects = []
        for subject in inputs.subjects:
            if is_binding(subject.source):
                binding, resource = subject.binding, resources.get(subject.binding.key)
                recorded = Recorded.read(subject.source)
                labels = recorded.labels if recorded else resource.labels if resource else None
                if updated := policies.applied_to(binding, labels):
                    subject = attrs.evolve(subject, binding=Binding.read(updated))
                subject = attrs.evolve(subject, stored=subject.stored or binding)
                if recorded:
                    sized = with_resource(subject.binding, recorded.workload, labels)
                    subject = attrs.evolve(subject, binding=sized)
                elif resource:
                    subject = self._sized(subject, resource, inputs)
            subjects.append(subject)
        return subjects

    def _compared(
        self, subjects: list[Subject], inputs: Inputs, present: Present, base: Inputs | None
    ) -> list[Subject]:
        """Say which workloads have a new template, by the base or else by the control plane."""
        earlier = (each for each in base.subjects if not is_binding(each.source)) if base else ()
        last = {each.binding.key: each.binding.workload for each in earlier}
        updated = [each for each in subjects if each.stored and not is_binding(each.source)]
        unknown = [each.binding for each in updated if each.binding.key not in last]
        resources, found = self._read_resources(unknown, present, ignore), {}
        old_overrides = (base or inputs).inventory.overrides
        edits = OverrideEdits(old_overrides, inputs.inventory.overrides, inputs.clusters)
        for subject in updated:
            binding = subject.binding
            if binding.key in last:
                found[binding.key] = _compared_with(last[binding.key], subject, edits)
            elif resource := resources.get(binding.key):
                running = self._sized(subject, resource, inputs).binding.interpreted
                if running and has_new_images(running, binding.workload, binding.held):
                    found[binding.key] = attrs.evolve(subject, has_new_template=True)
        return [found.get(each.binding.key, each) for each in subjects]

    def _read_resources(
        self, bindings: Sequence[Binding], present: Present, warn: Warn
    ) -> Mapping[str, Manifest | None]:
        if self.kubeconfig and (new := [b for b in bindings if b.key not in present.resources]):
            from karmada_sched.live.template_reader import read_templates

            found = read_templates(self.kubeconfig, new, warn, self.reader.progress)
            present.resources.update((each.key, found.get(each.key)) for each in new)
        return present.resources

    def _by_namespace(self, manifests: Iterable[Manifest]) -> dict[str, Inventory]:
        """By the namespace of the objects that name none. Of several, ``default`` comes first."""
        given = list(manifests)
        found = {name: Inventory.of(given, name) for name in self._namespaces()}
        contents = [[each.raw for each in inventory.others] for inventory in found.values()]
        is_alike = all(each == contents[0] for each in contents[1:])
        return dict(itertools.islice(found.items(), 1)) if is_alike else found

    def _namespaces(self) -> list[str]:
        if self.namespace:
            return [self.namespace]
        if self.kubeconfig:
            from karmada_sched.kube.kubeconfig import Access, read_context

            return [read_context(Access(self.kubeconfig)).namespace or "default"]
        own = sorted({each.namespace for each in self.members.contexts.values()})
        return own if len(own) == 1 else ["default", *own]

    def _sized(self, subject: Subject, resource: Manifest, inputs: Inputs) -> Subject:
        binding = attrs.evolve(subject.binding, labels=resource.labels, labels_are_known=True)
        run = self.pipeline.run_for(binding.scheduler_name, inputs.objects)
        try:
            workload = interpret(run, resource, inputs.clusters, for_estimate=False)
            if workload.demand(""):
                binding = attrs.evolve(binding, interpreted=workload)
        except (InputError, PluginError) as error:
            self.reader.warn(f"{binding.key}: {error}; so the binding's sizes are used")
        return attrs.evolve(subject, binding=binding, warnings=tuple(run.warnings))


def _compared_with(last: Workload, subject: Subject, edits: OverrideEdits) -> Subject:
    workload, held = subject.binding.workload, subject.binding.held
    has_pods = workload.request or workload.components or workload.on_each_node
    changed = edits.clusters_reached(subject.binding) & held.keys() if has_pods else set()
    if is_new := has_new_template(last, workload, held):
        changed |= {name for name in held if has_new_template(last, workload, [name])}
    unchanged = frozenset(held.keys() - changed if changed else ())
    return attrs.evolve(subject, has_new_template=is_new or bool(changed), unchanged_on=unchanged)
