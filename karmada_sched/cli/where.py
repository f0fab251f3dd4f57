"""The command ``where``."""

from typing import Any

import click

from karmada_sched.cli.console import Messages, complain
from karmada_sched.cli.documents import print_document
from karmada_sched.cli.options import input_options, plugin_options, take_sources
from karmada_sched.cli.scheduler import open_scheduler
from karmada_sched.errors import plain


@click.command()
@input_options
@click.option(
    "-o",
    "--output",
    type=click.Choice(["name", "yaml", "json"]),
    default="name",
    help="The form of the result.",
)
@plugin_options
def where(output: str, **options: Any) -> None:
    """Name the best cluster that takes all the objects whole. It needs no Karmada and no policy.

    Exits with 1 if there is none, and says why on standard error.

    \b
    Examples:
      context=$(karmada-sched where -f job.yaml --contexts a,b) &&
        kubectl --context "$context" apply -f job.yaml
      karmada-sched where -f app/ --member east=east.json --member west=west.json
    """
    sources, messages = take_sources(options), Messages()
    with open_scheduler(messages, **options) as scheduler:
        choice = scheduler.where(sources)
    for decision in choice.decisions:
        for warning in decision.warnings:
            messages.warn(f"{decision.binding.resource}: {warning}")
    if output != "name":
        print_document(choice.to_json(), output)
    elif choice.cluster:
        click.echo(choice.cluster)
    if not choice.cluster:
        complain("error", "it fits whole on no cluster", "red")
        for name, why in choice.refusals.items():
            click.echo(plain(f"  {name}: {why}"), err=True)
        raise click.exceptions.Exit(1)
