"""``status`` and ``why``: what a running scheduler is doing. They only read."""

from __future__ import annotations

import contextlib
import shutil
import sys
import textwrap
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import attrs
import click

from karmada_sched.cli.documents import print_document
from karmada_sched.cli.options import output_option, report_option
from karmada_sched.cli.tables import Cell, heading, print_table
from karmada_sched.errors import KarmadaSchedError, plain
from karmada_sched.live.status.address import ReportAddress

if TYPE_CHECKING:
    from karmada_sched.kube.api import Api
    from karmada_sched.live.status.reader import Status

_Command = TypeVar("_Command", bound=Callable[..., Any])
_SECONDS_FOR_A_READ = 10.0
_STYLES = {"good": "green", "doubt": "yellow", "bad": "red"}


def _address(
    _context: click.Context, _parameter: click.Parameter, lease: str | None
) -> ReportAddress | None:
    if lease is None:
        return None
    namespace, _, name = lease.rpartition("/")
    if not name:
        raise click.BadParameter("it names no Lease")
    return ReportAddress(namespace or ReportAddress().namespace, name)


lease_option = click.option(
    "--lease",
    metavar="[NAMESPACE/]NAME",
    callback=_address,
    help="The scheduler's Lease, unless that is karmada-system/karmada-scheduler.",
)


def _control_plane_options(command: _Command) -> _Command:
    options = (
        click.option(
            "--kubeconfig",
            default="",
            metavar="FILE",
            help="For Karmada's API server. By default, kubectl's.",
        ),
        click.option("--context", default="", metavar="NAME", help="A context of the kubeconfig."),
        lease_option,
    )
    for option in reversed(options):
        command = option(command)
    return command


@click.command()
@click.option("-n", "--namespace", help="List only this namespace's bindings.")
@click.option("--serve", is_flag=True, help="Serve a page that refreshes itself, on 127.0.0.1.")
@click.option(
    "--port", type=click.IntRange(0, 65535), help="The port for --serve. By default, a free one."
)
@_control_plane_options
@report_option
def status(
    namespace: str | None,
    serve: bool,
    port: int | None,
    kubeconfig: str,
    context: str,
    lease: ReportAddress | None,
    output: str,
) -> None:
    """Show a running scheduler's queue, stranded work, held room, tenants and members.

    \b
    Examples:
      karmada-sched status --kubeconfig karmada.kubeconfig
      karmada-sched status --kubeconfig karmada.kubeconfig -n ml --serve
    """
    from karmada_sched.live.status.reader import read_status
    from karmada_sched.report.status.page import status_page

    if serve and output in ("yaml", "json"):
        raise click.UsageError(f"--serve gives a page, and cannot go with -o {output}")
    if port is not None and not serve:
        raise click.UsageError("--port is only for --serve")
    api, address = _connect(kubeconfig, context), lease or ReportAddress()

    def read() -> Status:
        found = read_status(api, address)
        if namespace is None:
            return found
        return attrs.evolve(found, report=found.report.of_namespace(namespace))

    arguments = [str(address), *([] if namespace is None else [f"--namespace={namespace}"])]
    if serve:
        _serve(read, arguments, port or 0)
    elif output == "html":
        click.echo(status_page(read(), arguments))
    elif output == "table":
        _print_status(read())
    else:
        print_document(read().to_json(), output)


@click.command()
@click.argument("name")
@click.option("-n", "--namespace", help="By default, that of the kubeconfig's context.")
@click.option("--kind", default="", help="The workload's or the binding's, if NAME is ambiguous.")
@_control_plane_options
@output_option
def why(
    name: str,
    namespace: str | None,
    kind: str,
    kubeconfig: str,
    context: str,
    lease: ReportAddress | None,
    output: str,
) -> None:
    """Tell why a workload waits or what has happened to it, and what would help.

    NAME is a workload's name or a binding's, and may be written as NAMESPACE/NAME.

    \b
    Example:
      karmada-sched why train -n ml --kubeconfig karmada.kubeconfig
    """
    from karmada_sched.kube.kubeconfig import Access, read_context
    from karmada_sched.live.status.inquiry import inquire
    from karmada_sched.report.status.why import story_of

    prefix, _, name = name.rpartition("/")
    if not name or (prefix and namespace not in (None, prefix)):
        raise click.UsageError("give NAME with -n, or NAMESPACE/NAME; a kind goes in --kind")
    namespace = prefix or namespace or read_context(Access(kubeconfig, context=context)).namespace
    api = _connect(kubeconfig, context)
    story = story_of(inquire(api, namespace or "default", name, kind, lease))
    if output != "table":
        print_document(story.to_json(), output)
        return
    heading(story.headline)
    for title, sentences in story.sections.items():
        click.echo()
        heading(title)
        for each in sentences:
            click.echo(_indented(plain(each)))


def _connect(kubeconfig: str, context: str) -> Api:
    from karmada_sched.kube.api import Api
    from karmada_sched.kube.kubeconfig import Access

    return Api(Access(kubeconfig, context=context)).using(timeout=_SECONDS_FOR_A_READ)


def _indented(text: str) -> str:
    if not sys.stdout.isatty():
        return f"  {text}"
    width = max(shutil.get_terminal_size().columns, 20)
    return textwrap.fill(text, width, initial_indent="  ", subsequent_indent="    ")


def _print_status(found: Status) -> None:
    from karmada_sched.report.status import overview
    from karmada_sched.report.status.words import describe_freshness
    from karmada_sched.report.tables import Mark

    heading(overview.status_verdict(found.report))
    click.echo(describe_freshness(found))
    for name, table in overview.tables_of(found).items():
        if table.rows:
            click.echo()
            heading(overview.TITLES[name])
            rows = [
                [Cell(c.text, _STYLES[c.tone]) if isinstance(c, Mark) else str(c) for c in row]
                for row in table.rows
            ]
            print_table([each.upper() for each in table.headers], rows)
    click.echo()
    for note in (overview.describe_starts(found.report), *overview.describe_left_out(found.report)):
        click.echo(note)


def _serve(read: Callable[[], Status], arguments: list[str], port: int) -> None:
    from karmada_sched.report.status.page import status_page
    from karmada_sched.services.status_server import serving_page

    latest = read()

    def render() -> str:
        nonlocal latest
        lost = ""
        try:
            latest = read()
        except KarmadaSchedError as error:
            lost = f"The control plane cannot be read: {error}"
        return status_page(latest, arguments, is_served=True, lost=lost)

    with serving_page(port, render) as url, contextlib.suppress(KeyboardInterrupt):
        click.echo(f"Serving {url} until Ctrl-C.")
        threading.Event().wait()
