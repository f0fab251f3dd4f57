"""The entry point: one line and an exit code for every error."""

import contextlib
import io
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NoReturn

import click

from karmada_sched.cli.commands import STAND_INS, load_command
from karmada_sched.cli.console import complain
from karmada_sched.errors import InputError, KarmadaSchedError
from karmada_sched.version import __version__

_EXIT_FAILED, _EXIT_BAD_INPUT, _EXIT_INTERRUPTED = 1, 2, 130


class _Commands(click.Group):
    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, _, rest = super().resolve_command(ctx, args)
        return name, load_command(name or ""), rest

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:  # click would exit with 1, which says that something did not fit
            _fail("interrupted", _EXIT_INTERRUPTED)
        except BrokenPipeError as error:  # and so it would here
            _fail_to_write(error)


@click.group(
    cls=_Commands,
    commands=STAND_INS,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="karmada-sched")
def cli() -> None:
    """Decide which Kubernetes clusters run a workload, and say why.

    \b
    Start with:
      karmada-sched demo
    """


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line."""
    if sys.stdout is sys.__stdout__ and isinstance(
        getattr(sys.stdout, "buffer", None), io.RawIOBase
    ):
        # Under PYTHONUNBUFFERED, a write that only partly succeeds would go unnoticed.
        sys.stdout = open(1, "w", 1, "utf-8", closefd=False)  # noqa: SIM115
    words = sys.argv[1:] if arguments is None else arguments
    if sys.stdout is None and ("serve" not in words[:1] or {"version", "--help", "-h"} & {*words}):
        _fail("standard output is closed", _EXIT_BAD_INPUT)
    try:
        with _no_context_on_failure(words):
            cli.main(arguments, prog_name=_program_name())
    except KarmadaSchedError as error:
        _fail(error, _EXIT_BAD_INPUT if isinstance(error, InputError) else _EXIT_FAILED)
    except OSError as error:
        _fail_to_write(error)


@contextlib.contextmanager
def _no_context_on_failure(words: Sequence[str]) -> Iterator[None]:
    """Print one space if ``where`` fails in any way to name a context.

    To kubectl, ``--context ""`` is the current context. It refuses one that is named by a space.
    """
    try:
        yield
    except BaseException as error:
        has_failed = not isinstance(error, SystemExit) or error.code
        names_contexts = any(each.startswith("--contexts") or "=context:" in each for each in words)
        if has_failed and names_contexts and "where" in words[:1]:
            with contextlib.suppress(OSError):
                click.echo(" ")
        raise


def _program_name() -> str:
    is_plugin = Path(sys.argv[0]).stem == "kubectl-sched"
    return "kubectl sched" if is_plugin else "karmada-sched"


def _fail_to_write(error: OSError) -> NoReturn:
    # Python would try to write the rest at exit, and complain again.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    _fail(f"{error.filename or 'cannot write the output'}: {error.strerror}", _EXIT_BAD_INPUT)


def _fail(problem: object, code: int) -> NoReturn:
    with contextlib.suppress(OSError):
        complain("error", problem, "red")
    sys.exit(code)
