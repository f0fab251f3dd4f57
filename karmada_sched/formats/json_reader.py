"""Streams JSON documents, holding one object in memory at a time."""

from __future__ import annotations

import contextlib
import json
import math
import re
from collections.abc import Iterator
from typing import Any, NoReturn

import msgspec

from karmada_sched.errors import InputError
from karmada_sched.formats.limits import (
    MAX_DEPTH,
    MAX_OBJECT_BYTES,
    MAX_OBJECT_VALUES,
    BeyondLimitsError,
    too_deep,
    too_large,
    too_many_values,
)
from karmada_sched.formats.pruning import Pruner, depth_of, needs_pruning
from karmada_sched.formats.skimming import ArrayDecoder
from karmada_sched.formats.stream import (
    Document,
    Item,
    Part,
    Pieces,
    Rest,
    is_same,
    read_at_least,
    repeated,
)

# Looking for repeated keys halves the speed. A dump beyond this much was written by a program.
_CHECKED_CHARACTERS = 8 * 2**20
_SPACE = re.compile(r"[ \t\r\n]*")
_SEPARATOR = re.compile(r"(?<![^\n])(---|\.\.\.)([ \n]|\Z)")
_JSON_START = re.compile(r'[\s\[{]*"')
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')
_ITEM_START = re.compile(r'\s*\{\s*"\w+"')
_LOOKAHEAD = 64
_GUESSES = 4
_SKIMMED_AT_ONCE = 2**17  # small enough for the decoded values to stay in the CPU cache


class NotJsonError(InputError):
    """The text does not go on as JSON, though it may as YAML."""

    def __init__(self, problem: str, rest: Rest, *, looks_like_json: bool) -> None:
        super().__init__(problem)
        self.rest, self.looks_like_json = rest, looks_like_json


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        for key, value in pairs:
            if value is not mapping[key] and not is_same(value, mapping[key]):
                raise InputError(repeated(key))
    return mapping


def _no_constant(name: str) -> NoReturn:
    raise InputError(f"{name} is not a JSON value")


