"""What the engine asks of its driver. Writes carry their own patches, so all drivers agree.

To preempt a binding, or to move one whose pods must not run twice, the patch adds a task to
``spec.gracefulEvictionTasks`` for each cluster that it leaves, with ``purgeMode: Directly``.
Karmada then deletes the workload there before it creates it elsewhere. If the binding is placed on
that cluster again, the task is removed.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import attrs

from karmada_sched.engine.annotations import PREEMPTED, Preempted, moment, record_text
from karmada_sched.engine.stored import StoredBinding
from karmada_sched.engine.triggers import Trigger, needs_placing
from karmada_sched.model.binding import Binding, ObjectReference, Target, clusters_gaining, reduced
from karmada_sched.model.fields import EMPTY, Fields, Json
from karmada_sched.pipeline import patches
from karmada_sched.pipeline.decision import Decision, Reason
from karmada_sched.pipeline.job_split import split_annotation

_log = logging.getLogger(__name__)
_CLUSTERS_IN_AN_EVENT = 3


class Notice(NamedTuple):
    """A Kubernetes Event, for a binding and its resource."""

    reason: str
    message: str
    warning: bool = False


@attrs.frozen(eq=False)
class Write:
    """A change to one binding: a patch of the object, and then one of its status.

    The driver applies them only to the generation of `stored`, and answers with `WriteEnded`.
    """

    stored: StoredBinding

    def object_patch(self) -> Json | None:
        """The first merge patch, if there is one."""
        return None

    def status_patch(self, current: Json, now: float) -> Json | None:
        """The second, for the binding as it is by then."""
        return None

    def notices(self) -> Sequence[Notice]:
        """What to record once it has changed the binding."""
        return ()

    def failure_notices(self, problem: str) -> Sequence[Notice]:
        """What to record if it fails."""
        return ()

    def log(self) -> None:
        """Say in the log that it has changed the binding."""

    def evicts_because(self) -> str:
        """Why it ends pods that run, against their workload's will; empty if it does not."""
        return ""


@attrs.frozen(eq=False)
class MarkObserved(Write):
    """Record that a spec has been seen, and needs no new placement."""

    def status_patch(self, current: Json, now: float) -> Json:
        return {"status": {"schedulerObservedGeneration": self.stored.generation}}


@attrs.frozen(eq=False)
class _StoreDecision(Write):
    decision: Decision
    annotations: Mapping[str, str | None] = attrs.field(default=EMPTY, kw_only=True)

    def object_patch(self) -> Json | None:
        binding, decision = self.stored.binding, self.decision
        targets = decision.targets if needs_placing(binding, decision) else None
        split = split_annotation(decision.binding, decision.targets)
        return _patch(binding, targets, {**self.annotations, **split})

    def _condition_patch(self, current: Json, message: str, now: float) -> Json:
        decision = self.decision
        return patches.status_patch(
            current, decision.reason, message, decision.affinity_name, moment(now)
        )

    def _failed_affinities(self) -> list[Notice]:
        return [
            Notice("ScheduleBindingFailed", f"affinity {name} failed: {why}", warning=True)
            for name, why in self.decision.failed_affinities
        ]


@attrs.frozen(eq=False)
class Place(_StoreDecision):
    """Store a placement."""

    def status_patch(self, current: Json, now: float) -> Json:
        return self._condition_patch(current, self.decision.message, now)

    def notices(self) -> Sequence[Notice]:
        shares = ", ".join(f"{name}:{count}" for name, count in self.decision.clusters.items())
        colon = ":" if self.stored.binding.namespace else ""  # as in Karmada
        text = f"{self.decision.message} Result{colon} {{{shares}}}"
        if self.decision.warnings:
            text += f" Warning: {'; '.join(self.decision.warnings)}."
        if outline := self.decision.outline(_CLUSTERS_IN_AN_EVENT):
            text += f" [{outline}]"
        notices = [*self._failed_affinities(), Notice("ScheduleBindingSucceed", text)]
        if where := self.decision.stranded:
            words = f"Its policy demands this placement, but pods will find no node: {where}."
            notices.insert(-1, Notice("Stranded", words, warning=True))
        return notices

    def log(self) -> None:
        warnings = "".join(f"; {each}" for each in self.decision.warnings)
        _log.info("scheduled %s%s", self.decision, warnings)


@attrs.frozen(eq=False)
class ReportFailure(_StoreDecision):
    """Store why a binding has no placement, and clear the old one if no cluster is eligible."""

    explain: Callable[[], str]
    """Gives the condition's message, which is put into words only for a driver that stores it."""

    def status_patch(self, current: Json, now: float) -> Json | None:
        patch = self._condition_patch(current, self.explain(), now)
        stored = Fields(current).child("status").raw.get("conditions")
        return None if patch["status"]["conditions"] == stored else patch

    def notices(self) -> Sequence[Notice]:
        failure = Notice("ScheduleBindingFailed", self.explain(), warning=True)
        return [*self._failed_affinities(), failure]

    def log(self) -> None:
        _log.warning("%s: %s: %s", self.stored.key, self.decision.reason, self.explain())


