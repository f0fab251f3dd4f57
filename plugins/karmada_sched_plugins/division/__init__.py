"""The assign plugins: one for each of Karmada's strategies."""

from karmada_sched_plugins.division.by_capacity import Aggregated, DynamicWeight
from karmada_sched_plugins.division.duplicated import Duplicated
from karmada_sched_plugins.division.static import StaticWeight

__all__ = ["Aggregated", "Duplicated", "DynamicWeight", "StaticWeight"]
