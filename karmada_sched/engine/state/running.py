"""`RunningPods`: how many of a binding's pods run or have ended, as far as its status shows."""

from __future__ import annotations

import functools
import logging
from collections import Counter
from collections.abc import Mapping

from karmada_sched.engine.state.record import Record
from karmada_sched.engine.state.templates import Templates
from karmada_sched.errors import InputError, KarmadaSchedError, StuckCallError
from karmada_sched.framework.checks import check_count
from karmada_sched.member.interface import Member
from karmada_sched.model.binding import Binding, Target
from karmada_sched.model.fields import Fields
from karmada_sched.model.object_store import ObjectStore
from karmada_sched.model.quantity import INT32_MAX
from karmada_sched.model.sized import pods_of
from karmada_sched.pipeline.job_split import completions_on
from karmada_sched.pipeline.pipeline import Pipeline

_log = logging.getLogger(__name__)


def member_statuses(binding: Binding) -> dict[str, Fields]:
    """The entries of a binding's ``status.aggregatedStatus``, by cluster."""
    if "aggregatedStatus" not in (binding.manifest.get("status") or ()):
        return {}
    try:
        entries = Fields(binding.manifest).child("status").children("aggregatedStatus")
        return {each.text("clusterName"): each for each in entries}
    except InputError as error:
        _log.warning("%s: its members' statuses cannot be read: %s", binding.key, error)
        return {}


def statuses_of(record: Record) -> Mapping[str, Fields]:
    """`member_statuses` of a record's newest version, which is read only once."""
    if record.statuses is None:
        record.statuses = member_statuses(record.binding)
    return record.statuses


def status_entry(record: Record, cluster: str) -> Fields | None:
    """One cluster's entry in a binding's aggregated status."""
    return statuses_of(record).get(cluster)


def has_news(record: Record, cluster: str) -> bool:
    """Whether a status or a simulation says anything of a binding's pods on a cluster."""
    return record.counted is not None or cluster in statuses_of(record)


@functools.lru_cache(maxsize=1024)
def replicas(count: int) -> Counter[str]:
    """So many, by component. The result is shared, and must not be changed."""
    return +Counter(replica=count)


def counts_every_pod(binding: Binding) -> bool:
    """Whether its kind's status counts each pod from its creation, so that 0 means none."""
    kind = binding.resource.group, binding.resource.kind
    return binding.is_stateless or kind in (("apps", "StatefulSet"), ("batch", "Job"))


class RunningPods:
    """Asks the interpreters, which know each kind's status. What cannot be told counts as 0."""

    def __init__(
        self,
        pipeline: Pipeline,
        others: ObjectStore,
        members: Mapping[str, Member],
        templates: Templates,
    ) -> None:
        self._pipeline, self._others, self._members = pipeline, others, members
        self._templates = templates

    def have_come(self, record: Record, target: Target) -> int:
        """The pods that need no reserved room any more, since the cluster's figures have them."""
        return self.count(record, target, or_pending=not self.member_sees_pods(record, target.name))

    def member_sees_pods(self, record: Record, cluster: str) -> bool:
        """Whether that member takes a binding's pods off its reservations as they come, or may."""
        real, member = record.binding.interpreted, self._members.get(cluster)
        sees = real and real.pod_selector and member and member.sees_new_pods
        return bool(sees) or self._templates.is_pending(record)

    def count(self, record: Record, target: Target, *, or_pending: bool = False) -> int:
        """The pods that run on one cluster, or have run."""
        if record.counted:
            return record.counted.running.get(target.name, 0)
        if record.stored.admitted:  # its status is that of the binding before the edit
            return 0
        return self._ask("count_running_pods", record, target, or_pending=or_pending)

    def all_run(self, record: Record, target: Target) -> bool:
        """Whether all the pods of a share run, or have run."""
        return self.count(record, target) >= record.placed_pods(target)

    def wanted(self, record: Record, target: Target) -> Counter[str]:
        """By component, the pods that a share still wants at one time."""
        finish = record.finish.clusters if record.finish else ()
        workload = record.binding.interpreted or record.binding.workload
        has_ended = workload.has_finished and not record.has_restarted
        if has_ended or workload.is_suspended or any(each.name == target.name for each in finish):
            return Counter()
        if record.sized.workload.components:
            pods = pods_of(record.sized, record.sized_share(target))
            return Counter({each.name: each.replicas for each in pods.components})
        if not status_entry(record, target.name):
            return replicas(record.placed_pods(target))
        total, finished = self._progress(record, target)
        return replicas(min(record.placed_pods(target), total - finished))

    def alive(self, record: Record, target: Target) -> tuple[int, int | None]:
        """How many of a share's pods have started and not ended, and how many exist, if known."""
        if record.counted:
            return (count := self.count(record, target)), count
        entry = status_entry(record, target.name)
        if entry is None or not (status := entry.raw.get("status")):
            return 0, None
        member, finished = self._members.get(target.name), self._progress(record, target)[1]
        exist = started = self.count(record, target, or_pending=True) - finished
        if member and not member.problem:  # it can be asked about those that wait for a node
            started = self.count(record, target) - finished
        # A pod that crashes has its node still. Kinds that can be scaled all have this field.
        scale = status.get("replicas") if isinstance(status, dict) else None
        return max(started, 0), max(exist, scale if isinstance(scale, int) else 0)

    def has_worked(self, record: Record, target: Target) -> bool:
        """Whether its status counts pods that have ended there, for better or worse."""
        entry = status_entry(record, target.name)
        status = entry.raw.get("status") if entry else None
        return isinstance(status, dict) and bool(status.get("failed") or status.get("succeeded"))

    def _progress(self, record: Record, target: Target) -> tuple[int, int]:
        """How many of a share's pods are to run to their end, and how many have."""
        total = completions_on(record.binding, target.name) or record.placed_pods(target)
        if self._templates.is_pending(record):  # any number of completions may be left
            total = INT32_MAX
        if record.stored.admitted:
            return total, 0
        return total, self._ask("count_finished_pods", record, target, placed=total)

    def has_ended(self, record: Record, target: Target) -> bool:
        """Whether all of a share has ended, even one whose pods are not counted."""
        placed = max(record.placed_pods(target), 1)
        return self._ask("count_finished_pods", record, target, placed=placed) >= placed

    def _ask(self, hook: str, record: Record, target: Target, **more: int) -> int:
        entry, generation = (
            status_entry(record, target.name),
            record.stored.generation,
        )
        if entry is None or record.stuck_at == generation:
            return 0
        run = self._pipeline.run_for(record.binding.scheduler_name, self._others.snapshot())
        arguments = {"binding": record.sized, "placed": record.placed_pods(target), **more}
        try:
            answer = self._pipeline.ask_about(
                run,
                hook,
                lambda: run.ask_first(hook, check_count, status=entry.child("status"), **arguments),
            )
        except KarmadaSchedError as error:
            if isinstance(error, StuckCallError):
                record.stuck_at = generation
            self._pipeline.on_fault(f"{record.key}: cannot tell whether its pods run: {error}")
            return 0
        return answer[1] if answer else 0
