"""The key ``history`` of a binding that ``record`` has written: what became of it in the fleet.

It decides nothing in a replay. It says how long the control plane and the members took over each
placement, and which nodes they chose, for when the replay's scheduler makes the same one.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

import attrs

from karmada_sched.model.fields import Fields, Manifest
from karmada_sched.model.workload import without_empty

HISTORY = "history"
LONGEST_LATENCY = 5.0
"""What takes more seconds than this has waited for something, which a replay plays itself."""


@attrs.frozen
class PastPlacement:
    """One value of a binding's clusters. Times are seconds from the recording's start."""

    at: float
    clusters: Mapping[str, int]
    followed_at: float | None = None
    """When the pods that it adds had nodes or, if it adds none, those that it ends were gone."""
    nodes: Mapping[str, Mapping[str, int]] = attrs.field(factory=dict)
    """By cluster and node, the pods that it has added."""
    stranded_on: Sequence[str] = ()


class PodEnd(NamedTuple):
    """A pod has left its node so many seconds before its workload's status showed the end."""

    cluster: str
    node: str
    ahead: float


@attrs.frozen
class History:
    """A binding's placements, the oldest first."""

    placements: Sequence[PastPlacement] = ()
    has_finished: bool = False
    """Whether it has run to its end, and was not just deleted."""
    pod_ends: Sequence[PodEnd] = ()
    """If so, those of its last pods."""
    recording_began: datetime | None = None
    """Given if it was there by then, since it has times of the real clock."""

    @classmethod
    def read(cls, binding: Manifest) -> History | None:
        """``None`` if it has none."""
        if HISTORY not in binding:
            return None
        fields = binding.child(HISTORY)
        return cls(
            [_read_placement(each) for each in fields.children("placements")],
            fields.flag("hasFinished"),
            [
                PodEnd(each.text("cluster"), each.text("node"), _seconds(each, "aheadMs"))
                for each in fields.children("podEnds")
            ],
            fields.time("recordingBegan"),
        )

    def to_json(self) -> dict[str, Any]:
        """What `read` reads."""
        began = self.recording_began
        return without_empty(
            placements=[_placement_json(each) for each in self.placements],
            hasFinished=self.has_finished,
            podEnds=[
                {"cluster": each.cluster, "node": each.node, "aheadMs": _milliseconds(each.ahead)}
                for each in self.pod_ends
            ],
            recordingBegan=began and began.astimezone(UTC).isoformat(),
        )


def _placement_json(placement: PastPlacement) -> dict[str, Any]:
    followed = placement.followed_at
    return {
        "atMs": _milliseconds(placement.at),
        "clusters": placement.clusters,
        **({} if followed is None else {"followedAtMs": _milliseconds(followed)}),
        **without_empty(nodes=placement.nodes, strandedOn=placement.stranded_on),
    }


def _read_placement(fields: Fields) -> PastPlacement:
    nodes = fields.child("nodes")
    return PastPlacement(
        _seconds(fields, "atMs"),
        _counts(fields.child("clusters")),
        _seconds(fields, "followedAtMs") if "followedAtMs" in fields else None,
        {name: _counts(nodes.child(name)) for name in nodes.raw},
        fields.texts("strandedOn"),
    )


def _counts(fields: Fields) -> dict[str, int]:
    return {name: fields.count(name, 0) for name in fields.raw}


def _seconds(fields: Fields, key: str) -> float:
    return fields.integer(key, 0, low=0) / 1000


def _milliseconds(seconds: float) -> int:
    return round(seconds * 1000)
