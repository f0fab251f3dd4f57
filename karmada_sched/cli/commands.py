"""The list of commands. Only the one that runs is imported, since that takes most of its time."""

import importlib

import click

# By name, each one's module in this package, and its line in the help.
_COMMANDS = {
    "demo": ("demo", "Place a Flink job on built-in sample clusters, and say why."),
    "doctor": ("doctor", "Check an installation, and print what mends each fault."),
    "estimate": ("offline", "Count the replicas or sets that fit on each cluster."),
    "plan": ("what_if", "Say what a change or a lost cluster will do."),
    "plugins": ("plugins", "List the plugins, and check a configuration."),
    "record": ("record", "Write what happens in a fleet as input for simulate."),
    "schedule": ("offline", "Say where workloads would go."),
    "serve": ("serve", "Run a server."),
    "simulate": ("what_if", "Play arrivals and outages, and sum up the waits."),
    "status": ("status", "Show a running scheduler's queue and held room."),
    "where": ("where", "Name the best cluster that takes all the objects whole."),
    "why": ("status", "Tell why a workload waits, or what has happened to it."),
}
STAND_INS = [click.Command(name, help=summary) for name, (_, summary) in _COMMANDS.items()]
"""Enough of each command to list, complete and suggest its name."""


def load_command(name: str) -> click.Command | None:
    """The command of that name, if there is one."""
    if name not in _COMMANDS:
        return None
    module = importlib.import_module(f"{__package__}.{_COMMANDS[name][0]}")
    command: click.Command = getattr(module, name)
    return command


def import_for(name: str) -> None:
    """Import a command, and the default plugins too if it runs any."""
    command = load_command(name)
    if command and any("--plugins" in each.opts for each in command.params):
        from karmada_sched.loading.discovery import import_defaults

        import_defaults()
