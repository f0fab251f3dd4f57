"""Follows one workload's placements, and what the members' pods make of each."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

import attrs

from karmada_sched.engine.annotations import StoredStranding
from karmada_sched.manifests.history import LONGEST_LATENCY, PastPlacement, PodEnd
from karmada_sched.model.binding import clusters_gaining
from karmada_sched.recording.observer import Observation

_Marks = Mapping[str, StoredStranding]


class Placements:
    """Times are seconds from the start."""

    def __init__(self) -> None:
        self.past: list[PastPlacement] = []
        self.filled_at: float | None = None
        """When all the pods of the latest placement had nodes."""
        self._ends: list[tuple[str, str, float]] = []
        """The cluster, node and time of each pod that has ended since the last one came."""
        self._last: Observation | None = None
        self._nodes: dict[tuple[str, str], str] = {}
        """By cluster and key, those of its pods that have not ended."""
        self._counts = Counter[str]()
        """The same pods, by cluster."""
        self._added: dict[str, Counter[str]] = {}
        """By cluster and node, the pods that have come since the latest placement."""
        self._is_followed, self._is_gain = True, False

    @property
    def is_stranded(self) -> bool:
        """Whether the pods of the latest placement are."""
        return not self._is_followed and bool(self.past[-1].stranded_on)

    def take(self, seen: Observation, now: float) -> None:
        """Take a binding's new version."""
        last, self._last = self._last, seen
        if last:  # a rescue marks the old placement and stores the new one in one patch
            self._follow_marks(last.stranded, seen.stranded, now)
        if seen.binding.held != (last.binding.held if last else {}):
            self.past.append(PastPlacement(now, seen.binding.held))
            self._is_gain = not last or bool(clusters_gaining(last.binding, seen.binding.targets))
            self._is_followed, self._added, self.filled_at = False, {}, None
        if not last:
            self._follow_marks(
                {}, {k: v for k, v in seen.stranded.items() if not v.is_rescued}, now
            )
        self._see_if_followed(seen.wanted, now)

    def take_pod(self, cluster: str, key: str, node: str, now: float) -> None:
        """Take a pod's node, which is empty while it has none and once it has ended."""
        if node and (cluster, key) not in self._nodes:
            self._nodes[cluster, key], self._ends = node, []
            self._counts[cluster] += 1
            if not self._is_followed:
                self._added.setdefault(cluster, Counter())[node] += 1
        elif not node and (left := self._nodes.pop((cluster, key), "")):
            self._counts[cluster] -= 1
            if self._is_followed:  # or else its placement has ended it
                self._ends.append((cluster, left, now))
        if self._last:
            self._see_if_followed(self._last.wanted, now)

    def pod_ends(self, finished: float) -> list[PodEnd]:
        """For a workload that has finished at that time."""
        return [PodEnd(cluster, node, finished - at) for cluster, node, at in self._ends]

    def _follow_marks(self, old: _Marks, new: _Marks, now: float) -> None:
        """Only where no pod has started, since a replay then refuses them all."""
        if self._is_followed:
            return
        latest = self.past[-1]
        marked = {
            name for name, mark in new.items() if mark != old.get(name) and not mark.had_begun
        }
        clusters = marked.intersection(latest.clusters).union(latest.stranded_on)
        self.past[-1] = attrs.evolve(latest, stranded_on=sorted(clusters))
        if clusters and clusters.isdisjoint(new):  # they have started after all, unseen
            self._note_followed(now)

    def _see_if_followed(self, wanted: Mapping[str, int], now: float) -> None:
        goal = Counter(wanted)
        is_reached = bool(+goal) and self._counts >= goal if self._is_gain else self._counts <= goal
        if is_reached and not self._is_followed:
            self._note_followed(now)

    def _note_followed(self, now: float) -> None:
        latest, self._is_followed = self.past[-1], True
        self.filled_at = now if self._is_gain else None
        has_waited = self._is_gain and now > latest.at + LONGEST_LATENCY
        followed_at = None if has_waited and not latest.stranded_on else now
        self.past[-1] = attrs.evolve(latest, followed_at=followed_at, nodes=self._added)
