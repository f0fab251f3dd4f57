"""Bindings from an API server, where one that is malformed must not stop the others."""

import attrs

from karmada_sched.errors import InputError
from karmada_sched.model.binding import Binding
from karmada_sched.model.fields import Manifest

BINDING_PATHS = (
    *(
        f"metadata.{key}"
        for key in ("uid", "generation", "labels", "annotations", "deletionTimestamp")
    ),
    "spec",
    "status",
)
_IDENTITY = ("resource", "schedulerName", "suspension", "clusters")
_SIZES = ("replicas", "replicaRequirements", "components")


def read_stored_binding(manifest: Manifest) -> tuple[Binding, str]:
    """As much of a binding as can be read, and what is wrong with the rest.

    :raises InputError: If not even its owner and its clusters can be read.
    """
    try:
        # Read as empty, a missing placement would copy the workload to every cluster.
        placed = "placement" in manifest.child("spec")
        return Binding.read(manifest), "" if placed else "spec.placement is missing"
    except InputError as error:
        problem = str(error)
    try:
        return _read_part(manifest, _IDENTITY + _SIZES), problem
    except InputError:
        return _read_part(manifest, _IDENTITY), problem


def read_sizes(manifest: Manifest) -> Binding:
    """A binding whose placement rules may be beyond us, but whose sizes must be readable."""
    try:
        return Binding.read(manifest)
    except InputError:
        return _read_part(manifest, _IDENTITY + _SIZES)


def _read_part(manifest: Manifest, keys: tuple[str, ...]) -> Binding:
    spec = {key: value for key, value in manifest.child("spec").raw.items() if key in keys}
    part = Binding.read(manifest.replace({**manifest.raw, "spec": spec, "status": None}))
    return attrs.evolve(part, manifest=manifest.raw)
