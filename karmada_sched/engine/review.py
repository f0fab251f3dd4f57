"""The review of placements: takes away what a member cannot start, for the scheduler to place."""

from __future__ import annotations

import logging
import math
from collections import deque
from collections.abc import Collection

import attrs

from karmada_sched.engine.duties import DeschedulingRules
from karmada_sched.engine.effects import Evict, Move, Place
from karmada_sched.engine.outbox import Outbox
from karmada_sched.engine.running import placed_pods
from karmada_sched.engine.state import State
from karmada_sched.engine.stored import StoredBinding
from karmada_sched.engine.template_reads import IN_THE_BACKGROUND
from karmada_sched.engine.triggers import applied_placement
from karmada_sched.errors import InputError, PluginError
from karmada_sched.model.binding import Binding
from karmada_sched.model.placement import Placement
from karmada_sched.pipeline.estimators import count_stuck_replicas
from karmada_sched.pipeline.pipeline import Pipeline
from karmada_sched.pipeline.wording import describe_targets

_log = logging.getLogger(__name__)


class Review:
    """Goes through all bindings once in each interval, one in each step."""

    def __init__(
        self,
        pipeline: Pipeline,
        state: State,
        outbox: Outbox,
        rules: DeschedulingRules,
        suspects: Collection[str],
    ) -> None:
        self._suspects = suspects
        self._pipeline, self._state, self._outbox, self._rules = pipeline, state, outbox, rules
        self._round: deque[str] = deque()
        self._next_round = -math.inf
        self.queued = self.examined = 0
        """How many bindings have joined a round, and have had their turn."""

    def step(self, now: float) -> None:
        """Examine the next binding. A write that fails is made up for in the next round."""
        if not self._round and self._suspects and now >= self._next_round:
            self._next_round = now + self._rules.descheduling_interval
            self._round.extend(self._suspects)
            self.queued += len(self._round)
        if not self._round or self._outbox.is_full:
            return
        self.examined += 1
        stored = self._state.cache.stored.get(self._round.popleft())
        if stored and stored.key not in self._outbox:
            try:
                self._examine(stored, now)
            except PluginError as error:
                _log.warning("%s could not be examined: %s", stored.key, error)

    def next_due(self, now: float) -> float:
        """When there is more to do, unless an event comes first."""
        if not self._round:
            return self._next_round if self._suspects else math.inf
        return math.inf if self._outbox.is_full else now

    def _examine(self, stored: StoredBinding, now: float) -> None:
        binding = stored.binding
        # Nobody would place the replicas of a suspended binding again.
        if stored.problem or stored.deleting or binding.suspended:
            return
        if binding.is_set:
            # One whose resource is still to be read has its turn in the next round.
            if (
                self._rules.move_stuck_sets
                and (stuck := self._stuck(stored))
                and self._state.sizing(stored.key, IN_THE_BACKGROUND, now)
            ):
                self._move_set(self._state.cache.stored[stored.key], stuck, now)
        elif binding.has_replicas and _follows_capacity(binding) and (stuck := self._stuck(stored)):
            self._evict_replicas(stored, stuck)

    def _stuck(self, stored: StoredBinding) -> dict[str, int]:
        """The stuck pods on each cluster that does not show all of them running."""
        binding, pipeline, world = stored.binding, self._pipeline, self._state.world
        short = [
            each.name
            for each in binding.targets
            if self._state.running.count(stored, each) < placed_pods(binding, each)
        ]
        if not short:
            return {}
        run = pipeline.run_for(binding.scheduler_name, world.objects)
        seconds = self._rules.unschedulable_threshold
        clusters = world.clusters.take(world.clusters.named(short))
        found = pipeline.ask(
            lambda: count_stuck_replicas(run, binding.resource, seconds, clusters, world.members)
        )
        for warning in run.warnings:
            _log.debug("%s: %s", binding.key, warning)
        counts = zip(clusters.names, found.counts.tolist(), strict=True)
        return {name: count for name, count in counts if count}

    def _evict_replicas(self, stored: StoredBinding, stuck: dict[str, int]) -> None:
        targets, changes = [], []
        for target in stored.binding.targets:
            stays = target.replicas
            if 0 < (count := stuck.get(target.name, 0)) <= target.replicas:
                stays = max(stays - count, self._state.running.count(stored, target))
            if stays != target.replicas:
                changes.append(f"from {target.replicas} to {stays} in cluster {target.name}")
            targets.append(attrs.evolve(target, replicas=stays))
        if changes:
            self._outbox.add(Evict(stored, f"replicas go {', '.join(changes)}", tuple(targets)))

    def _move_set(self, stored: StoredBinding, stuck: dict[str, int], now: float) -> None:
        binding, world = stored.binding, self._state.world
        elsewhere = attrs.evolve(world, clusters=world.clusters.take(~world.clusters.named(stuck)))
        profile = self._pipeline.run_for(binding.scheduler_name, world.objects).profile.name
        unplaced = attrs.evolve(binding, targets=(), scheduler_name=profile)
        decision = self._pipeline.decide(unplaced, elsewhere)
        if not decision.scheduled:
            return
        chosen = self._pipeline.ask(lambda: next(r for r in decision.iter_reports() if r.target))
        if chosen.estimate and chosen.estimate.count + chosen.estimate.growth > 0:
            what = f"the set moves from {', '.join(stuck)} to {describe_targets(decision.targets)}"
            self._state.assume(stored.key, decision.targets, now)
            self._outbox.add(Move(stored, what, Place(stored, decision)))


def _follows_capacity(binding: Binding) -> bool:
    try:
        applied = applied_placement(binding)
        return applied is not None and Placement.read(applied).follows_capacity
    except InputError:
        return False
