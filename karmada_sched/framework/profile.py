"""A profile's plugins in order, and how one of them is called."""

from __future__ import annotations

import enum
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Protocol, TypeVar

import attrs
import msgspec

from karmada_sched.errors import KarmadaSchedError, PluginError
from karmada_sched.framework.calls import call_plugin
from karmada_sched.model.binding import Binding
from karmada_sched.model.deadline import Deadline
from karmada_sched.model.fields import EMPTY
from karmada_sched.model.objects import Objects
from karmada_sched.model.workload import Demand

_Answer = TypeVar("_Answer")


class Evicts(enum.StrEnum):
    """Whom a plugin that makes room may name as victims. Its class says so as ``evicts``."""

    ANYBODY = "anybody"
    LOWER_PRIORITIES = "lower priorities"
    """And those that are `offered`. It makes no claim where their going would not be enough."""
    NOBODY = "nobody"


@attrs.frozen
class Link:
    """One plugin's implementation of one hook."""

    plugin: str
    hook: str
    function: Callable[..., object]
    argument_names: tuple[str, ...]
    setting: int = 1
    """Its weight or priority."""
    accepts_many_members: bool = False
    """Whether it may be shown the nodes of several members as one table."""
    is_required: bool = False
    """For an estimator: where it fails there is no room, and no lower priority is asked."""
    is_default: bool = False
    """Whether its chain runs it by default. Such a plugin waits for nothing."""
    only_for: frozenset[str] = attrs.field(default=frozenset(), kw_only=True)
    """If any, the traits without one of which a pod is of no concern to it."""
    is_optional: bool = attrs.field(default=False, kw_only=True)
    """For a score plugin: where it fails, the decision is made without it."""
    allows_forecasts: bool = attrs.field(default=False, kw_only=True)
    """Whether a server may ask it about a made-up future, between the real questions."""
    evicts: Evicts = attrs.field(default=Evicts.ANYBODY, kw_only=True)
    min_run_seconds: float = attrs.field(default=0, kw_only=True)
    """One that evicts lower priorities spares those that came to their cluster less long ago."""
    takes_time: bool = attrs.field(init=False)
    """Whether it takes ``deadline`` or ``now``."""

    @takes_time.default
    def _takes_time(self) -> bool:
        return "deadline" in self.argument_names or "now" in self.argument_names


class Monitor(Protocol):
    """Sees each call of a plugin, and each fault, even one that is then only logged."""

    def call(self, link: Link, arguments: Sequence[object]) -> object:
        """Call ``link.function``, and give its answer."""

    def failed(self, error: PluginError) -> None:
        """A plugin has raised, or its answer has been refused."""


@attrs.frozen(eq=False)
class Profile:
    """The ordered chains for one scheduler name."""

    name: str
    links: Mapping[str, Sequence[Link]]
    """By hook name."""
    chains: Mapping[str, Sequence[str]]
    """Plugin names by chain name."""
    estimates_by_defaults: bool = False
    """If so, its estimates wait for nothing, and depend on nothing but their arguments."""
    monitor: Monitor | None = None
    """Only the test kit has one."""
    growth_cost: int | None = attrs.field(default=None, kw_only=True)
    """What having to grow takes off a cluster's score. With ``None``, idle room goes first."""

    def evicts(self) -> set[Evicts]:
        """Whom each of its plugins that make room may evict."""
        found = {link.evicts for link in self.links["make_room"]}
        if Evicts.LOWER_PRIORITIES in found and self.links["offer_victims"]:
            found.add(Evicts.ANYBODY)
        return found


class BadAnswerError(KarmadaSchedError):
    """A plugin's answer breaks its hook's contract."""


class Timing(msgspec.Struct, frozen=True, gc=False):
    """One call of a plugin."""

    plugin: str
    hook: str
    seconds: float
    failed: bool


