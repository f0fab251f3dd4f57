"""`PodStore`: a member's bound pods, by key and by node."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence

from karmada_sched.model.fields import EMPTY
from karmada_sched.model.pod import Pod


class PodStore:
    """It keeps no ``namespace/name`` texts, which would take a fifth of a member's memory."""

    def __init__(self) -> None:
        self._by_name: dict[str, dict[str, Pod]] = {}
        """By namespace first."""
        self._by_node: dict[str, list[Pod]] = {}

    def __contains__(self, key: str) -> bool:
        return self.get(key) is not None

    def __iter__(self) -> Iterator[Pod]:
        return (pod for pods in self._by_name.values() for pod in pods.values())

    def get(self, key: str) -> Pod | None:
        """The pod under that key."""
        namespace, _, name = key.partition("/")
        return self._by_name.get(namespace, EMPTY).get(name)

    def keys(self) -> list[str]:
        """The ``namespace/name`` of each."""
        return [f"{space}/{name}" for space, pods in self._by_name.items() for name in pods]

    def on(self, node_name: str) -> Sequence[Pod]:
        """Those of one node, in the order in which they came."""
        return self._by_node.get(node_name, ())

    def add(self, key: str, pod: Pod) -> None:
        """Store a pod under a key that has none."""
        namespace, _, name = key.partition("/")
        self._by_name.setdefault(namespace, {})[pod.name if pod.name == name else name] = pod
        self._by_node.setdefault(pod.node_name, []).append(pod)

    def remove(self, key: str) -> None:
        """Take out the pod under that key."""
        namespace, _, name = key.partition("/")
        pod = self._by_name[namespace].pop(name)
        if not self._by_name[namespace]:
            del self._by_name[namespace]
        beside = self._by_node[pod.node_name]
        del beside[operator.indexOf(map(id, beside), id(pod))]
        if not beside:
            del self._by_node[pod.node_name]

    def fill_from(self, other: PodStore) -> None:
        """Hold the same pods as `other` does now."""
        self._by_name = {namespace: dict(pods) for namespace, pods in other._by_name.items()}
        self._by_node = {name: list(pods) for name, pods in other._by_node.items()}
