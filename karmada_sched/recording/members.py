"""Writes each member's nodes, pods and other objects once, and then watches its pods."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import attrs

from karmada_sched.errors import InputError, brief
from karmada_sched.kube import resources
from karmada_sched.kube.api import Api, ApiError
from karmada_sched.kube.limiter import Limiter
from karmada_sched.kube.listing import Collection as ApiCollection
from karmada_sched.kube.member import read_member, through_proxy, unfinished_pods
from karmada_sched.kube.watch import OnChange, Watch
from karmada_sched.live.members.contexts import MemberContext
from karmada_sched.manifests.member_dump import RECORDED_MEMBER
from karmada_sched.manifests.reader import Reader
from karmada_sched.member.table.feed import POD, MemberFeed
from karmada_sched.model.fields import Json, Manifest, ignore
from karmada_sched.model.projection import field_tree, project
from karmada_sched.model.selectors import LabelSelector
from karmada_sched.recording.folder import Folder
from karmada_sched.recording.gaps import Gaps
from karmada_sched.rpc.endpoint import Endpoint

_CONTEXT, _READ_AT_ONCE = "context:", 8
_WATCHED_IN_PODS = ("metadata.labels", "spec.nodeName")
Selectors = Sequence[tuple[str, LabelSelector]]
"""Each with its namespace."""


@attrs.frozen(kw_only=True)
class MemberSources:
    """The member options, as the other commands have them."""

    kubeconfig: str
    named: Mapping[str, Sequence[str]] = attrs.field(factory=dict)
    follows_all: bool = False
    selector: str = ""


class _StoppedError(Exception):
    pass


class Members:
    """One that cannot be read is left to its summary."""

    def __init__(
        self,
        api: Api,
        sources: MemberSources,
        feed: MemberFeed,
        folder: Folder,
        gaps: Gaps,
        stop: threading.Event,
    ) -> None:
        self._api, self._sources, self._folder = api, sources, folder
        self._gaps, self._stop, self._declared = gaps, stop, feed.table.objects.kinds
        self._feed, self._fields = feed, {k: field_tree(v) for k, v in feed.paths.items()}
        self.dumps: dict[str, Path] = {}
        self.pod_watches: dict[str, Watch] = {}
        self._apis: dict[str, Api] = {}
        """Of those that have been read from their API servers."""

    def write_first(self, clusters: Collection[str]) -> None:
        """Write those that are named, and those of `clusters` that are to be followed.

        :raises InputError: If an option or a dump is wrong.
        """
        for name in self._sources.named:
            if name in (".", "..") or "/" in name:
                raise InputError(f"{brief(name)} cannot be the name of a member")
        selected = self._selected()
        if self._sources.selector and not selected:
            self._gaps.warn(f"no Cluster matches the selector {brief(self._sources.selector)}")
        names = {*self._sources.named, *selected.intersection(clusters)}
        with ThreadPoolExecutor(_READ_AT_ONCE) as pool:
            list(pool.map(self._write, sorted(names)))

    def write_late(self, name: str, left_out: Selectors) -> None:
        """Write one that has come up only now, without the pods that a replay starts itself."""
        try:
            if name not in self.dumps and (name in self._sources.named or name in self._selected()):
                self._write(name, left_out)
        except (ApiError, InputError) as error:
            self._gaps.warn(f"member {name} is recorded by its summary, since {error}")

    def watch_pods(self, on_change: Callable[[str], OnChange]) -> None:
        """Start a watch on each member that has been written and has none yet."""
        for name in self._apis.keys() - self.pod_watches.keys():
            pods = unfinished_pods(self._apis[name], _WATCHED_IN_PODS, ignore)
            self.pod_watches[name] = watch = Watch(
                pods, on_change(name), may_lag=True, owner=name, shares_threads=True
            )
            watch.start()

    def close(self) -> None:
        """Stop those."""
        for watch in self.pod_watches.values():
            watch.stop()

    def _selected(self) -> set[str]:
        if not self._sources.follows_all:
            return set()
        clusters = ApiCollection(
            self._api, resources.CLUSTERS, ("metadata.name",), label_selector=self._sources.selector
        )
        try:
            return {each.name for each in clusters}
        except ApiError as error:
            raise InputError(f"the Clusters cannot be selected: {error}") from None

    def _write(self, name: str, left_out: Selectors = ()) -> None:
        def warn(warning: str) -> None:
            self._gaps.note(f"member {name}", warning)

        try:
            if api := self._api_of(name):
                objects = read_member(api, self._feed, warn)
            else:
                objects = Reader(self._gaps.warn, subfolders=True).read(self._sources.named[name])
            kept = itertools.chain(
                self._kept(objects, left_out), [RECORDED_MEMBER.raw] if api else []
            )
            self.dumps[name] = self._folder.write_member(name, kept)
            if api:
                self._apis[name] = api
        except (ApiError, _StoppedError) as error:
            self._gaps.warn(f"member {name} is recorded by its summary, since {error}")

    def _api_of(self, name: str) -> Api | None:
        """``None`` if it is given by files."""
        parts = self._sources.named.get(name)
        if parts is None:
            return through_proxy(self._api, name).using(limiter=Limiter())
        live = [
            each
            for each in parts
            if (each.startswith(_CONTEXT) or Endpoint.looks_like(each)) and not Path(each).exists()
        ]
        if not live:
            return None
        if len(parts) > 1:
            raise InputError(f"member {name}: {live[0]} cannot be combined with other sources")
        if not live[0].startswith(_CONTEXT):
            raise InputError(
                f"member {name}: an estimator shows no nodes, so it cannot be recorded"
            )
        return MemberContext(live[0].removeprefix(_CONTEXT), self._sources.kubeconfig).api

    def _kept(self, objects: Iterable[Manifest], left_out: Selectors) -> Iterator[Json]:
        for each in objects:
            if self._stop.is_set():
                raise _StoppedError("the recording has ended before it was read")
            kind = each.group, each.kind
            only = self._declared[kind].name if kind in self._declared else ""
            if kind not in self._fields or (only and each.name != only):
                continue
            # A pod that is ending would stay for the whole replay.
            if kind != POD or not (each.deleting or _is_selected(each, left_out)):
                yield project(each.raw, self._fields[kind])


def _is_selected(pod: Manifest, selectors: Selectors) -> bool:
    return any(pod.namespace == ns and each.matches(pod.labels) for ns, each in selectors)
