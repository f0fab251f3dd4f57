"""The part of a workload's story that is about what its clusters report."""

from __future__ import annotations

import functools
from collections.abc import Collection

from karmada_sched.engine.state.record import Record
from karmada_sched.engine.state.running import member_statuses
from karmada_sched.engine.stored import StoredBinding
from karmada_sched.errors import KarmadaSchedError
from karmada_sched.framework.checks import check_count
from karmada_sched.framework.config import Configuration
from karmada_sched.framework.gates import Gates
from karmada_sched.framework.profile import Run
from karmada_sched.loading.registry import Registry
from karmada_sched.model.binding import Target
from karmada_sched.model.fields import Fields
from karmada_sched.model.quantity import INT32_MAX
from karmada_sched.report.status.words import sentence

_POD_COUNTS = {
    "readyReplicas": "ready",
    "ready": "ready",
    "running": "running",
    "active": "active (running, or about to)",
    "succeeded": "succeeded",
    "failed": "failed",
}


def runs(stored: StoredBinding, awaited_on: Collection[str]) -> bool:
    """Whether some of its pods run.

    Karmada passes on only a Job's `active`, which has the pods that wait for a node too.

    :param awaited_on: The clusters where the scheduler knows that pods of it have not come.
    """
    return any(
        _runs_on(stored, each, or_pending=each.name not in awaited_on)
        for each in stored.binding.targets
    )


def reported_by(target: Target, stored: StoredBinding) -> str:
    """A sentence on one of its clusters."""
    if (entry := member_statuses(stored.binding).get(target.name)) is None:
        return f"{target.name} has reported nothing on it yet."
    if problem := entry.text("appliedMessage"):
        return sentence(f"Karmada could not apply it on {target.name}: {problem}")
    what = ", ".join(f"{count:,} {word}" for word, count in _pod_counts(entry).items())
    if not what:
        what = "that it runs" if _runs_on(stored, target, or_pending=False) else "no count of pods"
    # "Healthy" says nothing: Karmada gives it to any kind that it cannot judge, such as a Job.
    ill = ", and Karmada finds it unhealthy" * (entry.text("health") == "Unhealthy")
    return f"{target.name} reports {what}{ill}."


def _runs_on(stored: StoredBinding, target: Target, *, or_pending: bool) -> bool:
    if (entry := member_statuses(stored.binding).get(target.name)) is None:
        return False
    counts = _pod_counts(entry)
    if counts.get("ready") or counts.get("running"):
        return True
    record = Record.of(stored)
    try:
        ask = functools.partial(
            Run(_default_plugins().default_profile).ask_first,
            check=check_count,
            binding=record.sized,
            status=entry.child("status"),
        )
        placed = max(record.placed_pods(target), 1)
        started = ask("count_running_pods", placed=placed, or_pending=or_pending)
        ended = ask("count_finished_pods", placed=INT32_MAX)  # it may have any number to complete
    except KarmadaSchedError:
        return False
    return bool(started and started[1] > (ended[1] if ended else 0))


@functools.cache
def _default_plugins() -> Registry:
    """Their interpreters know each kind's status."""
    registry = Registry(Configuration(), gates=Gates())
    registry.start()
    return registry


def _pod_counts(entry: Fields) -> dict[str, int]:
    """A status may be of any kind, and have anything under these names."""
    if not isinstance(status := entry.raw.get("status"), dict):
        return {}
    return {word: status[key] for key, word in _POD_COUNTS.items() if type(status.get(key)) is int}
