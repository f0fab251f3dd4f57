"""Evicts lower priorities for a binding that lacks room or quota.

A trial is a whole decision, which is too slow for a search among a thousand workloads. So victims
are chosen by arithmetic on each cluster's nodes, and one trial confirms them. Only where arithmetic
is blind, as to devices, quota and rules between pods, does the search run on trials.
"""

from __future__ import annotations

import bisect
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import attrs

from karmada_sched import (
    Binding,
    Bindings,
    Cause,
    Claim,
    ClusterColumns,
    Deadline,
    Later,
    Members,
    ObjectKind,
    Objects,
    Share,
    Trial,
    hookimpl,
)
from karmada_sched_plugins.sharing import budgets, preemption_policy
from karmada_sched_plugins.sharing.cluster_room import ClusterRoom
from karmada_sched_plugins.sharing.victims import Ranking, by_arithmetic, fewest_replicas, needed

_Objection = Callable[[Sequence[Share]], str | None]


@attrs.frozen(eq=False)
class Preemption:
    """Evicts the least important workloads of one cluster that lose least, if it then fits."""

    evicts = "lower priorities"

    min_run_seconds: int = attrs.field(default=300, validator=attrs.validators.ge(0))
    """Nobody is evicted sooner after coming to a cluster."""
    after_seconds: int = attrs.field(default=0, validator=attrs.validators.ge(0))
    """For how long a binding first waits for room to come free by itself."""
    deadline_wait_seconds: int = attrs.field(default=900, validator=attrs.validators.ge(0))
    """For how long it waits if deadlines promise it room by then."""
    urgent_priority: int | None = None
    """From this priority on, neither applies. By default it is that of the highest class."""

    @hookimpl
    def declare_kinds(self) -> list[ObjectKind]:
        return [*budgets.KINDS, *preemption_policy.KINDS]

    @hookimpl
    def protect_victims(
        self,
        cluster: str,
        shares: Callable[[], Sequence[Share]],
        preempted: Callable[[], Sequence[Share]],
        members: Members,
        objects: Objects,
    ) -> _Objection | None:
        return budgets.objection_on(members.objects(cluster), objects, shares, preempted)

    @hookimpl
    def make_room(
        self,
        binding: Binding,
        cause: Cause,
        waited: float,
        trial: Trial,
        offered: Callable[[str], Sequence[Share]],
        objection: _Objection,
        bindings: Bindings,
        clusters: ClusterColumns,
        objects: Objects,
        now: float,
        deadline: Deadline,
    ) -> Claim | Later | None:
        if preemption_policy.is_never(binding, objects):
            return Later("its preemptionPolicy is Never, so it evicts nobody", is_shown=True)
        if pause := self._seconds_to_wait(binding, waited, trial, objects, now):
            return Later("room may yet come free by itself", pause)
        ranking = Ranking.of_lost_work(clusters, now)
        candidates: dict[str, list[Share]] = {}
        protections, next_ripe = Counter[str](), math.inf
        for cluster in trial.clusters:
            has_lower = any(each.priority < binding.priority for each in bindings.on(cluster))
            placed = trial.shares(cluster) if has_lower else ()
            lower = (each for each in placed if each.binding.priority < binding.priority)
            for share in sorted({*lower, *offered(cluster)}, key=ranking.importance):
                if protection := share.protection:
                    protections[protection] += 1
                elif (ripe := share.placed_at + self.min_run_seconds) > now:
                    protections["minRunSeconds"] += 1
                    next_ripe = min(next_ripe, ripe)
                elif part := _allowed_part(share, [], objection, protections):
                    candidates.setdefault(cluster, []).append(part)
        search = _Search(trial, cause, ranking, objection, protections, deadline)
        for victims in search.choices(candidates):
            if (decision := trial(victims)).scheduled:
                if not victims or trial().scheduled:
                    return Later("the evictions that are under way make room for it too")
                return Claim(decision, victims)
        if not protections and not candidates:
            return None
        seconds = next_ripe - now if next_ripe < math.inf else None
        return Later(_why_nobody_goes(protections), seconds, is_shown=True)

    def _seconds_to_wait(
        self, binding: Binding, waited: float, trial: Trial, objects: Objects, now: float
    ) -> float:
        """Before it evicts anybody."""
        urgent = self.urgent_priority
        if binding.priority >= (preemption_policy.highest(objects) if urgent is None else urgent):
            return 0
        if waited < self.after_seconds:
            return self.after_seconds - waited
        left = self.deadline_wait_seconds - waited
        for cluster in trial.clusters if left > 0 else ():
            ending = [each for each in trial.shares(cluster) if now <= each.ends_by <= now + left]
            view = trial.nodes(cluster) if ending else None
            if view and ClusterRoom(view).fits_without(ending) and trial(ending).scheduled:
                return left
        return 0


