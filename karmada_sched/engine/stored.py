"""A binding as the API server has it, where one that is malformed must not stop the others."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from datetime import datetime
from functools import partial

import attrs

from karmada_sched.engine.annotations import (
    CLAIM,
    FINISHED,
    MOVE,
    PREEMPTED,
    STRANDED,
    Preempted,
    StoredClaim,
    StoredFinish,
    StoredMove,
    StoredStranding,
    read_record,
)
from karmada_sched.errors import InputError
from karmada_sched.formats.pruning import why_pruned
from karmada_sched.formats.salvage import read_most
from karmada_sched.model.binding import Binding, ObjectReference
from karmada_sched.model.fields import EMPTY, Fields, Manifest

OWNER_LABELS = (
    "propagationpolicy.karmada.io/permanent-id",
    "clusterpropagationpolicy.karmada.io/permanent-id",
    "binding.karmada.io/managed-by",
)
_NO_PLACEMENT = "spec.placement is missing"
_SIZES = ("resource", "clusters", "replicas", "replicaRequirements", "components")
_RULES = ("placement", "replicas", "replicaRequirements", "components")


@attrs.frozen
class StoredBinding:
    """One version of a binding, and what it says about its own scheduling.

    The defaults are those of a binding from a file: placed long ago, if at all.
    """

    binding: Binding
    problem: str = ""
    """Why only part of it could be read."""
    uid: str = ""
    version: str = ""
    generation: int = 0
    observed_generation: int = 0
    claimed: bool = False
    """Whether a policy or another controller has marked it as one to schedule."""
    deleting: bool = False
    reason: str = ""
    """That of its ``Scheduled`` condition; empty if it has none."""
    failed: bool = False
    message: str = ""
    scheduled_at: datetime | None = None
    admitted: Binding | None = None
    """Set where files propose `binding` as an edit to this one, which quota and status go by."""
    failed_since: datetime | None = None
    claim: StoredClaim | None = None
    preempted: Preempted | None = None
    move: StoredMove | None = None
    finish: StoredFinish | None = None
    stranded: Mapping[str, StoredStranding] = EMPTY
    """By cluster."""
    rules_as_read: tuple[object, ...] = attrs.field(default=(), eq=False, repr=False)
    """The parts of its spec from which its workload and its placement were read."""

    @classmethod
    def read(cls, manifest: Manifest, earlier: StoredBinding | None = None) -> StoredBinding:
        """Read as much of it as can be read.

        :param earlier: Another version. What has not changed since is not read again.
        :raises InputError: If not even its name can be read.
        """
        stored, problem = read_most(manifest, partial(cls._read_whole, earlier=earlier))
        if not problem and (pruned := why_pruned(manifest.raw)):
            problem = str(manifest.error("", pruned))
        elif not problem and "placement" not in manifest.child("spec"):
            # Read as empty, it would copy the workload to every cluster.
            problem = _NO_PLACEMENT
        return attrs.evolve(stored, problem=problem) if problem else stored

    @classmethod
    def given(cls, binding: Binding, admitted: Binding | None = None) -> StoredBinding:
        """A binding from a file, of whose annotations only what has finished counts."""
        annotations = Fields(binding.manifest).at("metadata.annotations").raw
        return cls(
            binding, admitted=admitted, finish=read_record(annotations, FINISHED, StoredFinish)
        )

    @classmethod
    def _read_whole(cls, manifest: Manifest, earlier: StoredBinding | None) -> StoredBinding:
        rules = tuple(map(manifest.child("spec").raw.get, _RULES))
        if earlier and not earlier.problem and earlier.rules_as_read == rules:
            binding = Binding.read(manifest, earlier.binding.workload, earlier.binding.placement)
        else:
            binding = Binding.read(manifest)
        metadata, status = manifest.child("metadata"), manifest.child("status")
        labels, conditions = metadata.child("labels"), status.children("conditions")
        condition = next((c for c in conditions if c.text("type") == "Scheduled"), Fields({}))
        failed, annotations = condition.text("status") == "False", metadata.child("annotations").raw
        return cls(
            binding,
            uid=metadata.text("uid"),
            version=metadata.text("resourceVersion"),
            generation=metadata.integer("generation", 0),
            observed_generation=status.integer("schedulerObservedGeneration", 0),
            claimed=any(labels.text(label) for label in OWNER_LABELS),
            deleting=manifest.deleting,
            reason=condition.text("reason"),
            failed=failed,
            message=condition.text("message"),
            scheduled_at=status.time("lastScheduledTime"),
            failed_since=condition.time("lastTransitionTime") if failed else None,
            claim=read_record(annotations, CLAIM, StoredClaim),
            preempted=read_record(annotations, PREEMPTED, Preempted),
            move=read_record(annotations, MOVE, StoredMove),
            finish=read_record(annotations, FINISHED, StoredFinish),
            stranded=read_record(annotations, STRANDED, dict[str, StoredStranding]) or EMPTY,
            rules_as_read=rules,
        )

    @property
    def key(self) -> str:
        """``namespace/name``, or the bare name if it is cluster-scoped."""
        return self.binding.key

    @property
    def reference(self) -> ObjectReference:
        """Names the binding itself."""
        binding, manifest = self.binding, Manifest(self.binding.manifest)
        return ObjectReference(
            manifest.api_version, manifest.kind, binding.name, binding.namespace, self.uid
        )

    @property
    def is_malformed(self) -> bool:
        """Whether a part of it was left out. A dependency's binding lacks a placement by design."""
        return self.problem not in ("", _NO_PLACEMENT)

    def is_for(self, scheduler_names: Collection[str]) -> bool:
        """Whether a scheduler with these names is to place it."""
        if self.binding.suspended or self.deleting:
            return False
        return self.claimed and self.binding.scheduler_name in scheduler_names

    @property
    def is_current(self) -> bool:
        """Whether a scheduler has dealt with this spec."""
        return self.observed_generation == self.generation


def read_sizes(manifest: Manifest) -> Binding:
    """A binding whose placement rules may be beyond us, but whose sizes must be readable."""
    binding, problem = read_most(manifest, Binding.read)
    if problem and (error := error_in_sizes(manifest)):
        raise error
    return binding


def error_in_sizes(manifest: Manifest) -> InputError | None:
    """Why it cannot be told what a binding holds, if it cannot."""
    try:
        spec = {key: value for key, value in manifest.child("spec").raw.items() if key in _SIZES}
        Binding.read(manifest.replace({**manifest.raw, "spec": spec, "status": None}))
    except InputError as error:
        return error
    return None
