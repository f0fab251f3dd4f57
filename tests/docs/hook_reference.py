"""Writes the generated part of docs/hooks.md."""

import inspect
import re
from pathlib import Path

from karmada_sched import hookspecs
from karmada_sched.framework.chains import CHAINS

PAGE = Path(__file__).parents[2] / "docs" / "hooks.md"
HOOKS = {n: f for n, f in vars(hookspecs).items() if hasattr(f, f"{hookspecs.PROJECT}_spec")}
COMMON_ARGUMENTS = {"deadline", "warn", "objects", "now"}


def section(name, function):
    chain = next((chain for chain, spec in CHAINS.items() if name in spec.hooks), None)
    types = dict(function.__annotations__)
    answer = types.pop("return")
    own = {argument: kind for argument, kind in types.items() if argument not in COMMON_ARGUMENTS}
    arguments = "".join(f"\n    {argument}: {kind}," for argument, kind in own.items())
    text = re.sub(r"^:param (\w+):", r"- `\1`:", inspect.getdoc(function), flags=re.MULTILINE)
    text = text.replace(f"Part of the {chain} chain.", "").replace("\n\n ", "\n\n").strip()
    text = text.replace("``", "`").replace("\n    ", "\n  ")
    return (
        f"## {name}\n\n{f'Chain: `{chain}`.' if chain else 'For a plugin of any chain.'}\n\n"
        f"```python skip\ndef {name}({arguments and arguments + chr(10)}) -> {answer}: ...\n```\n\n"
        f"{text}\n"
    )


def expected_page():
    written, marker, _ = PAGE.read_text().partition("-->\n")
    return "\n".join([written + marker, *(section(*each) for each in HOOKS.items())])


if __name__ == "__main__":
    PAGE.write_text(expected_page())
