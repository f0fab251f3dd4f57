"""Tables: coloured and wrapped in a terminal, and plain lines in a pipe."""

import sys
from collections.abc import Sequence
from typing import NamedTuple

import click

from karmada_sched.errors import plain

_BAR_WIDTH = 10


class Cell(NamedTuple):
    """Text, with what a terminal may add to it."""

    text: str
    style: str = ""
    fill: float | None = None
    """From 0 to 1, for a bar before the text."""


Row = Sequence[Cell | str]


def heading(text: str) -> None:
    """A line above a table."""
    click.secho(plain(text), bold=True)


def print_table(headers: Sequence[str], rows: Sequence[Row]) -> None:
    """Print rows under their headers. Columns that are empty throughout are left out."""
    cells = [[each if isinstance(each, Cell) else Cell(each) for each in row] for row in rows]
    shown = [i for i in range(len(headers)) if not cells or any(row[i].text for row in cells)]
    table = [[Cell(headers[i]) for i in shown]]
    table += [[row[i]._replace(text=plain(row[i].text) or "-") for i in shown] for row in cells]
    if sys.stdout.isatty():
        _print_for_terminal(table)
        return
    widths = [max(len(cell.text) for cell in column) for column in zip(*table, strict=True)]
    for row in table:
        click.echo("  ".join(c.text.ljust(w) for c, w in zip(row, widths, strict=True)).rstrip())


def _print_for_terminal(table: list[list[Cell]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    console = Console()
    full, empty = ("#", ".") if console.options.ascii_only else ("█", "░")

    def render(cell: Cell) -> Text:
        text = Text(cell.text, style=cell.style)
        if cell.fill is None:
            return text
        filled = max(round(cell.fill * _BAR_WIDTH), cell.fill > 0)
        return Text.assemble(
            (full * filled, "cyan"), (empty * (_BAR_WIDTH - filled), "dim"), " ", text
        )

    rendered = [[render(cell) for cell in row] for row in table]
    shown = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for column in zip(*rendered, strict=True):
        short = max(map(len, column)) <= console.width // 4
        shown.add_column(column[0], overflow="fold", no_wrap=short)
    for row in rendered[1:]:
        shown.add_row(*row)
    console.print(shown)
