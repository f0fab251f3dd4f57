"""Asks for a packing, and checks the answer."""

from __future__ import annotations

from functools import partial

import attrs
import numpy as np

from karmada_sched.errors import PluginError, counted
from karmada_sched.framework.checks import check_count, check_counts, check_type
from karmada_sched.framework.profile import BadAnswerError, Run
from karmada_sched.member.estimate.packing import Packing, PackingProblem
from karmada_sched.model.workload import Demand


def arrange(run: Run, demand: Demand, problem: PackingProblem) -> Packing | None:
    """The packing of a plugin that has a rule for whole groups of these pods, if any has."""
    if not demand.constraints:
        return None
    check = partial(_check_packing, problem=problem)
    answer = run.ask_first(
        "arrange_sets", check, demand=demand, problem=problem, pack=partial(pack, run)
    )
    return answer[1] if answer else None


def pack(run: Run, problem: PackingProblem) -> Packing:
    """The first packer's answer."""
    if not problem.upper_bound:
        return Packing(0, np.zeros(problem.eligible.shape, dtype=np.int64), 0)
    answer = run.ask_first("pack_sets", lambda a: _check_packing(a, problem), problem=problem)
    if answer is None:
        raise PluginError("(none)", "pack_sets", "no packer is enabled, or none of them answered")
    return answer[1]


def _check_packing(answer: object, problem: PackingProblem) -> Packing:
    packing = check_type(answer, Packing)
    count = check_count(packing.count)
    pods = check_counts(packing.pods, problem.eligible.shape)
    if count > problem.limit:
        raise BadAnswerError(f"packed {counted(count, 'set')}, but the limit is {problem.limit}")
    bins = attrs.evolve(problem, constraints=None).start()
    for index, component in enumerate(problem.components):
        if (pods[index] > bins.fits(index)).any():
            raise BadAnswerError(f"put pods of {component.name} where they do not fit")
        if (placed := int(pods[index].sum())) != count * component.replicas:
            raise BadAnswerError(
                f"claimed {counted(count, 'set')} but placed {placed} of {component.name}"
            )
        bins.place_many(index, pods[index])
    bound = packing.upper_bound
    return Packing(
        count, pods, None if bound is None else check_count(bound), reason=str(packing.reason)
    )
