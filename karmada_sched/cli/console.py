"""Standard error: warnings, errors and the progress of long work."""

from __future__ import annotations

import contextlib
import logging
import sys
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from karmada_sched.errors import plain
from karmada_sched.framework.calls import TRACEBACKS

if TYPE_CHECKING:
    from rich.progress import Progress

    from karmada_sched.manifests.unsized import NotSized

_QUIET_SECONDS = 0.5
_SECONDS_BETWEEN_LINES = 10.0
MOST_WARNINGS = 100


def complain(label: str, message: object, colour: str) -> None:
    """Write one line."""
    click.echo(f"{click.style(label, fg=colour, bold=True)}: {plain(message)}", err=True)


class _Tracebacks(logging.Handler):
    """Writes each traceback once, however often its fault comes."""

    def __init__(self) -> None:
        super().__init__()
        self._seen: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (text := self.format(record)) not in self._seen:
            self._seen.add(text)
            click.echo("\n".join(map(plain, text.splitlines())), err=True)


@contextlib.contextmanager
def showing_tracebacks() -> Iterator[None]:
    """Write the traceback of each fault of a plugin."""
    handler, level = _Tracebacks(), TRACEBACKS.level
    TRACEBACKS.addHandler(handler)
    TRACEBACKS.setLevel(logging.DEBUG)
    try:
        yield
    finally:
        TRACEBACKS.removeHandler(handler)
        TRACEBACKS.setLevel(level)


class Messages:
    """Shows each warning once, and a bar while something takes long.

    :param long_run: There are steps beside reading, and their progress shows in a log too.
    :param run: Where several are compared, the name that its warnings are shown with.
    """

    def __init__(self, *, long_run: bool = False, run: str = "") -> None:
        self.not_sized: dict[NotSized, None] = {}
        """The workloads that the result does not allow for, each once."""
        self._long_run = long_run
        self._label = f"warning under {plain(run)}" if run else "warning"
        self._seen: dict[str, None] = {}
        self._file, self._since = "", 0.0
        self._bar: Progress | None = None

    @property
    def warnings(self) -> list[str]:
        """Those that it has shown."""
        return list(self._seen)[:MOST_WARNINGS]

    def warn(self, warning: str) -> None:
        """Show a warning."""
        if warning in self._seen or len(self._seen) > MOST_WARNINGS:
            return
        self.clear()
        self._seen[warning] = None
        too_many = len(self._seen) > MOST_WARNINGS
        complain(self._label, "further warnings are not shown" if too_many else warning, "yellow")

    def progress(self, file: str, done: int, size: int | None) -> None:
        """Note how far a read, or another step, has come."""
        if file != self._file:
            self.clear()
            self._file, self._since = file, time.monotonic()
        lasted = time.monotonic() - self._since
        if not (sys.stderr and sys.stderr.isatty()):
            if self._long_run and lasted >= _SECONDS_BETWEEN_LINES and size:
                self._since = time.monotonic()
                click.echo(f"{plain(file)}: {done / size:.0%}", err=True)
            return
        if lasted < _QUIET_SECONDS:
            return
        self._bar = self._bar or _start_bar(file if self._long_run else f"reading {file}", size)
        self._bar.update(self._bar.task_ids[0], completed=done, refresh=True)

    def clear(self) -> None:
        """Remove the bar."""
        if self._bar:
            self._bar.stop()
            self._bar = None


def _start_bar(file: str, size: int | None) -> Progress:
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        console=Console(stderr=True),
        transient=True,
        auto_refresh=False,
    )
    bar.add_task(plain(file), total=size)
    bar.start()
    return bar
