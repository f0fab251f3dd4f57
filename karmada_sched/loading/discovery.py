"""Finding plugins: installed ones, single files, and objects given to the library."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import importlib.metadata
import inspect
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import attrs

from karmada_sched.errors import ConfigError, PluginError
from karmada_sched.framework.calls import call_plugin
from karmada_sched.framework.chains import CHAINS
from karmada_sched.loading.validation import mentions_hooks

ENTRY_POINT_GROUP = "karmada_sched.plugins"


@attrs.frozen
class PluginSource:
    """A plugin that can be enabled. Nothing of an installed one is imported until then."""

    name: str
    origin: str
    """Its distribution, its file, or ``library``."""
    load: Callable[[], Any]
    """Gives its factory, or the plugin itself."""
    installed: bool = False
    version: str = ""


def discover(plugins: Iterable[object] = ()) -> dict[str, PluginSource]:
    """All installed plugins and `plugins`: instances, classes or paths of Python files."""
    sources = list(_installed())
    for plugin in plugins:
        if isinstance(plugin, str | Path):
            sources += _from_file(Path(plugin))
        else:
            sources.append(_given(plugin, "library"))
    by_name: dict[str, PluginSource] = {}
    for source in sources:
        other = by_name.setdefault(source.name, source)
        if other.installed and not source.installed and _is_made_by(source, other):
            by_name[source.name] = source
        elif other is not source:
            raise ConfigError(
                f"two plugins are named {source.name!r}, from {other.origin} and {source.origin}; "
                "rename one or leave one out (to replace a built-in, disable it in the profile)"
            )
    return by_name


def import_defaults() -> None:
    """Import the plugins that run by default. A fault is left for their first use to report."""
    defaults = {name for chain in CHAINS.values() for name in chain.defaults}
    for entry in importlib.metadata.entry_points(group=ENTRY_POINT_GROUP):
        if entry.name in defaults:
            with contextlib.suppress(Exception):
                entry.load()


def _is_made_by(given: PluginSource, installed: PluginSource) -> bool:
    """Whether `given` is the installed plugin's own class or an instance, as in its tests."""
    try:
        factory = call_plugin(installed.name, "import", installed.load)
    except PluginError:  # a broken one still holds its name
        return False
    return factory is given.load() or factory is type(given.load())


def _installed() -> Iterator[PluginSource]:
    distribution = functools.cache(_distribution)
    for entry in importlib.metadata.entry_points(group=ENTRY_POINT_GROUP):
        origin, version = distribution(entry.dist)
        yield PluginSource(entry.name, origin, entry.load, installed=True, version=version)


def _distribution(found: importlib.metadata.Distribution | None) -> tuple[str, str]:
    # `found.name` would parse the whole README again for each entry point.
    header = (found and (found.read_text("METADATA") or found.read_text("PKG-INFO"))) or ""
    values = dict(line.partition(": ")[::2] for line in header.partition("\n\n")[0].splitlines())
    return values.get("Name", "unknown"), values.get("Version", "")


def _given(plugin: object, origin: str, name: str = "") -> PluginSource:
    owner = plugin if inspect.isclass(plugin) or inspect.ismodule(plugin) else type(plugin)
    name = getattr(plugin, "plugin_name", name or owner.__name__.rpartition(".")[2])
    if not isinstance(name, str) or not name:
        raise ConfigError(f"{origin}: the plugin_name of {owner.__name__} must be a string")
    return PluginSource(name, origin, lambda: plugin)


def _from_file(path: Path) -> list[PluginSource]:
    module = _run(path)
    classes = [
        value
        for name, value in vars(module).items()
        if inspect.isclass(value)
        and value.__module__ == module.__name__
        and not name.startswith("_")
        and mentions_hooks(value)
    ]
    sources = [_given(each, str(path)) for each in dict.fromkeys(classes)]
    if mentions_hooks(module):
        sources.append(_given(module, str(path), path.stem))
    if not sources:
        raise ConfigError(f"{path}: defines no plugin; mark a method or function with @hookimpl")
    return sources


def _run(path: Path) -> ModuleType:
    try:
        source = path.read_bytes()
    except OSError as error:
        raise ConfigError(f"{path}: cannot read the plugin file: {error.strerror}") from None
    digest = hashlib.sha256(bytes(path.resolve())).hexdigest()[:12]
    module = ModuleType(f"karmada_sched_file_{digest}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # attrs and typing look a class's module up here

    def execute() -> None:
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))

    try:
        call_plugin(path.stem, "import", execute)
    except PluginError as error:
        cause = error.__cause__ or error
        frames = traceback.extract_tb(cause.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(path)]
        where = f"{path}, line {lines[-1]}" if lines else path
        raise ConfigError(f"{where}: {error.problem}") from cause
    return module
