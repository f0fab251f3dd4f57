"""An index of a member's pods, brought up to date from the rows that changed."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence

from karmada_sched.errors import InputError
from karmada_sched.member.table.load import Load
from karmada_sched.model.fields import Fields
from karmada_sched.model.pod import Pod

Groups = dict[Hashable, dict[int, int]]
"""For each key, how many pods have it on each row."""


def regroup(
    groups: Groups,
    before: Sequence[Load],
    after: Sequence[Load],
    changed_rows: Iterable[int],
    key_of: Callable[[str, Fields], Hashable],
) -> Groups:
    """The groups of `after`, given those of `before`, which other snapshots still use."""
    result, copied = dict(groups), set()
    # Pods of one workload share their fields, so each workload is looked at once.
    known: dict[tuple[str, int], dict[int, int] | None] = {}

    def group_of(pod: Pod) -> dict[int, int] | None:
        try:
            key = key_of(pod.namespace, Fields(pod.fields))
        except InputError as error:
            raise InputError(f"Pod {pod.namespace}/{pod.name}: {error}") from None
        if key is not None and key not in copied:
            copied.add(key)
            result[key] = dict(result.get(key, ()))
        return None if key is None else result[key]

    def count(row: int, pods: Iterable[tuple[Pod, int]], sign: int) -> None:
        for pod, copies in pods:
            kind = (pod.namespace, id(pod.fields))
            if kind not in known:
                known[kind] = group_of(pod)
            if (group := known[kind]) is not None:
                group[row] = group.get(row, 0) + sign * copies
                if not group[row]:
                    del group[row]

    for row in changed_rows:
        gone, come = before[row].changes_to(after[row])
        count(row, gone if groups else (), -1)  # most indexes are empty, and so lose nothing
        count(row, come, 1)
    for key in copied:
        if not result[key]:
            del result[key]
    return result
