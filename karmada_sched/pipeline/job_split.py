"""How a divided Job is split among its clusters, which must never change once it has started.

Karmada divides the Job's completions by its clusters' replicas, anew at each change of the
placement. A member refuses that edit, and a new cluster does whatever part it is given, even one
that is done. So each share keeps its size, and a lost one moves whole. The split is stored, because
``spec.clusters`` no longer shows it once a share is lost or the Job is scaled to 0.

Karmada breaks ties by name, so a cluster whose name would change another's part is refused. Once a
finished share has left its cluster, a lost one waits, because Karmada would give its new cluster
the finished completions too. A Job that loses all its clusters before any share has finished starts
over.
"""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from typing import Annotated

import msgspec
import numpy as np

from karmada_sched.model.binding import Binding, Target
from karmada_sched.model.fields import Fields
from karmada_sched.model.quantity import INT32_MAX
from karmada_sched.model.webster import apportion

SPLIT = "karmada-sched/split"
"""An annotation: JSON with each cluster's replicas, as of the last complete placement."""
_Split = dict[str, Annotated[int, msgspec.Meta(gt=0, le=INT32_MAX)]]


def has_fixed_split(binding: Binding) -> bool:
    """Whether Karmada divides its completions."""
    return (binding.interpreted or binding.workload).completions > 0 and binding.is_divided


def split_of(binding: Binding) -> dict[str, int]:
    """The replicas of each share, lost and finished ones included; empty if nothing is fixed."""
    if not has_fixed_split(binding):
        return {}
    split = _replicas(binding.targets)
    if (stored := _stored(binding)) and split.items() <= stored.items():
        return stored
    split = _replicas(binding.finished_on) | split
    for name, count in _replicas([each.share for each in binding.evictions]).items():
        if sum(split.values()) + count <= binding.replicas:
            split.setdefault(name, count)
    return split


def split_annotation(binding: Binding, targets: Sequence[Target]) -> dict[str, str | None]:
    """What to patch into the annotations, if anything, when a binding is to have these targets."""
    if not has_fixed_split(binding):
        return {}
    split, old = _replicas(targets), split_of(binding)
    lacks_a_share = split.items() < old.items() and split == _replicas(binding.targets)
    if lacks_a_share or not split or sum(split.values()) != binding.replicas:
        split = old
    if split == _stored(binding):
        return {}
    is_plain = len(split) <= 1 and binding.replicas > 0
    if is_plain:
        return {SPLIT: None} if _stored(binding) else {}
    return {SPLIT: msgspec.json.encode(split, order="sorted").decode()}


def in_proportion(split: Mapping[str, int], replicas: int) -> dict[str, int] | None:
    """A split at a new size; ``None`` if that would alter the proportions."""
    total = sum(split.values())
    if any(count * replicas % total for count in split.values()):
        return None
    return {name: count * replicas // total for name, count in split.items()}


def keeps_split(binding: Binding, new: Sequence[Target]) -> bool:
    """Whether a placement only swaps clusters, so that each of those that stay keeps its part."""
    old = [each for each in binding.targets if each.replicas]
    if not has_fixed_split(binding) or sorted(_replicas(old).values()) != sorted(
        _replicas(new).values()
    ):
        return False
    before = dict(zip(_replicas(old).items(), completions_of(binding, old), strict=True))
    shares = [each for each in new if each.replicas]
    after = dict(zip(_replicas(shares).items(), completions_of(binding, shares), strict=True))
    return all(
        after.get(share) == part for share, part in before.items() if share[0] in _replicas(new)
    )


def completions_on(binding: Binding, cluster: str) -> int:
    """How many pods of a Job must succeed on one cluster; 0 if it does not say."""
    split = split_of(binding) if len(binding.targets) > 1 else {}
    if cluster not in split:
        return (binding.interpreted or binding.workload).completions
    return completions_of(binding, [Target(*each) for each in split.items()])[
        list(split).index(cluster)
    ]


def completions_of(binding: Binding, shares: Sequence[Target]) -> list[int]:
    """What Karmada gives each share. Equal shares may differ by one, as their names decide."""
    order = np.argsort(np.argsort([each.name for each in shares], kind="stable"))
    weights = np.array([each.replicas for each in shares], dtype=np.int64)
    parts = apportion(
        (binding.interpreted or binding.workload).completions,
        weights,
        order * binding.tie_direction,
    )
    return [int(each) for each in parts]


def _replicas(shares: Sequence[Target]) -> dict[str, int]:
    return {each.name: each.replicas for each in shares if each.replicas}


def _stored(binding: Binding) -> dict[str, int]:
    if text := Fields(binding.manifest).at("metadata.annotations").text(SPLIT):
        with contextlib.suppress(msgspec.DecodeError):
            return msgspec.json.decode(text, type=_Split)
    return {}
