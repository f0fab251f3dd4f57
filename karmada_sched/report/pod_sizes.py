"""The sizes of the input's pods, against which free room is too small or not."""

from __future__ import annotations

from collections.abc import Iterable

import attrs

from karmada_sched.model.binding import Binding
from karmada_sched.model.sized import as_sized


@attrs.frozen
class PodSizes:
    """The requests for one resource, among the pods that want any of it."""

    smallest: int
    largest: int


def pod_sizes_of(bindings: Iterable[Binding]) -> dict[str, PodSizes]:
    """By resource."""
    requests: dict[str, set[int]] = {}
    for binding in bindings:
        demand = as_sized(binding).demand
        for component in demand.components if demand else ():
            for name, amount in component.request.resources.items():
                requests.setdefault(name, set()).add(amount)
    return {name: PodSizes(min(each), max(each)) for name, each in requests.items()}
