"""From the configuration and the discovered plugins to running profiles."""

from __future__ import annotations

import inspect
import itertools
import logging
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import attrs
import pluggy

from karmada_sched.errors import ConfigError, PluginError, brief, refuse, suggest
from karmada_sched.framework.calls import call_plugin
from karmada_sched.framework.chains import (
    CHAINS,
    ESTIMATING_HOOKS,
    NODE_LEVEL_HOOKS,
    default_setting,
    is_default,
)
from karmada_sched.framework.checks import check_type
from karmada_sched.framework.config import ChainConfig, Configuration, PluginRef, ProfileConfig
from karmada_sched.framework.gates import Gates
from karmada_sched.framework.profile import Evicts, Link, Monitor, Profile, Run
from karmada_sched.framework.profiles import Profiles
from karmada_sched.loading.arguments import build_plugin
from karmada_sched.loading.discovery import PluginSource, discover
from karmada_sched.loading.switches import Switches
from karmada_sched.loading.validation import HookValidator, hooks_claimed
from karmada_sched.model.fields import Warn
from karmada_sched.model.objects import ObjectKind, merged_kinds
from karmada_sched.model.projection import FieldNeeds

_log = logging.getLogger(__name__)


@attrs.frozen(eq=False)
class _Plugin:
    name: str
    instance: object
    implementations: Mapping[str, pluggy.HookImpl]
    args: Mapping[str, Any]

    def link(self, hook: str, setting: int = 1) -> Link:
        found = self.implementations[hook]
        # A subclass must say so itself, since it may judge nodes in another way.
        own = vars(type(self.instance))
        accepts_many = own.get("accepts_many_members") is True
        only_for = own.get("only_for", ()) if hook in NODE_LEVEL_HOOKS else ()
        is_built_in = type(self.instance).__module__.startswith("karmada_sched_plugins.")
        evicts = next((each for each in Evicts if each == own.get("evicts")), Evicts.ANYBODY)
        min_run = getattr(self.instance, "min_run_seconds", 0) if "evicts" in own else 0
        return Link(
            self.name,
            hook,
            found.function,
            tuple(found.argnames),
            setting,
            accepts_many,
            only_for=frozenset([only_for] if isinstance(only_for, str) else only_for),
            allows_forecasts=is_built_in or own.get("allows_forecasts") is True,
            evicts=evicts,
            min_run_seconds=min_run if isinstance(min_run, int | float) else 0,
        )


@attrs.frozen
class PluginInfo:
    """One line of ``karmada-sched plugins``."""

    name: str
    distribution: str
    version: str
    chains: tuple[str, ...]
    enabled_in: Mapping[str, tuple[str, ...]]
    """The chains that run it, by profile."""
    summary: str
    error: str = ""
    """Why an installed plugin that is not enabled could not be loaded."""


def _chains_with(hooks: Iterable[str]) -> tuple[str, ...]:
    implemented = set(hooks)
    return tuple(name for name, chain in CHAINS.items() if implemented.intersection(chain.hooks))


def _check_kinds(answer: Iterable[object]) -> list[ObjectKind]:
    return [check_type(each, ObjectKind) for each in answer]