@attrs.frozen
class _Search:
    trial: Trial
    cause: Cause
    ranking: Ranking
    objection: _Objection
    protections: Counter[str]
    deadline: Deadline

    def choices(self, candidates: dict[str, list[Share]]) -> Iterator[list[Share]]:
        """Sets of victims that may be enough, the cheapest first."""
        guesses, doubtful = list[list[Share]](), []
        for cluster, shares in candidates.items():
            view = self.trial.nodes(cluster) if self.cause is Cause.ROOM else None
            found = self._each_way(shares, self._guesser(ClusterRoom(view))) if view else []
            guesses += (needed(f, self._is_enough) if view and view.may_grow else f for f in found)
            # For one kind of pod on known nodes, arithmetic that finds no room is right.
            if not (view and not found and view.is_complete and len(view.components) == 1):
                doubtful.append(shares)
        for guess in sorted(guesses, key=self.ranking.cost):
            # Arithmetic does not see the room that is held for a service's missing pods.
            yield fewest_replicas(guess, self._is_enough)
        searched = (each for shares in doubtful for each in self._each_way(shares, self._by_trials))
        yield from sorted(searched, key=self.ranking.cost)

    def _each_way(
        self, shares: list[Share], choose: Callable[[list[Share]], list[Share] | None]
    ) -> list[list[Share]]:
        # A search counts all of a service's replicas as lost, and so would pass it over too soon.
        services = [each for each in shares if each.can_shrink]
        found = []
        for some in (shares, services) if 0 < len(services) < len(shares) else (shares,):
            victims = choose(some)
            if victims and self.objection(victims):
                victims = choose(self._allowed_together([*victims, *some]))
            if victims is not None:
                found.append(victims)
        return found

    def _allowed_together(self, shares: list[Share]) -> list[Share]:
        """As many as may all go, the earlier ones first."""
        allowed: list[Share] = []
        largest = {each.binding.key: each for each in shares}
        for share in largest.values():
            self.deadline.check()
            if part := _allowed_part(share, allowed, self.objection, self.protections):
                allowed.append(part)
        return sorted(allowed, key=self.ranking.importance)

    def _guesser(self, room: ClusterRoom) -> Callable[[list[Share]], list[Share] | None]:
        def guess(shares: list[Share]) -> list[Share] | None:
            victims = by_arithmetic(room, shares, self.ranking)
            return victims and fewest_replicas(victims, room.fits_without)

        return guess

    def _by_trials(self, shares: list[Share]) -> list[Share] | None:
        if not self._is_enough(shares):
            return None
        return fewest_replicas(needed(shares, self._is_enough), self._is_enough)

    def _is_enough(self, victims: list[Share]) -> bool:
        self.deadline.check()
        return self.trial(victims).scheduled


def _allowed_part(
    share: Share, others: list[Share], objection: _Objection, protections: Counter[str]
) -> Share | None:
    """As much of a share as may go beside `others`. What protects the rest is counted."""
    if not (protection := objection([*others, share])):
        return share
    protections[protection] += 1
    sizes = range(1, share.target.replicas) if share.can_shrink else range(0)
    most = bisect.bisect(sizes, False, key=lambda n: bool(objection([*others, share.part(n)])))
    return share.part(most) if most else None


def _why_nobody_goes(protections: Counter[str]) -> str:
    text = "evicting all that it may would not make room"
    listed = ", ".join(f"{what} ({count})" for what, count in sorted(protections.items()))
    return f"{text}, and others are protected by {listed}" if listed else text
