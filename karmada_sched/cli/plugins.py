"""``plugins`` and ``plugins new``."""

import shlex
from pathlib import Path
from typing import Any

import click

from karmada_sched.cli.console import Messages
from karmada_sched.cli.new_plugin import write_package
from karmada_sched.cli.options import output_option, plugin_options
from karmada_sched.cli.render import print_plugins
from karmada_sched.cli.scheduler import open_scheduler
from karmada_sched.errors import plain


@click.group(invoke_without_command=True, subcommand_metavar="[new NAME]")
@output_option
@plugin_options
def plugins(output: str, **options: Any) -> None:
    """List the plugins, and check a configuration.

    \b
    Examples:
      karmada-sched plugins
      karmada-sched plugins --config scheduler.yaml --plugin-file mine.py
      karmada-sched plugins new SpotCapacity
    """
    if click.get_current_context().invoked_subcommand:
        return
    with open_scheduler(Messages(), **options) as scheduler:
        print_plugins(scheduler.describe_plugins(), output)


@plugins.command()
@click.argument("name")
@click.option(
    "--directory",
    type=click.Path(file_okay=False, path_type=Path),
    default=".",
    help="Where to make the package's folder.",
)
def new(name: str, directory: Path) -> None:
    """Write an estimator's package, with tests.

    \b
    Example:
      karmada-sched plugins new spot-capacity
    """
    folder = plain(shlex.quote(str(write_package(name, directory))))
    click.echo(f"Wrote {folder}. Next:\n  cd {folder}\n  pip install -e '.[test]'\n  pytest")
