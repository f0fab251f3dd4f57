"""The results of ``plan`` and ``simulate`` as tables, YAML or JSON."""

from collections.abc import Mapping, Sequence

import click

from karmada_sched.cli.console import plain
from karmada_sched.cli.render import listed, print_document, print_explanation
from karmada_sched.cli.tables import Cell, Row, heading, print_table
from karmada_sched.errors import first_few
from karmada_sched.manifests.unsized import NotSized
from karmada_sched.model.binding import Target
from karmada_sched.model.duration import describe_duration
from karmada_sched.pipeline.wording import describe_targets
from karmada_sched.report.verdicts import describe_remedy, plan_verdict, simulation_verdict
from karmada_sched.simulation.plan import Change, Plan
from karmada_sched.simulation.results import Simulation, Waits

_MOST_WAITING_SHOWN = 20


def print_plan(
    plan: Plan, output: str, explain: bool, not_sized: Sequence[NotSized], warnings: Sequence[str]
) -> None:
    """The result of ``plan``."""
    if output != "table":
        print_document(plan.to_json() | listed(not_sized), output)
        return
    heading(plan_verdict(plan))
    changes: list[Row] = [
        (each.binding, _result(each), _clusters(each.before), _clusters(each.after), each.why)
        for each in plan.changes
    ]
    _section(("BINDING", "RESULT", "BEFORE", "AFTER", "WHY"), changes)
    waiting: list[Row] = [(w.binding, w.message, describe_remedy(w)) for w in plan.waiting]
    _section(("LEFT WAITING", "BECAUSE", "WHAT WOULD HELP"), waiting)
    losses: list[Row] = [
        (name, Cell("no", "red") if keys else Cell("yes", "green"), first_few(keys))
        for name, keys in (plan.losses or {}).items()
    ]
    _section(("LOSS OF", "SURVIVED", "LEFT WAITING"), losses)
    explained = {each.binding: each.decision for each in (*plan.changes, *plan.waiting)}
    for decision in filter(None, explained.values()) if explain else ():
        click.echo()
        print_explanation(decision)


def print_simulations(
    runs: Mapping[str, Simulation],
    output: str,
    not_sized: Sequence[NotSized],
    warnings: Sequence[str],
) -> None:
    """The result of ``simulate``: one run by its configuration's name, or two."""
    first, *others = runs.values()
    if output != "table":
        against = {"against": others[0].to_json()} if others else {}
        print_document(first.to_json() | against | listed(not_sized), output)
        return
    for name, run in runs.items():
        heading(f"{name}: {simulation_verdict(run)}" if others else simulation_verdict(run))
    figures = [_figures(run) for run in runs.values()]
    rows: list[Row] = [(label, *(each.get(label, "") for each in figures)) for label in figures[0]]
    _section(("FIGURE", *(runs if others else ["VALUE"])), rows)
    waits: list[Row] = [
        (group, name if others else "", *_waits(each))
        for group in _groups(first)
        for name, run in runs.items()
        if (each := _groups(run).get(group))
    ]
    _section(("WAITS OF", "UNDER", "WORKLOADS", "MEDIAN", "95TH PERCENTILE", "LONGEST"), waits)
    waiting: list[Row] = [
        (each.binding, name if others else "", each.message)
        for name, run in runs.items()
        for each in run.waiting[:_MOST_WAITING_SHOWN]
    ]
    _section(("STILL WAITING", "UNDER", "BECAUSE"), waiting)
    if unshown := sum(len(run.waiting) for run in runs.values()) - len(waiting):
        click.echo(plain(f"and {unshown:,} more; -o json lists them all"))


def _section(headers: Sequence[str], rows: Sequence[Row]) -> None:
    if rows:
        click.echo()
        print_table(headers, rows)


def _clusters(targets: Sequence[Target]) -> str:
    return describe_targets(targets) if targets else "nowhere"


def _result(change: Change) -> Cell:
    if not change.waits:
        return Cell("Scheduled", "green")
    return Cell("Stranded" if change.reason == "Success" else change.reason, "red")


def _figures(run: Simulation) -> dict[str, str]:
    summary = run.summary()
    figures = {
        "Workloads that finished": f"{summary['finished']:,}",
        "Still waiting at the end": f"{summary['waiting']:,}",
        "Stranded on a cluster": f"{summary['stranded']:,}",
        "Evictions": f"{summary['evictions']:,}",
        "Run time lost by starting over": describe_duration(summary["lostSeconds"]),
    }
    for name, each in summary["allocation"].items():
        figures[f"Allocation of {name}"] = (
            f"{each['mean']:.0%} on average, {each['peak']:.0%} at most"
        )
    return figures


def _groups(run: Simulation) -> dict[str, Waits]:
    """A way to group them is left out if it makes only one group."""
    by_priority = {f"priority {p}": each for p, each in run.waits_by_priority.items()}
    by_namespace = {
        f"namespace {n or '(none)'}": each for n, each in run.waits_by_namespace.items()
    }
    groups = {"all": run.waits}
    for each in (by_priority, by_namespace):
        groups |= each if len(each) > 1 else {}
    return groups


def _waits(waits: Waits) -> list[str]:
    return [f"{waits.count:,}", *map(describe_duration, (waits.median, waits.p95, waits.longest))]
