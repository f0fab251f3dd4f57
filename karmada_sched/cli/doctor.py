"""``doctor``."""

import sys
from collections import Counter
from collections.abc import Sequence

import attrs
import click

from karmada_sched.cli.console import Messages
from karmada_sched.cli.documents import print_document
from karmada_sched.cli.options import output_option
from karmada_sched.cli.serve import serve
from karmada_sched.cli.status import lease_option
from karmada_sched.cli.tables import Cell, heading, print_table
from karmada_sched.doctor.findings import Finding, Mend, State
from karmada_sched.errors import first_few, plain
from karmada_sched.live.status.address import ReportAddress

_STYLES = {State.OK: "green", State.UNUSED: "dim", State.FAULT: "red"}


@click.command()
@click.option(
    "--kubeconfig",
    type=click.Path(dir_okay=False),
    required=True,
    help="For Karmada's API server: an administrator's, or a server's own.",
)
@click.option(
    "--server",
    type=click.Choice(list(serve.commands)),
    help="Check the kubeconfig's own user as this server. The shipped accounts are recognised.",
)
@click.option(
    "--member-selector",
    default="",
    metavar="LABELS",
    help="Check only the members whose Clusters have these labels.",
)
@lease_option
@output_option
def doctor(
    kubeconfig: str,
    server: str | None,
    member_selector: str,
    lease: ReportAddress | None,
    output: str,
) -> None:
    """Check an installation, and print what mends each fault. It changes nothing.

    \b
    Example:
      karmada-sched doctor --kubeconfig karmada.kubeconfig
    """
    from karmada_sched.doctor.examine import examine

    messages = Messages(long_run=True)
    try:
        findings = examine(
            kubeconfig, server or "", member_selector, lease or ReportAddress(), messages.progress
        )
    finally:
        messages.clear()
    if output == "table":
        _print_findings(findings)
    else:
        print_document({"findings": [attrs.asdict(each) for each in findings]}, output)
    if any(each.state is State.FAULT for each in findings):
        sys.exit(1)


def _print_findings(findings: Sequence[Finding]) -> None:
    rows = [
        (each.check, Cell(each.state, _STYLES.get(each.state, "yellow")), each.message)
        for each in findings
    ]
    print_table(("CHECK", "RESULT", "DETAIL"), rows)
    checks: dict[Mend, list[str]] = {}
    for each in findings:
        if each.mend:
            checks.setdefault(each.mend, []).append(each.check)
    for mend, names in checks.items():  # as comments, so that all of it can be pasted
        click.echo()
        heading(f"# {first_few(names)}")
        for line in (f"# {mend.advice}:", *mend.command.split("\n")):
            click.echo(plain(line))
    counts = Counter(each.state for each in findings)
    totals = ", ".join(f"{state}: {counts[state]}" for state in State if counts[state])
    again = " Run this again once they are mended: one fault can hide another."
    click.echo(f"\n# {totals}.{again if counts[State.FAULT] else ''}")
