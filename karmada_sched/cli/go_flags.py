"""Flags as Karmada's Go programs take them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import click

from karmada_sched.cli.options import Decorator, together
from karmada_sched.errors import InputError
from karmada_sched.model.duration import parse_duration

IGNORED = "karmada_sched.ignored_flags"
"""The key in ``Context.meta`` of the flags that were given and mean nothing here."""


class Duration(click.ParamType):  # type: ignore[type-arg, unused-ignore]
    """``300ms`` or ``1m30s``, as seconds."""

    name = "duration"

    def __init__(self, *, zero: bool = False) -> None:
        self._zero = zero

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        try:
            seconds = parse_duration(str(value))
        except InputError as error:
            self.fail(str(error), param, ctx)
        if not seconds and not self._zero:
            self.fail("must be more than 0", param, ctx)
        return seconds


class Level(click.ParamType):  # type: ignore[type-arg, unused-ignore]
    """A verbosity, which may be written ``-v=4``."""

    name = "level"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        level = str(value).removeprefix("=")
        if not level.isdecimal():
            self.fail(f"{level!r} is no whole number", param, ctx)
        return int(level)


def value(name: str, default: object, text: str = "", **settings: Any) -> Decorator:
    """A flag with a value, whose type is that of its default unless it is given."""
    shown = default not in ("", ())
    return click.option(name, default=default, show_default=shown, help=text, **settings)


def duration(name: str, default: str, text: str = "", *, zero: bool = False) -> Decorator:
    """A flag whose value is a duration."""
    return value(name, default, text, type=Duration(zero=zero))


def port(name: str, default: int, text: str = "") -> Decorator:
    """A flag whose value is a port."""
    return value(name, default, text, type=click.IntRange(1, 65535), metavar="PORT")


def switch(name: str, text: str = "", *, default: bool = False, **settings: Any) -> Decorator:
    """``--name``, ``--name=true`` or ``--name=false``."""
    return click.option(
        name,
        type=bool,
        is_flag=False,
        flag_value="true",
        default=str(default).lower(),
        show_default=default,
        metavar="[=BOOL]",
        help=text,
        **settings,
    )


def ignored(*, values: Iterable[str] = (), switches: Iterable[str] = ()) -> Decorator:
    """Flags that are accepted, and noted under `IGNORED`."""

    def note(context: click.Context, parameter: click.Parameter, _: object) -> None:
        source = context.get_parameter_source(parameter.name or "")
        if source is click.core.ParameterSource.COMMANDLINE:
            context.meta.setdefault(IGNORED, []).append(parameter.opts[0])

    unseen: dict[str, Any] = {"hidden": True, "expose_value": False, "callback": note}
    return together(
        *(click.option(f"--{name}", **unseen) for name in values),
        *(switch(f"--{name}", **unseen) for name in switches),
    )
