"""A server's members, which it follows from start to end, whether it leads or stands by."""

from __future__ import annotations

import gc
import logging
from collections.abc import Callable, Iterator, Mapping
from functools import partial

import attrs
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from karmada_sched.errors import ConfigError, counted, first_few
from karmada_sched.framework.config import Configuration
from karmada_sched.kube.api import Api
from karmada_sched.library.sources import read_scheduler_configurations
from karmada_sched.live.members.lookup import EVERY_CLUSTER
from karmada_sched.live.members.opening import MemberSettings, OpenMembers
from karmada_sched.live.members.watched import wait_while_listing
from karmada_sched.loading.registry import Registry
from karmada_sched.manifests.member_dump import collector_paused
from karmada_sched.manifests.reader import Reader
from karmada_sched.model.deadline import Deadline
from karmada_sched.model.fields import EMPTY
from karmada_sched.rpc.endpoint import Endpoint
from karmada_sched.services.process import Process
from karmada_sched.services.reloading import Close
from karmada_sched.services.settings import MemberFlags

_log = logging.getLogger(__name__)
_SECONDS_FOR_SLOW_MEMBERS = 3.0
_SECONDS_TO_LIST_AGAIN, _SECONDS_BETWEEN_CHECKS = 240.0, 0.05
_SECONDS_FOR_A_NEW_ESTIMATOR = 5.0
_STATES = ("listing", "synced", "stale", "failed")


class ServerMembers(Collector):
    """Those of ``--member`` and of the control plane. They are closed when the process ends.

    :param control_plane: Has the Clusters to follow, if the flags say so.
    :param open_more: Opens any others.
    """

    opened: OpenMembers
    """Once `open` has been called. A new configuration may replace it."""

    def __init__(
        self,
        process: Process,
        flags: MemberFlags,
        settings: MemberSettings,
        control_plane: Api | None,
        open_more: Callable[[OpenMembers], None] = lambda _: None,
    ) -> None:
        self._process, self._flags, self._open_more = process, flags, open_more
        self._settings = attrs.evolve(settings, max_staleness=flags.max_staleness)
        self._control_plane = control_plane if flags.follows_all else None
        self._estimators: Mapping[str, Endpoint] = EMPTY

    def open(
        self,
        registry: Registry,
        configuration: Configuration,
        estimators: Mapping[str, Endpoint] = EMPTY,
    ) -> None:
        """Open all but those of the control plane."""
        self.opened = self._open(registry, self._settings_for(configuration), estimators)
        self._estimators = estimators
        self._process.at_exit(lambda: self.opened.close())
        self._process.metrics.register(self)
        self._process.refusal = lambda: _explain(self.opened.refusal())

    def await_all(self) -> None:
        """Follow those of the control plane, and give all time to be listed."""
        members, is_stopping = self.opened, self._process.stopping.is_set
        with collector_paused():
            if self._control_plane:
                roster = members.follow_all(self._control_plane, self._flags.member_selector)
                roster.wait_for_clusters(is_stopping)
            watched = members.watched()
            wait_while_listing(watched.values(), _SECONDS_FOR_SLOW_MEMBERS, is_stopping)
            gc.freeze()  # or else each full collection would stall all work to walk the pods
        members.check_stuck_kinds()
        self._process.check_access()
        if watched:
            synced = sum(not each.problem for each in watched.values())
            _log.info("%d of %s synced", synced, counted(len(watched), "member"))
        for name, member in members.named.items():
            if member.table and not member.sees_new_pods:
                _log.warning(
                    "member %s is a dump, and never shows new pods: room that is given away there "
                    "counts as free again once its reservation ends",
                    name,
                )

    def reconfigure(
        self,
        registry: Registry,
        configuration: Configuration,
        estimators: Mapping[str, Endpoint] = EMPTY,
    ) -> Close | None:
        """Make `opened` fit for a new configuration, or raise and change nothing.

        If they must be read again, the old ones serve meanwhile, and the result closes those.
        """
        old, settings = self.opened, self._settings_for(configuration)
        for name, endpoint in estimators.items():
            endpoint.certificates()
            if endpoint != self._estimators.get(name):
                _require_an_answer(name, endpoint)
        if _named(estimators) == _named(self._estimators) and old.can_serve(registry, settings):
            old.reconfigure(settings)
            self._estimators = estimators
            return None
        _log.info("reading the members again, for the new configuration")
        new = self._open(registry, settings, estimators)
        try:
            self._await_as_good_as(new, old)
        except Exception:
            new.close()
            raise
        self.opened, self._estimators = new, estimators
        return partial(_close_frozen, [old])

    def collect(self) -> Iterator[GaugeMetricFamily]:
        family = GaugeMetricFamily(
            "karmada_sched_member_state",
            "1 for the state that a followed member is in.",
            labels=("cluster", "state"),
        )
        for name, member in self.opened.watched().items():
            present = member.state
            for state in _STATES:
                family.add_metric((name, state), state == present)
        yield family

    def _settings_for(self, configuration: Configuration) -> MemberSettings:
        return attrs.evolve(
            self._settings,
            schedulers=read_scheduler_configurations(configuration),
            node_groups=configuration.node_groups,
        )

    def _open(
        self, registry: Registry, settings: MemberSettings, estimators: Mapping[str, Endpoint]
    ) -> OpenMembers:
        members = OpenMembers(registry, Reader(_log.warning), settings)
        try:
            for name, source in self._flags.members.items():
                members.open(name, source)
            members.connect_all(estimators)
            self._open_more(members)
        except Exception:
            members.close()
            raise
        return members

    def _await_as_good_as(self, new: OpenMembers, old: OpenMembers) -> None:
        """So that no member that can be trusted now is guessed at because of a reload."""
        stopping, deadline = self._process.stopping, Deadline().within(_SECONDS_TO_LIST_AGAIN)
        if self._control_plane:
            roster = new.follow_all(self._control_plane, self._flags.member_selector)
            if failure := roster.wait_for_clusters(stopping.is_set):
                raise ConfigError(f"the members must be read again for the new one, but {failure}")
        while True:
            known = old.current()
            behind = [
                name
                for name, each in new.watched().items()
                if each.problem and name in known and known[name].is_in_sight
            ]
            if not behind:
                return
            if stopping.wait(_SECONDS_BETWEEN_CHECKS) or not deadline.remaining():
                raise ConfigError(f"{first_few(behind)} could not be read again for the new one")


def _require_an_answer(name: str, endpoint: Endpoint) -> None:
    """Or else a wrong address would at once have all that waits placed by summaries."""
    from karmada_sched.rpc.breaker import why_unreachable  # gRPC is slow to import

    if why := why_unreachable(name, endpoint, _SECONDS_FOR_A_NEW_ESTIMATOR):
        raise ConfigError(f"the new estimator of {name} does not answer: {why}")


def _named(estimators: Mapping[str, Endpoint]) -> dict[str, Endpoint]:
    return {name: each for name, each in estimators.items() if name != EVERY_CLUSTER}


def _close_frozen(members: list[OpenMembers]) -> None:
    """It empties the list, so that nothing keeps them from being collected."""
    members.pop().close()
    gc.unfreeze()
    gc.collect()
    gc.freeze()


def _explain(refusal: str) -> str:
    return refusal and f"no member lets us in (try `karmada-sched doctor`): {refusal}"
