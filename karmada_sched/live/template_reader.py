"""Reads the resources that bindings name, for the engine."""

from __future__ import annotations

import logging
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from karmada_sched.engine.effects import ReadTemplate
from karmada_sched.engine.events import TemplateRead
from karmada_sched.engine.state.templates import may_have_pods
from karmada_sched.errors import describe
from karmada_sched.formats.pruning import why_pruned
from karmada_sched.kube.api import Api, ApiError
from karmada_sched.kube.discovery import Discovery
from karmada_sched.kube.kubeconfig import Access
from karmada_sched.kube.resources import Resource
from karmada_sched.manifests.reader import Progress
from karmada_sched.model.binding import Binding, ObjectReference
from karmada_sched.model.fields import Manifest, Warn
from karmada_sched.model.projection import Sharing

_log = logging.getLogger(__name__)
_SECONDS_FOR_A_READ = 5.0
_READS_AT_ONCE = 8
_TRIES, _SECONDS_BETWEEN_TRIES = 3, 0.3
_SECONDS_TO_REMEMBER_A_REFUSAL = 30.0
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


class TemplateReader:
    """Safe across threads."""

    def __init__(self, api: Api, warn: Warn = _log.warning) -> None:
        self._warn = warn
        self._api, self._sharing = api.using(timeout=_SECONDS_FOR_A_READ), Sharing()
        self._resources: dict[tuple[str, str], Resource] = {}
        self._refused: dict[tuple[str, str, str], tuple[float, ApiError]] = {}
        """By kind and namespace, so that a lack of access does not cost a request each time."""

    def perform(self, read: ReadTemplate) -> TemplateRead:
        """It raises nothing."""
        for tries_left in reversed(range(_TRIES)):
            try:
                manifest = Manifest(self._slim(self._get(read.resource)))
                if problem := why_pruned(manifest.raw):
                    self._warn(str(manifest.error("", f"{problem}, and is passed over")))
                return TemplateRead(read, manifest)
            except Exception as error:
                problem = describe(error)
                if isinstance(error, ApiError) and (error.is_forbidden or error.is_not_found):
                    return TemplateRead(read, None, problem, is_absent=error.is_not_found)
                time.sleep(_SECONDS_BETWEEN_TRIES if tries_left else 0)
        return TemplateRead(read, None, problem, is_lasting=False)

    def _get(self, named: ObjectReference) -> dict[str, Any]:
        kind = (named.api_version, named.kind)
        until, refusal = self._refused.get(scope := (*kind, named.namespace), (0, None))
        if refusal and time.monotonic() < until:
            raise ApiError(str(refusal), refusal.code)
        try:
            if kind not in self._resources:
                self._resources[kind] = Discovery(self._api).find(
                    named.group, named.kind, named.api_version
                )
            return self._api.get(self._resources[kind].path(named.namespace, named.name))
        except ApiError as error:
            if error.is_forbidden or (error.is_not_found and kind not in self._resources):
                self._refused[scope] = time.monotonic() + _SECONDS_TO_REMEMBER_A_REFUSAL, error
            raise

    def _slim(self, raw: dict[str, Any]) -> Any:
        """Thousands are kept, and their parts are often alike."""
        raw.pop("status", None)
        raw["metadata"].pop("managedFields", None)
        if isinstance(annotations := raw["metadata"].get("annotations"), dict):
            annotations.pop(_LAST_APPLIED, None)
        return raw | {"spec": self._sharing.share(raw.get("spec"))}


def read_templates(
    kubeconfig: str, bindings: Sequence[Binding], warn: Warn, on_progress: Progress | None
) -> dict[str, Manifest]:
    """The resources of those bindings that may have pods, by the bindings' keys."""
    reader, found = TemplateReader(Api(Access(kubeconfig)), warn), {}
    reads = [ReadTemplate(each.key, each.resource) for each in bindings if may_have_pods(each)]
    unread: set[str] = set()
    with ThreadPoolExecutor(_READS_AT_ONCE) as pool:
        for done, event in enumerate(pool.map(reader.perform, reads)):
            resource = event.read.resource
            if on_progress:
                on_progress("workloads", done, len(reads))
            if event.manifest:
                found[event.read.key] = event.manifest
            elif resource.kind not in unread:
                unread.add(resource.kind)
                warn(
                    f"{resource.kind} {resource} cannot be read, so its binding's own sizes are "
                    f"used, as for others of that kind that cannot: {event.problem}"
                )
    return found
