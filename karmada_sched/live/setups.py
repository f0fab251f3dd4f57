"""Brings a term's engine, its members and its watches in line with the newest configuration."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from karmada_sched.engine.engine import Engine
from karmada_sched.engine.events import MembersReplaced, OtherObjectChanged
from karmada_sched.errors import ConfigError
from karmada_sched.framework.profiles import Profiles
from karmada_sched.kube import resources
from karmada_sched.kube.api import Api, ApiError
from karmada_sched.kube.control_plane import watch_control_plane, watch_declared
from karmada_sched.kube.watch import Watch, Watches
from karmada_sched.live.members.directory import MemberDirectory
from karmada_sched.live.members.lookup import EstimatorLookup
from karmada_sched.live.members.opening import OpenMembers
from karmada_sched.model.deadline import Deadline
from karmada_sched.model.fields import Manifest
from karmada_sched.model.objects import GroupKind, ObjectKind

_SECONDS_FOR_DECLARED_KINDS = _SECONDS_FOR_A_QUOTA = 10.0


class Setup(NamedTuple):
    """What one version of the configuration amounts to. The members keep all that it needs."""

    registry: Profiles
    members: OpenMembers
    lookup: EstimatorLookup


def require_quotas_for(new: Profiles, old: Profiles, api: Api) -> None:
    """Refuse plugins that would have every decision wait for a list of quotas that fails."""
    if _reads_quotas(old) or not _reads_quotas(new):
        return
    try:
        api.using(timeout=_SECONDS_FOR_A_QUOTA).get(f"{resources.FEDERATED_QUOTAS.path()}?limit=1")
    except ApiError as error:
        if not (error.is_forbidden or error.is_not_found):  # the watch goes on without them
            problem = f"the new one needs the quotas, which cannot be listed: {error}"
            raise ConfigError(problem) from None


def _reads_quotas(registry: Profiles) -> bool:
    return registry.implement("check_quota") or registry.implement("cap_clusters")


class SetupFollower:
    """It owns the watches that depend on the plugins. Only the engine's thread may use it.

    :param post: Has that thread call a function with some arguments.
    :param post_change: As `LiveDriver.post_change`.
    """

    def __init__(
        self,
        newest: Callable[[], Setup],
        engine: Engine,
        directory: MemberDirectory,
        api: Api,
        post: Callable[..., None],
        post_change: Callable[[str, str, Manifest | None], None],
        clock: Callable[[], float],
    ) -> None:
        self._newest, self._engine, self._directory, self._api = newest, engine, directory, api
        self._post, self._post_change, self._clock = post, post_change, clock
        self._in_force: Setup | None = None
        self._quotas, self._awaits_quotas = Watches(), False
        self._declared: dict[ObjectKind, Watch] = {}
        self._just_begun: list[Watch] = []

    def take_newest(self) -> bool:
        """Says whether there was a newer one. If so, call `wait_until_synced` before any step."""
        old, new = self._in_force, self._newest()
        if new is old:
            return False
        self._in_force = new
        self._directory.reconfigure(new.members.current, new.lookup, new.members.connect)
        self._engine.reconfigure(new.registry, self._clock())
        if old and new.members is not old.members:
            self._engine.apply(MembersReplaced(), self._clock())
        self._watch_for(new.registry)
        return True

    def wait_until_synced(self, cancelled: Callable[[], bool]) -> bool:
        """Whether all that the plugins read has been posted, before `cancelled` came true."""

        def is_moot() -> bool:
            return cancelled() or self._newest() is not self._in_force

        while self._awaits_quotas and not self._quotas.wait_until_synced(is_moot):
            if not self.take_newest():  # a newer one may do without them
                return False
        # Some operator's broken API must not keep us from going on.
        patience = Deadline().within(_SECONDS_FOR_DECLARED_KINDS)
        declared, self._just_begun = Watches(*self._just_begun), []
        declared.wait_until_synced(lambda: cancelled() or not patience.remaining())
        return not cancelled()

    def close(self) -> None:
        """End the watches."""
        for watch in (*self._quotas.watches, *self._declared.values()):
            watch.stop()

    def _watch_for(self, registry: Profiles) -> None:
        self._awaits_quotas = _reads_quotas(registry)
        if self._awaits_quotas and not self._quotas.watches:
            quotas = watch_control_plane(self._api, [resources.FEDERATED_QUOTAS], self._post_change)
            self._quotas = Watches(*quotas).__enter__()
        for kind in self._declared.keys() - registry.control_plane_kinds:
            self._declared.pop(kind).stop()
        for kind in registry.control_plane_kinds:
            if kind not in self._declared:
                on_change = partial(self._post, self._object_changed, kind)
                (self._declared[kind],) = watch_declared(self._api, [kind], on_change)
                self._declared[kind].start()
                self._just_begun.append(self._declared[kind])

    def _object_changed(
        self, declared: ObjectKind, kind: GroupKind, key: str, manifest: Manifest | None
    ) -> None:
        if declared in self._declared:  # a watch that has been stopped kept other fields
            self._engine.apply(OtherObjectChanged(kind, key, manifest), self._clock())
