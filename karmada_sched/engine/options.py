"""`EngineOptions`: what a driver wants of its engine, and how long things take in its world."""

import math
from collections.abc import Collection

import attrs

from karmada_sched.pipeline.world import World


@attrs.frozen(kw_only=True)
class Timings:
    """How long the engine waits, in seconds. The defaults suit a live control plane."""

    first_backoff: float = 1
    longest_backoff: float = 10
    """Between the tries of a binding whose obstacle can pass without an event."""
    first_backoff_if_stuck: float = 15
    """After a plugin call that never returned."""
    longest_wait: float = 300
    """After this, a waiting binding is decided again whatever has happened."""
    pods_end_within: float = 45
    """For how long pods may still be ending, after a cluster has lost some of a placement."""
    summary_lag: float = 15
    """After this long, a cluster's summary shows any pod."""
    pods_go_missing: bool = True
    """Whether pods can end before a status says so. Their room is held meanwhile."""
    reads_retry_preemption: bool = True
    """Whether the plugins that make room are asked again after a resource has been read."""
    rest_for_a_hundred_waiting: float = 0.025
    """Between two sweeps of the waiting bindings, which so take a tenth of the time at most."""


INSTANT = Timings(
    first_backoff=math.inf,
    longest_backoff=math.inf,
    first_backoff_if_stuck=math.inf,
    longest_wait=math.inf,
    pods_end_within=0,
    summary_lag=0,
    pods_go_missing=False,
    reads_retry_preemption=False,
    rest_for_a_hundred_waiting=0,
)
"""For files and simulations, where nothing changes without an event and pods end at once."""


@attrs.frozen
class DeschedulingRules:
    """The descheduler's flags. Times are in seconds."""

    descheduling_interval: float = 120
    unschedulable_threshold: float = 300


@attrs.frozen(kw_only=True)
class EngineOptions:
    """What an engine is to do. By default it only follows the control plane."""

    scheduler_names: Collection[str] = ()
    """Place the bindings that name one of these."""
    dry_run_names: Collection[str] = ()
    """Compare its own answers with the stored ones, for the bindings that name one of these."""
    descheduling: DeschedulingRules | None = None
    reservation_seconds: float = 300
    """The longest that room is kept for pods that do not run."""
    stranded_after: float = 120
    """For how long the pods of our placements may fail to start. With 0, that is not checked."""
    reads_templates: bool = False
    """Whether to size bindings from the resources that they name."""
    timings: Timings = Timings()
    present: World | None = None
    """For a simulation: the real world that it has started from."""
