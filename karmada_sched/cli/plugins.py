"""``plugins``."""

from typing import Any

import click

from karmada_sched.cli.console import Messages
from karmada_sched.cli.options import open_scheduler, output_option, plugin_options
from karmada_sched.cli.render import print_plugins


@click.command()
@output_option
@plugin_options
def plugins(output: str, **options: Any) -> None:
    """List the plugins, and check a configuration.

    \b
    Examples:
      karmada-sched plugins
      karmada-sched plugins --config scheduler.yaml --plugin-file mine.py
    """
    with open_scheduler(Messages(), **options) as scheduler:
        print_plugins(scheduler.describe_plugins(), output)
