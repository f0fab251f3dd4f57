"""An override policy, as far as it bears on a workload's pods. A plugin is what applies it."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping

import attrs

from karmada_sched.manifests.policies import Selector
from karmada_sched.manifests.unsized import SAYS_NOTHING_OF_SIZE, entries_in
from karmada_sched.model.binding import ObjectReference, qualified
from karmada_sched.model.fields import Fields, Json, Manifest

_CHANGES_PODS = re.compile(
    r"(?i)resource|replica|parallelism|completions|instances|minavailable|numnodes|numofhosts"
    r"|slots|executors|^size$|cpu|core|memory|gpu|selector|nodename|affinity|tolerations"
    r"|topology|runtimeclass|overhead|^runtime$|runtimeref|workloadref|dynamicallocation"
    r"|intreeautoscaling|submissionmode|parallelsize|initworkers|minworkers"
)
_ANNOTATION_THAT_SIZES = re.compile(r"(?i)knative\.dev.*(scale|resource)|topology")
_HOLDS_PODS = re.compile(r"(?i)^spec$|specs?$|template$|containers$|^tasks$|jobs$")
_OF_CONTAINERS = ("imageOverrider", "commandOverrider", "argsOverrider")


@attrs.frozen
class Override:
    """An OverridePolicy or ClusterOverridePolicy. Only a workload that is given has it applied."""

    name: str
    namespace: str
    selectors: tuple[Selector, ...]
    sized_path: str
    """The first path at which it changes a workload's pods; empty if there is none."""
    container_rules: tuple[tuple[Json, str], ...]
    """Each ``targetCluster`` with an overrider of images, commands or arguments, as text."""

    @classmethod
    def read(cls, manifest: Manifest) -> Override:
        """Read either kind."""
        spec = manifest.child("spec")
        namespace = manifest.namespace if manifest.kind == "OverridePolicy" else ""
        selectors = (Selector.read(each, namespace) for each in spec.children("resourceSelectors"))
        rules = (spec, *spec.children("overrideRules"))
        paths = (path for rule in rules for path in _sized_paths(rule.child("overriders")))
        name = f"{manifest.kind} {qualified(namespace, manifest.name)}"
        container_rules = (
            (rule.child("targetCluster").raw, json.dumps(each.raw, sort_keys=True, default=str))
            for rule in rules
            for key in _OF_CONTAINERS
            for each in rule.child("overriders").children(key)
        )
        return cls(name, namespace, tuple(selectors), next(paths, ""), tuple(container_rules))

    def selects(self, resource: ObjectReference, labels: Mapping[str, str]) -> bool:
        """Without selectors, it takes all that it can reach."""
        if self.namespace not in ("", resource.namespace):
            return False
        return not self.selectors or any(
            each.closeness(resource, labels) for each in self.selectors
        )


def _sized_paths(overriders: Fields) -> Iterator[str]:
    changes = [(each.text("path"), each) for each in overriders.children("plaintext")]
    for embedded in overriders.children("fieldOverrider"):
        for each in (*embedded.children("json"), *embedded.children("yaml")):
            changes.append((embedded.text("fieldPath") + each.text("subPath"), each))
    for path, change in changes:
        steps = [step for step in path.split("/") if step and step != "-" and not step.isdigit()]
        keys = [*steps, *(key for key, _ in entries_in(change.raw.get("value")))]
        if "annotations" in keys and any(map(_ANNOTATION_THAT_SIZES.search, keys)):
            yield path
        elif not steps or not SAYS_NOTHING_OF_SIZE.isdisjoint(steps):
            continue
        elif _HOLDS_PODS.search(steps[-1]) or any(map(_CHANGES_PODS.search, keys)):
            yield path
