"""Keeps a large workload from waiting for ever while small ones take each piece that comes free.

A claim names the shares in its way: those that will end first, as far as deadlines tell, or else
the smallest. The scheduler holds their nodes, and lets work with an earlier deadline fill the gap.

Only the claimed room is closed. If the member puts a new pod there all the same, the claim moves,
and once that has set it back, such pods have to wait. A binding that has waited very long prefers a
way round long-running workloads. Each rest after a claim is given up is twice the last.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import attrs

from karmada_sched import (
    Cause,
    Claim,
    ClusterColumns,
    Deadline,
    Later,
    PresentClaim,
    Share,
    Trial,
    hookimpl,
)
from karmada_sched_plugins.sharing.cluster_room import ClusterRoom
from karmada_sched_plugins.sharing.fleet_sizes import FleetSizes
from karmada_sched_plugins.sharing.victims import Ranking, by_arithmetic, needed

_SHORTEST_CLAIM = 60
_PERIODS_OF_A_LONG_WAIT = 3
_MOST_PATIENCES_OF_A_REST = 64
_NO_DEADLINE, _LONG_RUNNING = 1e15, 2e15
"""Levels beyond any time."""
_SERVICES = frozenset(
    """Deployment ReplicaSet StatefulSet CloneSet Rollout LeaderWorkerSet FlinkDeployment
    RayCluster RayService SparkCluster Notebook InferenceService Service""".split()
)


@attrs.frozen(eq=False)
class StarvationGuard:
    """Lets a binding that has waited long claim the room that will come free first."""

    evicts = "nobody"

    after_seconds: int = attrs.field(default=600, validator=attrs.validators.ge(0))
    patience_seconds: int = attrs.field(default=7200, validator=attrs.validators.ge(1))
    """A claim is given up if nothing in its way has ended for so long, nor must within as long."""

    @hookimpl
    def make_room(
        self,
        cause: Cause,
        waited: float,
        has_claim: bool,
        trial: Trial,
        clusters: ClusterColumns,
        now: float,
        deadline: Deadline,
    ) -> Claim | Later | None:
        present = trial.present_claim
        if cause is not Cause.ROOM or (has_claim and present and _is_on_course(trial, present)):
            return None
        if waited < self.after_seconds:
            return Later("it has not waited long yet", self.after_seconds - waited)
        seconds = max(self.after_seconds, _SHORTEST_CLAIM)
        # What has run through half of a long wait may never end, so a way round it is preferred.
        is_long = waited >= _PERIODS_OF_A_LONG_WAIT * seconds
        ranking = _ranking(clusters, now, now - waited / 2 if is_long else -math.inf)
        rests = []
        for behind in _ways(trial, ranking, deadline):
            if rest := self._rest(behind, present, waited, now):
                rests.append(rest)
                alone = (
                    self._rest([each], present, waited, now)
                    for each in _ending(trial, trial.clusters)
                )
                if all(each == rest for each in alone):
                    break  # any other way would rest as long, and it takes many trials to find one
            elif (decision := trial(behind)).scheduled:
                may_move = not present or (present.may_move and not _is_setback(behind, present))
                return Claim(decision, seconds=seconds, behind=behind, may_move=may_move)
        if rests:
            return Later("the work in its way does not end", min(rests))
        return Later("another binding's claim goes first") if trial.claimed else None

    def _rest(
        self, behind: Sequence[Share], present: PresentClaim | None, waited: float, now: float
    ) -> float:
        """For how long it is not to hold room behind these shares. Each rest is twice the last."""
        patience = self.patience_seconds
        if all(now <= each.ends_by <= now + patience for each in behind):
            return 0
        if present and now - present.progressed_at < patience:
            return 0
        stalled = min(waited - self.after_seconds, now - min(each.placed_at for each in behind))
        begins, rest = 0, patience
        while begins + patience <= stalled:
            begins += patience + rest
            rest = min(2 * rest, _MOST_PATIENCES_OF_A_REST * patience)
        return max(begins - stalled, 0)


def _ranking(clusters: ClusterColumns, now: float, long_running_since: float) -> Ranking:
    sizes = FleetSizes(clusters)

    def level(share: Share) -> float:
        if now <= share.ends_by < _NO_DEADLINE:
            return share.ends_by
        return _LONG_RUNNING if share.placed_at < long_running_since else _NO_DEADLINE

    def size_of_a_pod(share: Share) -> float:
        return sizes.dominant_part(share.pods.resources) / max(share.pods.pods, 1)

    return Ranking(level, size_of_a_pod)


def _ending(trial: Trial, clusters: Sequence[str]) -> Iterator[Share]:
    """The shares that end by themselves."""
    shares = (each for name in clusters for each in trial.shares(name))
    return (each for each in shares if each.binding.resource.kind not in _SERVICES)


def _ways(trial: Trial, ranking: Ranking, deadline: Deadline) -> Iterator[list[Share]]:
    """Sets of shares whose end may make room, the best first."""
    # One claim of a kind on a cluster at a time. With more, little would be left to go on.
    unclaimed = [name for name in trial.clusters if name not in trial.claimed]
    guesses, doubtful, everywhere = [], [], []
    for name in unclaimed:
        ending = sorted(_ending(trial, [name]), key=ranking.importance)
        if not ending or not (view := trial.nodes(name)):
            continue
        everywhere.append(ending)
        if guess := by_arithmetic(ClusterRoom(view), ending, ranking):
            guesses.append(guess)
        if guess is not None or not view.is_complete or len(view.components) > 1:
            doubtful.append(ending)
    yield from sorted(guesses, key=ranking.cost)

    def is_enough(shares: list[Share]) -> bool:
        deadline.check()
        return trial(shares).scheduled

    # For replicas that no one cluster can hold, and sets that must have several copies.
    if len(everywhere) > 1 and not trial.claimed:
        doubtful.append(sorted((s for each in everywhere for s in each), key=ranking.importance))
    for ending in doubtful:
        if is_enough(ending) and (behind := needed(ending, is_enough)):
            yield behind


def _is_on_course(trial: Trial, claim: PresentClaim) -> bool:
    """Whether nothing new is in a claim's way."""
    view = trial.nodes(claim.clusters[0]) if len(claim.clusters) == 1 else None
    if view and view.is_complete and ClusterRoom(view).fits_without(claim.behind):
        return True
    return trial(claim.behind).scheduled


def _is_setback(behind: Sequence[Share], present: PresentClaim) -> bool:
    """Whether a claim would wait for more than before, and not just for what fills its gap."""
    start_by = max((each.ends_by for each in present.behind), default=-math.inf)
    if start_by < math.inf:
        return any(each.ends_by > start_by for each in behind)
    return len(behind) > len(present.behind)
