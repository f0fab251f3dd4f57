"""One pass of the pipeline, under one affinity: filter, estimate, score, select, assign, quota."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NoReturn

import attrs
import numpy as np

from karmada_sched.framework.chains import is_default
from karmada_sched.framework.checks import check_refusals
from karmada_sched.framework.profile import Link, Run
from karmada_sched.model.answers import Refusal, Rejection
from karmada_sched.model.binding import Binding, Target, component_sizes
from karmada_sched.model.cluster import Cluster
from karmada_sched.model.cluster_columns import ClusterColumns
from karmada_sched.model.columns import IntArray, read_only
from karmada_sched.model.placement import ClusterAffinity
from karmada_sched.model.pod_constraints import GANG
from karmada_sched.model.quantity import INT32_MAX
from karmada_sched.model.sized import as_sized, own_targets
from karmada_sched.model.workload import Demand, ReplicaRequest
from karmada_sched.pipeline import answers
from karmada_sched.pipeline.candidates import Candidates
from karmada_sched.pipeline.credit import Credit
from karmada_sched.pipeline.decision import Reason
from karmada_sched.pipeline.diagnosis import lack_of_clusters, rejected
from karmada_sched.pipeline.estimates import Estimates
from karmada_sched.pipeline.estimators import estimate_capacity
from karmada_sched.pipeline.evidence import Evidence
from karmada_sched.pipeline.obstacle import Cause, Obstacle
from karmada_sched.pipeline.quotas import check_placement
from karmada_sched.pipeline.world import World

_MOST_NAMED = 5


class NoPlacementError(Exception):
    """Ends an attempt that found no placement."""

    def __init__(self, reason: Reason, message: str, obstacle: Obstacle) -> None:
        super().__init__(message)
        self.reason, self.obstacle = reason, obstacle


class FinalRefusalError(NoPlacementError):
    """The old placement must stay, so no later affinity is tried."""


def _is_deleting(cluster: Cluster) -> bool:
    return cluster.deleting


class Attempt:
    """Tries to place one binding, and keeps the `evidence` of how that went."""

    def __init__(
        self,
        run: Run,
        world: World,
        binding: Binding,
        affinity: ClusterAffinity | None,
        *,
        sets_are_on: bool,
    ) -> None:
        self._as_stored, binding = binding, as_sized(binding)
        if binding.is_set and not sets_are_on:
            run.warn("MultiplePodTemplatesScheduling is off, so a whole set need not fit")
            binding = attrs.evolve(binding, is_set=False)
            self._as_stored = attrs.evolve(self._as_stored, is_set=False)
        self._run, self._world, self._binding, self._affinity = run, world, binding, affinity
        self._arguments = {
            "binding": binding,
            "bindings": world.bindings,
            "reservations": world.reservations,
        }
        self._last_trial: tuple[Candidates, Mapping[str, int] | Rejection] | None = None
        self.evidence = Evidence(world.clusters)

    def place(self, *, keep_empty: bool) -> tuple[Target, ...]:
        """The new placement.

        :param keep_empty: Keep selected clusters that get no replica.
        :raises NoPlacementError: If there is none.
        :raises PluginError: If a plugin is at fault.
        """
        idle, grown = self._rank(self._filter())
        try:
            selected, shares = self._divide(idle)
        except NoPlacementError:
            if grown is None:
                raise
            selected, shares = self._divide(grown)
        targets = own_targets(self._as_stored, self._targets(selected, shares, keep_empty))
        self._warn_of_overflow(selected, shares)
        self._warn_of_divided_gang(targets)
        self._check_quota(targets)
        return targets

    def _filter(self) -> ClusterColumns:
        clusters = self._world.clusters
        refusals = self.evidence.refusals
        refusals.append(
            ("", Refusal(clusters.categorical(_is_deleting).among([True]), "being deleted"))
        )
        for link, each in self._run.ask_all(
            "filter_clusters",
            lambda answer: check_refusals(answer, clusters, "cluster"),
            clusters=clusters,
            affinity=self._affinity,
            **self._arguments,
        ):
            refusals += [(link.plugin, refusal) for refusal in each]
        refused = np.logical_or.reduce([refusal.rows for _, refusal in refusals])
        if refused.all():
            self._fail_for_lack_of_clusters()
        return clusters.take(~refused)

    def _fail_for_lack_of_clusters(self) -> NoReturn:
        total = len(self._world.clusters)
        counts: Counter[str] = Counter()
        uncounted = np.ones(total, dtype=bool)
        for plugin, refusal in self.evidence.refusals:
            why = f"refused by {plugin} ({refusal.reason})" if plugin else refusal.reason
            counts[why] += int((refusal.rows & uncounted).sum())
            uncounted &= ~refusal.rows
        commonest = (+counts).most_common()
        parts = [f"{count} {why}" for why, count in commonest[:_MOST_NAMED]]
        if others := sum(count for _, count in commonest[_MOST_NAMED:]):
            parts.append(f"{others} for other reasons")
        message = f"0/{total} clusters are available: {', '.join(parts) or 'there are none'}."
        obstacle = lack_of_clusters(self._binding, self.evidence)
        raise NoPlacementError(Reason.NO_CLUSTER_FIT, message, obstacle)

    def _estimate(self, demand: Demand, clusters: ClusterColumns) -> Estimates:
        world = self._world
        return estimate_capacity(self._run, demand, clusters, world.members, world.reservations)

    def _rank(self, clusters: ClusterColumns) -> tuple[Candidates, Candidates | None]:
        """The candidates with their idle room and, if any can grow, with that room too."""
        binding, zeros = self._binding, np.zeros(len(clusters), dtype=np.int64)
        free, growth = zeros + INT32_MAX, zeros
        if (demand := binding.demand) and (binding.replicas or demand.unit == "sets"):
            self.evidence.estimates = estimates = self._estimate(demand, clusters)
            free, growth = read_only(estimates.counts), estimates.growth
        stored = self._world.bindings.get(binding.namespace, binding.name)
        # Sizes that a server has read from the resource are no edit, but only a truer reading.
        before = None if self._as_stored.interpreted else stored
        credit = Credit(binding, before, self._estimate, self.evidence, self._run.warn)
        free, held, held_if_grown = credit.room(clusters, free)
        size = free + held
        if binding.workload.components and not binding.is_set and binding.placement.spread:
            slots = Demand.of_replicas(ReplicaRequest(), binding.resource.namespace)
            size = self._estimate(slots, clusters).counts
        score, tier = self._score(clusters, free), self._tiers(clusters)
        keys = [-growth, -size, -score, tier]
        if binding.dispatch_suspended_on:  # its pods there would run on, wherever else it went
            keys.insert(-1, -np.minimum(held, clusters.named(binding.dispatch_suspended_on)))
        order = np.lexsort(keys)  # stable, so names break ties
        idle = Candidates(clusters, free, zeros, held, score, tier, size, zeros).take(order)
        self.evidence.candidates = idle
        if not growth.any() and held_if_grown is held:
            return idle, None
        size = size + growth + held_if_grown - held
        grown = Candidates(clusters, free + growth, growth, held_if_grown, score, tier, size, zeros)
        return idle, grown.take(order)

    def _score(self, clusters: ClusterColumns, free: IntArray) -> IntArray:
        total = np.zeros(len(clusters), dtype=np.int64)
        for link, scores in self._run.ask_all(
            "score_clusters",
            lambda answer: answers.check_scores(answer, clusters),
            clusters=clusters,
            free=free,
            **self._arguments,
        ):
            total += scores * link.setting
            self.evidence.scores.append((link, clusters, scores))
        return total

    def _tiers(self, clusters: ClusterColumns) -> IntArray:
        tier = np.zeros(len(clusters), dtype=np.int64)
        if self._affinity and self._affinity.overflow:
            for position, term in reversed(
                list(enumerate((self._affinity, *self._affinity.overflow)))
            ):
                tier[clusters.satisfying(term)] = position
        return tier

    def _divide(self, candidates: Candidates) -> tuple[Candidates, Mapping[str, int]]:
        answer = self._run.ask_first(
            "select_clusters",
            lambda given: answers.check_selection(given, candidates),
            candidates=candidates,
            assign=self._assign,
            **self._arguments,
        )
        selected = answer[1] if answer else Rejection("no select plugin has an answer")
        if isinstance(selected, Rejection):
            obstacle = rejected(self._binding, self.evidence, selected)
            if selected.keeps_placement:
                raise FinalRefusalError(Reason.SCHEDULER_ERROR, selected.message, obstacle)
            raise NoPlacementError(Reason.SCHEDULER_ERROR, selected.message, obstacle)
        self.evidence.selected = selected.clusters
        shares = self._assign(selected)
        if isinstance(shares, Rejection):
            room_left_out = int(candidates.room.sum() - selected.room.sum())
            obstacle = rejected(self._binding, self.evidence, shares, room_left_out)
            raise NoPlacementError(Reason.UNSCHEDULABLE, shares.message, obstacle)
        return selected, shares

    def _assign(self, selected: Candidates) -> Mapping[str, int] | Rejection:
        if self._last_trial and self._last_trial[0] is selected:
            return self._last_trial[1]
        shares = self._assign_by(self._run.profile.links["assign_replicas"], selected)
        self._last_trial = selected, shares
        return shares

    def _assign_by(
        self, links: Sequence[Link], selected: Candidates
    ) -> Mapping[str, int] | Rejection:
        for position, link in enumerate(links, 1):
            shares = self._run.call(
                link,
                lambda given: answers.check_shares(given, self._binding, selected),
                candidates=selected,
                lower=partial(self._assign_by, links[position:]),
                **self._arguments,
            )
            if shares is not None:
                return shares
        return Rejection(f"no assign plugin answers for {self._binding.placement.strategy}")

    def _targets(
        self, selected: Candidates, shares: Mapping[str, int], keep_empty: bool
    ) -> tuple[Target, ...]:
        binding = self._binding
        if binding.is_set:
            sizes = component_sizes(binding)
            return tuple(Target(name, 0, sizes) for name in sorted(shares))
        if keep_empty and binding.has_replicas:
            shares = {**dict.fromkeys(selected.names, 0), **shares}
        elif binding.has_replicas:
            shares = {name: count for name, count in shares.items() if count}
        return tuple(Target(name, shares[name]) for name in sorted(shares))

    def _warn_of_overflow(self, selected: Candidates, shares: Mapping[str, int]) -> None:
        estimates = self.evidence.estimates
        if estimates is None:
            return
        copies = bool(self._binding.workload.components)
        given = selected.clusters.spread(dict.fromkeys(shares, 1) if copies else shares)
        room = selected.room
        over = [
            f"{name} gets {given[row]} and has room for {room[row]}"
            for row in np.flatnonzero(given > room).tolist()
            if estimates.answered[estimates.clusters.row_of(name := selected.names[row])]
        ]
        if over:
            more = f", and {len(over) - _MOST_NAMED} more" if len(over) > _MOST_NAMED else ""
            self._run.warn(
                f"placed beyond capacity, as Karmada would: {', '.join(over[:_MOST_NAMED])}{more}; "
                "see the respectCapacity argument of StaticWeight and Duplicated"
            )

    def _warn_of_divided_gang(self, targets: tuple[Target, ...]) -> None:
        request, used = self._binding.workload.request, sum(bool(each.replicas) for each in targets)
        if request and GANG in request.constraints and self._binding.is_divided and used > 1:
            self._run.warn(
                f"its pods must share a topology domain, but are divided among {used} clusters; "
                "a spread constraint of one cluster keeps them together"
            )

    def _check_quota(self, targets: tuple[Target, ...]) -> None:
        if refusal := check_placement(self._run, self._world, self._as_stored, targets):
            link, rejection = refusal
            is_ours = is_default("quota", link.plugin)
            obstacle = Obstacle(Cause.QUOTA, over_quota=targets, may_pass_unseen=not is_ours)
            raise FinalRefusalError(Reason.QUOTA_EXCEEDED, rejection.message, obstacle)
