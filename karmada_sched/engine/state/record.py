"""`Record`: all that the engine knows about one binding.

Whatever is kept for a binding is a field of its record, and so goes when the binding does. The
other tables of the engine are indexes over records, which `validate` checks against them.
"""

from __future__ import annotations

import enum
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import attrs

from karmada_sched.engine.annotations import StoredClaim, StoredFinish, moment
from karmada_sched.engine.effects import Write
from karmada_sched.engine.events import PodsCounted
from karmada_sched.engine.state.hold import Hold
from karmada_sched.engine.state.stay import Stay
from karmada_sched.engine.state.template import Template
from karmada_sched.engine.stored import StoredBinding
from karmada_sched.engine.triggers import Occasion
from karmada_sched.engine.waits import Wait
from karmada_sched.model.binding import Binding, Target
from karmada_sched.model.fields import EMPTY, Fields, Manifest
from karmada_sched.model.reservation import Departure
from karmada_sched.model.sized import as_sized, pods_of, share_as_sent, sized_target
from karmada_sched.model.workload import Workload
from karmada_sched.pipeline.decision import Reason
from karmada_sched.pipeline.share import Share
from karmada_sched.pipeline.wording import describe_targets

_LONGEST_STORY = 12


class Stage(enum.Enum):
    """Where a binding stands in the scheduling loop."""

    SETTLED = enum.auto()
    """Its placement stands, or it is not ours to place."""
    QUEUED = enum.auto()
    """It is new or has changed, and is in line for a decision."""
    READING = enum.auto()
    """The resource that it names is being read."""
    WRITING = enum.auto()
    WAITING = enum.auto()
    """Its decision has failed. Its `Wait` says what for."""
    WOKEN = enum.auto()
    """What it waited for may have come, and it is in line for another try."""


class Ticket(NamedTuple):
    """A place in line. The least goes first."""

    wave: int
    """Retries that were woken earlier go first, or constant waking would starve the last ones."""
    negative_rank: int
    is_patient: bool
    arrival: int
    key: str


@attrs.define(eq=False)
class Turn:
    """A binding's way through the scheduling loop. Only the queue changes `stage` and `wait`."""

    is_ours: bool = False
    """Whether this scheduler follows it for life. From files, a binding gets just one decision."""
    stage: Stage = Stage.SETTLED
    occasion: Occasion = Occasion.NONE
    """Why it needs a turn."""
    rank: int = 0
    queue: str = ""
    """Both as the order chain has said. The rank is by default its priority."""
    arrival: int = 0
    """Its place among those of its rank, which it keeps until it is settled."""
    ticket: Ticket | None = None
    is_hurried: bool = False
    """Whether it goes before the others of its rank, until its next decision."""
    queued_at: float = 0.0
    wait: Wait | None = None
    """What it has failed for, until its next decision."""
    failures: int = 0
    """In a row, and all of the kind `failure_kind`."""
    failure_kind: object = None
    failed_placements: int = 0
    """How many of its decisions in a row have succeeded, and were not stored."""
    claimed_at: float = -math.inf
    """When its claim last changed."""
    has_stood_back: bool = False
    """Whether it has waited already for room that was still coming free."""
    write: Write | None = None
    """The loop's latest for it, until that has ended."""
    reported: str | None = None
    """The gist of the failure that was last written; ``None`` to go by its condition."""


class AwaitedPods(NamedTuple):
    """The pods that a placement has added on one cluster, until they come."""

    before: Target | None
    """The share that the cluster had without them."""
    until: float


class LostPods(NamedTuple):
    """The pods that a binding has lost on one cluster."""

    since: float
    """The last moment at which they may have been told to end."""
    bystanders: int = 0
    """How many other pods had the same labels then."""


class AssumedClaim(NamedTuple):
    """What a write that has not ended yet is to store."""

    claim: StoredClaim | None


class Outcome(NamedTuple):
    """What is kept of a decision. Its evidence would take far more memory."""

    reason: Reason
    message: str
    targets: tuple[Target, ...]

    def __str__(self) -> str:
        if self.reason is Reason.SUCCESS:
            return f"decided: {describe_targets(self.targets)}"
        return f"decided: {self.reason}: {self.message}"


class Forecast(NamedTuple):
    """When a waiting binding is expected to start. Times are in seconds of the epoch."""

    start: float | None
    waits_for: str
    """Where there is no time, a sentence on what it waits for."""
    made_at: float


