"""Fits every workload's line onto a page of limited size.

Each line keeps its name, size, result, reason and findings. The first lines have the findings in
words, with each cluster's figures; the others have `strips`. Remarks are given while there is room,
and after that a line refers to a shared list for what would help.
If even so there is too little, the last lines refer to a shared list for their reasons too.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence

import attrs

from karmada_sched.report.lines import Line, Result
from karmada_sched.report.reasons import Group
from karmada_sched.report.strips import Key

# These count characters. The page's other parts take up to 1.1 MB.
_ROOM, _LEAST_ROOM_FOR_WORDS, _LONG_LINE = 3_800_000, 400_000, 1000
_MOST_ROOM_FOR_REMEDIES = 600_000
# About what lines.html puts around each.
_MARKUP_OF_LINE, _MARKUP_OF_RESULT, _MARKUP_OF_PART, _MARKUP_OF_GROUP = 24, 24, 16, 180
_MARKUP_OF_REMEDY = 52
_LEFT_OUT = "Its reason is left out, to keep the page small. -o json has it."


@attrs.define
class ShownResult:
    """A `Result`, in as much detail as there is room for."""

    result: Result
    remarks: Sequence[str] = ()
    groups: Sequence[tuple[str, Sequence[Group]]] = ()
    strips: Sequence[tuple[str, str]] = ()
    """Both of these have the title of each `ByCluster`."""
    reason_number: int = 0
    """If it has one, its reason is in `Listing.reasons`."""
    remedy_number: int = 0
    """The same for its remedy."""


@attrs.define
class ShownLine:
    """The same for a `Line`."""

    line: Line
    results: Sequence[ShownResult]
    is_in_words: bool = False
    has_remarks: bool = False


@attrs.frozen
class Listing:
    """All the lines of a page."""

    sections: Mapping[str, Sequence[ShownLine]]
    key: Key
    reasons: Sequence[str]
    clusters: Sequence[str]
    """All those that any line has a finding on."""
    without_remarks: int


def listing_of(sections: Mapping[str, Sequence[Line]]) -> Listing:
    """The sections, and the lines in each, come in their order of importance."""
    shown = {
        name: [ShownLine(line, list(map(ShownResult, line.results))) for line in lines]
        for name, lines in sections.items()
    }
    lines = [line for each in shown.values() for line in each]
    room, room_for_words = _ROOM, _room_for_words(len(lines))
    for section in filter(None, shown.values()):
        room_for_words //= 2
        room -= _put_in_words(section, room_for_words)
    brief = [line for line in lines if not line.is_in_words]
    key = Key([each.findings for line in brief for r in line.line.results for each in r.by_cluster])
    room -= sum(len(finding.gist) + _MARKUP_OF_GROUP // 2 for _, finding in key.entries)
    room -= sum(_put_in_strips(line, key) for line in brief)
    room_for_remedies = min(_length_of_remedies(brief), _MOST_ROOM_FOR_REMEDIES)
    room -= room_for_remedies
    reasons = _share_reasons(brief, -room)
    for line in brief:
        if (room := room - _add_remarks(line)) < 0:
            break
    reasons += _share_remedies(brief, room_for_remedies, first=len(reasons) + 1)
    findings = (each.findings for line in lines for r in line.line.results for each in r.by_cluster)
    clusters = sorted(set[str]().union(*findings))
    return Listing(shown, key, reasons, clusters, sum(not line.has_remarks for line in lines))


def _room_for_words(lines: int) -> int:
    return max(_ROOM - lines * _LONG_LINE, _LEAST_ROOM_FOR_WORDS)


def _put_in_words(lines: Sequence[ShownLine], room: int) -> int:
    """The first lines of a section. Gives their length."""
    length = 0
    for line in lines:
        if length >= room:
            break
        line.is_in_words = True
        length += _length(line.line) + _add_remarks(line) + _MARKUP_OF_GROUP
        for shown in line.results:
            shown.groups = [(each.title, each.groups()) for each in shown.result.by_cluster]
            for group in (group for _, groups in shown.groups for group in groups):
                length += _MARKUP_OF_GROUP + len(group.finding.gist)
                length += sum(len(a) + len(b) + _MARKUP_OF_PART for a, b in group.clusters)
    return length


def _put_in_strips(line: ShownLine, key: Key) -> int:
    length = _length(line.line)
    for shown in line.results:
        by_cluster = (each for each in shown.result.by_cluster if each.findings)
        shown.strips = [(each.title, key.strip(each.findings)) for each in by_cluster]
        for title, strip in shown.strips:
            length += _length_of_part(strip) + _length_of_part(shown.result.run + title)
    return length


def _add_remarks(line: ShownLine) -> int:
    line.has_remarks, length = True, _length_of_part(line.line.requests)
    for shown in line.results:
        result = shown.result
        misses = (each.nearest_miss() for each in result.by_cluster if result.mark.tone == "bad")
        shown.remarks = [*result.remarks, *(() if line.is_in_words else filter(None, misses))]
        length += sum(_length_of_part(result.run + each) for each in shown.remarks)
    return length


def _share_reasons(lines: Sequence[ShownLine], excess: int) -> list[str]:
    """Number the reasons why the last lines wait, until that has saved `excess`."""
    numbers: dict[str, int] = {}
    repeats = Counter(each.reason for line in lines for each in line.line.results)
    for shown in (shown for line in reversed(lines) for shown in line.results):
        saved = len(shown.result.reason) - 2 * _MARKUP_OF_PART
        if excess > 0 and saved > 0 and shown.result.mark.tone == "bad":
            reason = shown.result.reason if repeats[shown.result.reason] > 2 else _LEFT_OUT
            excess -= saved if reason in numbers else 0
            shown.reason_number = numbers.setdefault(reason, len(numbers) + 1)
    return list(numbers)


def _length_of_remedies(lines: Sequence[ShownLine]) -> int:
    remedies = [each.remedy for line in lines for each in line.line.results if each.remedy]
    return _MARKUP_OF_REMEDY * len(remedies) + sum(map(_length_of_part, set(remedies)))


def _share_remedies(lines: Sequence[ShownLine], room: int, first: int) -> list[str]:
    """Number those of the lines that have no remarks."""
    numbers: dict[str, int] = {}
    for shown in (shown for line in lines if not line.has_remarks for shown in line.results):
        if remedy := shown.result.remedy:
            room -= _MARKUP_OF_REMEDY + (0 if remedy in numbers else _length_of_part(remedy))
            if room >= 0:
                shown.remedy_number = numbers.setdefault(remedy, first + len(numbers))
    return list(numbers)


def _length(line: Line) -> int:
    results = (_length_of_part(r.run) + len(r.mark.text) + len(r.reason) for r in line.results)
    markup = _MARKUP_OF_LINE + _MARKUP_OF_RESULT * len(line.results)
    return len(line.name) + len(line.size) + sum(results) + markup


def _length_of_part(text: str) -> int:
    return len(text) + _MARKUP_OF_PART if text else 0
