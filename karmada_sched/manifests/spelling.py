"""Catches a misspelt ``kind`` or ``apiVersion``, which would have an object passed over."""

import re
from collections.abc import Iterable

from karmada_sched.errors import brief
from karmada_sched.model.fields import Manifest

_KIND = re.compile(r"[A-Za-z]([-A-Za-z0-9]*[A-Za-z0-9])?")
_API_VERSION = re.compile(r"([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[a-z]([-a-z0-9]*[a-z0-9])?")


def check_type_names(manifest: Manifest) -> None:
    """Refuse a kind or a version that no API server could have."""
    for key, syntax, example in (("kind", _KIND, "Job"), ("apiVersion", _API_VERSION, "batch/v1")):
        if (text := manifest.text(key)) and not syntax.fullmatch(text):
            raise manifest.error(key, f"{brief(text)} is not written like {example}")


def meant_as(kind: str, known: Iterable[str]) -> str | None:
    """The known kind that `kind` differs from only in case or by a plural."""
    return next((each for each in known if each != kind and _bare(each) == _bare(kind)), None)


def _bare(kind: str) -> str:
    return kind.lower().removesuffix("s")
