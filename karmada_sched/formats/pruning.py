"""Reads a JSON object that is beyond our limits, without the parts that make it so.

An API server stores whatever a user puts in a free-form field: 10,000 levels of nesting, or bytes
that are no text. Such an object still holds room, so the rest of it must be read. Decoders recurse
and need all their input at once, so this goes token by token instead. It is slow, and runs only
once a decoder has given up.

Each part that is cut out becomes a sentence. A reader that expects anything but text there fails,
and so never takes the part for an empty one.
"""

from __future__ import annotations

import codecs
import itertools
import re
from collections.abc import Iterable
from typing import Any

import msgspec

from karmada_sched.errors import InputError
from karmada_sched.formats.limits import MAX_DEPTH, MAX_OBJECT_BYTES, too_deep, too_large
from karmada_sched.formats.stream import Pieces, read_at_least

_NOTE = "karmada-sched/pruned"
_LARGEST_PART = MAX_OBJECT_BYTES // 2
_DEEPEST_STORED = 10_100  # an API server takes 10,000 levels, and adds some in managedFields
_TOO_DEEP = f"is nested more than {MAX_DEPTH} levels deep"
_TOO_LARGE = f"is larger than {_LARGEST_PART // 2**20} MiB"
_NO_VALUE = "is not valid text, or is too large a number"
_BETWEEN_TOKENS = re.compile(r"[ \t\r\n]*+")
_BETWEEN_BRACKETS = re.compile(r'(?:[^"\[\]{}]++|"(?:[^"\\]++|\\.)*+")*+', re.DOTALL)
_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+(?P<end>")?|[\w.+-]++|.|', re.DOTALL)
_NUMBER = re.compile(r"-?[0-9][0-9.eE+-]*")


class Utf8:
    """Bytes as text. Those that are not UTF-8 are kept apart, for `Pruner` to cut out."""

    def __init__(self, pieces: Iterable[bytes]) -> None:
        self._texts = codecs.iterdecode(pieces, "utf-8", "surrogateescape")

    def read(self) -> str:
        """The next piece; empty at the end."""
        return next(self._texts, "")


def depth_of(value: Any) -> int:
    """How many lists and mappings lie within each other."""
    level, depth = [value], 0
    while level := [each for each in level if isinstance(each, dict | list)]:
        depth += 1
        level = [v for each in level for v in (each.values() if isinstance(each, dict) else each)]
    return depth


def needs_pruning(value: Any) -> bool:
    """Whether a decoded value is too deep, or has text that cannot be written again."""
    try:
        text = msgspec.json.encode(value)  # far quicker than a walk, which few values then need
    except (RecursionError, UnicodeError):
        return True
    return _is_too_deep(value, text)


def _is_too_deep(value: Any, text: bytes | bytearray) -> bool:
    return text.count(b"{") + text.count(b"[") > MAX_DEPTH and depth_of(value) > MAX_DEPTH


def why_pruned(raw: Any) -> str:
    """What was cut out of an object; empty if it is whole."""
    return str(raw.get(_NOTE, ""))


def with_note_of(whole: Any, part: Any) -> dict[str, Any]:
    """A copy of a part of a pruned object, of which `why_pruned` says the same."""
    return {**part, _NOTE: why_pruned(whole)}


def read_object(pieces: Iterable[bytes]) -> dict[str, Any]:
    """One JSON object, pruned if need be.

    :raises InputError: If the bytes are not that.
    """
    pieces, start = iter(pieces), bytearray()
    for piece in pieces:
        start += piece
        if len(start) > MAX_OBJECT_BYTES:
            break
    else:
        try:
            whole = msgspec.json.decode(start, type=dict[str, Any])
            if not _is_too_deep(whole, start):
                return whole
        except (msgspec.DecodeError, RecursionError, UnicodeError):
            pass  # the pruner either mends it, or says what is wrong
    return Pruner("", Utf8(itertools.chain([bytes(start)], pieces))).read()


class Pruner:
    """Reads the object at the start of `text`, which goes on in `more`, in linear time.

    :param cuts_large_parts: If not, an object that is too large is an error.
    """

    def __init__(self, text: str, more: Pieces, *, cuts_large_parts: bool = True) -> None:
        self._text, self._at, self._more = text, 0, more
        self._cuts_large_parts = cuts_large_parts
        self._kept = bytearray()
        self._open: list[int] = []
        """Where in `_kept` each open bracket is."""
        self._problem = ""
        self._passed_characters = self._passed_lines = 0

    def read(self) -> dict[str, Any]:
        """The object, with a note for `why_pruned` if a part was cut out."""
        if (first := self._token()) != "{":
            raise InputError("expected a JSON object")
        self._take(first)
        while self._open:
            self._take(self._token())
            self._check_size()
        try:
            value = msgspec.json.decode(self._kept, type=dict[str, Any])
        except msgspec.DecodeError:
            raise InputError("the JSON is malformed") from None
        return value | {_NOTE: f"a part of it {self._problem}"} if self._problem else value

    def rest(self) -> tuple[str, int, int]:
        """The text that it has fetched beyond the object, and the characters and lines before."""
        self._drop_what_is_read()
        return self._text, self._passed_characters, self._passed_lines

    def _take(self, token: str | None) -> None:
        if token is None:
            self._cut(len(self._kept), _TOO_LARGE)
        elif token in ("{", "["):
            self._open.append(len(self._kept))
            self._kept += token.encode()
            if len(self._open) > MAX_DEPTH:
                self._cut_open_value(MAX_DEPTH, _TOO_DEEP)
        elif token in ("}", "]"):
            self._open.pop()
            self._kept += token.encode()
        elif token[0] == '"' or _NUMBER.fullmatch(token):
            try:
                msgspec.json.decode(token)
                self._kept += token.encode()
            except (msgspec.DecodeError, UnicodeError):
                self._cut(len(self._kept), _NO_VALUE)
        else:
            # The space keeps two words from becoming one.
            self._kept += token.encode(errors="surrogateescape") + b" " * (token not in ",:")

    def _check_size(self) -> None:
        size, depth = len(self._kept), len(self._open)
        if depth > 1 and size - self._open[-1] > _LARGEST_PART:
            self._cut_open_value(depth - 1, _TOO_LARGE)
        elif depth > 1 and size > MAX_OBJECT_BYTES:
            self._cut_open_value(1, _TOO_LARGE)
        elif size > MAX_OBJECT_BYTES + _LARGEST_PART:
            raise too_large()

    def _cut_open_value(self, level: int, problem: str) -> None:
        """Cut out the list or mapping that is open at that level, and read past its end."""
        self._cut(self._open[level], problem)
        depth = len(self._open)
        del self._open[level:]
        while depth > level:
            token = self._token(_BETWEEN_BRACKETS)
            depth += (token in ("{", "[")) - (token in ("}", "]"))
            if depth > _DEEPEST_STORED:
                raise too_deep()

    def _cut(self, start: int, problem: str) -> None:
        if problem == _TOO_LARGE and not self._cuts_large_parts:
            raise too_large()
        self._kept[start:] = f'"(this part {problem})"'.encode()
        self._problem = self._problem or problem

    def _token(self, skipped: re.Pattern[str] = _BETWEEN_TOKENS) -> str | None:
        """The next one after what `skipped` matches; ``None`` for one that is too long to keep."""
        is_too_long = False
        while True:
            if not is_too_long:
                self._at = _match(skipped, self._text, self._at).end()
            found = _match(_TOKEN, self._text, self._at)
            token = found[0]
            is_too_long |= len(token) > _LARGEST_PART
            may_go_on = not found["end"] if token[:1] == '"' else found.end() == len(self._text)
            if token in ("{", "[", "}", "]") or not may_go_on:
                self._at = found.end()
                return None if is_too_long else token
            if is_too_long:  # its first character is enough to find its end
                self._at = found.end()
                self._drop_what_is_read()
                self._text = token[0] + self._text
                self._passed_characters -= 1
            self._drop_what_is_read()
            if not (more := read_at_least(self._more, len(self._text))):
                raise InputError("the JSON ends too soon")
            self._text += more

    def _drop_what_is_read(self) -> None:
        self._passed_characters += self._at
        self._passed_lines += self._text.count("\n", 0, self._at)
        self._text, self._at = self._text[self._at :], 0


def _match(pattern: re.Pattern[str], text: str, at: int) -> re.Match[str]:
    found = pattern.match(text, at)
    assert found  # each of them matches empty text
    return found