@attrs.frozen(eq=False)
class Preempt(Write):
    """Take one cluster from a victim, or some of its replicas there."""

    mark: Preempted

    def object_patch(self) -> Json | None:
        binding = self.stored.binding
        staying = reduced(binding.targets, self.mark.cluster, self.mark.staying)
        patch = {"metadata": {"annotations": {PREEMPTED: record_text(self.mark)}}}
        return patch | {"spec": patches.clusters_patch(binding, staying, "Preempted")}

    def status_patch(self, current: Json, now: float) -> Json:
        message = f"It is {self.evicts_because()}."
        return patches.status_patch(current, "Preempted", message, "", moment(now))

    def notices(self) -> Sequence[Notice]:
        return [Notice("Preempted", f"Binding is {self.evicts_because()}.", warning=True)]

    def log(self) -> None:
        _log.warning("%s is %s", self.stored.key, self.evicts_because())

    def evicts_because(self) -> str:
        kept = f", but for {self.mark.staying} of its replicas," if self.mark.staying else ""
        return f"preempted from {self.mark.cluster}{kept} by {self.mark.by}"


@attrs.frozen(eq=False)
class Revise(Write):
    """What comes of a review: one write of a move, or just annotations."""

    targets: tuple[Target, ...] | None = None
    annotations: Mapping[str, str | None] = EMPTY
    what: str = ""
    """The change in words."""
    affinity_name: str = ""
    ends_pods: bool = False
    """Whether the workload is to be deleted where it leaves, before it is created elsewhere."""
    is_rescue: bool = False
    """Whether it is the descheduler's, which has events of its own."""
    awaits_old_pods: bool = False
    """Whether it is the first half of a move without an overlap."""
    warning: str = ""
    """Which of its pods are stranded, if that is news."""
    outcomes: tuple[str, ...] = ()
    """What to count once it is written, as for `Checked`."""

    def object_patch(self) -> Json | None:
        binding = self.stored.binding
        if self.targets is None:
            return _patch(binding, None, self.annotations)
        placed = patches.placement_patch(binding, self.targets, "Moved" if self.ends_pods else "")
        # The record of the applied placement stays, so that a change of policy is still noticed.
        del placed["metadata"]["annotations"][patches.APPLIED_PLACEMENT]
        placed["metadata"]["annotations"] |= self.annotations
        return placed

    def status_patch(self, current: Json, now: float) -> Json | None:
        binding, name = self.stored.binding, self.affinity_name
        if self.awaits_old_pods:
            message = f"Its old pods must end first, and then {self.what}."
            return patches.status_patch(current, Reason.WAITING, message, "", moment(now))
        has_waited = bool(self.stored.move and self.stored.move.old_pods_first)
        if (self.is_rescue or has_waited) and clusters_gaining(binding, self.targets or ()):
            name = name or binding.observed_affinity  # no scheduler need look at it again
            return patches.status_patch(
                current, "Success", patches.SUCCESS_MESSAGE, name, moment(now)
            )
        return {"status": {"schedulerObservingAffinityName": name}} if name else None

    def notices(self) -> Sequence[Notice]:
        if self.is_rescue:
            return [
                Notice("DescheduleBindingSucceed", f"Binding has been descheduled: {self.what}.")
            ]
        notices = [Notice("Stranded", f"{self.warning}.", warning=True)] if self.warning else []
        return notices + [Notice("MoveBinding", f"After a review, {self.what}.")] * bool(self.what)

    def failure_notices(self, problem: str) -> Sequence[Notice]:
        return [Notice("DescheduleBindingFailed", problem, warning=True)] if self.is_rescue else ()

    def log(self) -> None:
        if self.warning:
            _log.warning("%s: %s", self.stored.key, self.warning)
        if self.what:
            _log.info(
                "%s%s: %s", "descheduled " if self.is_rescue else "", self.stored.key, self.what
            )

    def evicts_because(self) -> str:
        if self.is_rescue:
            return f"the descheduler steps in, and {self.what}"
        return self.what if self.ends_pods else ""


def _patch(
    binding: Binding, targets: Sequence[Target] | None, annotations: Mapping[str, str | None]
) -> Json | None:
    if targets is None:
        return {"metadata": {"annotations": dict(annotations)}} if annotations else None
    patch = patches.placement_patch(binding, targets)
    patch["metadata"]["annotations"] |= annotations
    return patch


@attrs.frozen(eq=False)
class Decided:
    """A decision is settled. It asks for nothing: drivers count it, or give it to the user."""

    decision: Decision
    trigger: Trigger
    place: Place | None
    """The write that is to store its placement."""
    waited: float
    """Seconds that the binding had been in line."""


@attrs.frozen(eq=False)
class Compared:
    """A dry run has compared a decision with the stored one. It asks for nothing."""

    decision: Decision
    result: str
    """``same``, ``different`` or ``unanswered``."""


@attrs.frozen(eq=False)
class Checked:
    """It is known what has become of a placement on one cluster. It asks for nothing."""

    outcome: str
    """``started``, ``stranded`` or ``rescued``."""
    seconds: float | None = None
    """How long its pods took to start."""


@attrs.frozen(eq=False)
class ReadTemplate:
    """Read the resource that a binding names. The driver answers with `TemplateRead`."""

    key: str
    resource: ObjectReference


@attrs.frozen(eq=False)
class Remember:
    """Store what plugins remember. The next leader's driver hands it over with `Recalled`."""

    texts: Mapping[str, str]


Effect = Write | Decided | Compared | Checked | ReadTemplate | Remember
