"""The values that plugins' hooks return."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Protocol, SupportsIndex

import attrs
import numpy as np

from karmada_sched.model.columns import BoolArray, IntArray
from karmada_sched.model.fields import EMPTY
from karmada_sched.model.reservation import Reservation


@attrs.frozen(eq=False)
class Refusal:
    """Clusters or nodes that a filter drops for one reason."""

    rows: BoolArray
    """True for each one refused."""
    reason: str
    """For nodes, words that follow "have": ``an untolerated taint``."""
    spares_running: bool = attrs.field(default=False, kw_only=True)
    """For nodes: it will pass, and pods that run there stay, as after a cordon."""


def _whole(number: SupportsIndex) -> int:
    return operator.index(number)


@attrs.frozen
class Rejection:
    """Why a binding cannot be placed, from a select, assign, quota or admission plugin."""

    message: str
    lacking: int | None = attrs.field(default=None, converter=attrs.converters.optional(_whole))
    """From a select or assign plugin: at least how many more replicas or sets must fit before it
    is worth asking again. 0 says that no room would help, but only a change of the clusters."""
    keeps_placement: bool = attrs.field(default=False, kw_only=True)
    """From a select plugin: the binding must stay where it is, so try no later affinity."""


@attrs.frozen
class Later:
    """A plugin's answer that a binding must wait, with the reason and when to ask again."""

    message: str
    seconds: float | None = attrs.field(
        default=None, validator=attrs.validators.optional(attrs.validators.ge(0))
    )
    """When to ask again. Each hook says what else has it asked."""
    is_shown: bool = attrs.field(default=False, kw_only=True)
    """For ``make_room``: whether `message` is added to that of the binding's failure."""


@attrs.frozen
class Move:
    """What a review plugin wants done with a placement."""

    clusters: Mapping[str, int] | None = None
    """The new replicas by cluster name, where a copy or a set has any count; ``None`` to change
    only `annotations`. The scheduler places whatever replicas this leaves out."""
    message: str = ""
    """Why, for the event."""
    affinity_name: str = attrs.field(default="", kw_only=True)
    """The ordered affinity that the new placement comes from, if that is another one."""
    overlap_seconds: float = attrs.field(default=0, kw_only=True)
    """If given, the old pods run on until the new ones do. After this long, the move is undone."""
    annotations: Mapping[str, str | None] = attrs.field(default=EMPTY, kw_only=True)
    """To store on the binding in the same patch, as the plugin's memory. ``None`` removes one."""


@attrs.frozen
class Stranded:
    """The pods of a placement that have not started on one cluster."""

    pods: int
    reason: str
    """In the member's own words, where it has given any."""
    running: int
    """How many of the workload's pods have a node there, those of an older template included."""
    has_begun: bool
    """Whether any has ever had one, or that cannot be ruled out."""


def _as_text(text: str) -> str:
    """One value that cannot be encoded would fail the whole scrape."""
    if not isinstance(text, str):
        raise TypeError(f"expected text, got {text!r}")
    return text.encode().decode()


def _as_labels(labels: Mapping[str, object]) -> Mapping[str, str]:
    if not isinstance(labels, Mapping):
        raise TypeError(f"the labels must be a mapping, and are {labels!r}")
    return {_as_text(name): _as_text(str(value)) for name, value in labels.items()}


@attrs.frozen
class Measure:
    """One value of a gauge."""

    name: str = attrs.field(validator=attrs.validators.matches_re(r"[a-z][a-z0-9_]*"))
    """The metric is called this, after ``karmada_sched_``."""
    value: float = attrs.field(converter=float)
    labels: Mapping[str, str] = attrs.field(default=EMPTY, converter=_as_labels)
    help: str = attrs.field(default="", converter=_as_text)


@attrs.frozen
class Estimate:
    """How many replicas or whole sets fit on one cluster."""

    count: int
    """How many more fit now."""
    why: str | Callable[[], str] = attrs.field(default="", eq=False)
    """What limits it. A function is called only if somebody asks."""
    growth: int = 0
    """How many more would fit once the cluster has grown."""
    honours_reservations: bool = False
    """Whether reserved room is already taken off. If not, the pipeline takes it off."""
    upper_bound: int | None = None
    """A count that no packing can beat, where that is known."""
    modelled: frozenset[str] = frozenset()
    """Which of `Demand.constraints` it accounts for. The result names all the others."""
    total: int | None = attrs.field(default=None, kw_only=True)
    """A count that would not be beaten even with nothing else running, where that is known. A
    binding is credited with no more replicas than this."""
    competes_with: Callable[[Reservation], bool] | None = attrs.field(
        default=None, eq=False, kw_only=True
    )
    """Which reservations the pipeline is to take off, such as those of one team; by default all."""
    failures: tuple[str, ...] = attrs.field(default=(), kw_only=True)
    """What went wrong on the way to this count, as inside an estimator server."""
    with_data: int = attrs.field(default=0, kw_only=True)
    """How many of the workload's replicas, running or not, have their data there."""
    nodes_within: float = attrs.field(default=0, kw_only=True)
    """For how many seconds its pods may wait for new nodes there, before those are overdue."""

    @property
    def limited_by(self) -> str:
        """`why`, as text."""
        return self.why if isinstance(self.why, str) else self.why()


@attrs.frozen(eq=False)
class EstimateColumn:
    """Estimates for all the clusters asked about, without a Python object for each."""

    counts: IntArray
    answered: BoolArray | None = None
    """False where there is no opinion. ``None`` means that every cluster is answered."""
    why: Callable[[int], str] | None = None
    """What limits the cluster at a position."""
    honours_reservations: bool = False


def _as_column(counts: IntArray | Sequence[int]) -> IntArray:
    return np.asarray(counts)


@attrs.frozen(eq=False)
class NodeLimits:
    """How many more replicas each node can take."""

    counts: IntArray = attrs.field(converter=_as_column)
    """In the order of the nodes. A list will do."""
    reason: str = "no room under a plugin's limit"
    """Words that follow "have": ``too few GPUs beyond the reserve``."""
    when_empty: IntArray | None = attrs.field(default=None, kw_only=True)
    """How many each node could take with no pod on it, if there is a bound."""


@attrs.frozen(eq=False)
class NodeUsage:
    """What one replica consumes on whichever node takes it."""

    consumes: Mapping[str, int]
    """Amounts by resource name."""
    free: Mapping[str, IntArray] = EMPTY
    """What each node has left, for resources that the plugin counts itself."""


@attrs.frozen
class MemberCap:
    """The most replicas or sets that a member allows, whatever its nodes can take."""

    count: int
    source: str
    """What sets it, as in "`source` allows 2": ``quota team-a/compute``."""
    total: int | None = attrs.field(default=None, kw_only=True)
    """How many it would allow with nothing else running, where that is known."""
    with_data: int = attrs.field(default=0, kw_only=True)
    """For `Estimate.with_data`. The highest answer counts."""


@attrs.frozen
class DeviceCount:
    """A member's devices of one kind in one place."""

    kind: str
    """Such as their driver's name."""
    node: str
    """Empty for those that several nodes share."""
    total: int
    taken: int
    """Those that cannot be had whole."""


class Constraint(Protocol):
    """Rules between pods, with the state of one packing attempt.

    Components are numbered as in the demand, and nodes as in the columns.
    """

    @property
    def reason(self) -> str:
        """Words that follow "have": ``a pod that uses the same host port``."""

    def allowed(self, component: int) -> BoolArray:
        """The nodes that may take one more pod of this component now."""

    def place(self, component: int, node: int) -> None:
        """Record that a pod of this component went to this node."""
