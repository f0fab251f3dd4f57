"""Writes a new plugin's package from the template."""

import importlib.resources
import inspect
import keyword
import re
from pathlib import Path
from string import Template

from karmada_sched import hookspecs, public, public_calls
from karmada_sched.cli.files import save_new
from karmada_sched.errors import InputError, brief
from karmada_sched.framework.chains import CHAINS
from karmada_sched.loading.discovery import discover

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*")
_WORD_BOUNDARY = re.compile(r"[-_]|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_LONGEST_NAME = 60
_FILES = (
    ("pyproject.toml.in", "pyproject.toml"),
    ("README.md.in", "README.md"),
    ("config.yaml.in", "config.yaml"),
    ("plugin.py.in", "$module.py"),
    ("every_hook.py.in", "every_hook.py"),
    ("test.py.in", "tests/test_$module.py"),
)


def write_package(name: str, parent: Path) -> Path:
    """Make the package's folder in `parent`. ``spot-price`` and ``SpotPrice`` give the same one."""
    names = _names(name) | _stubs()
    folder, templates = parent / names["distribution"], importlib.resources.files(__package__)
    if folder.exists():
        raise InputError(f"{folder}: File exists")
    files = {}
    for source, target in _FILES:
        text = Template((templates / "plugin_template" / source).read_text(encoding="utf-8"))
        files[folder / Template(target).substitute(names)] = text.substitute(names).encode()
    save_new(files)
    return folder


def _stubs() -> dict[str, str]:
    """They are made from the hooks' specifications, so that a new hook cannot be forgotten."""
    chain_of = {hook: name for name, chain in CHAINS.items() for hook in chain.hooks}
    lines, types = [], set()
    for name, function in vars(hookspecs).items():
        if not hasattr(function, f"{hookspecs.PROJECT}_spec"):
            continue
        arguments = dict(function.__annotations__)
        types.update(re.findall(r"\w+", " ".join(arguments.values())))
        answer, summary = arguments.pop("return"), (inspect.getdoc(function) or "").splitlines()[0]
        lines += ["", f"    # Chain: {chain_of.get(name, 'any')}", "    @hookimpl"]
        lines += [f"    def {name}(", "        self,"]
        lines += [f"        {argument}: {kind}," for argument, kind in arguments.items()]
        lines += [f"    ) -> {answer}:", f"        # {summary}", "        return None"]
    imports = [f"    {name}," for name in sorted(types.intersection(public.__all__))]
    return {"stubs": "\n".join(lines), "imports": "\n".join(imports)}


def _names(name: str) -> dict[str, str]:
    if len(name) > _LONGEST_NAME or not _NAME.fullmatch(name):
        raise InputError(
            f"{brief(name)} is no plugin name; use up to {_LONGEST_NAME} letters and digits, "
            "as in SpotCapacity or spot-capacity"
        )
    words = _WORD_BOUNDARY.split(name)
    plugin = "".join(word[0].upper() + word[1:] for word in words)
    exported = (*public.__all__, *public_calls.__all__)
    if plugin in discover() or plugin in exported or keyword.iskeyword(plugin):
        raise InputError(f"the name {plugin} is taken; choose another")
    distribution = "-".join(("karmada", "sched", *words)).lower()
    module = distribution.replace("-", "_")
    if module == "karmada_sched_plugins":
        raise InputError(f"the module {module} is taken; choose another name")
    return {"plugin": plugin, "distribution": distribution, "module": module}
