"""`Templates`: sizes live bindings from the resources that they name.

A resource is read only when its binding needs a decision or has room reserved, and once for each
version that the binding records. Where it cannot be had, the binding's own sizes stand.
"""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Collection, Iterable

from karmada_sched.engine.annotations import checksum
from karmada_sched.engine.effects import ReadTemplate
from karmada_sched.engine.events import TemplateRead
from karmada_sched.engine.state.record import Record
from karmada_sched.engine.state.template import Sizing, Template
from karmada_sched.engine.state.template_reads import (
    BEFORE_ANY_DECISION,
    IN_THE_BACKGROUND,
    TemplateReads,
    Urgency,
)
from karmada_sched.errors import InputError, PluginError
from karmada_sched.framework.chains import CHAINS
from karmada_sched.manifests.interpreting import interpret
from karmada_sched.manifests.unsized import asks_for_resources
from karmada_sched.model.binding import Binding
from karmada_sched.model.cluster_columns import ClusterColumns
from karmada_sched.model.fields import Fields, Manifest
from karmada_sched.model.object_store import ObjectStore
from karmada_sched.model.objects import Read
from karmada_sched.model.workload import Workload
from karmada_sched.pipeline.pipeline import Pipeline

_log = logging.getLogger(__name__)
_SECONDS_BEFORE_READING_AGAIN, _SECONDS_AFTER_AN_OUTAGE = 60.0, 10.0


class Templates:
    """Keeps each record's `template`."""

    def __init__(
        self,
        pipeline: Pipeline,
        others: ObjectStore,
        clusters: Callable[[], ClusterColumns],
        *,
        is_on: bool,
    ) -> None:
        self._clusters = clusters
        self.reads = TemplateReads()
        self._pipeline, self._others, self._is_on = pipeline, others, is_on
        self._said: set[tuple[str, str, str]] = set()

    def ask(self, record: Record, urgency: Urgency, now: float) -> Sizing | None:
        """What is known of a binding's present resource; ``None`` while that is being read."""
        binding = record.binding
        if not self._is_on or not may_have_pods(binding):
            return Sizing()
        template, version = record.template, _version(binding)
        if template is None or template.version != version:
            record.template = template = Template(version)
        if template.sizing is None and (template.read is None or urgency > template.urgency):
            self._read(template, binding, urgency)
        elif template.read is None and template.read_again_at <= now:
            self._read(template, binding, IN_THE_BACKGROUND)
        return template.sizing

    def ask_for_held(self, record: Record, now: float) -> None:
        """What others have placed, or we before a restart, must keep its real size free too."""
        # Karmada sizes Kubernetes' own kinds well. For others, no decision should come first.
        is_built_in = _is_built_in(record.binding)
        self.ask(record, IN_THE_BACKGROUND if is_built_in else BEFORE_ANY_DECISION, now)

    def is_pending(self, record: Record) -> bool:
        """Whether a binding's resource is yet to be read for the first time."""
        is_read = record.template and record.template.sizing
        return self._is_on and not is_read and may_have_pods(record.binding)

    def is_unknown(self, record: Record) -> bool:
        """Whether a binding's resource may exist and say anything, since it has not been read."""
        return self.is_pending(record) or bool(record.template and record.template.is_hidden)

    def take(self, event: TemplateRead, record: Record | None, now: float) -> Sizing | None:
        """Take in a read that has ended. Gives its outcome, unless nobody wants it any more."""
        self.reads.finish(event.read, now)
        if not record or not (template := record.template) or template.read is not event.read:
            return None
        template.read, manifest, problem = None, event.manifest, event.problem
        binding = record.binding
        uid = binding.resource.uid
        if manifest and uid and manifest.child("metadata").text("uid") != uid:
            manifest, problem = None, "a namesake has taken its place"
        template.manifest, template.is_hidden = manifest, not (event.manifest or event.is_absent)
        template.read_again_at = math.inf if manifest else now + _SECONDS_BEFORE_READING_AGAIN
        if manifest:
            template.sizing = self._interpret(binding, manifest)
        elif event.is_lasting:
            self._say_once(binding, "cannot be read", problem)
            template.sizing = Sizing()
        else:
            warning = f"its {binding.resource.kind} cannot be read, so the binding's sizes are used"
            template.sizing = Sizing(warnings=(f"{warning}: {problem}",), is_provisional=True)
            template.read_again_at = now + _SECONDS_AFTER_AN_OUTAGE
        return template.sizing

    def interpret_again(self, record: Record) -> Sizing:
        """After a fault, or a change of an object that the interpreters have looked for."""
        template = record.template or Template(None)
        if template.manifest:
            template.sizing = self._interpret(record.binding, template.manifest)
        return template.sizing or Sizing()

    def depending_on(self, records: Iterable[Record], changed: Collection[object]) -> list[Record]:
        """Those whose interpreters have looked for one of the objects that have changed."""
        return [
            each
            for each in (records if self._is_on else ())
            if each.template
            and (sizing := each.template.sizing)
            and sizing.objects_read
            and not sizing.objects_read.isdisjoint(changed)
        ]

    def _read(self, template: Template, binding: Binding, urgency: Urgency) -> None:
        """Queue a read, or move up the one that is queued."""
        template.read = template.read or ReadTemplate(binding.key, binding.resource)
        template.urgency = urgency
        self.reads.add(template.read, urgency)

    def _interpret(self, binding: Binding, manifest: Manifest) -> Sizing:
        reads: set[Read] = set()
        run = self._pipeline.run_for(
            binding.scheduler_name, self._others.snapshot().noting_reads(reads)
        )
        resource = Manifest(manifest.raw, warn=run.warn)
        try:
            workload = self._pipeline.ask_chains(
                run,
                CHAINS["interpreter"].hooks,
                lambda: interpret(run, resource, self._clusters(), for_estimate=False),
            )
        except PluginError as error:
            return Sizing(fault=error)
        except InputError as error:
            workload = Workload()
            run.warn(f"{error}; so the binding's sizes are used")
        else:
            if workload == Workload() and (binding.demand or asks_for_resources(resource)):
                self._say_once(binding, "is not sized", "no interpreter counts its pods")
        sizes = workload if workload.demand("") else None
        return Sizing(sizes, tuple(run.warnings), None, frozenset(reads), manifest.labels)

    def _say_once(self, binding: Binding, what: str, why: str) -> None:
        resource = binding.resource
        if (subject := (resource.group, resource.kind, what)) not in self._said:
            self._said.add(subject)
            _log.warning(
                "%s %s %s, so its binding's own sizes are used, as for others of that kind: %s",
                resource.kind,
                resource,
                what,
                why,
            )


def checksum_of_spec(record: Record) -> int:
    """That of a binding's resource; 0 unless its present version has been read."""
    template = record.template
    if not template or not template.manifest or template.version != _version(record.binding):
        return 0
    return checksum(template.manifest.raw.get("spec"))


def may_have_pods(binding: Binding) -> bool:
    """Of Kubernetes' own kinds, Karmada sizes all that are placed by their size."""
    return not _is_built_in(binding) or binding.demand is not None


def _is_built_in(binding: Binding) -> bool:
    group = binding.resource.group
    return "." not in group or group.endswith(".k8s.io")


def _version(binding: Binding) -> object:
    """The resource's own version will not do, since each write of its status advances that."""
    recorded = Fields(binding.manifest).at("spec.resource").raw.get("resourceVersion")
    return binding.resource, recorded, binding.workload
