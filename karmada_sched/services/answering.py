"""Answers the protocol's questions about a server's members, through the estimator chain.

The server runs the same chain as the scheduler, so that a plugin works in both. That chain expects
Clusters, which a server does not have, so each member's is made up from its nodes and kept for a
moment. A plugin can hang, so calls go through the watchdog unless they are known to be quick.
"""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import attrs

from karmada_sched.errors import InputError, PluginError, brief
from karmada_sched.framework.profile import Run
from karmada_sched.framework.watchdog import Watchdog
from karmada_sched.member.batched import is_plain
from karmada_sched.member.holds.index import Reservations
from karmada_sched.member.interface import Member
from karmada_sched.member.table.table import MemberSnapshot
from karmada_sched.model.answers import Estimate
from karmada_sched.model.cluster import Cluster
from karmada_sched.model.cluster_columns import ClusterColumns
from karmada_sched.model.fields import EMPTY
from karmada_sched.model.gist import gist_of, with_gist
from karmada_sched.model.reservation import Departure
from karmada_sched.model.workload import Demand
from karmada_sched.pipeline.ceilings import Limit, apply_limits, ask_limits, failed_limits
from karmada_sched.pipeline.estimators import ask_estimators, count_stuck_replicas
from karmada_sched.pipeline.world import World
from karmada_sched.rpc.decoding import StuckQuestion

_log = logging.getLogger(__name__)
_Result = TypeVar("_Result")
_SUMMARY_SECONDS = 1.0
_PAST_THE_DEADLINE = 1.04  # so that a plugin which heeds its deadline is not given up on
_SHARE_FOR_LIMITS = 0.85  # of the time that counting has left
_SECONDS_BETWEEN_WARNINGS = 10.0
_LONGEST_EXPLANATION = 1000


class _Summary(NamedTuple):
    source: MemberSnapshot | None
    made: float
    cluster: Cluster


