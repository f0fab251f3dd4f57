"""What a page must know beside the result, above all what may make that result untrue."""

from __future__ import annotations

from collections.abc import Sequence

import attrs

from karmada_sched.manifests.unsized import NotSized
from karmada_sched.model.binding import Binding, ObjectReference
from karmada_sched.model.lazy import lazy


@attrs.frozen(kw_only=True, slots=False)
class Background:
    """What came to light while the input was read and decided on."""

    warnings: Sequence[str] = ()
    not_sized: Sequence[NotSized] = ()
    bindings: Sequence[Binding] = ()
    """All those of the input. Free room is measured against their pods."""

    def is_sized(self, workload: ObjectReference) -> bool:
        """Whether the result allows for all its pods."""
        return _without_uid(workload) not in self._not_sized

    @lazy
    def _not_sized(self) -> set[ObjectReference]:
        return {_without_uid(each.workload) for each in self.not_sized}


def _without_uid(workload: ObjectReference) -> ObjectReference:
    """A plan gives a uid to each workload that lacks one."""
    return attrs.evolve(workload, uid="")
