"""`Hopes`: whether free room, or evictions, might help any member of a cohort."""

from __future__ import annotations

import math
from collections.abc import Collection
from functools import partial

from karmada_sched.engine.options import Timings
from karmada_sched.engine.preemption.shares import Shares
from karmada_sched.engine.scheduling.bounds import Bounds
from karmada_sched.engine.scheduling.cohorts import Cohort
from karmada_sched.engine.scheduling.precheck import RetryPrecheck
from karmada_sched.engine.state.state import State
from karmada_sched.framework.profile import Evicts


class Hopes:
    """It asks no plugin. A no is certain, and a yes only leaves it to each member's own turn."""

    def __init__(
        self, state: State, precheck: RetryPrecheck, shares: Shares, timings: Timings
    ) -> None:
        self._state, self._precheck, self._shares, self._timings = state, precheck, shares, timings
        self.has_more_victims = False
        """Whether a share has run long enough to be evicted by now. Its reader resets it."""
        self._more_victims_at = self._rest_until = -math.inf
        self._after_evictions: dict[tuple[Bounds, int, str], Bounds] = {}
        self._made_at: tuple[int, float] = (-1, -math.inf)
        """The state's version and time for those."""

    def of_room(self, cohort: Cohort, contested: Collection[str] = ()) -> bool:
        """Whether one might fit now. `contested` is as for the precheck."""
        bounds = self._catch_up(cohort)
        for lack in cohort.lacks if contested else ():
            if any(lack.gain_on(name, bounds) > 0 for name in contested):
                lack.doubt_all()  # room may have come unannounced
        return not cohort.is_bounded or any(
            lack.may_be_made_up(lambda _: bounds) for lack in cohort.lacks
        )

    def of_claim(self, cohort: Cohort) -> bool:
        """Whether the plugins that make room might have a new claim for one."""
        if not self.knows_victims_of(cohort):
            return True
        state, bounds = self._state, self._catch_up(cohort)
        if self._made_at != (state.version, state.now):
            if state.now < self._rest_until:
                return True
            # A world without victims takes time for each of them, so a busy server makes few.
            hundreds = len(state.records) // 100
            self._rest_until = state.now + 4 * hundreds * self._timings.rest_for_a_hundred_waiting
            self._made_at, self._after_evictions = (state.version, state.now), {}
        bounds_on = partial(self._bounds_after_evictions, bounds, cohort.priority)
        return any(lack.may_be_made_up(bounds_on) for lack in cohort.lacks_after_evictions)

    def knows_victims_of(self, cohort: Cohort) -> bool:
        """Whether only the eviction of lower priorities could give its members a claim."""
        if cohort.has_claims or not cohort.is_bounded or not cohort.lacks:
            return False
        profile = self._precheck.bounds_for(cohort.scheduler_name).profile
        return profile.evicts() == {Evicts.LOWER_PRIORITIES}

    def _bounds_after_evictions(self, present: Bounds, priority: int, cluster: str) -> Bounds:
        if (key := (present, priority, cluster)) in self._after_evictions:
            return self._after_evictions[key]
        state, gone = self._state, self._shares.leaving(cluster)
        seconds = min(link.min_run_seconds for link in present.profile.links["make_room"])
        for share in self._shares.below(priority, cluster):
            if (at := share.placed_at + seconds) <= state.now:
                gone.append(share)
            elif not state.now < self._more_victims_at <= at:
                self._more_victims_at = at
                state.alarms.set("", self._note_more_victims, at)
        bounds = Bounds(present.profile, state.world.without(gone)) if gone else present
        return self._after_evictions.setdefault(key, bounds)

    def _note_more_victims(self, _: str, now: float) -> None:
        self.has_more_victims = True

    def _catch_up(self, cohort: Cohort) -> Bounds:
        """Tell its lacks where room has come. Gives the bounds of the present."""
        if gained := self._precheck.gained_since(cohort.looked_at):
            cohort.looked_at = self._precheck.gains
            for lack in (*cohort.lacks, *cohort.lacks_after_evictions):
                lack.doubt(gained)
        return self._precheck.bounds_for(cohort.scheduler_name)
