"""``demo``: a job that the clusters' totals would send to the wrong place."""

import shlex
from collections.abc import Iterable
from importlib import resources
from pathlib import Path
from typing import Any

import click

from karmada_sched.cli.console import Messages
from karmada_sched.cli.files import save_new
from karmada_sched.cli.options import output_option, plugin_options
from karmada_sched.cli.render import print_decisions, print_explanation
from karmada_sched.cli.scheduler import open_scheduler
from karmada_sched.errors import plain
from karmada_sched.library.scheduler import Scheduler

_INPUTS = ("clusters.yaml", "policy.yaml", "job.yaml")
_MEMBERS = ("east", "west", "lab")
_PLANNING_MEMBERS = ("austin", "berlin", "tokyo")


@click.command()
@click.option(
    "--write",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Save the demo's files to edit, and some more to try plan and simulate.",
)
@click.option("--explain", is_flag=True, hidden=True, expose_value=False)
@output_option
@plugin_options
def demo(write: Path | None, output: str, **options: Any) -> None:
    """Place a Flink job on built-in sample clusters, and say why.

    \b
    Examples:
      karmada-sched demo
      karmada-sched demo --write playground
    """
    with resources.as_file(resources.files(__package__) / "demo_data" / _INPUTS[0]) as first:
        data = first.parent
        if write:
            _copy(data, write)
        with open_scheduler(Messages(), **options) as scheduler:
            _run(scheduler, data, output)
    if write:
        click.echo(_describe_commands(write), err=output != "table")
    elif output == "table":
        click.echo("\nTo try your own changes: karmada-sched demo --write DIR")


def _run(scheduler: Scheduler, data: Path, output: str) -> None:
    inputs = [data / name for name in _INPUTS]
    if output == "table":
        click.echo("A Flink job has 1 job manager, and 3 task managers of 12 CPU each.\n")
        click.secho("1. By the clusters' totals alone:\n", bold=True)
        print_explanation(scheduler.schedule(inputs)[0])
        click.secho("\n2. Node by node:\n", bold=True)
    for name in _MEMBERS:
        scheduler.set_member(name, data / "members" / f"{name}.yaml")
    decisions = scheduler.schedule(inputs)
    if output == "table":
        print_explanation(decisions[0])
    else:
        print_decisions(decisions, output, explain=True)


def _describe_commands(folder: Path) -> str:
    planning = folder / "planning"
    members = _member_flags(planning, _PLANNING_MEMBERS)

    def on_gpus(*names: str) -> list[str]:
        return [*_file_flags(planning, ("fleet.yaml", *names)), *members]

    commands = {
        "To plan two new jobs on a GPU fleet, and try the loss of each cluster": [
            "plan",
            *on_gpus("present.yaml", "change.yaml"),
            "--each-cluster",
        ],
        "To learn which nodes would make up for losing berlin": [
            "plan",
            *on_gpus("present.yaml"),
            "--without",
            "berlin",
        ],
        "To simulate a day of jobs, node by node and by totals alone (-o html makes a page)": [
            "simulate",
            *on_gpus("day.yaml"),
            "--against",
            str(planning / "by-totals.yaml"),
        ],
        "Edit the Flink job's files, then run": [
            "schedule",
            *_file_flags(folder, _INPUTS),
            *_member_flags(folder / "members", _MEMBERS),
            "--explain",
        ],
    }
    return "\n".join(
        f"\n{purpose}:\n  {plain(shlex.join(['karmada-sched', *words]))}"
        for purpose, words in commands.items()
    )


def _file_flags(folder: Path, names: Iterable[str]) -> list[str]:
    return [part for name in names for part in ("-f", str(folder / name))]


def _member_flags(folder: Path, names: Iterable[str]) -> list[str]:
    return [part for name in names for part in ("--member", f"{name}={folder / name}.yaml")]


def _copy(data: Path, folder: Path) -> None:
    save_new({folder / path.relative_to(data): path.read_bytes() for path in data.rglob("*.yaml")})
