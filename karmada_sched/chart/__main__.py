"""The Jobs' command line. Only the chart of the same release calls it."""

import json
import logging
import sys

import click

from karmada_sched.chart import access
from karmada_sched.errors import KarmadaSchedError
from karmada_sched.kube.kubeconfig import Access
from karmada_sched.library.sources import read_scheduler_configurations
from karmada_sched.services.settings import PluginFlags


@click.group()
def jobs() -> None:
    """What the Helm chart's Jobs run."""
    logging.basicConfig(level=logging.INFO, format="%(message)s")


@jobs.command()
@click.option("--config", required=True)
@click.option("--plugin-file", multiple=True)
def check(config: str, plugin_file: tuple[str, ...]) -> None:
    """Load the configuration, the files that it names and the plugins as a server does."""
    flags = PluginFlags(config, plugin_file, enable="", packing=None, feature_gates="")
    configuration = flags.configuration()
    flags.registry(configuration)
    read_scheduler_configurations(configuration)


@jobs.command()
@click.option("--kubeconfig", required=True)
@click.option("--namespace", required=True)
@click.option("--for-the-plane", envvar="FOR_THE_CONTROL_PLANE", required=True)
@click.option("--for-members", envvar="FOR_EACH_MEMBER", required=True)
def grant(kubeconfig: str, namespace: str, for_the_plane: str, for_members: str) -> None:
    """Apply two JSON lists of manifests, and renew the servers' tokens."""
    access.grant(Access(kubeconfig), namespace, json.loads(for_the_plane), json.loads(for_members))


@jobs.command()
@click.option("--kubeconfig", required=True)
def revoke(kubeconfig: str) -> None:
    """Remove all that was granted."""
    access.revoke(Access(kubeconfig))


if __name__ == "__main__":
    try:
        jobs()
    except KarmadaSchedError as error:
        sys.exit(f"error: {error}")
