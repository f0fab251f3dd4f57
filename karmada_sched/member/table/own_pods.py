"""Which of a member's pods are a workload's, and which component each stands for.

A member's pods do not name their binding. The workload's selector finds the candidates or, where
it has none, their sizes do. Sizes also tell the components apart, though not exactly: webhooks add
sidecars, operators scale and size pods in their own ways, and a canary may share the labels.

Reservations, evictions and simulations all go by `match_pods`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from karmada_sched.model.fields import EMPTY
from karmada_sched.model.pod import FoundPods, Pod
from karmada_sched.model.resources import MEMORY, PODS, bulk
from karmada_sched.model.selectors import LabelSelector
from karmada_sched.model.workload import Component, Demand

OWN_POD_PATHS = ("metadata.labels", "metadata.deletionTimestamp")
"""The pod fields that matching reads."""
_Size = frozenset[tuple[str, int]]


class PodMatch(NamedTuple):
    """The candidates that are a workload's own. A component gets no more than its replicas."""

    full_size: Mapping[str, Sequence[Pod]]
    """By component, the pods that have all that it requests."""
    smaller: Mapping[str, Sequence[Pod]]
    """By component, the pods that have less, and fill the places that are left. They may be from
    an older template, or another workload's."""
    surplus: Sequence[Pod]
    """Pods of full size beyond the replicas, as in a rollout."""
    ending: Sequence[Pod]
    """Pods that are being deleted. They fill no place, since their successors are yet to come."""

    def of(self, component: str) -> list[Pod]:
        """The pods that stand for a component."""
        return [*self.full_size[component], *self.smaller[component]]

    def all(self) -> list[Pod]:
        """The pods that end when the workload leaves."""
        matched = (pod for component in self.full_size for pod in self.of(component))
        return [*matched, *self.surplus, *self.ending]


def match_pods(components: Sequence[Component], candidates: Sequence[Pod]) -> PodMatch:
    """Give each pod to a component of its size, or else to the smallest that it could be.

    So where that is in doubt, the larger component counts as still missing.
    """
    places = {each.name: each.replicas for each in components}
    full_size: dict[str, list[Pod]] = {name: [] for name in places}
    smaller: dict[str, list[Pod]] = {name: [] for name in places}

    def share_out(
        pods: Iterable[Pod],
        into: dict[str, list[Pod]],
        choices: Callable[[Pod], Iterable[Component]],
    ) -> list[Pod]:
        left = []
        for pod in pods:
            if chosen := next((each for each in choices(pod) if places[each.name]), None):
                places[chosen.name] -= 1
                into[chosen.name].append(pod)
            else:
                left.append(pod)
        return left

    by_size: dict[_Size, list[Component]] = {}
    for each in components:
        by_size.setdefault(_size(each.request.resources), []).append(each)
    ending = list(filter(is_ending, candidates))
    running = (pod for pod in candidates if not is_ending(pod))
    if left := share_out(running, full_size, lambda pod: by_size.get(_size(pod.resources), ())):
        ordered = smallest_first(components)
        left.sort(key=lambda pod: bulk(pod.resources))
        left = share_out(left, full_size, lambda pod: (c for c in ordered if _can_be(pod, c)))
        # The largest go first, so that a canary is the one that is left over.
        left = share_out(reversed(left), smaller, lambda pod: _nearest_first(pod, components))
    surplus = [pod for pod in left if any(_can_be(pod, each) for each in components)]
    return PodMatch(full_size, smaller, surplus, ending)


def pods_by_size(pods: Iterable[Pod], wanted: Demand) -> FoundPods:
    """The candidates of a workload with no selector: the pods of its namespace with its sizes.

    Where there are more of those than it has, none is named, unless all are on one node.
    """
    expected: dict[_Size, int] = {}
    for each in wanted.components:
        size = _size(each.request.resources)
        expected[size] = expected.get(size, 0) + each.replicas
    alike: dict[_Size, list[Pod]] = {size: [] for size in expected}
    for pod in pods:
        if pod.namespace == wanted.namespace and (size := _size(pod.resources)) in alike:
            alike[size].append(pod)
    found, is_guess = [], False
    for size, candidates in alike.items():
        is_clear = len(candidates) <= expected[size]
        if is_clear or len({pod.node_name for pod in candidates}) == 1:
            found += candidates[: expected[size]]
            is_guess |= not is_clear
    return FoundPods(found, is_guess)


def labels_of(pod: Pod) -> Mapping[str, str]:
    """A pod's labels, if they were kept."""
    labels = pod.fields.get("metadata", EMPTY).get("labels")
    return labels if isinstance(labels, dict) else EMPTY


def is_selected(pod: Pod, namespace: str, selector: LabelSelector) -> bool:
    """Whether a pod is a candidate of the workload with that namespace and selector."""
    return pod.namespace == namespace and selector.matches(labels_of(pod))


def smallest_first(components: Iterable[Component]) -> list[Component]:
    """Components by their devices, then their cpu, and then their memory."""
    return sorted(components, key=lambda each: bulk(each.request.resources))


def is_ending(pod: Pod) -> bool:
    """Whether it is being deleted."""
    return "deletionTimestamp" in pod.fields.get("metadata", EMPTY)


def _can_be(pod: Pod, component: Component) -> bool:
    """Memory is left out, since operators reckon it in their own ways."""
    needs = component.request.resources
    return all(pod.resources.get(name, 0) >= needs[name] for name in needs if name != MEMORY)


def _nearest_first(pod: Pod, components: Iterable[Component]) -> list[Component]:
    def differences(component: Component) -> int:
        needs = component.request.resources
        return sum(pod.resources.get(name, 0) != need for name, need in needs.items())

    return sorted(components, key=differences)


def _size(resources: Mapping[str, int]) -> _Size:
    return frozenset(each for each in resources.items() if each[1] and each[0] != PODS)
