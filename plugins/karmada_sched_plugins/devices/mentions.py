"""Which of a device's attributes and capacities a CEL expression can get at.

This goes by the text, and errs on one side only: a name too many costs time, while a name too few
would give one device the verdict of another.
"""

import re

STRING_OR_COMMENT = re.compile(
    r"""
    //[^\n]*
    | \b[rR] (?P<raw> "{3} | '{3} | " | ' ) .*? (?P=raw)
    | (?P<quote> "{3} | '{3} | " | ' ) (?: \\. | [^\\] )*? (?P=quote)
    """,
    re.VERBOSE | re.DOTALL,
)
_ESCAPED_LETTER = re.compile(r"\\[xXuU0-3]")
# These apply once each string has been replaced by "".
_DOMAIN = re.compile(r"\bdevice\.(?:attributes|capacity)\s*\[[^\[\]]*\]")
_FIXED_INDEX = re.compile(r'\[\??\s*(?:""|[0-9]+)\s*\]')
_INDEX = re.compile(r"(?<=[\w)\]}])(?<!\bin)\s*\[")
_COMPARED_DOMAIN = re.compile(r"[=!]=\s*\(domain\)(?!\s*[.\[])")


class Mentions:
    """``name in mentions`` is true if the expression may read the value of that name."""

    def __init__(self, expression: str) -> None:
        self._words = frozenset(re.findall(r"\w+", expression))
        code = STRING_OR_COMMENT.sub(_blank, expression)
        code = _FIXED_INDEX.sub(".fixed", _DOMAIN.sub("(domain)", code))
        self._may_read_any = bool(
            _INDEX.search(code)
            or ".asPairs_(" in code
            or _COMPARED_DOMAIN.search(code)
            or _ESCAPED_LETTER.search(expression)
        )

    def __contains__(self, qualified_name: object) -> bool:
        name = str(qualified_name).rpartition("/")[2]
        return self._may_read_any or self._words.issuperset(re.findall(r"\w+", name))


def _blank(found: re.Match[str]) -> str:
    return "" if found[0].startswith("//") else '""'
