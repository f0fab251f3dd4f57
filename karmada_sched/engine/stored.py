"""A binding as the API server has it, where one that is malformed must not stop the others."""

from __future__ import annotations

from datetime import datetime

import attrs

from karmada_sched.engine.annotations import (
    CLAIM,
    MOVE,
    PREEMPTED,
    Preempted,
    StoredClaim,
    StoredMove,
    read_record,
)
from karmada_sched.errors import InputError
from karmada_sched.model.binding import Binding, ObjectReference
from karmada_sched.model.fields import Fields, Manifest

OWNER_LABELS = (
    "propagationpolicy.karmada.io/permanent-id",
    "clusterpropagationpolicy.karmada.io/permanent-id",
    "binding.karmada.io/managed-by",
)
_IDENTITY = ("resource", "schedulerName", "suspension", "clusters")
_SIZES = ("replicas", "replicaRequirements", "components")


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

    @classmethod
    def read(cls, manifest: Manifest) -> StoredBinding:
        """Read as much of it as can be read.

        :raises InputError: If not even its owner and its clusters can be read.
        """
        binding, problem = _read_most(manifest)
        metadata, status = manifest.child("metadata"), manifest.child("status")
        labels, conditions = metadata.child("labels"), status.children("conditions")
        condition = next((c for c in conditions if c.text("type") == "Scheduled"), Fields({}))
        failed, annotations = condition.text("status") == "False", metadata.child("annotations").raw
        return cls(
            binding,
            problem,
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
    def is_current(self) -> bool:
        """Whether a scheduler has dealt with this spec."""
        return self.observed_generation == self.generation


def read_sizes(manifest: Manifest) -> Binding:
    """A binding whose placement rules may be beyond us, but whose sizes must be readable."""
    try:
        return Binding.read(manifest)
    except InputError:
        return _read_part(manifest, _IDENTITY + _SIZES)


def _read_most(manifest: Manifest) -> tuple[Binding, str]:
    try:
        # Read as empty, a missing placement would copy the workload to every cluster.
        has_placement = "placement" in manifest.child("spec")
        return Binding.read(manifest), "" if has_placement else "spec.placement is missing"
    except InputError as error:
        problem = str(error)
    try:
        return _read_part(manifest, _IDENTITY + _SIZES), problem
    except InputError:
        return _read_part(manifest, _IDENTITY), problem


def _read_part(manifest: Manifest, keys: tuple[str, ...]) -> Binding:
    spec = {key: value for key, value in manifest.child("spec").raw.items() if key in keys}
    part = Binding.read(manifest.replace({**manifest.raw, "spec": spec, "status": None}))
    return attrs.evolve(part, manifest=manifest.raw)
