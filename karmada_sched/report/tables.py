"""Tables that show their most important rows, and say how many are left out."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from typing import Literal

import attrs

from karmada_sched.model.binding import Target
from karmada_sched.pipeline.wording import describe_targets

MOST_ROWS = 200
_MOST_TARGETS = 4


@attrs.frozen
class Mark:
    """A word that is shown with a sign and a colour."""

    text: str
    tone: Literal["good", "doubt", "bad"]


Row = Sequence[str | Mark]


@attrs.frozen
class Table:
    """The first cell of each row names it."""

    headers: Sequence[str]
    rows: Sequence[Row]
    left_out: int = 0

    @classmethod
    def of(
        cls, headers: Sequence[str], rows: Iterable[Row], total: int, most: int = MOST_ROWS
    ) -> Table:
        """The first of `total` rows. Columns that are empty throughout are dropped."""
        shown = list(itertools.islice(rows, most))
        kept = [index for index in range(len(headers)) if any(row[index] for row in shown)]
        return cls(
            [headers[index] for index in kept],
            [[row[index] for index in kept] for row in shown],
            total - len(shown),
        )


def describe_placement(targets: Sequence[Target], beside: Sequence[Target] = ()) -> str:
    """Short enough for a cell. If it is cut, what differs from `beside` is kept."""
    if not targets:
        return "nowhere"
    if (more := len(targets) - _MOST_TARGETS) <= 0:
        return describe_targets(targets)
    others = {each.name: each for each in beside}
    ranked = sorted(targets, key=lambda each: each == others.get(each.name))
    return f"{describe_targets(ranked[:_MOST_TARGETS])} and {more} more"
