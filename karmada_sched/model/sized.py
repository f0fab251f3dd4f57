"""A live binding, with the sizes that its resource really has.

Karmada's controllers size a binding by their own rules, and go on reading it in those terms. So a
decision is made on a stand-in with our interpreters' sizes, and then put back into the binding's
own replica total and component names.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

import attrs

from karmada_sched.model.binding import Binding, Target, component_sizes, pods_held
from karmada_sched.model.fields import EMPTY
from karmada_sched.model.resources import ResourceList, max_resources
from karmada_sched.model.workload import Component, Demand, ReplicaRequest, Variant, Workload


def as_sized(binding: Binding) -> Binding:
    """The stand-in; the binding itself unless it has been interpreted."""
    real = binding.interpreted
    if real is None:
        return binding
    workload = _stand_in(binding, real)
    if real.variants:
        variants = tuple(_sized_variant(binding, real, each) for each in real.variants)
        workload = attrs.evolve(workload, variants=variants)
    if _stays_replicas(binding, real):
        return attrs.evolve(binding, workload=workload, interpreted=None)
    return attrs.evolve(
        binding,
        workload=workload,
        targets=tuple(sized_target(binding, each) for each in binding.targets),
        is_set=_goes_to_one_cluster(binding),
        interpreted=None,
    )


def _stand_in(binding: Binding, real: Workload) -> Workload:
    if _stays_replicas(binding, real):
        return _as_replicas(binding, real)
    return Workload(components=_components(real), pod_selector=real.pod_selector)


def _sized_variant(binding: Binding, real: Workload, variant: Variant) -> Variant:
    sent = _stand_in(binding, variant.workload)
    if not sent.components and variant.workload.replicas != real.replicas:  # an override sets them
        sent = attrs.evolve(sent, replicas=variant.workload.replicas)
    return Variant(variant.clusters, sent)


def sized_target(binding: Binding, target: Target) -> Target:
    """One of the binding's own targets, in the terms of its stand-in."""
    real = binding.interpreted
    if real is None or _stays_replicas(binding, real):
        return target
    sizes = {each.name: each.replicas for each in _components(real)}
    lacking = {each.name: each.replicas for each in binding.missing_on(target)}
    if binding.has_replicas:
        lacking = {"": max(binding.replicas - target.replicas, 0)}
    by_lower_name = {name.lower(): name for name in sizes}
    for theirs, pods in lacking.items():
        # What grows under another name is all but always the workers.
        name = by_lower_name.get(theirs.lower()) or max(sizes, key=sizes.__getitem__)
        sizes[name] = max(sizes[name] - pods, 0)
    return Target(target.name, 0, sizes)


def own_targets(binding: Binding, targets: Iterable[Target]) -> tuple[Target, ...]:
    """A new placement of the stand-in, in the binding's own terms."""
    real = binding.interpreted
    if real is None or _stays_replicas(binding, real):
        return tuple(targets)
    sizes = component_sizes(binding) if binding.is_set else {}
    return tuple(Target(each.name, binding.replicas, sizes) for each in targets)


def pods_of_share(binding: Binding, target: Target) -> Demand:
    """All the pods that one of a binding's own targets stands for."""
    return pods_of(as_sized(binding), sized_target(binding, target))


def pods_of(sized: Binding, share: Target) -> Demand:
    """All the pods of one share of a stand-in."""
    workload, namespace = sized.workload.on(share.name), sized.resource.namespace
    share = share_as_sent(sized, share)
    if workload.components:
        return Demand(pods_held(share, workload.components), "sets", namespace)
    replicas = Component("replica", share.replicas, workload.request or ReplicaRequest())
    return Demand([replicas], "sets", namespace)


def share_as_sent(sized: Binding, share: Target) -> Target:
    """One share of a stand-in, with the numbers of pods that its cluster's overrides set."""
    own = sized.workload
    if not own.variants or (sent := own.on(share.name)) is own:
        return share
    if not own.components:
        return share if sent.replicas == own.replicas else Target(share.name, sent.replicas)
    lacking = {each.name: each.replicas for each in sized.missing_on(share)}
    sizes = {c.name: max(c.replicas - lacking.get(c.name, 0), 0) for c in sent.components}
    return Target(share.name, 0, sizes)


def _stays_replicas(binding: Binding, real: Workload) -> bool:
    """Otherwise each of its clusters runs the whole resource, which is a set."""
    if not binding.has_replicas:
        return False
    if not real.components or not binding.replicas:
        return True
    return binding.is_divided and not _goes_to_one_cluster(binding)


def _goes_to_one_cluster(binding: Binding) -> bool:
    spread = binding.placement.spread_by("cluster")
    return bool(spread and spread.max_groups == 1)


def _components(real: Workload) -> Sequence[Component]:
    return real.components or [Component("pods", real.replicas, real.request or ReplicaRequest())]


def _as_replicas(binding: Binding, real: Workload) -> Workload:
    if not real.components:
        is_same = real.replicas == binding.replicas  # one object keeps comparisons short
        return real if is_same else attrs.evolve(real, replicas=binding.replicas)
    request = _largest(real.components)
    if sum(each.replicas for each in real.components) <= binding.replicas:
        return Workload(binding.replicas, request, pod_selector=real.pod_selector)
    # A replica may be a whole group, which only the binding's own request stands for.
    own = binding.workload.request or request
    request = attrs.evolve(
        request,
        quantities=max_resources(request.quantities, own.quantities),
        constraints=request.constraints | {"several pods for each replica"},
    )
    return Workload(binding.replicas, request)


def _largest(components: Sequence[Component]) -> ReplicaRequest:
    """One request for pods of several kinds, as Karmada makes it: that of the most numerous, with
    the most of each resource."""
    running = [each for each in components if each.replicas] or components
    quantities: ResourceList = {}
    for each in running:
        quantities = max_resources(quantities, each.request.quantities)
    request = max(running, key=lambda each: each.replicas).request
    if all(each.request == request for each in running):
        return request
    constraints = request.constraints.union(*(each.request.constraints for each in running))
    # Without a template, no plugin takes the constraints of the others for modelled.
    return attrs.evolve(request, quantities=quantities, template=None, constraints=constraints)


def with_resource(
    binding: Binding, workload: Workload | None, labels: Mapping[str, str] | None
) -> Binding:
    """A binding with what its resource says. `labels` is ``None`` if that was not read."""
    return attrs.evolve(
        binding, interpreted=workload, labels=labels or EMPTY, labels_are_known=labels is not None
    )


def known_labels(binding: Binding) -> Mapping[str, str] | None:
    """Its `labels`, as `with_resource` takes them."""
    return binding.labels if binding.labels_are_known else None
