"""`PodsByLabel`: finds the pods that a selector matches without a look at all of them."""

from __future__ import annotations

from collections.abc import Iterable

from karmada_sched.member.table.own_pods import labels_of
from karmada_sched.model.fields import EMPTY
from karmada_sched.model.pod import Pod
from karmada_sched.model.selectors import LabelSelector

_MOST_LABEL_KEYS = 32


class PodsByLabel:
    """An index of a live view of `pods`, by the few label keys that selectors have asked about."""

    def __init__(self, pods: Iterable[Pod]) -> None:
        self._pods = pods
        self._by_key: dict[str, dict[tuple[str, str], dict[str, Pod]]] = {}

    def replace(self, old: Pod | None, new: Pod | None) -> None:
        """Follow a change of `pods`."""
        for key, index in self._by_key.items():
            if old and (value := labels_of(old).get(key)) is not None:
                del index[old.namespace, str(value)][old.name]
                if not index[old.namespace, str(value)]:
                    del index[old.namespace, str(value)]
            if new:
                _add(index, key, [new])

    def selected(self, namespace: str, selector: LabelSelector) -> list[Pod]:
        """The pods that a selector matches. One that names no label's value finds none."""
        choices = []
        for each in selector.requirements:
            if each.operator == "In":
                index = self._index(each.key)
                choices.append([index.get((namespace, value), EMPTY) for value in set(each.values)])
                if not any(choices[-1]):  # as for each placement whose pods are still to come
                    return []
        candidates = min(choices, key=lambda groups: sum(map(len, groups)), default=[])
        pods = (pod for group in candidates for pod in group.values())
        return [pod for pod in pods if selector.matches(labels_of(pod))]

    def _index(self, key: str) -> dict[tuple[str, str], dict[str, Pod]]:
        if key not in self._by_key:
            if len(self._by_key) >= _MOST_LABEL_KEYS:
                del self._by_key[next(iter(self._by_key))]
            self._by_key[key] = {}
            _add(self._by_key[key], key, self._pods)
        return self._by_key[key]


def _add(index: dict[tuple[str, str], dict[str, Pod]], key: str, pods: Iterable[Pod]) -> None:
    for pod in pods:
        if (value := labels_of(pod).get(key)) is not None:
            index.setdefault((pod.namespace, str(value)), {})[pod.name] = pod