class MemberAnswerer:
    """Members by their clusters' names. Safe across threads.

    :param members: Gives those of the moment.
    :param may_grow: Whether a cluster that is not among them may be about to join.
    """

    def __init__(
        self,
        members: Callable[[], Mapping[str, Member]],
        watchdog: Watchdog,
        *,
        assume: bool = True,
        may_grow: bool = False,
    ) -> None:
        self.assumes = assume
        self._members, self._watchdog, self._may_grow = members, watchdog, may_grow
        self._summaries: dict[str, _Summary] = {}
        self._last_asked: tuple[list[Cluster], ClusterColumns] = ([], ClusterColumns())
        self._quiet_until = 0.0

    def problem(self, cluster: str) -> str:
        """Why it cannot answer for a cluster just now. One of another estimator is an error."""
        members = self._members()
        if cluster in members:
            return members[cluster].problem
        self._summaries.pop(cluster, None)
        if self._may_grow:
            return "it does not follow this cluster"
        served = ", ".join(map(repr, list(members)[:5]))
        raise InputError(f"this estimator serves cluster {served}, not {brief(cluster)}")

    def sees_new_pods(self, cluster: str) -> bool:
        """Whether it follows that cluster's pods."""
        member = self._members().get(cluster)
        return member is not None and member.sees_new_pods

    def count(
        self,
        run: Run,
        clusters: Sequence[str],
        demand: Demand,
        reservations: Reservations,
        explain_below: int,
        gone: Mapping[str, Sequence[Departure]] = EMPTY,
    ) -> Mapping[str, Estimate]:
        """The chain's answers. Only a count below `explain_below` says why."""
        members, assumed = self._members(), reservations if self.assumes else Reservations()

        def answer() -> dict[str, Estimate]:
            asked = self._clusters(clusters, members)
            emptied = {name: members[name].without(gone[name]) for name in gone if name in members}
            tried = {**members, **emptied} if emptied else members
            estimates, found = ask_estimators(run, demand, asked, tried, assumed), {}
            if limits := self._limits(run, clusters, demand, members):
                present = World(asked, members) if emptied else None
                world = World(asked, tried, reservations=assumed, present=present)
                apply_limits(run, world, demand, estimates, limits)
            for row, name in enumerate(asked.names):
                if not demand.components and _has_no_nodes(members.get(name)):
                    found[name] = Estimate(0, "the member has no nodes")
                elif estimates.answered[row]:
                    each = estimates.at(row)
                    why = each.limited_by if each.count < explain_below else ""
                    failures = tuple(estimates.failures.get(name, ()))
                    why = with_gist(why[:_LONGEST_EXPLANATION], gist_of(why)[:_LONGEST_EXPLANATION])
                    found[name] = attrs.evolve(each, why=why, failures=failures)
            return found

        # The watchdog's thread costs a quarter of a small estimate, and these cannot get stuck.
        is_quick = run.profile.estimates_by_defaults and is_plain(demand)
        return self._ask(run, answer, is_watched=not is_quick)

    def admitted(self, run: Run, cluster: str, demands: Sequence[Demand]) -> list[Demand] | None:
        """The admission chain's answers."""
        member = self._members().get(cluster)
        return self._ask(run, lambda: member.admitted(run, demands) if member else None)

    def count_stuck(self, run: Run, question: StuckQuestion) -> Estimate | None:
        """The chain's answer; ``None`` if it has none."""
        members, resource, threshold = self._members(), question.resource, question.threshold

        def answer() -> Estimate | None:
            asked = self._clusters([question.cluster], members)
            estimates = count_stuck_replicas(run, resource, threshold, asked, members)
            if estimates.answered[0]:
                return Estimate(int(estimates.counts[0]))
            if (member := members.get(question.cluster)) and (table := member.table):
                # If the cause is the question itself, the caller gets it as an error.
                table.stuck.count(resource, threshold)
            return None

        return self._ask(run, answer)

    def _limits(
        self, run: Run, clusters: Sequence[str], demand: Demand, members: Mapping[str, Member]
    ) -> list[Limit]:
        """They get only a part of the time: without an answer, the caller would know no limit."""
        if not (links := run.profile.links["limit_capacity"]):
            return []
        world = World(self._clusters(clusters, members), members)
        seconds = run.deadline.remaining() * _SHARE_FOR_LIMITS
        hurried = run.until(run.deadline.within(seconds))
        ask = partial(ask_limits, hurried, world, demand, world.clusters)
        try:
            return self._watchdog.run(ask, seconds * _PAST_THE_DEADLINE)
        except PluginError as error:
            stuck = next((each for each in links if each.plugin == error.plugin), links[0])
            return failed_limits(stuck, clusters, error.problem)

    def _ask(self, run: Run, answer: Callable[[], _Result], *, is_watched: bool = True) -> _Result:
        try:
            if not is_watched:
                return answer()
            return self._watchdog.run(answer, run.deadline.remaining() * _PAST_THE_DEADLINE)
        finally:
            if run.warnings and time.monotonic() > self._quiet_until:
                self._quiet_until = time.monotonic() + _SECONDS_BETWEEN_WARNINGS
                _log.warning("%s", "; ".join(run.warnings))

    def _clusters(self, names: Sequence[str], members: Mapping[str, Member]) -> ClusterColumns:
        now = time.monotonic()
        clusters = [self._cluster(name, members.get(name), now) for name in dict.fromkeys(names)]
        before, columns = self._last_asked
        if clusters != before:
            self._last_asked = clusters, (columns := ClusterColumns(clusters))
        return columns

    def _cluster(self, name: str, member: Member | None, now: float) -> Cluster:
        """A member as a Cluster. Its summary may be a second old: Karmada's is ten."""
        known = self._summaries.get(name)
        if known and now - known.made <= _SUMMARY_SECONDS:
            return known.cluster
        snapshot = table.snapshot() if member and (table := member.table) else None
        if known and known.source is snapshot:
            return known.cluster
        cluster = Cluster(name, summary=snapshot.summary() if snapshot else None)
        self._summaries[name] = _Summary(snapshot, now, cluster)
        return cluster


def _has_no_nodes(member: Member | None) -> bool:
    table = member.table if member else None
    return table is not None and not len(table.snapshot().nodes)
