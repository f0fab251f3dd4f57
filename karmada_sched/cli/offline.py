"""``schedule`` and ``estimate``."""

from typing import Any

import click

from karmada_sched.cli.console import Messages
from karmada_sched.cli.options import (
    explain_option,
    input_options,
    keep_empty_option,
    open_scheduler,
    output_option,
    plugin_options,
    take_sources,
)
from karmada_sched.cli.render import print_decisions, print_estimates
from karmada_sched.manifests.unsized import NotSized


@click.command()
@input_options
@click.option("--only", metavar="BINDING", help="Schedule and print just this binding.")
@explain_option
@output_option
@plugin_options
@keep_empty_option
def schedule(only: str | None, explain: bool, output: str, **options: Any) -> None:
    """Say where workloads would go. Nothing is written to any cluster.

    Exits with 1 if something could not be scheduled.

    \b
    Examples:
      karmada-sched schedule -f clusters.yaml -f policy.yaml -f job.yaml
      karmada-sched schedule -f app/ --member east=east.yaml --explain
    """
    sources, messages = take_sources(options), Messages()
    not_sized: list[NotSized] = []
    with open_scheduler(messages, on_not_sized=not_sized.append, **options) as scheduler:
        decisions = scheduler.schedule(sources, only=only)
        messages.clear()
        for decision in decisions:
            for warning in decision.warnings:
                messages.warn(f"{decision.binding.key}: {warning}")
        print_decisions(decisions, output, explain, not_sized)
    if not all(decision.scheduled for decision in decisions):
        raise click.exceptions.Exit(1)


@click.command()
@input_options
@explain_option
@output_option
@plugin_options
def estimate(explain: bool, output: str, **options: Any) -> None:
    """Count the replicas, or whole sets of components, that fit on each cluster.

    \b
    Examples:
      kubectl get nodes,pods,quota,limits,runtimeclasses,priorityclasses -A -o json > east.json
      karmada-sched estimate -f job.yaml --member east=east.json --explain
      karmada-sched estimate -f job.yaml --kubeconfig karmada.config --all-members
    """
    sources = take_sources(options)
    not_sized: list[NotSized] = []
    with open_scheduler(Messages(), on_not_sized=not_sized.append, **options) as scheduler:
        estimates = scheduler.estimate(sources)
    print_estimates(estimates, output, explain, not_sized)
