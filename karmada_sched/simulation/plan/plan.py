"""What a change does: the present is played on until it comes to rest, and compared with itself."""

from __future__ import annotations

from collections.abc import Collection, Sequence

import attrs

from karmada_sched.errors import counted
from karmada_sched.manifests.reader import Progress
from karmada_sched.model.binding import Target
from karmada_sched.pipeline.decision import Reason
from karmada_sched.pipeline.pipeline import Pipeline
from karmada_sched.simulation.plan.applying import Applied
from karmada_sched.simulation.plan.changes import Change, Plan
from karmada_sched.simulation.plan.joint_needs import find_joint_needs
from karmada_sched.simulation.plan.losses import try_each_loss, warn_of_tolerated_outages
from karmada_sched.simulation.plan.needs import NeedFinder, Remedy
from karmada_sched.simulation.plan.surge import Hang
from karmada_sched.simulation.plan.worse import is_worse
from karmada_sched.simulation.world.capacity import Measurement
from karmada_sched.simulation.world.fleet import describe_withheld
from karmada_sched.simulation.world.scene import Entry


def make_plan(
    pipeline: Pipeline,
    applied: Applied,
    without: Collection[str],
    *,
    each_cluster: bool,
    on_progress: Progress,
    base: Applied | None = None,
) -> Plan:
    """`without` and `base` are those that `apply_change` was given."""
    playback, scene = applied.playback, applied.playback.scene
    in_base = _outcomes_of_base(base, each_cluster=each_cluster) if base else {}
    finder, changes, waiting = NeedFinder(pipeline, playback), [], []
    for done, entry in enumerate(scene.entries):
        on_progress("counting nodes to add", done, len(scene.entries))
        change = _outcome(applied, entry)
        if change.waits:
            needs, advice = _remedy(applied, change, finder)
            change = attrs.evolve(change, needs=needs, advice=advice)
            if (
                base
                and (old := in_base.get(entry.key))
                and not is_worse(old, change, base, applied)
            ):
                change = attrs.evolve(change, is_no_worse=True)
        _warn_of(applied, entry, change)
        if _has_changed(entry, change):
            changes.append(change)
        else:
            change = attrs.evolve(change, why="")
        if change.waits:
            waiting.append(change)
    _warn_of_outages(applied, without, each_cluster=each_cluster)
    losses, no_worse = None, []
    if each_cluster:
        losses = try_each_loss(pipeline, playback, applied.stranded_already, on_progress)
    if base and losses and any(losses.values()):
        earlier = try_each_loss(pipeline, base.playback, base.stranded_already, on_progress)
        no_worse = [n for n, keys in losses.items() if keys and {*keys} <= {*earlier.get(n, ())}]
    return Plan(
        changes=tuple(changes),
        waiting=tuple(waiting),
        bindings=len(scene.entries),
        capacity=applied.before.against(Measurement(playback.fleet), pipeline, scene.warn),
        decisions=playback.decisions,
        losses=losses,
        together=find_joint_needs(pipeline, playback, finder, [each.binding for each in waiting]),
        scalings=playback.autoscalers.scalings(),
        losses_no_worse=tuple(no_worse),
    )


def _outcomes_of_base(base: Applied, *, each_cluster: bool) -> dict[str, Change]:
    """It draws its warnings too, so that those of the change can be told from them."""
    outcomes = {}
    for entry in base.playback.scene.entries:
        outcomes[entry.key] = _outcome(base, entry)
        _warn_of(base, entry, outcomes[entry.key])
    _warn_of_outages(base, (), each_cluster=each_cluster)
    return outcomes


