"""What was found about a workload on each cluster, with the nearest misses first."""

from __future__ import annotations

import enum
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import attrs

from karmada_sched.model.binding import Binding, Target
from karmada_sched.model.gist import gist_of
from karmada_sched.model.sized import as_sized
from karmada_sched.pipeline import wording
from karmada_sched.pipeline.decision import Decision
from karmada_sched.pipeline.estimates import ClusterEstimate
from karmada_sched.report.nearness import Needs, Supply
from karmada_sched.report.tables import Mark
from karmada_sched.simulation.world.capacity import ClusterCapacity

_Nearness = tuple[float, ...]
"""Among clusters of one standing, the greatest is the nearest."""


class Standing(enum.IntEnum):
    """How near a cluster has come to taking a workload; the nearest first."""

    CHOSEN = enum.auto()
    PLACED = enum.auto()
    HAS_ROOM = enum.auto()
    ELIGIBLE = enum.auto()
    SOME_ROOM = enum.auto()
    NO_ROOM = enum.auto()
    UNEQUIPPED = enum.auto()
    REFUSED = enum.auto()
    NEEDED = enum.auto()


_MARKS = {
    Standing.CHOSEN: Mark("Chosen", "good"),
    Standing.PLACED: Mark("Placed", "good"),
    Standing.HAS_ROOM: Mark("Has room", "good"),
    Standing.ELIGIBLE: Mark("Eligible", "good"),
    Standing.SOME_ROOM: Mark("Room for a part", "doubt"),
    Standing.NO_ROOM: Mark("No room", "bad"),
    Standing.UNEQUIPPED: Mark("Lacks a resource", "bad"),
    Standing.REFUSED: Mark("Refused", "bad"),
    Standing.NEEDED: Mark("Loss not survived", "bad"),
}


class Finding(NamedTuple):
    """What like clusters have in common."""

    standing: Standing
    gist: str = ""

    @property
    def mark(self) -> Mark:
        """Its standing in words."""
        return _MARKS[self.standing]


@attrs.frozen
class Group:
    """Clusters with one finding."""

    finding: Finding
    clusters: Sequence[tuple[str, str]]
    """Each name, with that cluster's own figures."""


@attrs.frozen
class ByCluster:
    """One workload's findings."""

    findings: Mapping[str, Finding]
    """By cluster, the nearest first."""
    describe: Callable[[str], str] | None = None
    """Gives a cluster's own figures, which are too slow to work out for every workload."""
    title: str = ""

    def groups(self) -> list[Group]:
        """In the order of their nearest clusters."""
        found: dict[Finding, list[tuple[str, str]]] = {}
        for name, finding in self.findings.items():
            words = self.describe(name) if self.describe else ""
            found.setdefault(finding, []).append((name, words))
        return [Group(*each) for each in found.items()]

    def nearest_miss(self) -> str:
        """In a sentence; empty if no cluster lacks room."""
        for name, finding in self.findings.items():
            if finding.standing in (Standing.SOME_ROOM, Standing.NO_ROOM) and self.describe:
                return f"Nearest miss: {name}, {self.describe(name)}"
        return ""


def placement_by_cluster(targets: Sequence[Target], title: str) -> ByCluster:
    """Each cluster's share."""
    return ByCluster({t.name: Finding(Standing.PLACED, _share(t)) for t in targets}, title=title)


class Explainer:
    """Ranks the clusters. Among those with equal counts, it goes by what they have free."""

    def __init__(self, capacity: Sequence[ClusterCapacity]) -> None:
        self._supplies = {each.name: Supply(each) for each in capacity if each.allocatable}
        self._listed = {name for each in capacity for name in each.allocatable}

    def of_decision(self, decision: Decision) -> ByCluster:
        """For each cluster that it has looked at."""
        evidence, sized = decision.evidence, as_sized(decision.binding)
        targets = {each.name: each for each in decision.targets} if decision.scheduled else {}
        refusals: dict[str, list[str]] = {}
        for plugin, refusal in evidence.refusals:
            why = f"{plugin}: {refusal.reason}" if plugin else refusal.reason
            for name in itertools.compress(evidence.clusters.names, refusal.rows.tolist()):
                refusals.setdefault(name, []).append(why)
        estimates, wanted = evidence.estimates, 1 if sized.workload.components else sized.replicas
        counts = (estimates.counts + estimates.growth).tolist() if estimates else []
        needs, ranked = Needs.of(sized.demand, self._listed), []
        for name in evidence.names():
            row = estimates.clusters.row_of(name) if estimates else None
            nearness: _Nearness = ()
            if name in targets:
                finding = Finding(Standing.CHOSEN, _share(targets[name]))
            elif name in refusals:
                finding = Finding(Standing.REFUSED, "; ".join(refusals[name]))
            elif estimates is None or row is None:
                finding = Finding(Standing.ELIGIBLE)
            elif counts[row] >= wanted:
                finding = Finding(Standing.HAS_ROOM)
            else:
                gists = [gist_of(estimates.at(row).limited_by), *estimates.failures.get(name, ())]
                finding, nearness = self._miss(name, counts[row], gists, needs)
            ranked.append((name, finding, nearness))

        def describe(name: str) -> str:
            report = evidence.report(name, sized, targets.get(name))
            words = wording.describe_cluster(report, scores=bool(report.score))
            return "" if report.refused_by else words

        return ByCluster(_nearest_first(ranked), describe)

    def of_estimates(
        self, estimates: Sequence[ClusterEstimate], binding: Binding | None
    ) -> ByCluster:
        """For one workload."""
        needs, ranked = Needs.of(binding.demand if binding else None, self._listed), []
        for each in estimates:
            finding = Finding(Standing.HAS_ROOM)
            nearness: _Nearness = (each.count,)
            if each.count < each.wanted:
                gists = [each.gist, *each.failures]
                finding, nearness = self._miss(each.cluster, each.count, gists, needs)
            ranked.append((each.cluster, finding, nearness))
        by_name = {each.cluster: each for each in estimates}
        return ByCluster(_nearest_first(ranked), lambda name: _describe_estimate(by_name[name]))

    def _miss(
        self, name: str, count: int, gists: Sequence[str], needs: Needs
    ) -> tuple[Finding, _Nearness]:
        gist, supply = "; ".join(filter(None, gists)), self._supplies.get(name)
        if count or not supply:
            return Finding(Standing.SOME_ROOM if count else Standing.NO_ROOM, gist), (count,)
        if supply.lacks_some_of(needs):
            return Finding(Standing.UNEQUIPPED, gist), ()
        return Finding(Standing.NO_ROOM, gist), (0, *supply.shares_of(needs))


def _nearest_first(ranked: list[tuple[str, Finding, _Nearness]]) -> dict[str, Finding]:
    ranked.sort(key=lambda each: (-each[1].standing, each[2]), reverse=True)
    return {name: finding for name, finding, _ in ranked}


def _share(target: Target) -> str:
    return f"gets {wording.describe_share(target) or 'a copy'}"


def _describe_estimate(estimate: ClusterEstimate) -> str:
    parts = [
        f"room for {wording.describe_count(estimate)}"
        + (f" by {estimate.estimator}" if estimate.estimator else ""),
        "" if estimate.upper_bound is None else f"at most {estimate.upper_bound}",
        wording.describe_limited_by(estimate),
        f"not modelled: {', '.join(estimate.unmodelled)}" if estimate.unmodelled else "",
    ]
    return "; ".join(filter(None, parts))
