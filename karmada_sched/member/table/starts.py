"""`PodStarts`: which pods have come or gone lately, and why others have not started."""

from __future__ import annotations

import itertools
import threading
from collections import deque
from typing import NamedTuple

from karmada_sched.member.table.label_index import PodsByLabel
from karmada_sched.model.binding import ObjectReference
from karmada_sched.model.fields import Manifest
from karmada_sched.model.pod import FINISHED, Pod
from karmada_sched.model.selectors import LabelSelector

UNBOUND_POD_PATHS = ("status.conditions.type", "status.conditions.message")
_REFUSED = "FailedCreate"
REFUSAL_PATHS = ("involvedObject.name", "reason", "message")
"""What is read of an Event."""
REFUSALS = f"reason={_REFUSED}"
"""Selects the Events in which controllers say that the API server has refused a pod."""
_MOST_CHANGES, _LONGEST_REASON = 4096, 400


class PodChange(NamedTuple):
    """A pod that has come, gone or changed."""

    pod: Pod
    is_newly_bound: bool


class PodStarts:
    """Safe across threads."""

    def __init__(self) -> None:
        self.changes = 0
        """How many there have been."""
        self._lock = threading.Lock()
        self._latest: deque[PodChange] = deque(maxlen=_MOST_CHANGES)
        self._unbound: dict[str, Pod] = {}
        self._unbound_by_label = PodsByLabel(self._unbound.values())
        self._refusals: dict[str, tuple[str, str, str]] = {}
        """By the Event's key: the namespace and the name of the pods' owner, and the message."""

    def note(self, pod: Pod, *, is_newly_bound: bool = False) -> None:
        """Add to the changes."""
        with self._lock:
            self._latest.append(PodChange(pod, is_newly_bound))
            self.changes += 1

    def since(self, changes: int) -> tuple[int, list[PodChange] | None]:
        """The new `changes`, and those after the given number; ``None`` if they are too many."""
        with self._lock:
            if not 0 <= (count := self.changes - changes) <= len(self._latest):
                return self.changes, None
            return self.changes, list(itertools.islice(reversed(self._latest), count))

    def set_unbound(self, key: str, manifest: Manifest | None) -> None:
        """Store a pod that has no node. ``None`` says that there is no such pod."""
        new = _read_unbound(manifest) if manifest else None
        if new is None and key not in self._unbound:
            return
        with self._lock:
            old = self._unbound.pop(key, None)
            if new:
                self._unbound[key] = new
            self._unbound_by_label.replace(old, new)
        if (changed := old or new) and not (old and new):
            self.note(changed)

    def why_unbound(self, namespace: str, selector: LabelSelector) -> list[str]:
        """For each selected pod that has no node, what the member's scheduler says of it."""
        if not self._unbound:
            return []
        with self._lock:
            pods = self._unbound_by_label.selected(namespace, selector)
        return [each.fields["why"] for each in pods]

    def set_refusal(self, key: str, event: Manifest | None) -> None:
        """Store one of the `REFUSALS`, or with ``None`` remove it."""
        with self._lock:
            self._refusals.pop(key, None)
            if event and event.text("reason") == _REFUSED:
                owner, message = event.child("involvedObject").text("name"), event.text("message")
                self._refusals[key] = event.namespace, owner, message[:_LONGEST_REASON]

    def refusal_of(self, resource: ObjectReference) -> str:
        """The latest refusal of a workload's pods. Its ReplicaSets or Jobs are named after it."""
        with self._lock:
            refusals = [each for each in self._refusals.values() if each[0] == resource.namespace]
        own = [why for _, owner, why in refusals if owner == resource.name]
        parts = [why for _, owner, why in refusals if owner.rpartition("-")[0] == resource.name]
        return (own or parts or [""])[-1]


def _read_unbound(manifest: Manifest) -> Pod | None:
    spec, status = manifest.child("spec"), manifest.child("status")
    if spec.text("nodeName") or manifest.deleting or status.text("phase") in FINISHED:
        return None
    scheduled = (c for c in status.children("conditions") if c.text("type") == "PodScheduled")
    why = next((each.text("message") for each in scheduled), "")[:_LONGEST_REASON]
    fields = {"metadata": {"labels": manifest.labels}, "why": why}
    return Pod(manifest.namespace, manifest.name, "", {}, fields=fields)
