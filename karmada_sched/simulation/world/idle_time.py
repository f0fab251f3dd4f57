"""`IdleTime`: lets a playback's clock jump over timers that lead nowhere.

Those are the claims that are renewed behind work that does not end, and the descheduler's rounds
over pods that have nowhere to go. A year has hundreds of thousands of them.
"""

from __future__ import annotations

import math

from karmada_sched.engine.engine import Engine
from karmada_sched.engine.options import DeschedulingRules
from karmada_sched.framework.chains import CHAINS

_SECONDS_PLAYED_BEFORE = 24 * 3600
"""Before the next thing that matters, so that this finds the claims that it would have found."""
_HOOKS_WITHOUT_A_SAY = {
    *CHAINS["order"].hooks,
    *CHAINS["room"].hooks,
    "review_placement",
    "measure",
}
"""The time that these are told places nobody, or they name the time at which it may."""


class IdleTime:
    """For one engine, which has the descheduler's `rules`."""

    def __init__(self, engine: Engine, rules: DeschedulingRules) -> None:
        self._engine, self._rules = engine, rules
        self._in_doubt_until = -math.inf
        self._follows_clock = any(
            "now" in link.argument_names and hook not in _HOOKS_WITHOUT_A_SAY
            for profile in engine.pipeline.registry.profiles.values()
            for hook, links in profile.links.items()
            for link in links
        )

    def next_step(self, due: float, next_event: float, last_change: float) -> float:
        """When to step an engine that is `due`. It is infinite if nothing more can happen."""
        engine, interval = self._engine, self._rules.descheduling_interval
        alarms, now = engine.state.alarms, engine.state.now
        is_short = due + _SECONDS_PLAYED_BEFORE >= next_event
        if is_short or self._follows_clock or now < self._in_doubt_until:
            return due
        next_round = engine.review.next_due(now, is_idle=True)
        # A round must first have seen all that has happened, and every pod as stuck.
        seen_by = max(last_change + self._rules.unschedulable_threshold, alarms.last_rung)
        if next_round < seen_by + interval:
            return due
        for_claims = set(engine.scheduling.standstill.alarms_for_claims())
        resume_at = min(next_event, alarms.next_but_for(for_claims)) - _SECONDS_PLAYED_BEFORE
        if resume_at <= due:
            return due
        if for_claims and not engine.scheduling.standstill.is_certain():
            self._in_doubt_until = now + (now - last_change)  # that question takes decisions
            return due
        if max(next_round, resume_at) < math.inf:  # the rounds keep their beat
            return max(resume_at - (resume_at - next_round) % interval, due)
        return resume_at