@attrs.define
class Run:
    """Calls plugins for one decision or estimate, and keeps their warnings and times."""

    profile: Profile
    timeout: float = 3.0
    """Seconds that each plugin gets."""
    deadline: Deadline = attrs.field(factory=Deadline)
    """When the whole run's caller stops waiting."""
    warnings: list[str] = attrs.field(factory=list)
    timings: list[Timing] = attrs.field(factory=list)
    results_are_kept: bool = False
    """Whether the caller keeps thousands of them, so that each must be small."""
    objects: Objects = attrs.field(factory=Objects)
    """What hooks are given under that name."""
    wants_totals: bool = False
    """Whether anybody will read `Estimate.total`, which costs a little to work out."""
    templates_cut_for: Collection[str] | None = None
    """Where templates have only what plugins have declared, the plugins that have."""
    binding: Binding | None = None
    """The one that it is about. An estimator server knows of none."""
    labels: Mapping[str, str] = EMPTY
    """Those of that binding's workload."""
    overdue: list[Timing] | None = None
    """If given, it gets the calls that have lasted until their deadline."""
    now: float = 0.0
    """What hooks are given under that name."""
    stuck: Collection[str] = ()
    """The plugins that have a call which a server has given up on. Optional ones are not asked."""

    def warn(self, warning: str) -> None:
        """Add a warning, once."""
        if warning not in self.warnings:
            self.warnings.append(str(warning))

    def about(self, binding: Binding) -> Run:
        """Say whom it is for. Gives the run itself."""
        self.binding, self.labels = binding, binding.labels
        return self

    @property
    def lacks_labels(self) -> bool:
        """Whether it is about a binding whose workload was not given, or could not be read."""
        return self.binding is not None and not self.binding.labels_are_known

    def until(self, deadline: Deadline) -> Run:
        """The same run, for work that must end by `deadline`."""
        return attrs.evolve(self, deadline=deadline)

    def reading(self, objects: Objects) -> Run:
        """The same run, whose hooks are given these objects."""
        return attrs.evolve(self, objects=objects)

    def call(
        self, link: Link, check: Callable[[Any], _Answer], **arguments: object
    ) -> _Answer | None:
        """Call one plugin, and pass its answer, unless that is ``None``, through `check`.

        :raises PluginError: If the plugin or `check` raises.
        """
        return self._call(link, check, arguments)

    def _call(
        self, link: Link, check: Callable[[Any], _Answer], arguments: dict[str, object]
    ) -> _Answer | None:
        deadline = None
        if link.takes_time:
            arguments.setdefault("now", self.now)
            if "deadline" in link.argument_names:
                arguments["deadline"] = deadline = self.deadline.within(self.timeout)
        arguments["warn"], arguments["objects"] = self.warn, self.objects
        monitor = self.profile.monitor

        def answer() -> _Answer | None:
            values = map(arguments.__getitem__, link.argument_names)
            given = monitor.call(link, list(values)) if monitor else link.function(*values)
            return None if given is None else check(given)

        started, failed = time.perf_counter(), True
        try:
            checked = call_plugin(link.plugin, link.hook, answer, link.function)
            failed = False
        except PluginError as error:
            if monitor:
                monitor.failed(error)
            raise
        finally:
            timing = Timing(link.plugin, link.hook, time.perf_counter() - started, failed)
            self.timings.append(timing)
            if self.overdue is not None and deadline and not deadline.remaining():
                self.overdue.append(timing)
        return checked

    def ask_all(
        self, hook: str, check: Callable[[Any], _Answer], **arguments: object
    ) -> list[tuple[Link, _Answer]]:
        """The answers of all the plugins that have one."""
        demand = arguments.get("demand")
        traits = demand.traits if isinstance(demand, Demand) else None
        answers = []
        for link in self.profile.links[hook]:
            if link.only_for and traits is not None and link.only_for.isdisjoint(traits):
                continue
            if link.is_optional:
                answer = self._call_optional(link, check, arguments)
            else:
                answer = self._call(link, check, arguments)
            if answer is not None:
                answers.append((link, answer))
        return answers

    def ask_first(
        self, hook: str, check: Callable[[Any], _Answer], **arguments: object
    ) -> tuple[Link, _Answer] | None:
        """The answer of the first plugin that has one."""
        for link in self.profile.links[hook]:
            if (answer := self._call(link, check, arguments)) is not None:
                return link, answer
        return None

    def _call_optional(
        self, link: Link, check: Callable[[Any], _Answer], arguments: dict[str, object]
    ) -> _Answer | None:
        if link.plugin in self.stuck:
            self.warn(f"decided without {link.plugin}, since a call of it has not returned")
            return None
        try:
            return self._call(link, check, arguments)
        except PluginError as error:
            self.warn(f"{error}; decided without it")
            return None
