"""Karmada's feature gates. Here they are all on unless they are turned off."""

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType

import attrs

from karmada_sched.errors import ConfigError, brief, suggest

_ALPHA = (
    "FederatedQuotaEnforcement",
    "LoggingAlphaOptions",
    "MultiClusterService",
    "MultiplePodTemplatesScheduling",
    "PolicyPreemption",
    "ResourceQuotaEstimate",
    "SchedulingOvercommitProtection",
    "StatefulFailoverInjection",
    "WorkloadAffinity",
)
_BETA = (
    "ContextualLogging",
    "ControllerPriorityQueue",
    "CustomizedClusterResourceModeling",
    "Failover",
    "GracefulEviction",
    "LoggingBetaOptions",
    "PriorityBasedScheduling",
    "PropagateDeps",
)
_GROUPS: Mapping[str, tuple[str, ...]] = MappingProxyType({"AllAlpha": _ALPHA, "AllBeta": _BETA})
_GATED_PLUGINS: Mapping[str, tuple[str, ...]] = MappingProxyType(
    {
        "WorkloadAffinity": ("WorkloadAffinity", "WorkloadAntiAffinity"),
        "FederatedQuotaEnforcement": ("FederatedResourceQuota",),
        "ResourceQuotaEstimate": ("ResourceQuotaEstimator",),
    }
)


@attrs.frozen
class Gates:
    """Which gates are off."""

    off: frozenset[str] = frozenset()

    @classmethod
    def of(cls, settings: Mapping[str, bool] | str) -> Gates:
        """From values by name, or from Karmada's ``Name=bool,...``."""
        if isinstance(settings, str):
            settings = dict(map(_read_setting, filter(str.strip, settings.split(","))))
        known = (*_ALPHA, *_BETA, *_GROUPS)
        for name in settings:
            if name not in known:
                raise ConfigError(f"unknown feature gate {brief(name)}{suggest(name, known)}")
        values = {
            gate: settings.get(gate, settings.get(group, True))
            for group, gates in _GROUPS.items()
            for gate in gates
        }
        return cls(frozenset(gate for gate, on in values.items() if not on))

    def __contains__(self, gate: str) -> bool:
        return gate not in self.off

    @property
    def disabled_plugins(self) -> set[str]:
        """The built-in plugins that belong to gates that are off."""
        return {plugin for gate in self.off for plugin in _GATED_PLUGINS.get(gate, ())}

    def args_for(self, plugin: str) -> dict[str, object]:
        """The arguments that gates force on a built-in plugin."""
        if plugin == "General" and "CustomizedClusterResourceModeling" not in self:
            return {"resourceModels": False}
        return {}


def _read_setting(text: str) -> tuple[str, bool]:
    name, _, value = (part.strip() for part in text.partition("="))
    if value.lower() not in ("true", "t", "1", "false", "f", "0"):
        raise ConfigError(f"feature gate {brief(name)} needs =true or =false")
    return name, value.lower() in ("true", "t", "1")
