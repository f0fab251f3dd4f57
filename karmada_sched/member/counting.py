"""The accurate estimator's pipeline on one member: filter nodes, limit each, pack, cap by quota."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import attrs

from karmada_sched.framework.checks import check_count, check_type, unexpected
from karmada_sched.framework.profile import Run
from karmada_sched.member.estimate.arranging import arrange, pack
from karmada_sched.member.estimate.limits import Causes, counts_when_empty
from karmada_sched.member.estimate.packing import Packing
from karmada_sched.member.estimate.survey import Survey, room_for, survey
from karmada_sched.member.holds.placing import Placed
from karmada_sched.member.table.node_columns import NodeColumns
from karmada_sched.member.table.table import MemberSnapshot
from karmada_sched.model.answers import Estimate, MemberCap
from karmada_sched.model.gist import join_reasons, with_gist
from karmada_sched.model.quantity import INT32_MAX
from karmada_sched.model.reservation import Reservation
from karmada_sched.model.workload import Demand

# Constraints need pods placed one at a time, so counting stops at a figure beyond any real need.
_MOST_CONSTRAINED_PODS = 20_000
_FEWEST_SETS_COUNTED = 9


def count_on_nodes(
    run: Run, demand: Demand, nodes: NodeColumns, limit: int = INT32_MAX
) -> Estimate | None:
    """How many units the nodes take, up to `limit`; ``None`` if no plugin limits that."""
    return count_surveyed(run, demand, survey(run, demand, nodes, limit))


def count_surveyed(run: Run, demand: Demand, found: Survey) -> Estimate | None:
    """`count_on_nodes`, once the plugins have been asked about the nodes."""
    problem, nodes, limit = found.problem, found.problem.nodes, found.problem.limit
    if problem.constraints:
        most = max(_MOST_CONSTRAINED_PODS // demand.pods, _FEWEST_SETS_COUNTED)
        problem = attrs.evolve(problem, limit=min(most, limit))
    elif not found.dimensions and problem.eligible.any(axis=1).all():
        return None
    arranged = arrange(run, demand, problem)
    if arranged is None and demand.unit == "replicas" and not problem.constraints:
        arranged = Packing(min(int(problem.room.sum()), INT32_MAX), problem.room)
    packing = arranged or pack(run, problem)

    def in_words() -> str:
        return Causes(found, packing).in_words()

    why: str | Callable[[], str] = in_words
    if packing.count == problem.limit:
        if not found.dimensions:
            return None
        why = f"counting stops at {packing.count}"
    elif run.results_are_kept:  # the survey takes far more memory than its words
        why = in_words()
    return Estimate(
        packing.count,
        why,
        honours_reservations=True,
        upper_bound=packing.upper_bound,
        modelled=_modelled(run, demand, nodes),
        total=counts_when_empty(found)[0] if run.wants_totals else None,
    )


def capped(
    run: Run,
    demand: Demand,
    on_nodes: Estimate | None,
    placed: Placed,
    snapshot: MemberSnapshot,
    claims: Sequence[Reservation] = (),
) -> Estimate | None:
    """The count on the nodes, or the member's lowest cap if that is less."""
    answers = run.ask_all(
        "cap_member",
        _check_cap,
        demand=demand,
        quotas=snapshot.quotas.get(demand.namespace, ()),
        reserved=[*snapshot.simulated.values(), *placed.admitted, *claims],
        nodes=placed.nodes,
        room_for=lambda request: room_for(run, request, demand.namespace, placed.nodes),
    )
    if not answers:
        return on_nodes
    cap = min((cap for _, cap in answers), key=lambda each: each.count)
    allows = with_gist(f"{cap.source} allows {cap.count}", f"{cap.source} allows no more")
    totals = (on_nodes.total if on_nodes else None, *(each.total for _, each in answers))
    total = min((each for each in totals if each is not None), default=None)
    if on_nodes is None:
        return Estimate(cap.count, allows, honours_reservations=True, total=total)
    with_data = max(each.with_data for _, each in answers)
    on_nodes = attrs.evolve(on_nodes, total=total, with_data=with_data)
    bound = on_nodes.upper_bound
    if on_nodes.count < cap.count:
        return attrs.evolve(on_nodes, upper_bound=bound and min(bound, cap.count))
    return attrs.evolve(
        on_nodes,
        count=cap.count,
        why=lambda: join_reasons([on_nodes.limited_by, allows]),
        upper_bound=None if bound is None else cap.count,
    )


def _check_cap(answer: object) -> MemberCap:
    cap = check_type(answer, MemberCap)
    total = None if cap.total is None else check_count(cap.total)
    return MemberCap(
        check_count(cap.count), str(cap.source), total=total, with_data=check_count(cap.with_data)
    )


def _modelled(run: Run, demand: Demand, nodes: NodeColumns) -> frozenset[str]:
    def check(answer: Any) -> set[str]:
        if isinstance(answer, str):
            raise unexpected(answer, "a list of names")
        return {check_type(name, str) for name in answer}

    if not demand.constraints:
        return frozenset()
    claims = [
        names
        for link, names in run.ask_all("claim_constraints", check, demand=demand, nodes=nodes)
        if run.templates_cut_for is None or link.plugin in run.templates_cut_for
    ]
    # An interpreter may name a constraint and pass on no template for plugins to read it from.
    hidden = [each.request.constraints for each in demand.components if not each.request.template]
    return frozenset().union(*claims).difference(*hidden)
