"""A reason that also carries its gist: the same without figures, by which the page groups clusters.

Reasons are plain text to plugins. One that was given no gist is grouped only with its equals.
"""

from __future__ import annotations

from collections.abc import Iterable


class _Reason(str):
    __slots__ = ("gist",)
    gist: str


def with_gist(reason: str, gist: str) -> str:
    """For example ``the limit leaves 20 cpu``, with ``the limit leaves too little cpu``."""
    text = _Reason(reason)
    text.gist = gist
    return text


def gist_of(reason: str) -> str:
    """What `with_gist` was given, or else the reason itself."""
    return reason.gist if isinstance(reason, _Reason) else reason


def join_reasons(reasons: Iterable[str]) -> str:
    """Those that are not empty, with their gists."""
    parts = [each for each in reasons if each]
    if len(parts) == 1:
        return parts[0]
    return with_gist("; ".join(parts), "; ".join(map(gist_of, parts)))
