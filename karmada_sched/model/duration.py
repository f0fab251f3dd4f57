"""Lengths of time, written as Go and Kubernetes write them."""

import math
import re

from karmada_sched.errors import InputError, brief

_UNITS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1.0, "m": 60.0, "h": 3600.0}
_PART = re.compile(rf"([0-9]+\.?[0-9]*|\.[0-9]+)({'|'.join(_UNITS)})")
_LONGEST = 2**63 / 1e9  # as in Go: 292 years


def parse_duration(text: str) -> float:
    """``300ms`` or ``1m30s``, as seconds."""
    if text != "0" and (not text or _PART.sub("", text)):
        raise InputError(f"{brief(text)} is no duration such as 500ms, 90s, 5m or 2h")
    seconds = math.fsum(float(number) * _UNITS[unit] for number, unit in _PART.findall(text))
    if seconds > _LONGEST:
        raise InputError(f"the duration {brief(text)} is too long")
    return seconds


def describe_duration(seconds: float) -> str:
    """Its two largest units, such as ``2h5m``."""
    if seconds < 60:
        return f"{round(seconds, 1):g}s"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours}h{minutes}m" if minutes else f"{hours}h"
    return f"{minutes}m{rest}s" if rest else f"{minutes}m"
