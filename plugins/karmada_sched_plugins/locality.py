"""Keeping a workload where it is."""

from karmada_sched import Binding, ClusterColumns, IntArray, hookimpl


class ClusterLocality:
    """Scores the workload's current clusters 100."""

    @hookimpl
    def score_clusters(self, binding: Binding, clusters: ClusterColumns) -> IntArray:
        return clusters.spread(dict.fromkeys(binding.held, 100))
