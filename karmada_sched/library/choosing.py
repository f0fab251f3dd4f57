"""``where``: the best cluster for all the objects of the input together, with no policy.

The pipeline picks a cluster for the largest workload. Then all the objects are placed on that one,
in the order in which kubectl would create them. If one is refused, the next best cluster is tried.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import attrs

from karmada_sched.errors import InputError, KarmadaSchedError
from karmada_sched.library.from_files import Outcome, require_reservations
from karmada_sched.library.held_room import Held
from karmada_sched.library.inputs import Inputs, Reading
from karmada_sched.library.scheduling import schedule_in_turn
from karmada_sched.manifests.detector import Subject
from karmada_sched.manifests.inventory import is_binding
from karmada_sched.member.local import LocalMember
from karmada_sched.model.binding import Binding
from karmada_sched.model.cluster_columns import ClusterColumns
from karmada_sched.model.fields import Manifest, Warn, ignore
from karmada_sched.model.resources import bulk
from karmada_sched.pipeline import wording
from karmada_sched.pipeline.decision import Decision
from karmada_sched.pipeline.evidence import ClusterReport
from karmada_sched.pipeline.obstacle import Cause
from karmada_sched.pipeline.pipeline import Pipeline
from karmada_sched.simulation.plan.member_quotas import LIMITS, store_limit

_WHOLE = {
    "spreadConstraints": [{"spreadByField": "cluster", "minGroups": 1, "maxGroups": 1}],
    "replicaScheduling": {
        "replicaSchedulingType": "Divided",
        "replicaDivisionPreference": "Aggregated",
    },
}


class Merit(NamedTuple):
    """What makes one cluster better than another. The last two are for the largest workload."""

    has_idle_room: bool
    score: int
    room: int


class Fit(NamedTuple):
    """A cluster that takes everything."""

    cluster: str
    outcomes: Sequence[Outcome]
    merit: Merit


class Chooser:
    """Makes one choice, and notes why each cluster that it tries in vain will not do."""

    def __init__(self, pipeline: Pipeline, held: Sequence[Held], warn: Warn) -> None:
        self._pipeline = attrs.evolve(pipeline, may_guess=False, keep_empty=True)
        self._held, self._warn = held, warn
        self.refusals: dict[str, str] = {}

    def choose(self, readings: Sequence[Reading]) -> Fit | None:
        """``None`` if no cluster takes everything."""
        fits = [fit for each in readings if (fit := self._best_of(each))]
        return max(fits, key=lambda each: each.merit, default=None)

    def _best_of(self, reading: Reading) -> Fit | None:
        subjects = list(map(_whole, reading.inputs.subjects))
        if not (workloads := [each for each in subjects if each.binding.demand]):
            raise InputError("no object of the input is known to have pods")
        if len(workloads) > 1:
            require_reservations(self._pipeline, "several workloads cannot be placed together")
        largest, left = max(workloads, key=_size), self._candidates(reading)
        with_new_nodes = None
        while len(left):
            (first,) = outcomes = self._place(reading.inputs, [largest], left)
            reports = first.decision.reports
            if not _fits(first.decision):
                self.refusals |= {r.name: _why_not(first.decision, r) for r in reports}
                break
            chosen = next(each for each in reports if each.target)
            is_chosen = left.named([chosen.name])
            if len(subjects) > 1 or len(first.decision.targets) > 1:
                inputs = self._with_own_limits(reading.inputs, chosen.name)
                outcomes = self._place(inputs, subjects, left.take(is_chosen))
            if failed := next((each for each, _ in outcomes if not _fits(each)), None):
                self.refusals[chosen.name] = _why_not(failed, failed.reports[0])
            else:
                fit = Fit(chosen.name, outcomes, _merit(chosen, outcomes))
                if fit.merit.has_idle_room:
                    return fit
                with_new_nodes = with_new_nodes or fit
                if not _has_idle_room(chosen):  # then none of the others has any for the largest
                    break
            left = left.take(~is_chosen)
        return with_new_nodes

    def _with_own_limits(self, inputs: Inputs, cluster: str) -> Inputs:
        """The ResourceQuotas and LimitRanges among the objects are created there too."""
        limits = [s for s in inputs.subjects if (s.source.group, s.source.kind) in LIMITS]
        member = inputs.members.get(cluster)
        if not (limits and member and (given := member.table)):
            for each in limits:
                each.source.warn("", f"cannot be checked without the pods of {cluster}")
            return inputs
        table = given.copy()
        for each in limits:
            store_limit(table, each.binding.resource, each.source)
        members = {**inputs.members, cluster: LocalMember(table)}
        return attrs.evolve(inputs, sight=attrs.evolve(inputs.sight, members=members))

    def _candidates(self, reading: Reading) -> ClusterColumns:
        """Totals can show room that no node has, so they serve only if there is nothing better."""
        clusters, members = reading.clusters, reading.inputs.members
        if not members:
            self._warn("no cluster's nodes are known, so its pods may find none; give --member")
            return clusters
        for name in clusters.names:
            unknown = reading.inputs.sight.left_out.get(name, "its nodes are not known")
            if problem := members[name].problem if name in members else unknown:
                self.refusals[name] = problem
        return clusters.take(~clusters.named(self.refusals))

    def _place(
        self, inputs: Inputs, subjects: list[Subject], clusters: ClusterColumns
    ) -> list[Outcome]:
        narrowed = attrs.evolve(inputs, subjects=subjects, clusters=clusters)
        outcomes = schedule_in_turn(self._pipeline, narrowed, subjects, self._held, ignore)
        for decision, _ in outcomes:
            if decision.cause is Cause.FAULT:
                raise decision.obstacle.fault or KarmadaSchedError(decision.message)
        return outcomes


def _whole(subject: Subject) -> Subject:
    """A new workload that must fit on one cluster, whatever policy or binding it came with."""
    source, binding = subject.source, subject.binding
    if subject.fault:
        raise subject.fault
    if is_binding(source):
        raise source.error("", "is a binding; give the workload itself")
    if subject.not_sized:
        raise source.error("", "is not sized, so nobody can tell where it fits")
    # One that is suspended or scaled to zero is meant to run later, and then needs room.
    replicas = max(binding.replicas, int(binding.has_replicas))
    workload = attrs.evolve(binding.workload, replicas=replicas, is_suspended=False)
    spec = {"resource": binding.manifest["spec"]["resource"], "placement": _WHOLE}
    spec |= workload.to_manifest(binding.namespace)
    whole = Binding.read(Manifest({**binding.manifest, "spec": spec}), workload)
    labelled = attrs.evolve(
        whole, labels=binding.labels, labels_are_known=True, tie_breaker=binding.tie_breaker
    )
    return attrs.evolve(subject, binding=labelled)


def _size(subject: Subject) -> tuple[int, int, int]:
    demand, replicas = subject.binding.demand, subject.binding.replicas or 1
    return bulk({name: n * replicas for name, n in (demand.resources if demand else {}).items()})


def _fits(decision: Decision) -> bool:
    return decision.scheduled and not decision.stranded


def _merit(largest: ClusterReport, outcomes: Sequence[Outcome]) -> Merit:
    reports = (report for each, _ in outcomes for report in each.reports if report.target)
    room = largest.estimate.count if largest.estimate else 0
    return Merit(all(map(_has_idle_room, reports)), largest.score, room)


def _has_idle_room(report: ClusterReport) -> bool:
    return report.estimate is None or report.estimate.count >= report.estimate.wanted


def _why_not(decision: Decision, report: ClusterReport) -> str:
    resource, estimate = decision.binding.resource, report.estimate
    if report.refused_by:
        why = wording.describe_refusals(report)
    elif estimate and estimate.count + estimate.growth < estimate.wanted:
        room = f"room for {estimate.count} of its {estimate.wanted} replicas"
        why = f"{room if estimate.count else 'no room'} ({wording.describe_limits(report)})"
    else:
        why = decision.stranded or decision.message
    return f"{resource.kind} {resource}: {why}"
