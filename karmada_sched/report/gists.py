"""The gist of a reason, by which like reasons are grouped.

Reasons are free text, since any plugin or estimator server may give one. Two are alike if they
differ only in their figures and plurals, or in the order of their tallies of nodes.
"""

import functools
import re

_FIGURE = r"(?:\d+[hm]){0,2}\d+(?:[,.]\d+)*(?:[KMGTP]i|[hms])?"
_FIGURES = re.compile(rf"(?<![\w./=-]){_FIGURE}(?![\w/=-]|\.\w)")
_TALLY = re.compile(r"(?:^|(?<=: )|, )# (?:nodes? )?(has|have|runs?|is|are) ")
_COUNTED = re.compile(r"# (?:eligible )?(?:replica|set|pod|cluster|group)\b")
_PLURAL = {"has": "have", "runs": "run", "is": "are"}


def gist_of(reason: str) -> str:
    """For example ``nodes have no nvidia.com/gpu, or have too little cpu free``."""
    return _in_words(_FIGURES.sub("#", reason))


@functools.lru_cache(maxsize=4096)
def _in_words(masked: str) -> str:
    masked = _COUNTED.sub(r"\g<0>s", masked)
    return "; ".join(map(_without_tallies, masked.split("; "))).replace("#", "N")


def _without_tallies(text: str) -> str:
    text = text.replace(" (# free in all)", "").replace("less than # ", "too little ")
    lead, *parts = _TALLY.split(text)
    verbs, objects = parts[::2], parts[1::2]
    causes = {
        f"{_PLURAL.get(verb, verb)} {rest}" for verb, rest in zip(verbs, objects, strict=True)
    }
    return f"{lead}nodes {', or '.join(sorted(causes))}" if causes else text
