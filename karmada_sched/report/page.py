"""Fills a template, as one file that needs no network, and reads without its script."""

from __future__ import annotations

import base64
import functools
import hashlib
import re
from collections.abc import Sequence
from importlib import resources
from typing import TYPE_CHECKING

import attrs

from karmada_sched.errors import counted, plain
from karmada_sched.report import charts, node_map
from karmada_sched.report.background import Background
from karmada_sched.report.cautions import cautions_of
from karmada_sched.report.clusters import clusters_of
from karmada_sched.report.tables import Mark, Names
from karmada_sched.simulation.world.capacity import ClusterCapacity
from karmada_sched.version import __version__

if TYPE_CHECKING:
    from jinja2 import Environment

_LONGEST_TEXT = 700
_RIGHT_TO_LEFT = (
    "[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\U00010800-\U00010fff\U0001e800-\U0001efff]"
)
_RIGHT_TO_LEFT_WORD = re.compile(f"{_RIGHT_TO_LEFT}+(?:[-._]{_RIGHT_TO_LEFT}+)*")
_LEFT_TO_RIGHT_MARK = "\u200e"


@attrs.frozen
class Verdict:
    """The sentence that a page leads with."""

    sentence: str
    is_well: bool
    run: str = ""
    """Its name, where two are compared."""


@attrs.frozen
class Tile:
    """A figure below the verdict, which leads to its section."""

    figure: str
    label: str
    section: str
    is_bad: bool = False


def render_page(
    command: str,
    verdicts: Sequence[Verdict],
    capacity: Sequence[Sequence[ClusterCapacity]],
    background: Background,
    *,
    is_served: bool = False,
    **values: object,
) -> str:
    """The page of a command, in ASCII so that no stream's encoding can spoil it.

    :param capacity: That of each run.
    :param is_served: Whether it is to refresh itself from the server that it came from.
    :param values: For the command's own template.
    """
    script = _script("page.js") + (_script("refresh.js") if is_served else "")
    page = (
        _environment()
        .get_template(f"{command}.html")
        .render(
            command=command,
            is_served=is_served,
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            verdicts=verdicts,
            background=background,
            cautions=cautions_of(background, capacity[0]),
            clusters=clusters_of(capacity, background.bindings),
            **values,
        )
    )
    return page.encode("ascii", "xmlcharrefreplace").decode()


def _script(name: str) -> str:
    return resources.files(__package__).joinpath("templates", name).read_text("ascii")


@functools.cache
def _environment() -> Environment:
    import jinja2  # here, so that other output starts no slower

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_readable,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["counted"] = counted
    environment.tests["mark"] = lambda value: isinstance(value, Mark)
    environment.tests["names"] = lambda value: isinstance(value, Names)
    environment.globals.update(
        version=__version__,
        chart_size=charts.SIZE,
        map_width=node_map.WIDTH,
        map_height=node_map.HEIGHT,
    )
    return environment


def _readable(value: object) -> object:
    """Cuts text short, and spells out characters that would hide or reorder what is around them.

    A mark after each right-to-left word keeps it from swapping places with the figures beside it.
    What is escaped already is left whole: the output of macros, and paths.
    """
    if not isinstance(value, str) or hasattr(value, "__html__"):
        return value
    text = plain(value if len(value) <= _LONGEST_TEXT else f"{value[:_LONGEST_TEXT]}…")
    return text if text.isascii() else _RIGHT_TO_LEFT_WORD.sub(rf"\g<0>{_LEFT_TO_RIGHT_MARK}", text)
