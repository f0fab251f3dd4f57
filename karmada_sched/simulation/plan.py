"""What a change does: the present is played on until it comes to rest, and compared with itself."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import attrs

from karmada_sched.errors import InputError, brief, suggest
from karmada_sched.manifests.reader import Progress
from karmada_sched.model.binding import Target
from karmada_sched.model.workload import without_empty
from karmada_sched.pipeline.decision import Decision, Reason
from karmada_sched.pipeline.pipeline import Pipeline
from karmada_sched.simulation.capacity import ClusterCapacity, Measurement
from karmada_sched.simulation.needs import Need, NeedFinder, Remedy
from karmada_sched.simulation.playback import Playback, Witness
from karmada_sched.simulation.rollout import roll_out
from karmada_sched.simulation.scene import Entry, Scene
from karmada_sched.simulation.store import Store


@attrs.frozen(eq=False, kw_only=True)
class Change:
    """One binding, before and after."""

    binding: str
    """Its ``namespace/name``."""
    before: tuple[Target, ...]
    after: tuple[Target, ...]
    reason: Reason
    """That of its ``Scheduled`` condition afterwards."""
    why: str
    """What has made it change; empty for one that was waiting already."""
    message: str = ""
    """Why it waits."""
    stranded: Mapping[str, int] = attrs.field(factory=dict)
    """By cluster, the pods that are placed there and find no node."""
    needs: tuple[Need, ...] = ()
    """Each of them is enough by itself, if no other binding takes the new room."""
    advice: str = ""
    """For one that waits and has no `needs`: the nodes that it needs together, or why none help."""
    warnings: tuple[str, ...] = ()
    decision: Decision | None = attrs.field(default=None, repr=False)
    """The last one on it."""

    @property
    def waits(self) -> bool:
        """Whether some of it does not run afterwards."""
        return self.reason is not Reason.SUCCESS or bool(self.stranded)

    def to_json(self) -> dict[str, object]:
        """Its form in ``plan -o json``."""
        return {
            "binding": self.binding,
            "reason": str(self.reason),
            "before": {each.name: each.replicas for each in self.before},
            "after": {each.name: each.replicas for each in self.after},
            "why": self.why,
            "needs": [each.to_json() for each in self.needs],
            **without_empty(
                message=self.message,
                stranded=dict(self.stranded),
                advice=self.advice,
                warnings=list(self.warnings),
            ),
        }


@attrs.frozen(eq=False, kw_only=True)
class Plan:
    """What comes of a change."""

    changes: tuple[Change, ...]
    """It leaves out the bindings that stay as they are."""
    waiting: tuple[Change, ...]
    """Those that wait afterwards, whether they have changed or not."""
    bindings: int
    """How many there are in all."""
    capacity: tuple[ClusterCapacity, ...] = attrs.field(repr=False)
    losses: Mapping[str, tuple[str, ...]] | None = None
    """With `each_cluster`: for each cluster, the bindings that its loss would leave waiting."""

    @property
    def survives(self) -> dict[str, bool]:
        """For each cluster of `losses`, whether all that runs would still run without it."""
        return {name: not keys for name, keys in (self.losses or {}).items()}

    @property
    def all_is_well(self) -> bool:
        """Whether nothing waits, and every loss that was tried is survived."""
        return not self.waiting and all(self.survives.values())

    def to_json(self) -> dict[str, Any]:
        """The output of ``plan -o json``."""
        losses = {name: list(keys) for name, keys in (self.losses or {}).items()}
        return {
            "changes": [each.to_json() for each in self.changes],
            "waiting": [each.to_json() for each in self.waiting],
            **({} if self.losses is None else {"survives": self.survives, "losses": losses}),
        }


class _Evictions(Witness):
    def __init__(self, on_placed: Callable[[], object] = lambda: None) -> None:
        self.why: dict[str, dict[str, None]] = {}
        self._on_placed = on_placed

    def placed(self, key: str, targets: tuple[Target, ...]) -> None:
        self._on_placed()

    def evicted(self, key: str, why: str) -> None:
        self.why.setdefault(key, {})[why] = None


def make_plan(
    pipeline: Pipeline,
    scene: Scene,
    without: Collection[str],
    *,
    each_cluster: bool,
    on_progress: Progress,
) -> Plan:
    """`without` has the clusters that are lost."""
    names = [each.name for each in scene.clusters]
    for name in without:
        if name not in names:
            raise InputError(f"there is no cluster {brief(name)} to lose{suggest(name, names)}")
    playback = Playback(pipeline, scene, scene.new_fleet(), Store(), scene.start)
    playback.add(scene.entries)
    playback.witness = evictions = _Evictions(
        lambda: on_progress("deciding", len(playback.decisions), len(scene.entries))
    )
    stranded_already = _warn_of_stranded(playback)
    playback.not_descheduled.update(stranded_already)  # they may run, and only lack a status
    before = Measurement(playback.fleet)
    rolled_out = _apply_the_change(playback, without)
    playback.play()
    finder, changes, waiting = NeedFinder(pipeline, playback), [], []
    for done, entry in enumerate(scene.entries):
        on_progress("counting nodes to add", done, len(scene.entries))
        already = stranded_already.get(entry.key, {})
        change = _outcome(playback, entry, rolled_out[entry.key], evictions, already, finder)
        was = entry.present.reason if entry.present else ""
        # One that got no decision, as when it is suspended, has no new reason.
        is_decided_anew = change.decision is not None and change.reason != was
        if is_decided_anew or change.stranded or _differ(change.before, change.after):
            changes.append(change)
        else:
            change = attrs.evolve(change, why="")
        if change.waits:
            waiting.append(change)
    losses = None
    if each_cluster:
        losses = _try_each_loss(pipeline, playback, stranded_already, on_progress)
    return Plan(
        changes=tuple(changes),
        waiting=tuple(waiting),
        bindings=len(scene.entries),
        capacity=before.against(Measurement(playback.fleet)),
        losses=losses,
    )


def _warn_of_stranded(playback: Playback) -> dict[str, dict[str, int]]:
    stranded = {key: pods for key in playback.bindings if (pods := playback.fleet.pending(key))}
    for key, pending in stranded.items():
        where = ", ".join(f"{pods} on {name}" for name, pods in pending.items())
        playback.scene.warn(
            f"{key}: pods that no status shows as running find no room even now ({where})"
        )
    return stranded


def _apply_the_change(playback: Playback, without: Collection[str]) -> dict[str, str]:
    """Gives, by binding, why its pods were replaced."""
    for name in without:
        playback.lose(name)
    for name in playback.fleet.hosts:
        playback.evict_by_taints(name)
    edits = {}
    for entry in playback.scene.entries:
        playback.evict_from_absent_clusters(entry.key)
        edits[entry.key] = roll_out(playback, entry)
    return edits


def _outcome(
    playback: Playback,
    entry: Entry,
    rolled_out: str,
    evictions: _Evictions,
    stranded_already: Mapping[str, int],
    finder: NeedFinder,
) -> Change:
    key, decision = entry.key, playback.decisions.get(entry.key)
    stranded = {
        name: pods
        for name, pods in playback.fleet.pending(key).items()
        if pods > stranded_already.get(name, 0)
    }
    failure = decision if decision and not decision.scheduled else None
    remedy: Remedy = ((), "")
    if failure or stranded:
        remedy = finder.for_failure(failure) if failure else finder.for_stranded(key)
    message = ", ".join(f"{pods} of its pods find no node on {n}" for n, pods in stranded.items())
    reason = Reason.SUCCESS
    if failure:
        reason, message = failure.reason, failure.message
    elif key in playback.never_at_rest:
        reason, message = Reason.WAITING, playback.never_at_rest[key]
    elif decision is None and key in evictions.why:
        reason, message = (
            Reason.WAITING,
            "it is suspended or another scheduler's, so it is not placed again",
        )
    return Change(
        binding=key,
        before=entry.present.binding.targets if entry.present else (),
        after=playback.targets(key),
        reason=reason,
        why="; ".join([*_edits(entry, rolled_out), *evictions.why.get(key, ())])
        or "the clusters' room or eligibility has changed",
        message=message,
        stranded=stranded,
        needs=remedy[0],
        advice=remedy[1],
        warnings=(*entry.warnings, *(decision.warnings if decision else ())),
        decision=decision,
    )


def _edits(entry: Entry, rolled_out: str) -> list[str]:
    """What the input has changed about a binding."""
    if entry.present is None or not (entry.present.reason or entry.present.binding.targets):
        return ["it is new"]
    old, new, edits = entry.present.binding, entry.binding, []
    if old.placement != new.placement:
        edits.append("its policy has changed")
    placed = sum(old.held.values()) if old.is_divided and not entry.present.failed else old.replicas
    if placed != new.replicas:
        edits.append(f"its replicas go from {placed} to {new.replicas}")
    if any(new.missing_on(each) for each in old.targets):
        edits.append("it has grown")
    if rolled_out:
        edits.append(rolled_out)
    return edits


def _differ(before: Sequence[Target], after: Sequence[Target]) -> bool:
    old, new = ({each.name: each for each in targets} for targets in (before, after))
    return old.keys() != new.keys() or any(
        each.replicas != new[name].replicas
        # Sizes that were never recorded are taken as unchanged.
        or (each.components and each.components != new[name].components)
        for name, each in old.items()
    )


def _try_each_loss(
    pipeline: Pipeline, present: Playback, may_run: Collection[str], on_progress: Progress
) -> dict[str, tuple[str, ...]]:
    """`may_run` has the bindings whose pods seem to have no room, but may only lack a status."""
    pipeline, names = attrs.evolve(pipeline, results_are_kept=False), list(present.fleet.hosts)
    if len(names) == 1:
        return {names[0]: tuple(present.bindings)}
    well = {key for key in present.bindings if key in may_run or _is_well(present, key)}
    losses = {}
    for done, name in enumerate(names):
        on_progress("losing each cluster", done, len(names))
        trial = present.fork(pipeline)
        trial.witness = evictions = _Evictions()
        trial.lose(name)
        trial.play()
        losses[name] = tuple(
            key
            for key in evictions.why
            if (key not in trial.decisions or not _is_well(trial, key))
            # One that waited already suffers only if fewer of its pods run.
            and (key in well or _pods_running(trial, key) < _pods_running(present, key))
        )
    return losses


def _pods_running(playback: Playback, key: str) -> int:
    return sum(playback.fleet.running(key).values())


def _is_well(playback: Playback, key: str) -> bool:
    decision = playback.decisions.get(key)
    has_trouble = playback.fleet.pending(key) or key in playback.never_at_rest
    return (decision is None or decision.scheduled) and not has_trouble
