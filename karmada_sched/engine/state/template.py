"""`Template`: the resource that a binding names, as far as it has been read.

Karmada's controllers must understand the result, so it is written in the binding's own terms: its
own total or components, or clusters without counts if it has no sizes. A kind with several sorts of
pod that the binding gives as replicas is decided by our components if each cluster gets all of it.
If it is divided, each replica counts as large as the largest pod.
"""

from __future__ import annotations

import math
from collections.abc import Mapping

import attrs

from karmada_sched.engine.effects import ReadTemplate
from karmada_sched.engine.state.template_reads import IN_THE_BACKGROUND, Urgency
from karmada_sched.errors import PluginError
from karmada_sched.model.fields import Manifest
from karmada_sched.model.objects import Read
from karmada_sched.model.workload import Workload


@attrs.frozen
class Sizing:
    """What the interpreters have made of a binding's resource."""

    workload: Workload | None = None
    """``None`` if the binding's own sizes stand."""
    warnings: tuple[str, ...] = ()
    fault: PluginError | None = None
    objects_read: frozenset[Read] = frozenset()
    labels: Mapping[str, str] | None = None
    """``None`` unless it has been read."""
    is_provisional: bool = False
    """Whether an outage has kept it from being read, so that it may soon be known."""


@attrs.define(eq=False)
class Template:
    """One version of a binding's resource."""

    version: object
    read: ReadTemplate | None = None
    """The one that is queued or under way."""
    urgency: Urgency = IN_THE_BACKGROUND
    manifest: Manifest | None = None
    sizing: Sizing | None = None
    """``None`` until the first read has ended."""
    read_again_at: float = math.inf
    is_hidden: bool = False
    """Whether the last read has failed, though the resource may be there."""
