"""The result of ``plan`` as Markdown, for a comment on a review."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from karmada_sched.cli.console import MOST_WARNINGS
from karmada_sched.errors import counted, first_few, plain
from karmada_sched.model.binding import Target
from karmada_sched.pipeline.wording import describe_targets
from karmada_sched.report.background import Background
from karmada_sched.report.verdicts import (
    describe_change,
    describe_remedy,
    plan_verdict,
    sentences_on_nodes,
)
from karmada_sched.simulation.plan.changes import Change, Plan

_MOST_BYTES = 65_000  # GitHub takes 65,536 characters, and callers add a line of their own
_LONGEST_TEXT = 600
_ROOM_FOR_A_NOTE = 100


class _Section(NamedTuple):
    title: str
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]


def plan_markdown(plan: Plan, background: Background) -> str:
    """The gravest section comes first. Where not all fits, each says how much it leaves out."""
    head = f"### Plan: {'passes' if plan.all_is_well else 'fails'}\n\n{_code(plan_verdict(plan))}\n"
    sections = [each for each in _sections(plan, background) if each.rows]
    whole = [len(_table(each, _MOST_BYTES).encode()) for each in sections]
    left, tables = _MOST_BYTES - len(head.encode()), [""] * len(sections)
    # The shortest go first, and leave what they do not need to the others.
    for done, index in enumerate(sorted(range(len(sections)), key=whole.__getitem__)):
        tables[index] = _table(sections[index], left // (len(sections) - done))
        left -= len(tables[index].encode())
    return head + "".join(tables).rstrip("\n")


def _sections(plan: Plan, background: Background) -> list[_Section]:
    why_waiting = ("Binding", "Result", "Because", "What would help")
    fatal = [
        (name, "no, as in the base" if name in plan.losses_no_worse else "no", first_few(keys, 10))
        for name, keys in (plan.losses or {}).items()
        if keys
    ]
    not_sized = [(f"{n.workload.kind} {n.workload}", n.reason) for n in background.not_sized]
    said = {*plan.doubts, *(each.reason for each in background.not_sized)}
    warnings = [
        (each,)
        for each in background.warnings
        if said.isdisjoint((each, each.partition("is not sized: ")[2]))
    ]
    if len(background.warnings) >= MOST_WARNINGS:
        warnings.append((f"Any after the first {MOST_WARNINGS} are left out.",))
    return [
        _Section(
            "Left waiting", why_waiting, [_waiting(c) for c in plan.waiting if not c.is_no_worse]
        ),
        _Section("Nodes", ("To add, or added",), [(each,) for each in sentences_on_nodes(plan)]),
        _Section("Losses that are not survived", ("Loss of", "Survived", "Left waiting"), fatal),
        _Section("Warnings that fail the plan", ("Warning",), [(each,) for each in plan.doubts]),
        _Section("Not sized", ("Workload", "Because"), not_sized),
        _Section(
            "Changes", ("Binding", "Result", "Before", "After", "Why"), [*map(_move, plan.changes)]
        ),
        _Section(
            "Waiting, but no worse than before",
            why_waiting,
            [_waiting(c) for c in plan.waiting if c.is_no_worse],
        ),
        _Section("Warnings", ("Warning",), warnings),
    ]


def _waiting(change: Change) -> tuple[str, ...]:
    return change.binding, describe_change(change), change.message, describe_remedy(change)


def _move(change: Change) -> tuple[str, ...]:
    before, after = _clusters(change.before), _clusters(change.after)
    return change.binding, describe_change(change), before, after, change.why


def _clusters(targets: Sequence[Target]) -> str:
    return describe_targets(targets) if targets else "nowhere"


def _table(section: _Section, most_bytes: int) -> str:
    text = (
        f"\n#### {section.title}\n\n{_line(section.headers)}{_line(['---'] * len(section.headers))}"
    )
    size, lines = len(text) + _ROOM_FOR_A_NOTE, []
    for row in section.rows:
        line = _line([_code(each).replace("|", "\\|") for each in row])
        if (size := size + len(line.encode())) > most_bytes:
            break
        lines.append(line)
    if left_out := len(section.rows) - len(lines):
        lines.append(f"\nLeft out, for lack of space: {counted(left_out, 'more row')}.\n")
    return text + "".join(lines)


def _line(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |\n"


def _code(text: str) -> str:
    """Only in a code span is there no markup, and no mention, link or emoji either."""
    text = plain(text).replace("\\|", "\\ |")  # or it would undo the escape of a table's bar
    if len(text) > _LONGEST_TEXT:
        text = text[:_LONGEST_TEXT] + "..."
    longest = max(map(len, re.findall("`+", text)), default=0)
    fence, gap = "`" * (longest + 1), " " * bool(longest)
    return f"{fence}{gap}{text}{gap}{fence}" if text else ""
