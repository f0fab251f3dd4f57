"""`Shares`: what is placed on each cluster, as the plugins that make room see it."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable
from functools import partial

import attrs

from karmada_sched.engine.annotations import Victim, from_stored, to_stored
from karmada_sched.engine.preemption.protection import why_not_change
from karmada_sched.engine.state.finishes import has_finished_on
from karmada_sched.engine.state.record import Record
from karmada_sched.engine.state.state import State
from karmada_sched.model.binding import Binding, Target, reduced
from karmada_sched.model.fields import Manifest
from karmada_sched.pipeline.share import Share

PREEMPTIBLE = "karmada-sched/preemptible"


class Shares:
    """Makes each record's `shares`, which last for as long as its binding does not change.

    :param names: Only the bindings of these schedulers can be evicted.
    """

    def __init__(self, state: State, names: Collection[str]) -> None:
        self._state, self._names = state, names

    def on(self, cluster: str, asker: Record) -> list[Share]:
        """A cluster's shares, but for what is being written or evicted, or has finished."""
        shares, left_by_claims = [], self._left_by_claims(cluster, asker)
        for binding in self._state.cache.bindings.on(cluster):
            record, staying = self._state.records[binding.key], left_by_claims.get(binding.key)
            if record.assumed is not None or staying == 0 or has_finished_on(record, cluster):
                continue
            share = self.of(record, cluster)
            if share and staying and staying < share.target.replicas:
                share = attrs.evolve(share, target=Target(cluster, staying))
            if share:
                shares.append(share)
        return shares

    def below(self, priority: int, cluster: str) -> list[Share]:
        """All of a cluster's shares with a lower priority, whatever protects them."""
        lower = (e for e in self._state.cache.bindings.on(cluster) if e.priority < priority)
        return list(filter(None, (self.of(self._state.records[e.key], cluster) for e in lower)))

    def leaving(self, cluster: str) -> list[Share]:
        """What the victims of claims have on a cluster, or had until their eviction."""
        victims = (each for _, claim in self._state.claimants() for each in claim.victims)
        return list(filter(None, (self.of_victim(e) for e in victims if e.share.name == cluster)))

    def preempted_from(self, cluster: str, asker: Record) -> list[Share]:
        """What victims are about to lose on a cluster, or have lost there and still lack."""
        shares, left_by_claims = [], self._left_by_claims(cluster, asker)
        for record in self._state.records.values():
            mark, staying = record.stored.preempted, left_by_claims.get(record.key)
            if staying is None and not (mark and mark.cluster == cluster):
                continue
            binding, held = record.binding, record.binding.held
            kept = (
                held if staying is None else {**held, cluster: min(held.get(cluster, 0), staying)}
            )
            lacking = max(binding.replicas - sum(kept.values()), 0)
            is_all_gone = not held or (staying == 0 and cluster in held)
            if (lacking or is_all_gone) and not has_finished_on(record, cluster):
                shares.append(_evicted(record, Target(cluster, lacking)))
        return shares

    def of(self, record: Record, cluster: str) -> Share | None:
        """A binding's share of a cluster; ``None`` if it is not on that cluster."""
        if record.shares is None:
            record.shares = {
                each.name: Share(
                    record.binding,
                    each,
                    record.came_at[each.name],
                    partial(record.departure, wanted=self._wanted(record, each)),
                    partial(self._protection, record),
                    record.ends_by(each.name),
                    _can_shrink(record.sized),
                )
                for each in record.binding.targets
            }
        return record.shares.get(cluster)

    def left_of(self, victim: Victim) -> Share | None:
        """What a victim still has of the share that a claim names."""
        record = self.record_of(victim)
        if not record or not (share := self.of(record, victim.share.name)):
            return None
        if not victim.staying or not share.can_shrink:
            return share
        surplus = share.target.replicas - victim.staying
        return share.part(surplus) if surplus > 0 else None

    def of_victim(self, victim: Victim) -> Share | None:
        """What a victim has, or had until its eviction; ``None`` if its binding is gone."""
        if (record := self.record_of(victim)) is None:
            return None
        return self.left_of(victim) or _evicted(
            record, from_stored([victim.share])[0], victim.staying, victim.wanted
        )

    def as_stored(self, shares: Iterable[Share]) -> tuple[Victim, ...]:
        """As a claim names them."""
        return tuple(
            Victim(
                each.binding.key,
                self._state.records[each.binding.key].stored.uid,
                to_stored([each.target])[0],
                each.binding.priority,
                each.staying,
                self._wanted(self._state.records[each.binding.key], each.target),
            )
            for each in dict.fromkeys(shares)
        )

    def record_of(self, victim: Victim) -> Record | None:
        """A victim's record, unless its binding is gone."""
        record = self._state.records.get(victim.binding)
        return record if record and record.stored.uid == victim.uid else None

    def _wanted(self, record: Record, target: Target) -> int | None:
        """How many pods a share still wants, if that is fewer than it was given."""
        wanted = self._state.running.wanted(record, target).total()
        return wanted if wanted < record.placed_pods(target) else None

    def _left_by_claims(self, cluster: str, asker: Record) -> dict[str, int]:
        """By victim, the replicas that stay. `asker` chooses anew how many a service gives up."""
        left: dict[str, int] = {}
        for claimant, claim in self._state.claimants():
            for each in claim.victims:
                if each.share.name == cluster and not (each.staying and claimant is asker):
                    left[each.binding] = min(each.staying, left.get(each.binding, each.staying))
        return left

    def _protection(self, record: Record, share: Share) -> str:
        stored, sized = record.stored, record.sized
        if not stored.is_for(self._names):
            return "another scheduler"
        if stored.move:
            return "a move that is under way"
        if stored.problem or self._state.templates.is_unknown(record):
            return "a binding or a template that cannot be read"
        # Any other would be placed again at once, whether there is room or not.
        if not (sized.is_set or (sized.is_divided and sized.placement.follows_capacity)):
            return "a policy that duplicates or has static weights"
        if _has_opted_out(sized):
            return f"the label {PREEMPTIBLE}"
        return why_not_change(record, reduced(record.binding.targets, share.cluster, share.staying))


def _evicted(record: Record, target: Target, staying: int = 0, wanted: int | None = None) -> Share:
    return Share(
        record.binding,
        target,
        -math.inf,
        partial(record.departure, wanted=wanted),
        lambda _: "an eviction that is under way",
        staying=staying,
    )


def _can_shrink(sized: Binding) -> bool:
    is_service = sized.is_stateless or sized.resource.kind == "StatefulSet"
    return is_service and sized.is_divided and not sized.is_set


def _has_opted_out(binding: Binding) -> bool:
    """The label counts on the workload, on its pod templates, and on the binding itself."""
    demand = binding.demand
    templates = (each.request.template for each in (demand.components if demand else ()))
    labels = [
        binding.labels,
        Manifest(binding.manifest).labels,
        *(each.at("metadata.labels").raw for each in templates if each),
    ]
    return any(str(each.get(PREEMPTIBLE)).lower() == "false" for each in labels)
