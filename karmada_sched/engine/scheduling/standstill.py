"""`Standstill`: tells a simulation which alarms of the waiting bindings lead nowhere.

Claims without victims are made, renewed and given up for as long as their bindings wait. If none of
those that wait would be placed even with every claim gone, only an event can change that.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

from karmada_sched.engine.preemption.shares import Shares
from karmada_sched.engine.scheduling.cohorts import Cohort
from karmada_sched.engine.scheduling.hopes import Hopes
from karmada_sched.engine.scheduling.queue import Queue
from karmada_sched.engine.state.hold import Purpose
from karmada_sched.engine.state.record import Record
from karmada_sched.engine.state.state import State
from karmada_sched.engine.waits import Wait
from karmada_sched.framework.profile import Evicts, Profile
from karmada_sched.pipeline.pipeline import Pipeline


class Standstill:
    """Asking it changes no answer."""

    def __init__(
        self, pipeline: Pipeline, state: State, queue: Queue, hopes: Hopes, shares: Shares
    ) -> None:
        self._pipeline, self._state, self._queue = pipeline, state, queue
        self._hopes, self._shares = hopes, shares

    def alarms_for_claims(self) -> Iterator[tuple[Record, float]]:
        """Those that can lead only to a claim without victims, or to its end."""
        for record in self._queue.waiting():
            if (wait := record.turn.wait) and self._is_only_for_claims(record, wait):
                times = (wait.until, *(each.until for each in record.holds))
                yield from ((record, at) for at in times if at < math.inf)

    def is_certain(self) -> bool:
        """Whether nobody would be placed with no claim in force, and all possible victims gone."""
        return not any(map(self._may_be_placed, self._queue.cohorts))

    def _is_only_for_claims(self, record: Record, wait: Wait) -> bool:
        obstacle, links = wait.obstacle, self._profile(record).links["make_room"]
        if obstacle.retry_in is not None or obstacle.follows_clock or obstacle.may_pass_unseen:
            return False
        # One that has answered, and does not await the end of a claim, has named a time.
        timed = {name for name, answer in wait.no_claim.items() if answer} - {*wait.behind_claims}
        return (
            all(link.evicts is Evicts.NOBODY for link in links if link.plugin in timed)
            and not (record.claim and record.claim.victims)
            and all(each.purpose is Purpose.CLAIM for each in record.holds)
        )

    def _may_be_placed(self, cohort: Cohort) -> bool:
        state, evicts = self._state, self._profile(cohort.members[0]).evicts()
        if Evicts.ANYBODY in evicts or any(map(state.has_grown, cohort.members)):
            return True
        clusters = state.cache.clusters.names if Evicts.LOWER_PRIORITIES in evicts else ()
        lower = [each for name in clusters for each in self._shares.below(cohort.priority, name)]
        if cohort.lacks and not lower and not self._hopes.of_room(cohort):
            return False
        world = state.world.without(lower)
        return any(self._pipeline.decide(each.binding, world).scheduled for each in cohort.members)

    def _profile(self, record: Record) -> Profile:
        registry = self._pipeline.registry
        return registry.profile_for(record.binding.scheduler_name) or registry.default_profile
