"""Watches a control plane, and hands its changes to the journal on one thread."""

from __future__ import annotations

import contextlib
import math
import queue
import shlex
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import attrs

from karmada_sched.errors import InputError, KarmadaSchedError, plain
from karmada_sched.framework.profiles import Profiles
from karmada_sched.kube import resources
from karmada_sched.kube.api import Api
from karmada_sched.kube.control_plane import watch_declared
from karmada_sched.kube.kubeconfig import Access
from karmada_sched.kube.listing import Collection
from karmada_sched.kube.watch import OnChange, Watch, Watches
from karmada_sched.live.template_reader import TemplateReader
from karmada_sched.model.cluster import Cluster
from karmada_sched.model.fields import Manifest, Warn, ignore
from karmada_sched.model.objects import GroupKind, merged_kinds
from karmada_sched.pipeline.pipeline import Pipeline
from karmada_sched.recording.allowed import Allowed
from karmada_sched.recording.folder import Folder, check_unused
from karmada_sched.recording.gaps import Gaps
from karmada_sched.recording.journal import CLUSTER, Change, Journal
from karmada_sched.recording.members import Members, MemberSources
from karmada_sched.recording.observer import Observer

_REQUIRED = (resources.CLUSTERS, resources.BINDINGS, resources.CLUSTER_BINDINGS)
_SECONDS_FOR_A_PLUGIN, _SECONDS_BETWEEN_CHECKS, _SECONDS_BETWEEN_NOTES = 60.0, 0.1, 1.0


@attrs.frozen(kw_only=True)
class RecordOptions:
    """The options of ``record``."""

    folder: Path
    members: MemberSources
    seconds: float = math.inf
    replay_flags: Sequence[str] = ()
    """The plugins' options, for the command that replays it."""


@attrs.frozen
class Summary:
    """What a recording holds."""

    seconds: float
    arrived: int
    ended: int
    command: str


def record(
    registry: Profiles,
    options: RecordOptions,
    stop: threading.Event,
    warn: Warn,
    on_start: Callable[[], object],
) -> Summary:
    """Record until the time is up, or `stop` is set."""
    check_unused(options.folder)
    api, gaps = Api(Access(options.members.kubeconfig)), Gaps(warn)
    allowed = Allowed(registry, gaps.warn)
    with _Changes(api, registry, allowed) as changes:
        changes.wait_until_listed(options.members.kubeconfig, stop)
        with contextlib.closing(Folder(options.folder)) as folder:
            members = Members(api, options.members, allowed.member, folder, gaps, stop)
            pipeline = Pipeline(
                registry,
                _SECONDS_FOR_A_PLUGIN,
                on_fault=lambda _: gaps.warn("a plugin has failed to read a workload's status"),
            )
            observer = Observer(pipeline, TemplateReader(api, ignore).perform, gaps)
            recorder = _Recorder(options, changes, folder, allowed, observer, members, gaps)
            with contextlib.closing(members):
                return recorder.run(stop, on_start)


class _Changes(Watches):
    """Each is stamped as it comes, so that a slow read of a resource shifts no time."""

    def __init__(self, api: Api, registry: Profiles, allowed: Allowed) -> None:
        self._queue = queue.SimpleQueue[tuple[float, Change]]()
        kinds = merged_kinds((*allowed.control_plane_kinds, *registry.control_plane_kinds))
        required = (Watch(Collection(api, r), partial(self._put, r.group_kind)) for r in _REQUIRED)
        super().__init__(*required, *watch_declared(api, kinds, self._put))

    def __enter__(self) -> _Changes:
        super().__enter__()
        return self

    def wait_until_listed(self, kubeconfig: str, stop: threading.Event) -> None:
        def give_up() -> bool:
            if failed := self.failed():
                raise InputError(f"{kubeconfig}: cannot list {failed.title}: {failed.failure}")
            return stop.is_set()

        if not self.wait_until_synced(give_up):
            raise KarmadaSchedError("stopped before the control plane was read")

    def failed(self) -> Watch | None:
        return next((each for each in self.watches if each.failure and each.available), None)

    def take(self, seconds: float = 0) -> Iterator[tuple[float, Change]]:
        """Those that have come, each with its time. It waits so long for the first."""
        with contextlib.suppress(queue.Empty):
            yield self._queue.get(timeout=seconds)
            for _ in range(self._queue.qsize()):
                yield self._queue.get()

    def for_pods_of(self, member: str) -> OnChange:
        """What takes the changes of a member's pods."""
        return partial(self._put, resources.PODS.group_kind, member=member)

    def _put(self, kind: GroupKind, key: str, manifest: Manifest | None, member: str = "") -> None:
        self._queue.put((time.monotonic(), Change(kind, key, manifest, member)))


