"""``serve quota-controller``."""

import contextlib
import logging

import attrs
from prometheus_client import Counter

from karmada_sched.kube.events import EventRecorder
from karmada_sched.kube.leases import NotLeaderError, Term
from karmada_sched.kube.limiter import Limiter
from karmada_sched.quota.recount import Recounter
from karmada_sched.services.process import Process
from karmada_sched.services.settings import ApiFlags, ElectionFlags, ProcessFlags

_log = logging.getLogger(__name__)
_NAME = "karmada-sched-quota-controller"
_EVENTS_A_SECOND, _EVENT_BURST = 20, 100
_SECONDS_BETWEEN_RECOUNTS = 0.2  # each one competes with the webhook for the quota's version


@attrs.frozen
class ControllerFlags:
    """Its flags."""

    process: ProcessFlags
    access: ApiFlags
    election: ElectionFlags
    charge_expiry: float


def run(flags: ControllerFlags) -> None:
    """Recount until stopped."""
    lease = flags.election.lease(_NAME)
    with Process("quota-controller", flags.process) as process:
        api = process.connect(flags.access)
        overwrites = Counter(
            "karmada_sched_quota_overwrites_total",
            "Times that something else changed a quota's usage.",
            registry=process.metrics,
        )
        on_dropped = process.new_dropped_events_counter()
        limiter = Limiter(_EVENTS_A_SECOND, _EVENT_BURST)

        def work(term: Term) -> None:
            guarded = api.using(guard=term.check)
            events = EventRecorder(guarded.using(limiter=limiter), _NAME, on_dropped)
            recounter = Recounter(guarded, events, flags.charge_expiry, overwrites)
            with events, recounter.watches as watches, contextlib.suppress(NotLeaderError):
                if not watches.wait_until_synced(term.is_over):
                    return
                _log.info("synced")
                with process.ready_when(lambda: True):
                    while not term.is_over():
                        recounter.step()
                        process.stopping.wait(_SECONDS_BETWEEN_RECOUNTS)

        process.lead(api, lease, work)
