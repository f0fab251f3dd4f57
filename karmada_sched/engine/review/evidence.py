"""`find_stranded`: which of a placement's pods have not started, and what the member says of it.

Pods are moved on this word, so a lack of pods alone proves nothing once work has begun: a Job backs
off, Spark gives executors back, and a member's autoscaler shrinks a service.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from functools import partial

from karmada_sched.engine.preemption.protection import is_in_sight
from karmada_sched.engine.state.presence import followed_pods
from karmada_sched.engine.state.record import Record
from karmada_sched.engine.state.running import counts_every_pod, status_entry
from karmada_sched.engine.state.state import State
from karmada_sched.engine.state.stay import Stay
from karmada_sched.framework.profile import Run
from karmada_sched.member.holds.index import Reservations
from karmada_sched.model.answers import Estimate, Stranded
from karmada_sched.pipeline.as_sent import estimate_variants
from karmada_sched.pipeline.estimators import count_stuck_replicas, estimate_capacity

_NO_NODE, _NOT_CREATED = "they have found no node", "they have not been created"
_NOT_SHOWN = "or else Karmada does not show them, since it cannot apply the workload"


def can_be_checked(state: State, record: Record, cluster: str) -> bool:
    """Whether pods should start there, and it could be seen if they did."""
    manifest = record.template.manifest if record.template else None
    is_paused = manifest is not None and manifest.child("spec").raw.get("paused") is True
    return (
        is_in_sight(state, cluster) and not is_paused and not record.binding.is_paused_on(cluster)
    )


def find_stranded(
    state: State, run: Run, record: Record, cluster: str, seconds: float
) -> Stranded | None:
    """For a share that has been short of pods for that long."""
    stay = record.stays[cluster]
    wanted, missing = stay.wanted.total(), stay.wanted.total() - stay.started
    if record.counted:  # a simulated member, of which the profile's estimators may see nothing
        pods = _count_stuck(state, run, record, cluster, seconds) * record.counted.has_pending
        return Stranded(pods, _NO_NODE, stay.started, stay.has_begun) if pods else None
    entry, resource = status_entry(record, cluster), record.binding.resource
    not_applied = entry.text("appliedMessage") if entry and not stay.has_had_pods else ""
    if found := followed_pods(state.members, record, cluster):
        table, selector = found
        if unbound := table.starts.why_unbound(resource.namespace, selector):
            ((why, _),) = Counter(unbound).most_common(1)
            pods = min(max(len(unbound), missing), wanted)
            return Stranded(pods, _with(_NO_NODE, why), stay.started, stay.has_begun)
        why = not_applied or table.starts.refusal_of(resource)
        if missing > 0 and (why or _is_untouched(stay)):
            return Stranded(missing, _with(_NOT_CREATED, why), stay.started, stay.has_begun)
        return None
    if not_applied and stay.has_begun:  # a new leader cannot tell a refused edit from the first
        return Stranded(wanted, _with(_NOT_SHOWN, not_applied), wanted, has_begun=True)
    if not_applied or _shows_that_none_has_come(record, stay):
        return Stranded(wanted, _with(_NOT_CREATED, not_applied), 0, has_begun=False)
    if (pods := min(_count_stuck(state, run, record, cluster, seconds), missing)) <= 0:
        return None
    return Stranded(pods, _NO_NODE, wanted - pods, stay.has_begun or pods < wanted)


def rolling_out(state: State, record: Record) -> list[str]:
    """The clusters that can now be checked for a binding's new template."""
    is_at_rest = record.counted and not record.counted.has_pending  # a simulation must end
    return [
        name
        for name, stay in record.stays.items()
        if stay.has_new_template or (stay.rollout_since is not None and not is_at_rest)
        if stay.wanted and can_be_checked(state, record, name)
    ]


def find_misfits(state: State, run: Run, record: Record) -> dict[str, Stranded]:
    """After a change of the template: the pods that their clusters could not run even if empty."""
    if not (names := rolling_out(state, record)):
        return {}
    demand = record.sized.demand
    run.wants_totals, found = True, {}
    for name, estimate in _estimate(state, run, record, names).items():
        stay = record.stays[name]
        if demand is None or estimate.total is None or estimate.growth:
            continue
        if (pods := stay.wanted.total() - estimate.total * demand.pods) > 0:
            why = _with("their spec has changed, and they cannot run there", estimate.limited_by)
            if are_pods_seen(record, stay) or _shows_that_none_has_come(record, stay):
                found[name] = Stranded(pods, why, stay.started, stay.has_begun)
            else:  # a status may be late, hidden, or silent on pods that are not ready
                found[name] = Stranded(pods, why, stay.wanted.total(), has_begun=True)
    return found


def find_stuck_rollout(
    state: State, run: Run, record: Record, cluster: str, seconds: float
) -> Stranded | None:
    """The new pods that have found no node, while the status shows the old ones as ready."""
    wanted = record.stays[cluster].wanted.total()
    pods = min(_count_stuck(state, run, record, cluster, seconds), wanted)
    return Stranded(pods, _NO_NODE, wanted, has_begun=True) if pods > 0 else None


def are_pods_seen(record: Record, stay: Stay) -> bool:
    """Whether the member or a simulation shows them, so that no status has to do."""
    return stay.is_followed or record.counted is not None


def seconds_for_new_nodes(
    state: State, run: Run, record: Record, found: Mapping[str, Stranded]
) -> dict[str, float]:
    """By cluster, for how long those of the pods that lack only a node may wait for a new one."""
    names = [name for name, each in found.items() if each.reason.startswith(_NO_NODE)]
    return {name: each.nodes_within for name, each in _estimate(state, run, record, names).items()}


def _is_untouched(stay: Stay) -> bool:
    return not stay.has_begun and not stay.has_had_pods


def _shows_that_none_has_come(record: Record, stay: Stay) -> bool:
    is_empty = stay.present is not None and not stay.present.total()
    return counts_every_pod(record.binding) and is_empty and _is_untouched(stay)


def _estimate(state: State, run: Run, record: Record, names: list[str]) -> dict[str, Estimate]:
    """For the binding's pods, as if no room were held."""
    every, demand = state.cache.clusters, record.sized.demand
    clusters = every.take(every.named(names))
    if demand is None or not len(clusters):
        return {}
    estimate_one = partial(
        estimate_capacity, run, members=state.members, reservations=Reservations()
    )
    estimates = estimate_variants(record.sized, demand, clusters, estimate_one)
    return {name: estimates.at(row) for row, name in enumerate(clusters.names)}


def _count_stuck(state: State, run: Run, record: Record, cluster: str, seconds: float) -> int:
    clusters = state.cache.clusters.take(state.cache.clusters.named([cluster]))
    found = count_stuck_replicas(run, record.binding.resource, seconds, clusters, state.members)
    return int(found.counts[0])


def _with(what: str, why: str) -> str:
    return f"{what}: {why}" if why else what