@attrs.define(eq=False)
class Record:
    """One binding, from its creation to its deletion. A namesake gets a new record."""

    key: str
    """``namespace/name``, or the bare name if it is cluster-scoped."""
    stored: StoredBinding
    """Its newest version. Change it with `store`."""
    sized: Binding
    """That version with the sizes that its resource really has."""

    # The cache: versions, and writes under way.
    assumed: tuple[Target, ...] | None = None
    """The placement that a write is storing. It counts already."""
    postponed: Manifest | None = None
    """The newest version that has come while a placement is assumed."""
    is_ahead_of_watch: bool = False
    rests_until: float = -math.inf
    """Until when no eviction or move is written for it, as after one has failed."""
    template: Template | None = None

    # Room.
    holds: Sequence[Hold] = ()
    awaited: Mapping[str, AwaitedPods] = EMPTY
    """By cluster."""
    nodes_within: Mapping[str, float] = EMPTY
    """By cluster, for how much longer its last placement's pods are awaited, for new nodes."""
    claim: StoredClaim | None = None
    """The one that is in force."""
    assumed_claim: AssumedClaim | None = None
    shares: Mapping[str, Share] | None = None
    """By cluster, as the plugins that make room see them. Made on first use."""
    footprint: tuple[Binding, tuple[tuple[str, int], ...]] | None = None
    """What its pods ask for by resource, with the version for which that was worked out."""

    # Its pods.
    statuses: Mapping[str, Fields] | None = None
    """The entries of its aggregated status, by cluster. Read on first use."""
    stays: dict[str, Stay] = attrs.field(factory=dict)
    """By cluster."""
    last_interpreted: Workload | None = None
    """What its resource last said. It outlasts a read that fails."""
    counted: PodsCounted | None = None
    """What a simulation has said of them, which counts instead of its status."""
    stuck_at: int | None = None
    """The generation at which an interpreter got stuck. Each new status would get stuck again."""
    finish: StoredFinish | None = None
    has_restarted: bool = False
    """Whether a member has shown it at work since its resource was read as finished."""
    lost: Mapping[str, LostPods] = EMPTY
    """By cluster, where its old pods must end before any others start."""
    came_at: Mapping[str, float] = EMPTY
    """By cluster, since when it has had pods there."""
    placed_at: float = -math.inf
    failing_since: float | None = None
    """Both by the engine's clock. The one that stamps bindings may be set back or forth."""

    # Scheduling, reviews and the dry run.
    turn: Turn = attrs.field(factory=Turn)
    reviewed: Binding | None = None
    """As it was at its last review."""
    restarting_until: float = -math.inf
    """After a move without an overlap: until when its new pods are awaited."""
    asked: Binding | None = None
    """In a dry run: as it was when it first needed an answer."""

    outcome: Outcome | None = None
    """That of its last decision."""
    forecast: Forecast | None = None
    """While it waits, and has not changed."""
    story: list[tuple[float, object]] = attrs.field(factory=list)
    """The last few things that have happened to it, each with its time."""

    @classmethod
    def of(cls, stored: StoredBinding) -> Record:
        """The record of a binding that is seen for the first time."""
        return cls(stored.key, stored, as_sized(stored.binding))

    def store(self, stored: StoredBinding) -> None:
        """Take a new version. This is the one place where the engine sizes a binding."""
        self.stored, self.sized, self.shares = stored, as_sized(stored.binding), None
        self.statuses = None

    @property
    def binding(self) -> Binding:
        """Its newest version, in the terms that Karmada stores."""
        return self.stored.binding

    def sized_share(self, target: Target) -> Target:
        """One of its shares, in the terms of `sized`."""
        return sized_target(self.binding, target)

    def placed_pods(self, target: Target) -> int:
        """How many pods a cluster with that share is to run."""
        components = self.sized.workload.on(target.name).components
        return sum(c.replicas for c in components) or share_as_sent(self.sized, target).replicas

    @property
    def deadline_seconds(self) -> float:
        """For how long it may run at most."""
        seconds = (self.binding.interpreted or self.binding.workload).deadline_seconds
        return math.inf if seconds is None else seconds

    def ends_by(self, cluster: str) -> float:
        """When its deadline ends its share of a cluster."""
        since = self.came_at[cluster]
        return since + self.deadline_seconds if since > -math.inf else math.inf

    def departure(
        self, target: Target, staying: int = 0, *, wanted: int | None = None
    ) -> Departure:
        """The pods of one of its shares, or of a part beside `staying`, for a member to find.

        :param wanted: How many it still wants, if fewer. A set wants all of its pods or none.
        """
        pods = pods_of(self.sized, self.sized_share(target))
        if wanted is not None:
            fewer = [attrs.evolve(c, replicas=min(c.replicas, wanted)) for c in pods.components]
            pods = attrs.evolve(pods, components=fewer)
        return Departure(self.key, self.sized.workload.pod_selector, pods, staying)

    def note(self, now: float, what: object) -> None:
        """Add to its story. `what` is put into words only when that is read."""
        self.story.append((now, what))
        del self.story[:-_LONGEST_STORY]

    def tell(self) -> list[str]:
        """Its story, a line for each thing that has happened."""
        return [f"{moment(at):%H:%M:%S} {what}" for at, what in self.story]
