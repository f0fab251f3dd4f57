"""What the engine asks of its driver. Writes carry their own patches, so all drivers agree."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

import attrs

from karmada_sched.engine.stored import StoredBinding
from karmada_sched.engine.triggers import Trigger, needs_placing
from karmada_sched.model.binding import ObjectReference, Target
from karmada_sched.model.fields import Fields, Json
from karmada_sched.pipeline import patches
from karmada_sched.pipeline.decision import Decision

_log = logging.getLogger(__name__)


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

    def object_patch(self) -> Json | None:
        if not needs_placing(self.stored.binding, self.decision):
            return None
        return patches.placement_patch(self.stored.binding, self.decision.targets)

    def _condition_patch(self, current: Json, message: str, now: float) -> Json:
        decision, moment = self.decision, datetime.fromtimestamp(now, UTC)
        return patches.status_patch(
            current, decision.reason, message, decision.affinity_name, moment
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
        return [*self._failed_affinities(), Notice("ScheduleBindingSucceed", text)]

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
class Deschedule(Write):
    """A write that the review of placements has asked for."""

    what: str
    """The change in words."""

    def notices(self) -> Sequence[Notice]:
        return [Notice("DescheduleBindingSucceed", f"Binding has been descheduled: {self.what}.")]

    def failure_notices(self, problem: str) -> Sequence[Notice]:
        return [Notice("DescheduleBindingFailed", problem, warning=True)]

    def log(self) -> None:
        _log.info("descheduled %s: %s", self.stored.key, self.what)

    def evicts_because(self) -> str:
        return f"the descheduler steps in, and {self.what}"


@attrs.frozen(eq=False)
class Evict(Deschedule):
    """Take replicas away, for the scheduler to place again."""

    targets: tuple[Target, ...]
    """What stays."""

    def object_patch(self) -> Json:
        return {"spec": {"clusters": [each.to_manifest() for each in self.targets]}}


@attrs.frozen(eq=False)
class Move(Deschedule):
    """Put a whole set on another cluster."""

    place: Place

    def object_patch(self) -> Json | None:
        return self.place.object_patch()

    def status_patch(self, current: Json, now: float) -> Json:
        return self.place.status_patch(current, now)

    def notices(self) -> Sequence[Notice]:
        return [*self.place.notices(), *super().notices()]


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
class ReadTemplate:
    """Read the resource that a binding names. The driver answers with `TemplateRead`."""

    key: str
    resource: ObjectReference


Effect = Write | Decided | ReadTemplate
