"""The bindings that a decision has to take into account."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from karmada_sched.model.binding import Binding

_Group = tuple[str, str, str]


def _groups(binding: Binding) -> list[_Group]:
    named = (("affinity", binding.affinity_group), ("anti", binding.anti_affinity_group))
    groups = [(binding.namespace, kind, name) for kind, name in named if name]
    return [(binding.namespace, "all", ""), *groups] if binding.namespace else []


class Bindings:
    """Namespaced bindings with their current placements, as plugins see them."""

    def __init__(self) -> None:
        self._groups: dict[_Group, dict[str, Binding]] = {}

    def in_namespace(self, namespace: str) -> Sequence[Binding]:
        """All the bindings of a namespace."""
        return list(self._groups.get((namespace, "all", ""), {}).values())

    def affinity_peers(self, binding: Binding) -> Sequence[Binding]:
        """The other bindings of its namespace that are in its affinity group."""
        return self._peers(binding, "affinity", binding.affinity_group)

    def anti_affinity_peers(self, binding: Binding) -> Sequence[Binding]:
        """The other bindings of its namespace that are in its anti-affinity group."""
        return self._peers(binding, "anti", binding.anti_affinity_group)

    def _peers(self, binding: Binding, kind: str, group: str) -> Sequence[Binding]:
        members = self._groups.get((binding.namespace, kind, group), {})
        return [peer for name, peer in members.items() if name != binding.name]


class BindingIndex(Bindings):
    """Bindings with the means to change them, which only the pipeline's driver holds."""

    def __init__(self, bindings: Iterable[Binding] = ()) -> None:
        super().__init__()
        for binding in bindings:
            self.put(binding)

    def put(self, binding: Binding) -> None:
        """Add a binding, or replace the one of that name."""
        self.remove(binding.namespace, binding.name)
        for group in _groups(binding):
            self._groups.setdefault(group, {})[binding.name] = binding

    def remove(self, namespace: str, name: str) -> None:
        """Forget a binding, if it is known."""
        if old := self._groups.get((namespace, "all", ""), {}).get(name):
            for group in _groups(old):
                del self._groups[group][name]
                if not self._groups[group]:
                    del self._groups[group]
