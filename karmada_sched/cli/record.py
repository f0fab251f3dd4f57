"""``record``."""

import contextlib
import logging
import math
import signal
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from karmada_sched.cli.console import Messages
from karmada_sched.cli.go_flags import Duration
from karmada_sched.cli.options import ALL_MEMBERS, member_options, plugin_options
from karmada_sched.errors import counted
from karmada_sched.framework.gates import Gates
from karmada_sched.library.sources import read_configuration
from karmada_sched.loading.registry import Registry
from karmada_sched.model.duration import describe_duration


@click.command()
@click.option(
    "--kubeconfig",
    type=click.Path(dir_okay=False),
    required=True,
    help="For Karmada's API server. It is only read.",
)
@click.option(
    "--output-directory",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    help="A new or empty folder.",
)
@click.option("--for", "seconds", type=Duration(), help="Stop after this time, such as 24h.")
@member_options
@click.option("--all-members", is_flag=True, help=ALL_MEMBERS)
@plugin_options
def record(
    kubeconfig: str,
    output_directory: Path,
    seconds: float | None,
    members: dict[str, list[str]],
    member_selector: str,
    all_members: bool,
    **plugins: Any,
) -> None:
    """Write a fleet's arrivals, run times, outages and members as input for simulate.

    It runs until Ctrl-C or --for, and then prints the command that replays it. Give it the
    scheduler's own --config and plugins. No environment, command or Secret is written.

    \b
    Example:
      karmada-sched record --kubeconfig karmada.config --all-members --output-directory monday
    """
    from karmada_sched.recording import recorder
    from karmada_sched.recording.members import MemberSources

    options = recorder.RecordOptions(
        folder=output_directory,
        members=MemberSources(
            kubeconfig=kubeconfig,
            named=members,
            follows_all=all_members or bool(member_selector),
            selector=member_selector,
        ),
        seconds=seconds or math.inf,
        replay_flags=list(_flags(plugins)),
    )
    registry = Registry(
        read_configuration(plugins["config"]),
        plugins["plugins"],
        switches=plugins["enable"],
        packing=plugins["packing"],
        gates=Gates.of(plugins["feature_gates"]),
    )
    registry.start()
    # What the watches log comes as a warning too, where it matters to the recording.
    logging.getLogger("karmada_sched.kube").addHandler(logging.NullHandler())
    with contextlib.closing(registry), _stopped_by_signals() as stop:
        summary = recorder.record(
            registry,
            options,
            stop,
            Messages().warn,
            on_start=lambda: click.echo("Recording. Ctrl-C ends it.", err=True),
        )
    click.echo(
        f"Recorded {counted(summary.arrived, 'workload')} in {describe_duration(summary.seconds)}, "
        f"of which {summary.ended} ended. To replay it:",
        err=True,
    )
    click.echo(summary.command)


def _flags(options: dict[str, Any]) -> Iterator[str]:
    for parameter in click.get_current_context().command.params:
        if value := options.get(parameter.name or ""):
            for each in value if isinstance(value, tuple) else [value]:
                yield f"{parameter.opts[0]}={each}"


@contextlib.contextmanager
def _stopped_by_signals() -> Iterator[threading.Event]:
    """A second signal ends it at once, which leaves the files whole too."""
    stop = threading.Event()

    def on_signal(number: int, _frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        stop.set()

    before = {each: signal.signal(each, on_signal) for each in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