class JsonReader:
    """Reads concatenated documents through a sliding window.

    Of the items of a long list, it may keep only what `skimmer` does. Text that is `trusted`
    comes from an API server, and is not searched for repeated keys.

    An item that is beyond the limits is pruned if an API server has stored it, since whoever reads
    the list may have no way to mend it.
    """

    def __init__(
        self, text: Pieces, skimmer: ArrayDecoder | None = None, *, trusted: bool = False
    ) -> None:
        self._text = text
        self._skimmer = skimmer
        self._trusted = trusted
        self._skim_from = 0 if trusted else _CHECKED_CHARACTERS
        self._check_until = 0 if trusted else _CHECKED_CHARACTERS if skimmer else math.inf
        self._window, self._at = "", 0
        self._mark, self._opening, self._head = 0, "", dict[str, Any]()
        """Where YAML would carry on, the brackets that are open there, and the document so far."""
        self._looks_like_json = False
        self._passed_characters = self._passed_lines = 0
        self._careful = json.JSONDecoder(
            object_pairs_hook=_without_repeats, parse_constant=_no_constant
        )
        self._quick = json.JSONDecoder(parse_constant=_no_constant)

    def __iter__(self) -> Iterator[Part]:
        while first := self._next_document():
            self._looks_like_json = bool(_JSON_START.match(self._window, self._at))
            if first == "{":
                yield from self._object()
            elif first == "[":
                self._head["kind"] = "List"
                yield from self._items("[")
                yield Document(self._head, is_list=True)
            else:
                self._looks_like_json = False
                self._fail("expected a JSON object")

    def _next_document(self) -> str:
        """Pass any ``---`` or ``...``, and give the character after."""
        self._head = {}
        self._set_mark("")
        while first := self._peek():
            while len(self._window) - self._at < _LOOKAHEAD and self._extend():
                pass
            if not (separator := _SEPARATOR.match(self._window, self._at)):
                break
            self._at = separator.end()
        return first

    def _object(self) -> Iterator[Part]:
        head, is_list, size = self._head, False, 0
        for _ in self._elements("}"):
            self._set_mark('{"items": [], ' if is_list else "{")
            if self._peek() != '"':
                self._fail("expected a key in double quotes")
            key, start = self._value(), self._position()
            self._expect(":")
            starts_list = key == "items" and self._peek() == "["
            if key == "items" and (is_list or (starts_list and key in head)):
                raise InputError(f"line {self._line()}: the key 'items' is given twice")
            if starts_list:
                is_list = True
                yield from self._items('{"items": [')
                self._set_mark('{"items": []')
                continue
            value = self._value()
            if self._peek() not in (",", "}"):
                self._fail("expected ',' or '}'")
            if key in head and not is_same(head[key], value):
                raise InputError(f"line {self._line()}: {repeated(key)}")
            head[key] = value
            if (size := size + len(key) + self._position() - start) > MAX_OBJECT_BYTES:
                raise too_large()
        yield Document(head, is_list)

    def _items(self, opening: str) -> Iterator[Part]:
        for _ in self._elements("]"):
            self._set_mark(opening)
            for value in self._skim() or [self._item()]:
                yield Item(value, self._head)
            self._set_mark(f"{opening}{{}}")  # an empty item stands for those that were read

    def _item(self) -> Any:
        try:
            value = self._value()
        except InputError as error:
            if not self._trusted and not isinstance(error, BeyondLimitsError):
                raise
            return self._pruned_item(str(error))
        if self._trusted and (self._at - self._mark > MAX_OBJECT_BYTES or needs_pruning(value)):
            return self._pruned_item("is beyond the limits")
        return value

    def _pruned_item(self, problem: str) -> Any:
        self._at = self._mark
        self._peek()
        line, position = self._line(), self._position()
        pruner = Pruner(self._window[self._at :], self._text, cuts_large_parts=self._trusted)
        try:
            value = pruner.read()
        except InputError:
            value = {}
        metadata = value.get("metadata")
        if not isinstance(metadata, dict) or "resourceVersion" not in metadata:
            raise InputError(f"the item at line {line}: {problem}") from None
        self._window, characters, lines = pruner.rest()
        self._passed_characters, self._passed_lines = position + characters, line - 1 + lines
        self._at = self._mark = 0
        return value

    def _set_mark(self, opening: str) -> None:
        self._mark, self._opening = self._at, opening

    def _skim(self) -> list[Any]:
        """Decode many items in one call, if a guess at where one ends is right.

        A guess that decodes is right, for its brackets balance. Errors are left to `_value`.
        """
        if self._skimmer is None or self._position() < self._skim_from:
            return []
        if len(self._window) - self._at < _SKIMMED_AT_ONCE:
            self._extend()
        start = _ITEM_START.match(self._window, self._at)
        end = min(len(self._window), self._at + _SKIMMED_AT_ONCE)
        self._skim_from = self._passed_characters + end
        for _ in range(_GUESSES if start else 0):
            end = self._window.rfind(f"}},{start and start[0]}", self._at, end)
            if end < 0:
                break
            with contextlib.suppress(msgspec.DecodeError, RecursionError, UnicodeError):
                if not (values := self._skimmer.decode(f"[{self._window[self._at : end + 1]}]")):
                    break
                self._at, self._skim_from = end + 1, 0
                return values
        return []

    def _elements(self, closer: str) -> Iterator[None]:
        """Steps through the brackets and commas, leaving each element to the caller."""
        self._at += 1
        if self._peek() == closer:
            self._at += 1
            return
        yield
        while self._expect("," + closer) == ",":
            yield

    def _value(self) -> Any:
        self._peek()
        careful = self._position() < self._check_until
        decoder = self._careful if careful else self._quick
        while True:
            try:
                value, end = decoder.raw_decode(self._window, self._at)
            except json.JSONDecodeError as error:
                # Text cut by the window fails at its end, or at the start of an open string.
                unterminated = error.msg.startswith("Unterminated")
                cut = unterminated or error.pos > len(self._window) - 8
                self._check_values(error.pos)
                if cut and self._extend():
                    continue
                self._at = len(self._window) if unterminated else error.pos
                self._fail(error.msg.lower().removesuffix(" at"))
            except RecursionError:
                raise too_deep() from None
            except ValueError:
                raise InputError(f"line {self._line()}: a number is too long") from None
            except InputError as error:
                raise InputError(f"in the value from line {self._line()}: {error}") from None
            if end > len(self._window) - 8 and self._extend():  # a number may go on
                continue
            may_be_deep = not self._trusted and self._brackets(end) > MAX_DEPTH
            if may_be_deep and depth_of(value) > MAX_DEPTH:
                raise too_deep()
            self._check_values(end)
            self._at = end
            return value

    def _check_values(self, end: int) -> None:
        """Count commas, since decoding tiny values takes twenty times their text's memory."""
        if self._trusted or end - self._at <= MAX_OBJECT_VALUES:
            return
        if _STRING.sub("", self._window[self._at : end]).count(",") > MAX_OBJECT_VALUES:
            raise InputError(f"line {self._line()}: {too_many_values()}")

    def _brackets(self, end: int) -> int:
        return self._window.count("{", self._at, end) + self._window.count("[", self._at, end)

    def _expect(self, choices: str) -> str:
        found = self._peek()
        if not found or found not in choices:
            self._fail(f"expected {' or '.join(map(repr, choices))}")
        self._at += 1
        return found

    def _peek(self) -> str:
        while True:
            match = _SPACE.match(self._window, self._at)
            self._at = match.end() if match else self._at
            if self._at < len(self._window) or not self._extend():
                return self._window[self._at : self._at + 1]

    def _extend(self) -> bool:
        """Drop what lies before the mark, and at least double the rest."""
        unread = len(self._window) - self._mark
        if unread > MAX_OBJECT_BYTES:
            raise too_large()
        if more := read_at_least(self._text, unread):
            self._passed_characters += self._mark
            if "\n" in self._window:  # far quicker than to count none
                self._passed_lines += self._window.count("\n", 0, self._mark)
            self._window = self._window[self._mark :] + more
            self._at, self._mark = self._at - self._mark, 0
        return bool(more)

    def _position(self) -> int:
        return self._passed_characters + self._at

    def _line(self) -> int:
        return self._passed_lines + self._window.count("\n", 0, self._at) + 1

    def _fail(self, problem: str) -> NoReturn:
        if not self._window[self._at :].strip():
            problem = "the JSON ends too soon; is the file truncated?"
        lines_before = self._passed_lines + self._window.count("\n", 0, self._mark)
        rest = Rest(self._opening + self._window[self._mark :], lines_before, self._head)
        message = f"line {self._line()}: {problem}"
        raise NotJsonError(message, rest, looks_like_json=self._looks_like_json)