class _Recorder:
    def __init__(
        self,
        options: RecordOptions,
        changes: _Changes,
        folder: Folder,
        allowed: Allowed,
        observer: Observer,
        members: Members,
        gaps: Gaps,
    ) -> None:
        self._options, self._changes, self._folder = options, changes, folder
        self._members, self._gaps = members, gaps
        self._journal = Journal(folder, allowed, observer, gaps, self._joined)

    def run(self, stop: threading.Event, on_start: Callable[[], object]) -> Summary:
        start = self._begin()
        now, is_over = 0.0, False
        self._write_notes(noted_until := _SECONDS_BETWEEN_NOTES)
        on_start()
        while not is_over:
            now = min(time.monotonic() - start, self._options.seconds)
            is_over = stop.is_set() or now == self._options.seconds
            for moment, change in self._changes.take(0 if is_over else _SECONDS_BETWEEN_CHECKS):
                if moment - start <= self._options.seconds:
                    now = max(now, moment - start)
                    self._journal.apply(change, max(moment - start, 0))
            if now >= noted_until:  # ahead of time, so that a kill cuts nothing off
                self._write_notes(noted_until := now + _SECONDS_BETWEEN_NOTES)
        self._write_notes(now)
        for line in self._gaps.unnamed():
            self._gaps.warn(line)
        workloads = self._journal.workloads
        return Summary(now, workloads.arrived, workloads.ended, self._command(now))

    def _begin(self) -> float:
        """Time starts once the members are read, so that no pod of an arrival is in their dumps."""
        present = {(c.kind, c.key): c for _, c in self._changes.take()}
        try:
            self._members.write_first([c.key for c in present.values() if _is_up(c)])
        except BaseException:
            self._folder.abandon()
            raise
        start, clock, meanwhile = time.monotonic(), datetime.now(UTC), []
        for _, change in self._changes.take():
            if _outdates_dumps(present.get((change.kind, change.key)), change):
                meanwhile.append(change)
            else:
                present[change.kind, change.key] = change
        self._journal.begin(present.values(), clock)
        for change in meanwhile:
            self._journal.apply(change, 0)
        self._members.watch_pods(self._changes.for_pods_of)
        return start

    def _joined(self, name: str) -> None:
        self._members.write_late(name, list(self._journal.workloads.started_in_replay(name)))
        self._members.watch_pods(self._changes.for_pods_of)

    def _write_notes(self, until: float) -> None:
        for each in self._changes.watches:
            if each.failure and each.available:
                self._gaps.warn("the control plane was out of reach, so some times are too late")
            elif each.failure and each.failure.is_forbidden:
                self._gaps.warn(f"{each.title} are left out, since they may not be listed")
        for name, each in self._members.pod_watches.items():
            if each.failure:
                self._gaps.warn(
                    f"member {name}: its pods could not be watched all the time, "
                    "so the replay may choose other nodes"
                )
        warnings = (f"# {plain(each)}" for each in (*self._gaps.named, *self._gaps.unnamed()))
        self._folder.write_notes((self._command(until), *warnings))

    def _command(self, until: float) -> str:
        dumps = sorted(self._members.dumps.items())
        return shlex.join(
            (
                *("karmada-sched", "simulate", "-f", str(self._folder.path)),
                *(word for name, file in dumps for word in ("--member", f"{name}={file}")),
                *("--until", f"{math.ceil(until)}s", *self._options.replay_flags),
            )
        )


def _is_up(change: Change) -> bool:
    with contextlib.suppress(InputError):
        return bool(
            change.kind == CLUSTER and change.manifest and Cluster.read(change.manifest).ready
        )
    return False


def _outdates_dumps(old: Change | None, new: Change) -> bool:
    """Whether a change that has come while the members were read must count as after the start.

    A cluster that has come up has no dump yet, and a workload that has ended may be in one.
    """
    if new.kind == CLUSTER:
        return _is_up(new) and not (old and _is_up(old))
    spec = old.manifest.raw.get("spec") if old and old.manifest else None
    return isinstance(spec, dict) and bool(spec.get("clusters"))
