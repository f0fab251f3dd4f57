"""The entry point: one line and an exit code for every error."""

import sys
from collections.abc import Sequence

import click

from karmada_sched import __version__
from karmada_sched.cli.console import complain
from karmada_sched.cli.demo import demo
from karmada_sched.cli.offline import estimate, schedule
from karmada_sched.cli.plugins import plugins
from karmada_sched.cli.serve import serve
from karmada_sched.errors import InputError, KarmadaSchedError

_EXIT_FAILED, _EXIT_BAD_INPUT = 1, 2


@click.group(
    commands=[demo, schedule, estimate, plugins, serve],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="karmada-sched")
def cli() -> None:
    """Decide which Kubernetes clusters run a workload, and say why.

    \b
    Start with:
      karmada-sched demo
    """


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line."""
    try:
        cli.main(arguments, prog_name="karmada-sched")
    except KarmadaSchedError as error:
        complain("error", error, "red")
        sys.exit(_EXIT_BAD_INPUT if isinstance(error, InputError) else _EXIT_FAILED)