def _outcome(applied: Applied, entry: Entry) -> Change:
    """Without the nodes to add."""
    key, playback = entry.key, applied.playback
    before = entry.present.binding.targets if entry.present else ()
    if entry.is_deleted:
        why = "it is deleted" + (", but its policy preserves its pods" if entry.leaves_pods else "")
        return Change(
            binding=key, before=before, after=(), reason=Reason.SUCCESS, why=why, is_deleted=True
        )
    decision, evicted = playback.decisions.get(key), applied.evictions.why.get(key, ())
    stranded = {
        name: pods
        for name, pods in playback.fleet.pending(key).items()
        if pods > applied.stranded_already.get(key, {}).get(name, 0)
    } | dict(applied.stranded_daemons.get(key, {}))
    hangs, withheld = applied.hangs.get(key, {}), playback.fleet.withheld(key)
    problems = [
        f"{counted(pods, 'of its pods finds', 'of its pods find')} no node on {name}"
        for name, pods in stranded.items()
    ]
    problems += (_describe_hang(name, each) for name, each in hangs.items())
    reason, message = Reason.SUCCESS, ", ".join(problems)
    if decision and not decision.scheduled:
        reason, message = decision.reason, decision.message
    elif key in playback.never_at_rest:
        reason, message = Reason.WAITING, playback.never_at_rest[key]
    elif decision is None and evicted:
        reason, message = (
            Reason.WAITING,
            "it is suspended or another scheduler's, so it is not placed again",
        )
    elif withheld and sum(playback.fleet.running(key).values()) < applied.ran_before[key]:
        reason, message = Reason.WAITING, describe_withheld(withheld)
    return Change(
        binding=key,
        before=before,
        after=playback.targets(key),
        reason=reason,
        why="; ".join([*_edits(entry), *applied.edits.get(key, ()), *evicted])
        or "the clusters' room or eligibility has changed",
        message=message,
        stranded=stranded,
        hangs_on=tuple(hangs),
        warnings=(*entry.warnings, *(decision.warnings if decision else ())),
        decision=decision,
    )


def _describe_hang(cluster: str, hang: Hang) -> str:
    old = counted(hang.old, "old pod has", "old pods have")
    new = counted(hang.missing, "new one finds", "new ones find")
    return f"its rollout hangs on {cluster}: {old} to stay, and {new} no room"


def _remedy(applied: Applied, change: Change, finder: NeedFinder) -> Remedy:
    key = change.binding
    if change.decision and not change.decision.scheduled:
        return finder.for_failure(change.decision)
    if applied.stranded_daemons.get(key):
        return (), "make room on the nodes that are full, or have it request less"
    if change.stranded:
        return finder.for_stranded(key)
    if change.hangs_on:
        return (), "make room for old and new pods side by side, or let old ones go first"
    return (), "resume dispatching" if applied.playback.fleet.withheld(key) else ""


def _warn_of(applied: Applied, entry: Entry, change: Change) -> None:
    fleet, warn = applied.playback.fleet, applied.playback.scene.warn
    if change.waits and entry.minimum:
        warn(f"{entry.key}: {entry.minimum}")
    if not change.waits and (withheld := fleet.withheld(entry.key)):
        warn(f"{entry.key}: {describe_withheld(withheld)}")


def _warn_of_outages(applied: Applied, without: Collection[str], *, each_cluster: bool) -> None:
    playback, placed = applied.playback, {}
    for entry in (each for each in playback.scene.entries if not each.is_deleted):
        placed[entry.key] = entry.binding.held.keys() & without
        placed[entry.key].update(playback.fleet.tenancies[entry.key] if each_cluster else ())
    warn_of_tolerated_outages(playback, placed)


def _has_changed(entry: Entry, change: Change) -> bool:
    was = entry.present.reason if entry.present else ""
    # One that got no decision, as when it is suspended, has no new reason.
    is_decided_anew = change.decision is not None and change.reason != was
    is_newly_stuck = bool(change.stranded or change.hangs_on) and not change.is_no_worse
    is_edited = change.is_deleted or bool(entry.has_new_template)
    return is_decided_anew or is_newly_stuck or is_edited or _differ(change.before, change.after)


def _edits(entry: Entry) -> list[str]:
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
    if entry.minimum and any(entry.minimum.raises(each.replicas) for each in old.targets):
        edits.append(str(entry.minimum))
    return edits


def _differ(before: Sequence[Target], after: Sequence[Target]) -> bool:
    old, new = ({each.name: each for each in targets} for targets in (before, after))
    return old.keys() != new.keys() or any(
        each.replicas != new[name].replicas
        # Sizes that were never recorded are taken as unchanged.
        or (each.components and each.components != new[name].components)
        for name, each in old.items()
    )
