"""Members that are followed through their API servers."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence

from karmada_sched.errors import ConfigError
from karmada_sched.kube import resources
from karmada_sched.kube.api import Api, ApiError
from karmada_sched.kube.limiter import Limiter
from karmada_sched.kube.listing import Collection
from karmada_sched.kube.member import through_proxy, watch_member
from karmada_sched.kube.watch import Watch
from karmada_sched.member.local import LocalMember, LocalPool
from karmada_sched.member.table.feed import MemberFeed
from karmada_sched.model.fields import Manifest, Warn
from karmada_sched.model.node_group import ConfiguredGroup
from karmada_sched.model.objects import GroupKind

_log = logging.getLogger(__name__)
_LONGEST_WATCH = 60.0
_SECONDS_BETWEEN_CHECKS = 0.05
_BRISK_OBJECTS_A_SECOND = 200
_BAD_REQUEST, _UNAUTHORIZED = 400, 401


class WatchedMember(LocalMember):
    """It is listing, synced, stale or failed, whatever becomes of other members."""

    def __init__(
        self,
        name: str,
        api: Api,
        feed: MemberFeed,
        pool: LocalPool,
        max_staleness: float,
        warn: Warn,
    ) -> None:
        super().__init__(feed.table, pool, is_followed=True)
        self._name, self._max_staleness = name, max_staleness
        self._trusted_until = 0.0
        self.watches = watch_member(
            api,
            feed,
            min(max_staleness / 3, _LONGEST_WATCH),
            name,
            lambda warning: warn(f"member {name}: {warning}"),
        )
        self.watches.__enter__()

    @property
    def problem(self) -> str:
        """Why its table cannot be trusted just now; empty if it can."""
        if time.monotonic() < self._trusted_until:
            return ""
        silence = self.watches.silent_for()
        if self.is_listed and silence <= self._max_staleness:
            self._trusted_until = time.monotonic() + self._max_staleness - silence
            return ""
        if failed := self._failed_watch():
            return _unreadable(failed)
        if self.is_listed:
            return f"nothing has been heard from the member for over {self._max_staleness:g} s"
        return "the member is still being listed"

    @property
    def refusal(self) -> str:
        """Its `problem`, if that is for lack of access and not an outage."""
        return _refusal(self._failed_watch()) if self.problem else ""

    @property
    def is_listed(self) -> bool:
        """Whether all of it has been read once."""
        return all(each.synced.is_set() for each in self.watches.watches)

    @property
    def state(self) -> str:
        """``listing``, ``synced``, ``stale`` or ``failed``."""
        if not self.problem:
            return "synced"
        return "stale" if self.is_listed else "failed" if self._failed_watch() else "listing"

    def left_out(self) -> list[str]:
        """A sentence for each kind that it goes without, for lack of access."""
        return [
            f"{each.title} are left out: {each.failure}"
            for each in self.watches.watches
            if not each.available and each.failure and each.failure.is_forbidden
        ]

    def why_absent(self, kind: GroupKind) -> str:
        """What its API server has said if it has no such kind; empty if it may have."""
        failures = (each.failure for each in self.watches.watches if each.kind == kind)
        return next((str(each) for each in failures if each and each.is_not_found), "")

    def reconfigure(
        self,
        groups: Sequence[ConfiguredGroup],
        old_scheduler: Manifest | None,
        scheduler: Manifest | None,
    ) -> None:
        """Take its configured node groups, and one KubeSchedulerConfiguration for another."""
        self._table.configured_groups = groups
        self._table.objects.exchange(old_scheduler, scheduler)

    def close(self) -> None:
        """Stop following it."""
        self.watches.__exit__()
        self.pool.batched.forget(self._name)

    def _failed_watch(self) -> Watch | None:
        return next(
            (each for each in self.watches.watches if each.failure and each.available), None
        )


class Roster:
    """Follows every Cluster of a control plane through its proxy, as they come and go.

    :param selector: A label selector, as kubectl takes it.
    :param follow: Starts to follow one member, or declines with ``None``.
    """

    def __init__(
        self, api: Api, selector: str, follow: Callable[[str, Api], WatchedMember | None]
    ) -> None:
        self.members: Mapping[str, WatchedMember] = {}
        """Replaced as a whole at each change, so that any thread may read it."""
        self._api, self._follow = api, follow
        self._lock, self._is_closed = threading.Lock(), False
        clusters = Collection(api, resources.CLUSTERS, ("metadata.uid",), label_selector=selector)
        self._uids: dict[str, str] = {}
        self._watch = Watch(clusters, self._cluster_changed)
        self._watch.start()

    @property
    def refusal(self) -> str:
        """Why the Clusters have never been listed, if that is for lack of access."""
        return "" if self._watch.synced.is_set() else _refusal(self._watch)

    def wait_for_clusters(self, cancelled: Callable[[], bool]) -> ApiError | None:
        """Wait until they are listed, or that has failed, in which case it is tried again."""
        while not self._watch.synced.wait(_SECONDS_BETWEEN_CHECKS) and not cancelled():
            if (failure := self._watch.failure) and failure.code == _BAD_REQUEST:
                raise ConfigError(f"the member selector is refused: {failure}")
            if failure:
                return failure
        return None

    def offer_again(self, name: str) -> None:
        """Follow a Cluster that was declined, if it is still there."""
        with self._lock:
            if name in self._uids and name not in self.members and not self._is_closed:
                self.members = {**self.members, **self._begin(name)}

    def let_changes_end(self) -> None:
        """Wait until a member that is just being opened is in `members`."""
        with self._lock:
            pass

    def close(self) -> None:
        """Stop following them all."""
        self._watch.stop()
        with self._lock:
            self._is_closed = True
            for member in self.members.values():
                member.close()

    def _cluster_changed(self, name: str, manifest: Manifest | None) -> None:
        uid = manifest.child("metadata").text("uid") if manifest else None
        with self._lock:
            if self._is_closed or self._uids.get(name) == uid:
                return
            members = dict(self.members)
            if self._uids.pop(name, None) is not None and (old := members.pop(name, None)):
                _log.info("no longer following member %s", name)
                old.close()
            if uid is not None:
                self._uids[name] = uid
                members |= self._begin(name)
            self.members = members

    def _begin(self, name: str) -> dict[str, WatchedMember]:
        # Its few long requests must neither wait for other members' nor hold up writes.
        api = through_proxy(self._api, name).using(limiter=Limiter())
        if member := self._follow(name, api):
            _log.info("following member %s", name)
        return {name: member} if member else {}


def _unreadable(watch: Watch) -> str:
    return f"{watch.title} cannot be read: {watch.failure}"


def _refusal(watch: Watch | None) -> str:
    if watch and (error := watch.failure) and (error.is_forbidden or error.code == _UNAUTHORIZED):
        return _unreadable(watch)
    return ""


def wait_while_listing(
    members: Iterable[WatchedMember],
    patience: float,
    cancelled: Callable[[], bool],
    on_progress: Callable[[int, int], object] | None = None,
) -> None:
    """Wait until no member is listing, or they have been slow for `patience` seconds.

    So a large fleet is read in full, while one slow member holds up nobody for long.
    """
    everyone, before, since = list(members), 0, time.monotonic()
    left_before = len(everyone)
    while not cancelled():
        left = sum(each.state == "listing" for each in everyone)
        if on_progress:
            on_progress(len(everyone) - left, len(everyone))
        listed = sum(watch.listed for each in everyone for watch in each.watches.watches)
        if left < left_before or listed - before >= _BRISK_OBJECTS_A_SECOND * patience:
            before, left_before, since = listed, left, time.monotonic()
        if not left or time.monotonic() - since > patience:
            return
        time.sleep(_SECONDS_BETWEEN_CHECKS)
