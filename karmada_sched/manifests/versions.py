"""What has changed between two versions of a workload."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

import attrs

from karmada_sched.manifests.override_policy import Override
from karmada_sched.manifests.template_spelling import as_stored
from karmada_sched.model.binding import Binding
from karmada_sched.model.cluster_columns import ClusterColumns
from karmada_sched.model.fields import Fields
from karmada_sched.model.placement import ClusterAffinity
from karmada_sched.model.workload import ReplicaRequest, Workload


class OverrideEdits:
    """Edits to the overriders that size nothing and so are not applied, but that replace pods."""

    def __init__(
        self, old: Mapping[str, Override], new: Mapping[str, Override], clusters: ClusterColumns
    ) -> None:
        self._clusters = clusters
        self._old = [each for name, each in old.items() if each != new.get(name)]
        self._new = [each for name, each in new.items() if each != old.get(name)]

    def clusters_reached(self, binding: Binding) -> set[str]:
        """Those that are sent other images, commands or arguments for a workload than before."""
        was, now = self._sent(self._old, binding), self._sent(self._new, binding)
        return {name for name, _ in was ^ now}

    def _sent(self, overrides: Iterable[Override], binding: Binding) -> set[tuple[str, str]]:
        return {
            (name, overriders)
            for each in overrides
            if each.selects(binding.resource, binding.labels)
            for target, overriders in each.container_rules
            for name in self._clusters.take(
                self._clusters.satisfying(ClusterAffinity.read(Fields(target)))
            ).names
        }


def has_new_template(old: Workload, new: Workload, clusters: Iterable[str]) -> bool:
    """Whether pods that run on one of these clusters are to be replaced."""
    return any(_differ(was, now) for was, now in _pairs(old, new, clusters))


def has_new_images(old: Workload, new: Workload, clusters: Iterable[str]) -> bool:
    """The same where `old` is from an API server, whose defaults make any two templates differ."""
    pairs = ((_images(was), _images(now)) for was, now in _pairs(old, new, clusters))
    return any(was.get(name) != image for was, now in pairs for name, image in now.items())


def has_new_sizes(old: Workload, new: Workload) -> bool:
    """Whether they differ in what a binding records."""
    return old.to_manifest("") != new.to_manifest("")


def _differ(was: ReplicaRequest, now: ReplicaRequest) -> bool:
    if was == now or was.template is None or now.template is None:
        return was != now
    is_resized = attrs.evolve(was, template=None) != attrs.evolve(now, template=None)
    return is_resized or as_stored(was.template) != as_stored(now.template)


def _pairs(
    old: Workload, new: Workload, clusters: Iterable[str]
) -> Iterator[tuple[ReplicaRequest, ReplicaRequest]]:
    sent = [(old.on(each), new.on(each)) for each in clusters if old.variants or new.variants]
    for was, now in sent or [(old, new)]:
        before, after = _requests(was), _requests(now)
        yield from ((before[name], after[name]) for name in before.keys() & after.keys())


def _requests(workload: Workload) -> dict[str, ReplicaRequest]:
    if request := workload.request or workload.on_each_node:
        return {"": request}
    return {each.name: each.request for each in workload.components}


def _images(request: ReplicaRequest) -> dict[str, object]:
    if request.template is None:
        return {}
    spec = request.template.child("spec")
    containers = (*spec.children("initContainers"), *spec.children("containers"))
    return {each.text("name"): each.raw.get("image") for each in containers}
