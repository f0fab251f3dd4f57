"""The bindings that a decision has to take into account."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from karmada_sched.model.binding import Binding, qualified
from karmada_sched.model.federated_quota import usage_of
from karmada_sched.model.fields import EMPTY
from karmada_sched.model.resources import ResourceList, add_resources
from karmada_sched.model.sized import as_sized, pods_of, sized_target
from karmada_sched.model.workload import Component

Group = tuple[str, str, str]
"""A namespace, a kind of group, and the group's name."""


def peer_groups(binding: Binding) -> list[Group]:
    """The affinity and anti-affinity groups that a binding is in."""
    named = (("affinity", binding.affinity_group), ("anti", binding.anti_affinity_group))
    return [(binding.namespace, kind, name) for kind, name in named if name and binding.namespace]


def _groups(binding: Binding) -> list[Group]:
    clusters = (("", "cluster", each.name) for each in binding.targets)
    return [(binding.namespace, "all", ""), *peer_groups(binding), *clusters]


class Bindings:
    """All bindings with their current placements, as plugins see them. Iterate to get each.

    The namespace of a cluster-scoped one is empty.
    """

    def __init__(self) -> None:
        self._groups: dict[Group, dict[str, Binding]] = {}
        self._usage: dict[str, ResourceList] = {}
        self._placements: dict[Group, Counter[frozenset[str]]] = {}
        """How many of a group's bindings are on each set of clusters. Never changed in place."""

    def __iter__(self) -> Iterator[Binding]:
        for namespace in self.namespaces():
            yield from self.in_namespace(namespace)

    def namespaces(self) -> Sequence[str]:
        """Those that have a binding."""
        return [namespace for namespace, kind, _ in list(self._groups) if kind == "all"]

    def on(self, cluster: str) -> Sequence[Binding]:
        """Those that are placed on a cluster."""
        return list(self._groups.get(("", "cluster", cluster), {}).values())

    def get(self, namespace: str, name: str) -> Binding | None:
        """The binding of that name."""
        return self._groups.get((namespace, "all", ""), {}).get(qualified(namespace, name))

    def in_namespace(self, namespace: str) -> Sequence[Binding]:
        """All the bindings of a namespace."""
        return list(self._groups.get((namespace, "all", ""), {}).values())

    def usage(self, namespace: str) -> ResourceList:
        """What the bindings of a namespace use in all, as federated quota counts it."""
        return self._usage.get(namespace, EMPTY)

    @staticmethod
    def pods_at_work(binding: Binding) -> Sequence[Component]:
        """Those that run or have room held, as interpreters size them. Finished work has none."""
        workload = binding.interpreted or binding.workload
        if binding.has_finished or workload.is_suspended:
            return ()
        finished = {each.name for each in binding.finished_on}
        sized, at_work = as_sized(binding), (t for t in binding.targets if t.name not in finished)
        shares = (pods_of(sized, sized_target(binding, each)) for each in at_work)
        return [each for share in shares for each in share.components]

    def affinity_peers(self, binding: Binding) -> Sequence[Binding]:
        """The other bindings of its namespace that are in its affinity group."""
        return self._peers(binding, "affinity", binding.affinity_group)

    def anti_affinity_peers(self, binding: Binding) -> Sequence[Binding]:
        """The other bindings of its namespace that are in its anti-affinity group."""
        return self._peers(binding, "anti", binding.anti_affinity_group)

    def affinity_placements(self, binding: Binding) -> Sequence[frozenset[str]]:
        """The distinct sets of clusters that `affinity_peers` are on. It walks none of them."""
        return self._peer_placements(binding, "affinity", binding.affinity_group)

    def anti_affinity_placements(self, binding: Binding) -> Sequence[frozenset[str]]:
        """The same for `anti_affinity_peers`."""
        return self._peer_placements(binding, "anti", binding.anti_affinity_group)

    def as_if(self, stand_ins: Iterable[Binding]) -> Bindings:
        """A copy for a trial, in which these stand in for their namesakes."""
        trial, groups = BindingIndex(), self._groups
        trial._groups, trial._usage = dict(groups), dict(self._usage)
        trial._placements = dict(self._placements)
        for binding in stand_ins:
            old = self.get(binding.namespace, binding.name)
            for group in (*_groups(binding), *(_groups(old) if old else ())):
                if group in groups and trial._groups.get(group) is groups[group]:
                    trial._groups[group] = dict(groups[group])
            trial.put(binding)
        return trial

    def _peer_placements(self, binding: Binding, kind: str, name: str) -> Sequence[frozenset[str]]:
        group = (binding.namespace, kind, name)
        itself = self._groups.get(group, {}).get(binding.key)
        own = Counter([frozenset(itself.held)] if itself else [])
        return [each for each in self._placements.get(group, Counter()) - own if each]

    def _peers(self, binding: Binding, kind: str, group: str) -> Sequence[Binding]:
        members = list(self._groups.get((binding.namespace, kind, group), {}).values())
        return [peer for peer in members if peer.name != binding.name]


class BindingIndex(Bindings):
    """Bindings with the means to change them, which only the engine has."""

    def __init__(self, bindings: Iterable[Binding] = ()) -> None:
        super().__init__()
        for binding in bindings:
            self.put(binding)

    def put(self, binding: Binding) -> None:
        """Add a binding, or replace the one of that name."""
        self._replace(binding.namespace, self.get(binding.namespace, binding.name), binding)

    def remove(self, namespace: str, name: str) -> None:
        """Forget a binding, if it is known."""
        if old := self.get(namespace, name):
            self._replace(namespace, old, None)

    def _replace(self, namespace: str, old: Binding | None, new: Binding | None) -> None:
        # The new one goes in before the old one goes out, for readers on other threads.
        kept = _groups(new) if new else []
        if new:
            key = new.key
            for group in kept:
                self._groups.setdefault(group, {})[key] = new
        if old:
            for group in set(_groups(old)).difference(kept):
                del self._groups[group][old.key]
                if not self._groups[group]:
                    del self._groups[group]
        for binding, change in ((new, 1), (old, -1)):
            if binding:
                self._count_placement(binding, change)
        if old and new and _uses_the_same(old, new):
            return
        total = add_resources(self.usage(namespace), usage_of(new))
        total = add_resources(total, usage_of(old), -1)
        if in_use := {name: amount for name, amount in total.items() if amount}:
            self._usage[namespace] = in_use
        else:
            self._usage.pop(namespace, None)

    def _count_placement(self, binding: Binding, change: int) -> None:
        for group in peer_groups(binding):
            step = Counter({frozenset(binding.held): change})
            if counts := self._placements.get(group, Counter()) + step:
                self._placements[group] = counts
            else:
                del self._placements[group]


def _uses_the_same(old: Binding, new: Binding) -> bool:
    """True only if they do, which is far quicker to tell than what they use."""
    if old.evicted or new.evicted:
        return False
    return (old.targets, old.workload) == (new.targets, new.workload)
