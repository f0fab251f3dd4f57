"""Applies policies to the bindings that they claim, where their resources are not given."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping

import attrs

from karmada_sched.manifests.binder import with_policy, with_rules_of
from karmada_sched.manifests.detector import Subject
from karmada_sched.manifests.inventory import Identity, identity
from karmada_sched.manifests.policies import Policy, PolicyIndex, claiming_policy
from karmada_sched.manifests.versions import has_new_sizes
from karmada_sched.model.binding import Binding
from karmada_sched.model.fields import Manifest
from karmada_sched.model.sized import with_resource

_CLAIMS = ("propagationpolicy.karmada.io/name", "clusterpropagationpolicy.karmada.io/name")


class PolicyChanges:
    """What Karmada's detector does once the policies `changed` are stored beside the others."""

    def __init__(
        self,
        policies: Iterable[Policy],
        changed: Iterable[Policy],
        priorities: Mapping[str, int],
        *,
        preemption: bool,
    ) -> None:
        listed = list(policies)
        self._index, self._changed = PolicyIndex(listed), set(changed)
        self._by_name = {(each.prefix, each.namespace, each.name): each for each in listed}
        self._priorities, self._preemption = priorities, preemption

    def applied_to(self, binding: Binding, labels: Mapping[str, str] | None) -> Manifest | None:
        """The binding under its policy, if that is one of the changed ones.

        :param labels: Those of its resource, if they are known.
        """
        manifest = Manifest(binding.manifest)
        annotations = manifest.child("metadata").text_map("annotations")
        holder = self._holder(binding, annotations)
        policy = claiming_policy(
            self._index, binding.resource, labels or {}, annotations, preemption=self._preemption
        )
        if labels is None and any(key in annotations for key in _CLAIMS):
            # A selector by labels cannot be tried, so the claim stands unless it is taken over.
            takes_over = policy and (policy.displaces(holder) if holder else policy.preempts)
            policy = policy if takes_over and self._preemption else holder
        elif labels is None and policy and not _is_meant_for(policy, manifest, binding):
            return None
        if policy is None or not self._changed & {policy, holder}:
            return None
        updated = with_policy(manifest, policy, labels, self._priorities)
        if policy.is_lazy:
            _warn_if_it_waits(policy, binding, Binding.read(updated))
            return None
        return updated

    def _holder(self, binding: Binding, annotations: Mapping[str, str]) -> Policy | None:
        for key, namespace in zip(_CLAIMS, (binding.namespace, ""), strict=True):
            if key in annotations:
                return self._by_name.get((key.removesuffix("/name"), namespace, annotations[key]))
        return None


def unless_lazy(subject: Subject, last_applied: Mapping[Identity, Manifest]) -> Subject | None:
    """A lazy policy does nothing to a workload that has not changed."""
    policy, stored, binding = subject.policy, subject.stored, subject.binding
    if not (policy and policy.is_lazy):
        return subject
    if last := last_applied.get(identity(subject.source)):
        has_changed = last.raw != subject.source.raw
    else:
        has_changed = (
            not stored
            or bool(subject.has_new_template)
            or has_new_sizes(stored.workload, binding.workload)
        )
    if has_changed:
        return subject
    if stored is None:
        policy.manifest.warn(
            "", f"is Lazy, so {binding.key} is placed only when its workload changes"
        )
        return None
    _warn_if_it_waits(policy, stored, binding)
    kept = with_rules_of(Manifest(binding.manifest), Manifest(stored.manifest))
    binding = with_resource(Binding.read(kept, binding.workload), None, binding.labels)
    return attrs.evolve(subject, binding=binding)


def _warn_if_it_waits(policy: Policy, stored: Binding, updated: Binding) -> None:
    if stored.placement != updated.placement:
        policy.manifest.warn(
            "", f"is Lazy, so its placement reaches {stored.key} only when that workload changes"
        )


def warn_of_unused(policies: Collection[Policy], bindings: Iterable[Binding]) -> None:
    """A policy that claims none of the bindings would otherwise look like a harmless change."""
    claims, kinds = set(), set()
    for binding in bindings:
        annotations = Manifest(binding.manifest).child("metadata").text_map("annotations")
        for key, namespace in zip(_CLAIMS, (binding.namespace, ""), strict=True):
            claims.add((key.removesuffix("/name"), namespace, annotations.get(key)))
            kinds.add((binding.resource.kind, namespace))
    unused = [each for each in policies if (each.prefix, each.namespace, each.name) not in claims]
    none_applies = len(unused) == len(policies)
    for policy in unused:
        # Standing policies for other kinds or namespaces come along with many inputs.
        wanted = (each.wanted for each in policy.selectors)
        if any((each.kind, "" if none_applies else each.namespace) in kinds for each in wanted):
            policy.manifest.warn(
                "", "applies to no binding, so it changes nothing; give its workloads too"
            )


def _is_meant_for(policy: Policy, manifest: Manifest, binding: Binding) -> bool:
    """A binding that was written by hand has rules of its own, unless a policy singles it out."""
    label = f"{policy.prefix}/permanent-id"
    own_id = manifest.labels.get(label)
    has_its_id = own_id is not None and own_id == policy.manifest.labels.get(label)
    return has_its_id or any(each.wanted.name == binding.resource.name for each in policy.selectors)
