"""One pass of the pipeline, under one affinity: filter, estimate, score, select, assign, quota."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial

import attrs
import numpy as np

from karmada_sched.errors import counted
from karmada_sched.framework.chains import is_default
from karmada_sched.framework.checks import check_refusals
from karmada_sched.framework.profile import Link, Run
from karmada_sched.model.answers import Refusal, Rejection
from karmada_sched.model.binding import Binding, Eviction, Target, component_sizes
from karmada_sched.model.cluster import Cluster
from karmada_sched.model.cluster_columns import ClusterColumns
from karmada_sched.model.columns import IntArray, read_only
from karmada_sched.model.placement import ClusterAffinity, SpreadConstraint
from karmada_sched.model.pod_constraints import GANG
from karmada_sched.model.quantity import INT32_MAX
from karmada_sched.model.sized import as_sized, own_targets
from karmada_sched.model.workload import Demand, ReplicaRequest
from karmada_sched.pipeline import answers
from karmada_sched.pipeline.as_sent import estimate_in, estimate_variants, room_for_shares
from karmada_sched.pipeline.candidates import Candidates
from karmada_sched.pipeline.credit import Credit
from karmada_sched.pipeline.decision import Reason
from karmada_sched.pipeline.diagnosis import (
    lack_of_clusters,
    lack_of_room,
    rejected,
    why_no_cluster,
)
from karmada_sched.pipeline.divided_job import SPLIT_FOR_GOOD, replace_lost_shares, scaled_shares
from karmada_sched.pipeline.estimates import Estimates
from karmada_sched.pipeline.evidence import Evidence
from karmada_sched.pipeline.finished import remainder, staying
from karmada_sched.pipeline.job_split import split_of
from karmada_sched.pipeline.no_placement import FinalRefusalError, NoPlacementError
from karmada_sched.pipeline.obstacle import Cause, Obstacle
from karmada_sched.pipeline.quotas import check_placement
from karmada_sched.pipeline.ranking import Ranking, rank
from karmada_sched.pipeline.returning import with_pods_left_behind
from karmada_sched.pipeline.world import World

_MOST_NAMED = 5
_ONE_CLUSTER = (SpreadConstraint("cluster", min_groups=1, max_groups=1),)
_Division = tuple[Candidates, Mapping[str, int]]
"""The selected clusters, and their replicas."""


def _is_deleting(cluster: Cluster) -> bool:
    return cluster.deleting


def _by_name(targets: Iterable[Target]) -> tuple[Target, ...]:
    return tuple(sorted(targets, key=lambda each: each.name))


class Attempt:
    """Tries to place one binding, and keeps the `evidence` of how that went.

    :param called_off: The evictions that no longer bar their clusters.
    :param may_guess: Whether a summary may stand in for nodes that should be known.
    """

    def __init__(
        self,
        run: Run,
        world: World,
        binding: Binding,
        affinity: ClusterAffinity | None,
        called_off: Sequence[Eviction],
        *,
        sets_are_on: bool,
        may_guess: bool,
    ) -> None:
        if called_off:
            barring = tuple(each for each in binding.evictions if each not in called_off)
            binding = attrs.evolve(binding, evictions=barring)
        self._run, self._world, self._affinity = run, world, affinity
        self._called_off, self._sets_are_on, self._may_guess = called_off, sets_are_on, may_guess
        self._as_stored, self._closed = binding, world.closed
        self._binding = self._sized(binding)
        self._last_trial: tuple[Candidates, Mapping[str, int] | Rejection] | None = None
        self.evidence = Evidence(world.clusters)
        self.guessed_on: list[str] = []
        """The clusters that the placement gives pods on the word of a summary that stands in."""
        self.stranded: list[str] = []
        """A few words on each cluster that the policy gives more than it has room for."""
        self.returned: tuple[Target, ...] | None = None
        """The old placement with the shares of called-off evictions, if any has come back."""

    def place(self, *, keep_empty: bool) -> tuple[Target, ...]:
        """The new placement.

        :param keep_empty: Keep selected clusters that get no replica.
        :raises NoPlacementError: If there is none.
        :raises PluginError: If a plugin is at fault.
        """
        clusters, avoided = self._filter(), self._world.avoided
        if avoided and not (self._may_guess and set(clusters.names) <= avoided.keys()):
            self._closed = {**avoided, **self._closed}
        if back := [each for each in self._called_off if each.cluster in clusters.names]:
            returned = with_pods_left_behind(self._as_stored, back)
            self._binding = self._sized(returned)
            if returned.targets != self._as_stored.targets:
                self.returned = _by_name(returned.targets)
        finished = {each.name for each in self._binding.finished_on}
        held = self._as_stored.targets if self.returned is None else self.returned
        done = staying([each for each in held if each.name in finished], self._world.clusters)
        split = split_of(self._binding)
        running = split.keys() & self._binding.held.keys() & set(clusters.names if split else ())
        if split and (running or finished):
            targets = self._keep_split(split, running - finished, done, clusters)
        elif finished:
            targets = _by_name([*done, *self._place_unfinished(clusters, keep_empty)])
        else:
            targets = self._place_on(clusters, keep_empty)
        self._warn_of_divided_gang(targets)
        self._check_quota(targets)
        return targets

    @property
    def _arguments(self) -> dict[str, object]:
        world = self._world
        return {
            "binding": self._binding,
            "bindings": world.bindings,
            "reservations": world.reservations,
        }

    def _sized(self, stored: Binding) -> Binding:
        """A binding as the plugins are to see it."""
        binding = as_sized(stored)
        if binding.is_set and not self._sets_are_on:
            self._run.warn("MultiplePodTemplatesScheduling is off, so a whole set need not fit")
            self._as_stored = attrs.evolve(self._as_stored, is_set=False)
            return attrs.evolve(binding, is_set=False)
        spread = binding.placement.spread
        if not binding.workload.is_divisible and binding.is_divided and spread != _ONE_CLUSTER:
            self._run.warn(
                f"this {binding.resource.kind} cannot be divided, since each cluster would do the "
                "same part of its work, so it goes whole to one cluster"
            )
            placement = attrs.evolve(binding.placement, spread=_ONE_CLUSTER)
            return attrs.evolve(binding, placement=placement)
        return binding

    def _place_on(self, clusters: ClusterColumns, keep_empty: bool) -> tuple[Target, ...]:
        selected, shares = self._divide_by_best_room(self._rank(clusters))
        targets = self._targets(selected, shares, keep_empty)
        self._note_shares(selected, shares)
        self.evidence.note_growth(self._binding, shares)
        binding, used = self._binding, sum(map(bool, shares.values()))
        if binding.is_divided and not binding.workload.is_divisible and used > 1:
            message = f"it cannot be divided, but the plugins have chosen {used} clusters"
            raise NoPlacementError(Reason.SCHEDULER_ERROR, message, Obstacle(Cause.PLUGIN))
        return own_targets(self._as_stored, targets)

    def _close(self, clusters: ClusterColumns, names: Collection[str], why: str) -> ClusterColumns:
        self.evidence.refusals.append(("", Refusal(self._world.clusters.named(names), why)))
        return clusters.take(~clusters.named(names))

    def _place_unfinished(self, clusters: ClusterColumns, keep_empty: bool) -> tuple[Target, ...]:
        """Place what has not finished, on the clusters that have no finished share."""
        finished = self._binding.finished_on
        if (rest := remainder(self._binding, finished)) is None:
            return ()
        self._binding = rest
        clusters = self._close(clusters, [each.name for each in finished], "it has finished there")
        if not len(clusters) and rest.is_divided:
            needs = counted(rest.replicas, "replica needs", "replicas need")
            message = f"{needs} a cluster that has no part of its work"
            raise NoPlacementError(Reason.UNSCHEDULABLE, message, Obstacle(Cause.CLUSTER))
        return self._place_on(clusters, keep_empty) if len(clusters) else ()

    def _keep_split(
        self,
        split: Mapping[str, int],
        running: Collection[str],
        done: Sequence[Target],
        clusters: ClusterColumns,
    ) -> tuple[Target, ...]:
        """Leave a divided Job's running and finished shares alone, and replace the lost ones."""
        job = self._binding
        shares = scaled_shares(job, split)
        if job.fresh:
            self._run.warn(f"{SPLIT_FOR_GOOD}, so it stays on them")
        if any(shares[name] > job.held[name] for name in running):
            self._check_growth({name: shares[name] for name in running}, clusters)
        kept = [*done, *(Target(name, shares[name]) for name in running)]
        place_whole = partial(self._place_whole, job, clusters)
        return _by_name(
            [*kept, *replace_lost_shares(job, shares, kept, clusters.names, place_whole)]
        )

    def _place_whole(
        self,
        job: Binding,
        clusters: ClusterColumns,
        replicas: int,
        barred: Mapping[str, Collection[str]],
    ) -> Target:
        for why, names in barred.items():
            clusters = self._close(clusters, names, why)
        if not len(clusters):
            share = counted(replicas, "replica")
            message = f"{SPLIT_FOR_GOOD}, and no other can take a share of {share}"
            raise NoPlacementError(Reason.UNSCHEDULABLE, message, Obstacle(Cause.CLUSTER))
        self._binding = attrs.evolve(
            job,
            workload=attrs.evolve(job.workload, replicas=replicas, is_divisible=False),
            placement=attrs.evolve(job.placement, spread=_ONE_CLUSTER),
            targets=(),
        )
        return self._place_on(clusters, keep_empty=False)[0]

    def _check_growth(self, shares: Mapping[str, int], clusters: ClusterColumns) -> None:
        """The clusters of a divided Job must have room for their larger shares."""
        binding = self._binding
        idle, grown, guessed = self._rank(clusters.take(clusters.named(shares)))
        most = guessed or grown or idle
        lacking = int(np.maximum(most.clusters.spread(shares) - most.room, 0).sum())
        if lacking and binding.placement.follows_capacity:
            message = f"{SPLIT_FOR_GOOD}, and they lack room for {lacking} of its replicas"
            obstacle = lack_of_room(binding, self.evidence, lacking)
            raise FinalRefusalError(Reason.UNSCHEDULABLE, message, obstacle)
        self.evidence.selected = most.clusters
        self._note_shares(most, shares)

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
            obstacle = lack_of_clusters(self._binding, self.evidence)
            raise NoPlacementError(
                Reason.NO_CLUSTER_FIT, why_no_cluster(refusals, len(clusters)), obstacle
            )
        return clusters.take(~refused)

    def _estimate(self, demand: Demand, clusters: ClusterColumns) -> Estimates:
        found = estimate_in(self._run, self._world, demand, clusters)
        if found.unseen and not self._may_guess:
            found.close(dict.fromkeys(found.unseen, "its nodes are not known"))
        if self._closed:
            found.close(self._closed)
        return found

    def _rank(self, clusters: ClusterColumns) -> Ranking:
        binding, zeros = self._binding, np.zeros(len(clusters), dtype=np.int64)
        free, growth, with_data, unseen = zeros + INT32_MAX, zeros, zeros, None
        if (demand := binding.demand) and (binding.replicas or demand.unit == "sets"):
            self.evidence.estimates = estimates = estimate_variants(
                binding, demand, clusters, self._estimate
            )
            free = read_only(room_for_shares(binding, clusters, estimates.counts))
            growth = room_for_shares(binding, clusters, estimates.counts + estimates.growth) - free
            with_data = estimates.with_data()
            unseen = clusters.named(estimates.unseen) if estimates.unseen else None
        stored = self._world.bindings.get(binding.namespace, binding.name)
        # Sizes that a server has read from the resource are no edit, but only a truer reading.
        before = None if self._as_stored.interpreted else stored
        credit = Credit(binding, before, self._estimate, self.evidence, self._run.warn)
        room = credit.room(clusters, free)
        size = room.free + room.held
        if binding.workload.components and not binding.is_set and binding.placement.spread:
            slots = Demand.of_replicas(ReplicaRequest(), binding.resource.namespace)
            size = self._estimate(slots, clusters).counts
        score, tier = self._score(clusters, room.free), self._tiers(clusters)
        ranking = rank(
            binding,
            clusters,
            room,
            growth=growth,
            size=size,
            score=score,
            tier=tier,
            unseen=unseen,
            with_data=with_data,
            growth_cost=self._run.profile.growth_cost,
        )
        self.evidence.candidates = ranking.idle
        return ranking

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

    def _divide_by_best_room(self, ranking: Ranking) -> _Division:
        """Use idle room, then room that clusters must grow for, and last room that is guessed."""
        idle, grown, guessed = ranking
        try:
            try:
                division = self._divide(idle)
            except NoPlacementError:
                if grown is None:
                    raise
                division = self._divide(grown)
            else:
                if grown and self._overfilled(*division):  # as copies and static weights may be
                    division = self._divide(grown)
        except NoPlacementError:
            if guessed is None:
                raise
            return self._divide(guessed)
        if guessed and (self._overfilled(*division) or self._leaves_unseen(division[1])):
            return self._divide(guessed)
        return division

    def _leaves_unseen(self, shares: Mapping[str, int]) -> bool:
        """Whether pods would be ended on a cluster only because its room was not counted."""
        estimates, held = self.evidence.estimates, self._binding.held
        unseen = held.keys() & estimates.unseen if estimates else ()
        return any(shares.get(name, -1) < held[name] for name in unseen)

    def _divide(self, candidates: Candidates) -> _Division:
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

    def _overfilled(self, selected: Candidates, shares: Mapping[str, int]) -> list[str]:
        """A few words on each cluster that gets more than it has room for."""
        estimates = self.evidence.estimates
        if estimates is None:
            return []
        copies = bool(self._binding.workload.components)
        given = selected.clusters.spread(dict.fromkeys(shares, 1) if copies else shares)
        room = selected.room
        return [
            f"{name} gets {given[row]} and has room for {room[row]}"
            for row in np.flatnonzero(given > room).tolist()
            if estimates.answered[estimates.clusters.row_of(name := selected.names[row])]
        ]

    def _note_shares(self, selected: Candidates, shares: Mapping[str, int]) -> None:
        """Warn where pods may find no node."""
        binding, estimates = self._binding, self.evidence.estimates
        if estimates and estimates.unseen:
            held, none = binding.held, 0 if binding.has_replicas else -1
            self.guessed_on += [
                name
                for name in sorted(shares.keys() & estimates.unseen)
                if shares[name] > held.get(name, none)
            ]
        over = self._overfilled(selected, shares)
        self.stranded += over
        if over:
            more = f", and {len(over) - _MOST_NAMED} more" if len(over) > _MOST_NAMED else ""
            text = (
                f"placed beyond capacity, as Karmada would: {', '.join(over[:_MOST_NAMED])}{more}; "
                "see the respectCapacity argument of StaticWeight and Duplicated"
            )
            self._run.warn(text)
            self.evidence.pending_warnings.append(text)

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
