"""Spares the trials of one binding from counting again on the members that they leave alone.

Each trial adds nodes to one cluster, and there are some for every cluster. If each asked all
members, the work would grow with the square of their number. Reservations stay the same through
those trials, so they are no part of what an answer is remembered by.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping

import attrs

from karmada_sched.framework.profile import Run
from karmada_sched.member.holds.index import Reservations
from karmada_sched.member.interface import Answers
from karmada_sched.member.local import LocalMember, LocalPool
from karmada_sched.model.answers import Estimate
from karmada_sched.model.workload import Demand
from karmada_sched.pipeline.world import World


class _RememberingPool(LocalPool):
    """Asks another pool once for each member and demand. It repeats no warnings."""

    def __init__(self, pool: LocalPool) -> None:
        super().__init__()
        self._pool = pool
        self._known: dict[Demand, dict[str, Estimate | Exception | None]] = {}

    def ask_capacity(
        self,
        run: Run,
        demand: Demand,
        reservations: Reservations,
        members: Mapping[str, LocalMember],
    ) -> Callable[[], Answers]:
        known = self._known.setdefault(demand, {})
        if new := {name: each for name, each in members.items() if name not in known}:
            known |= self._pool.ask_capacity(run, demand, reservations, new)()
        return lambda: {name: known[name] for name in members}


def remembering_estimates(world: World) -> World:
    """The same world, for the decisions of one binding on it and on its `World.with_nodes`."""
    members, pools = dict(world.members), dict[LocalPool, LocalPool]()
    for name, member in world.members.items():
        if isinstance(member, LocalMember):
            if member.pool not in pools:
                pools[member.pool] = _RememberingPool(member.pool)
            members[name] = twin = copy.copy(member)
            twin.pool = pools[member.pool]
    return attrs.evolve(world, members=members)