class Registry(Profiles):
    """Builds every profile, and owns the plugin instances from start to close.

    :param previous: The running one that it is to replace. It has that one's plugins instead of
        `plugins`, and shares the instances whose arguments are the same. The last of the two to be
        closed closes those.
    """

    def __init__(
        self,
        config: Configuration,
        plugins: Iterable[object] = (),
        *,
        switches: str = "*",
        packing: str | None = None,
        gates: Gates,
        on_unknown_switch: Warn = refuse,
        monitor: Monitor | None = None,
        previous: Registry | None = None,
    ) -> None:
        super().__init__(gates, serves_any_name=not config.profiles)
        self._config = config
        self._sources: Mapping[str, PluginSource] = (
            previous._sources if previous else discover(plugins)
        )
        self._owners: Counter[int] = previous._owners if previous else Counter()
        """By the id of an instance, how many registries have started it."""
        self._inherited = previous._running() if previous else {}
        self._switches = Switches.read(switches, self._sources, on_unknown_switch)
        self._packing = packing
        self._monitor = monitor
        self._validator = HookValidator()
        self._plugins: dict[tuple[str, str], _Plugin] = {}
        self._started: list[_Plugin] = []
        self.warnings: list[str] = []
        """Of settings that are unlikely to do what was meant."""
        for profile in config.profiles or (ProfileConfig(),):
            self.profiles[profile.scheduler_name] = self._build(profile)

    def start(self, *, templates: bool = True) -> None:
        """Start each enabled plugin, and gather the fields that they need."""
        run, needs = Run(self.default_profile), FieldNeeds()
        kinds: list[ObjectKind] = []
        for_estimates: list[ObjectKind] = []
        in_use = {
            id(plugin.instance): plugin
            for (profile, name), plugin in self._plugins.items()
            if any(name in names for names in self.profiles[profile].chains.values())
        }
        try:
            for plugin in in_use.values():
                is_running = self._owners[id(plugin.instance)] > 0
                if "start_plugin" in plugin.implementations and not is_running:
                    run.call(plugin.link("start_plugin"), id)
                self._owners[id(plugin.instance)] += 1
                self._started.append(plugin)
                if "declare_fields" in plugin.implementations:
                    link = plugin.link("declare_fields")
                    own = run.call(link, lambda a: check_type(a, FieldNeeds), templates=templates)
                    needs |= own or FieldNeeds()
                    if own and own.template:
                        self.declaring_templates.add(plugin.name)
                if "declare_kinds" in plugin.implementations:
                    link = plugin.link("declare_kinds")
                    declared = run.call(link, _check_kinds, templates=templates) or []
                    kinds += declared
                    if plugin.implementations.keys() & ESTIMATING_HOOKS:
                        for_estimates += (each for each in declared if not each.in_members)
        except PluginError as error:
            self.close()
            raise ConfigError(str(error)) from error
        merged = merged_kinds(kinds)
        self.member_kinds = [each for each in merged if each.in_members]
        self.control_plane_kinds = [each for each in merged if not each.in_members]
        self.kinds_for_estimates, self.needs = merged_kinds(for_estimates), needs

    def close(self) -> None:
        """Close the started plugins, last first. One that fails does not stop the others."""
        while self._started:
            plugin = self._started.pop()
            self._owners -= Counter([id(plugin.instance)])
            is_shared = self._owners[id(plugin.instance)] > 0
            if "close_plugin" in plugin.implementations and not is_shared:
                try:
                    Run(self.default_profile).call(plugin.link("close_plugin"), id)
                except PluginError as error:
                    _log.warning("%s", error)

    def describe_plugins(self) -> list[PluginInfo]:
        """Every plugin that could be enabled, by name."""
        return [self._describe(self._sources[name]) for name in sorted(self._sources)]

    def _running(self) -> dict[tuple[str, str], _Plugin]:
        started = {id(each.instance) for each in self._started}
        return {key: each for key, each in self._plugins.items() if id(each.instance) in started}

    def _describe(self, source: PluginSource) -> PluginInfo:
        enabled_in = {
            profile.name: chains
            for profile in self.profiles.values()
            if (chains := tuple(c for c, names in profile.chains.items() if source.name in names))
        }
        built = [each.instance for each in self._plugins.values() if each.name == source.name]
        try:
            plugin = built[0] if built else self._load(source)
            if inspect.isroutine(plugin):
                plugin = build_plugin(source.name, plugin, {})
        except ConfigError as error:
            return PluginInfo(source.name, source.origin, source.version, (), {}, "", str(error))
        summary = (inspect.getdoc(plugin) or "").partition("\n")[0]
        chains = _chains_with(hooks_claimed(plugin))
        return PluginInfo(source.name, source.origin, source.version, chains, enabled_in, summary)

    def _build(self, config: ProfileConfig) -> Profile:
        for ref in config.plugin_config:
            self._plugin(config, self._known(ref))
        links: dict[str, list[Link]] = {}
        chains = {}
        for chain, spec in CHAINS.items():
            settings = self._order(config, chain)
            chains[chain] = tuple(settings)
            plugins = [self._plugin(config, name) for name in settings]
            enabled = config.chains.get(chain, ChainConfig()).enabled
            required = {ref.name for ref in enabled if ref.is_required}
            optional = {ref.name for ref in enabled if ref.is_optional}
            for hook in spec.hooks:
                links[hook] = [
                    attrs.evolve(
                        plugin.link(hook, settings[plugin.name]),
                        is_required=plugin.name in required,
                        is_optional=plugin.name in optional,
                        is_default=is_default(chain, plugin.name)
                        and self._sources[plugin.name].installed,
                    )
                    for plugin in plugins
                    if hook in plugin.implementations
                ]
        running = {name for names in chains.values() for name in names}
        self.warnings += (
            str(ref.fields.error("args", f"have no effect, since {ref.name} is not enabled"))
            for ref in config.plugin_config
            if ref.name not in running and ref.fields.child("args")
        )
        self._warn_of_built_ins_beside_subclasses(config, chains)
        only_defaults = all(link.is_default for hook in ESTIMATING_HOOKS for link in links[hook])
        return Profile(
            config.scheduler_name,
            links,
            chains,
            only_defaults,
            self._monitor,
            growth_cost=config.growth_cost,
        )

    def _warn_of_built_ins_beside_subclasses(
        self, config: ProfileConfig, chains: Mapping[str, tuple[str, ...]]
    ) -> None:
        for chain, names in chains.items():
            classes = {name: type(self._plugin(config, name).instance) for name in names}
            for own, base in itertools.product(names, CHAINS[chain].defaults):
                if classes.get(base) in classes[own].__mro__[1:]:
                    warning = (
                        f"{base} still runs beside its subclass {own}; to replace it, disable it "
                        f"in the configuration or with --plugins='*,-{base}'"
                    )
                    if warning not in self.warnings:
                        self.warnings.append(warning)

    def _order(self, config: ProfileConfig, chain: str) -> dict[str, int]:
        """A chain's plugins, each with its weight or priority: enabled ones, then defaults."""
        changes = config.chains.get(chain, ChainConfig())
        for ref in (*changes.enabled, *(ref for ref in changes.disabled if ref.name != "*")):
            self._check_chain(ref, config, chain)
        disabled = {ref.name for ref in changes.disabled}
        defaults = [
            *(
                name
                for name in (*self._unconfigured(), *self._indivisible(config))
                if chain in self._chains_of(config, name)
            ),
            *(name for name in CHAINS[chain].defaults if self._passes_its_gate(name)),
        ]
        configured = [ref.name for ref in changes.enabled]
        if "*" not in disabled:
            configured += [name for name in defaults if name not in disabled]
        names = self._switches.apply(chain, configured, lambda name: self._chains_of(config, name))
        if chain == "packer" and self._packing:
            names.insert(0, self._known_packer(config, self._packing))
        given = {ref.name: ref.setting for ref in changes.enabled if ref.setting is not None}
        return {name: given.get(name, default_setting(chain, name)) for name in names}

    def _passes_its_gate(self, name: str) -> bool:
        """A default plugin names its gate, if it has one, in its attribute ``feature_gate``."""
        if not self.gates.off or name not in self._sources:
            return True
        gate = getattr(self._load(self._sources[name]), "feature_gate", None)
        return gate is None or gate in self.gates

    def _unconfigured(self) -> list[str]:
        """Plugins given by file or as objects run everywhere, until a profile enables them."""
        enabled = {
            ref.name
            for profile in self._config.profiles
            for changes in profile.chains.values()
            for ref in changes.enabled
        }
        return [s.name for s in self._sources.values() if not s.installed and s.name not in enabled]

    def _indivisible(self, config: ProfileConfig) -> list[str]:
        """Enabled plugins that work only in all their chains, and so say ``joins_all_chains``."""
        enabled = (self._known(ref) for each in config.chains.values() for ref in each.enabled)
        return [
            name
            for name in enabled
            if getattr(self._load(self._sources[name]), "joins_all_chains", False)
        ]

    def _known(self, ref: PluginRef) -> str:
        if ref.name not in self._sources:
            problem = f"unknown plugin {brief(ref.name)}{suggest(ref.name, self._sources)}"
            raise ConfigError(str(ref.fields.error("name", problem)))
        return ref.name

    def _check_chain(self, ref: PluginRef, config: ProfileConfig, chain: str) -> None:
        chains = self._chains_of(config, self._known(ref))
        if chain not in chains:
            problem = (
                f"{ref.name} is not in the {chain} chain, but in: {', '.join(chains) or 'none'}"
            )
            raise ConfigError(str(ref.fields.error("name", problem)))

    def _known_packer(self, config: ProfileConfig, name: str) -> str:
        if name in self._sources and "packer" in self._chains_of(config, name):
            return name
        packers = [info.name for info in self.describe_plugins() if "packer" in info.chains]
        raise ConfigError(f"unknown packing {brief(name)}{suggest(name, packers)}")

    def _chains_of(self, config: ProfileConfig, name: str) -> tuple[str, ...]:
        loaded = self._load(self._sources[name])
        # A class needs no instance here, so one with required arguments can stay disabled.
        if inspect.isclass(loaded) and (chains := _chains_with(hooks_claimed(loaded))):
            return chains
        return _chains_with(self._plugin(config, name).implementations)

    def _plugin(self, config: ProfileConfig, name: str) -> _Plugin:
        key = (config.scheduler_name, name)
        if key not in self._plugins:
            if name not in self._sources:
                raise ConfigError(f"built-in plugin {name} is missing; reinstall karmada-sched")
            args: dict[str, Any] = {}
            for ref in config.plugin_config:
                if ref.name == name:
                    args |= ref.fields.child("args").raw
            running = self._inherited.pop(key, None)
            is_same = running is not None and running.args == args
            self._plugins[key] = running if running and is_same else self._new_plugin(name, args)
        return self._plugins[key]

    def _new_plugin(self, name: str, args: dict[str, Any]) -> _Plugin:
        factory = self._load(self._sources[name])
        instance = build_plugin(name, factory, args | self.gates.arguments_for(factory))
        return _Plugin(name, instance, self._validator.implementations(name, instance), args)

    def _load(self, source: PluginSource) -> Any:
        try:
            return call_plugin(source.name, "import", source.load)
        except PluginError as error:
            problem = f"plugin {source.name} from {source.origin} cannot be loaded"
            raise ConfigError(f"{problem}: {error.problem}") from error.__cause__
