"""The workloads' lines on the page of ``simulate``."""

from __future__ import annotations

from collections.abc import Mapping

import attrs

from karmada_sched.errors import counted, first_few
from karmada_sched.model.binding import Target
from karmada_sched.model.duration import describe_duration
from karmada_sched.report.background import Background
from karmada_sched.report.lines import (
    Line,
    Result,
    describe_placement,
    long_placement,
    remarks_on,
    result_of,
)
from karmada_sched.report.reasons import Explainer
from karmada_sched.report.tables import Mark
from karmada_sched.simulation.simulate.results import Simulation, WorkloadRun


def simulation_lines(
    runs: Mapping[str, Simulation], background: Background
) -> dict[str, list[Line]]:
    """Those that wait at the end of any run, and the others. The longest waits come first."""
    bindings = {each.key: each for each in background.bindings}
    results: dict[str, list[Result]] = {}
    waited: dict[str, float] = {}
    for name, run in runs.items():
        explainer = Explainer(run.capacity)
        for each in run.workloads:
            result = attrs.evolve(_result(each, explainer), run=name)
            results.setdefault(each.binding, []).append(result)
            waited[each.binding] = max(waited.get(each.binding, 0), each.waited)
    waiting = {each.binding for run in runs.values() for each in run.waiting}
    sections: dict[str, list[Line]] = {"waiting": [], "others": []}
    for key in sorted(results, key=lambda key: -waited[key]):
        line = Line.of(key, bindings.get(key), *results[key])
        sections["waiting" if key in waiting else "others"].append(line)
    return sections


def _result(workload: WorkloadRun, explainer: Explainer) -> Result:
    if workload.arrived is None:
        return Result(Mark("Not arrived", "doubt"), "it comes after the end")
    targets = [Target(*each) for each in workload.clusters.items()]
    remarks = [f"Arrived at {describe_duration(workload.arrived)}"] if workload.arrived else []
    remarks += [f"Evicted at {describe_duration(at)}: {why}" for at, why in workload.evictions]
    by_cluster = long_placement("Last placement", targets)
    if decision := workload.decision:
        mark, reason = result_of(decision), workload.message
        remarks += remarks_on(decision)
        by_cluster.insert(0, explainer.of_decision(decision))
    elif workload.deleted is not None:
        mark, reason = Mark("Deleted", "doubt"), f"at {describe_duration(workload.deleted)}"
    elif workload.started is None:
        mark, reason = Mark("Stranded" if workload.stranded else "Waits", "bad"), workload.message
    else:
        word = "Runs" if workload.finished is None else "Finished"
        mark = Mark(word, "doubt" if workload.stranded else "good")
        reason = f"on {describe_placement(targets)}"
    if workload.waited:
        reason += f"; waited {describe_duration(workload.waited)}"
    if workload.evictions:
        reason += f"; {counted(len(workload.evictions), 'eviction')}"
    if workload.stranded and mark.text != "Stranded":
        reason += f"; was stranded on {first_few(workload.stranded_on)}"
    return Result(mark, reason, remarks, by_cluster)
