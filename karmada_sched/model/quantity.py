"""Exact Kubernetes quantities."""

from __future__ import annotations

import functools
import re

import attrs

from karmada_sched.errors import InputError, brief

INT32_MAX = 2**31 - 1
INT64_MAX = 2**63 - 1

_NANOS_PER_UNIT = 10**9
_NANOS_PER_MILLI = 10**6
_DECIMAL = ("n", "u", "m", "", "k", "M", "G", "T", "P", "E")
_BINARY = ("", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei")
_SYNTAX = re.compile(
    r"(?P<number>[+-]?(?:\d+\.?\d*|\.\d+))"
    r"(?:[eE](?P<exponent>[+-]?\d+)|(?P<suffix>[KMGTPE]i|[numkMGTPE]))?",
    re.ASCII,
)
_MAX_LENGTH = 64
# With at most _MAX_LENGTH digits, a larger exponent is out of range or rounds up to 1n.
_MAX_EXPONENT = 100


@attrs.frozen(order=True, repr=False)
class Quantity:
    """An amount such as ``500m`` or ``2Gi``, held exactly. ``2Gi`` equals ``2048Mi``."""

    nanos: int = 0
    """Billionths of a unit, the finest step that Kubernetes keeps."""
    binary: bool = attrs.field(default=False, eq=False, order=False)
    """Whether to print it with a suffix such as ``Gi``."""

    @staticmethod
    def parse(value: object) -> Quantity:
        """Read a string, or a number as YAML and JSON give it.

        :raises InputError: If it is no quantity, or lies beyond 64 bits.
        """
        if isinstance(value, str):
            if len(value) <= _MAX_LENGTH:
                return _parse(value)
        elif isinstance(value, Quantity):
            return value
        elif isinstance(value, int | float) and not isinstance(value, bool):
            if abs(value) > INT64_MAX:
                raise InputError(f"quantity {brief(value)} is too large")
            return _parse(str(value))
        raise _not_a_quantity(value)

    @staticmethod
    def of(units: int, *, binary: bool = False) -> Quantity:
        """A whole number of units."""
        return Quantity(units * _NANOS_PER_UNIT, binary)

    @property
    def units(self) -> int:
        """Whole units, rounded up."""
        return -(-self.nanos // _NANOS_PER_UNIT)

    @property
    def millis(self) -> int:
        """Thousandths of a unit, rounded up."""
        return -(-self.nanos // _NANOS_PER_MILLI)

    def __bool__(self) -> bool:
        return self.nanos != 0

    def __add__(self, other: Quantity) -> Quantity:
        return Quantity(self.nanos + other.nanos, self.binary if self.nanos else other.binary)

    def __sub__(self, other: Quantity) -> Quantity:
        return Quantity(self.nanos - other.nanos, self.binary if self.nanos else other.binary)

    def __mul__(self, times: int) -> Quantity:
        return Quantity(self.nanos * times, self.binary)

    def __floordiv__(self, other: Quantity) -> int:
        return self.nanos // other.nanos

    def __str__(self) -> str:
        if not self.nanos:
            return "0"
        units, fraction = divmod(self.nanos, _NANOS_PER_UNIT)
        if self.binary and not fraction and abs(units) >= 1024:
            return _shortest(units, 1024, _BINARY)
        return _shortest(self.nanos, 1000, _DECIMAL)

    def __repr__(self) -> str:
        return f"Quantity({str(self)!r})"


def _shortest(number: int, base: int, suffixes: tuple[str, ...]) -> str:
    step = 0
    while number % base == 0 and step < len(suffixes) - 1:
        number //= base
        step += 1
    return f"{number}{suffixes[step]}"


def _not_a_quantity(value: object) -> InputError:
    return InputError(f"{brief(value)} is not a quantity such as 2, 500m or 4Gi")


@functools.lru_cache(maxsize=8192)
def _parse(text: str) -> Quantity:
    match = _SYNTAX.fullmatch(text.strip())
    if not match:
        raise _not_a_quantity(text)
    suffix = match["suffix"] or ""
    binary = suffix.endswith("i")
    whole, _, fraction = match["number"].partition(".")
    digits = int(whole + fraction)
    if binary:
        digits, exponent = digits * 1024 ** _BINARY.index(suffix), 9
    else:
        exponent = max(-_MAX_EXPONENT, min(int(match["exponent"] or 0), _MAX_EXPONENT))
        exponent += 3 * _DECIMAL.index(suffix)
    exponent -= len(fraction)
    nanos = -(-abs(digits) * 10 ** max(exponent, 0) // 10 ** max(-exponent, 0))
    if nanos > INT64_MAX * _NANOS_PER_UNIT:
        raise InputError(f"quantity {brief(text)} is too large")
    return Quantity(-nanos if digits < 0 else nanos, binary)
