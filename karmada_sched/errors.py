"""The exceptions that karmada-sched raises."""

import difflib
from collections.abc import Iterable, Sequence
from typing import SupportsInt


class KarmadaSchedError(Exception):
    """Base of every error raised on purpose. Its text is one line that names the cause."""


class InputError(KarmadaSchedError):
    """A manifest, a member dump or a request cannot be understood."""


class ConfigError(InputError):
    """The configuration or a plugin's definition is wrong, so nothing can start."""


class PluginError(KarmadaSchedError):
    """A plugin raised, or gave an answer that breaks its hook's contract."""

    def __init__(self, plugin: str, hook: str, problem: str) -> None:
        super().__init__(plugin, hook, problem)
        self.plugin = plugin
        self.hook = hook
        self.problem = problem

    def __str__(self) -> str:
        return f"plugin {self.plugin} failed in {self.hook}: {self.problem}"


class StuckCallError(PluginError):
    """A call of a plugin has not returned, and a server has stopped waiting for it."""


class DeadlineExceededError(KarmadaSchedError, TimeoutError):
    """The caller has stopped waiting for this answer."""


def refuse(problem: str) -> None:
    """Stop start-up. It stands where a server would only warn."""
    raise ConfigError(problem)


def suggest(name: str, valid: Iterable[str]) -> str:
    """The end of an error message: the valid name nearest to `name`, or else all of them."""
    by_folded = {option.casefold(): option for option in valid}
    if close := difflib.get_close_matches(name[:200].casefold(), by_folded, n=1, cutoff=0.5):
        return f"; did you mean {by_folded[close[0]]!r}?"
    return f"; expected one of {', '.join(sorted(by_folded.values()))}" if by_folded else ""


def describe(error: BaseException) -> str:
    """Any exception as one line."""
    text = " ".join(str(error).split())
    if isinstance(error, KarmadaSchedError):
        return text
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def brief(value: object) -> str:
    """A value from the input, short enough to quote in a message."""
    if isinstance(value, dict | list):
        return "a mapping" if isinstance(value, dict) else "a list"
    if isinstance(value, bool) or value is None:
        return {True: "true", False: "false", None: "null"}[value]
    if isinstance(value, int) and value.bit_length() > 200:
        return "a huge number"
    text = repr(value)
    return text if len(text) <= 70 else f"{text[:66]}..."


def type_of(value: object) -> str:
    """What stands in a message for a value that may be a credential."""
    if isinstance(value, dict | list | bool) or value is None:
        return brief(value)
    return "text" if isinstance(value, str) else "a number"


def plain(text: object) -> str:
    """Text from the input, with each character that cannot be printed spelt out."""
    value = str(text)
    if value.isprintable():
        return value
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in value)


def first_few(names: Sequence[str], most: int = 3) -> str:
    """For example ``a, b, c and 5 more``."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def counted(number: SupportsInt, one: str, several: str = "") -> str:
    """A number with the words that agree with it, such as ``1 node`` or ``1,200 nodes``.

    Give both forms where an added s will not do: ``counted(n, "pod has", "pods have")``.
    """
    return f"{int(number):,} {one if number == 1 else several or f'{one}s'}"
