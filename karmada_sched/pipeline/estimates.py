"""The estimator chain's answers for some clusters."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence

import attrs
import numpy as np

from karmada_sched.errors import PluginError
from karmada_sched.framework.calls import call_plugin
from karmada_sched.framework.checks import check_count
from karmada_sched.framework.profile import Timing
from karmada_sched.model.answers import Estimate
from karmada_sched.model.binding import Binding, ObjectReference
from karmada_sched.model.cluster_columns import ClusterColumns
from karmada_sched.model.columns import BoolArray, IntArray
from karmada_sched.model.gist import gist_of, join_reasons, with_gist
from karmada_sched.model.workload import Unit

NO_ANSWER = "no estimator has an answer"


@attrs.frozen
class ClusterEstimate:
    """How much of a workload fits on one cluster, and who says so."""

    workload: ObjectReference
    cluster: str
    unit: Unit
    count: int
    estimator: str
    """The plugin whose answer counts; empty if none had one."""
    limited_by: str
    growth: int = 0
    """How many more fit once the cluster has grown."""
    upper_bound: int | None = None
    """A count that no packing can beat, where the packer gives one."""
    failures: tuple[str, ...] = ()
    """Estimators that failed for this cluster, each with the cause."""
    unmodelled: tuple[str, ...] = ()
    """The pod template's constraints that the count leaves out, so that fewer may fit."""
    timings: Sequence[Timing] = attrs.field(default=(), eq=False, repr=False)
    """Each call of a plugin for this workload, on all the clusters together."""
    wanted: int = attrs.field(default=1, kw_only=True)
    """How many the workload asks for in all: its replicas, or one set."""
    gist: str = attrs.field(default="", kw_only=True, eq=False, repr=False)
    """`limited_by` without its figures."""

    def to_json(self) -> dict[str, object]:
        """An entry of ``karmada-sched estimate -o json``."""
        return {
            "workload": str(self.workload),
            "kind": self.workload.kind,
            "cluster": self.cluster,
            "unit": self.unit,
            "count": self.count,
            "wanted": self.wanted,
            "estimator": self.estimator,
            "limitedBy": self.limited_by,
            "growth": self.growth,
            "upperBound": self.upper_bound,
            "failures": list(self.failures),
            "unmodelled": list(self.unmodelled),
        }


@attrs.frozen
class Origin:
    """The plugin behind some answers, and how to get its details for one cluster."""

    plugin: str
    details: Callable[[str], Estimate]


class Estimates:
    """Counts as columns. The reasons are put into words only when they are asked for."""

    def __init__(self, clusters: ClusterColumns) -> None:
        self.clusters = clusters
        self.counts: IntArray = np.zeros(len(clusters), dtype=np.int64)
        self.growth: IntArray = np.zeros(len(clusters), dtype=np.int64)
        self.reserved: IntArray = np.zeros(len(clusters), dtype=np.int64)
        """What the pipeline took off an estimator's answer."""
        self.answered: BoolArray = np.zeros(len(clusters), dtype=bool)
        self.origins = np.empty(len(clusters), dtype=object)
        self.failures: dict[str, list[str]] = {}
        self.may_recover_unseen = False
        """Whether a failure or a limit can end without an event. A followed member's cannot."""
        self.follows_clock = False
        """Whether a limit that has lowered them may rise with the time alone."""
        self.unseen: Collection[str] = ()
        """The clusters whose nodes should be known and are not. Their counts are only guesses."""
        self.constraints: frozenset[str] = frozenset()
        """Those of the demand."""
        self._constraints_on: dict[str, frozenset[str]] = {}
        """For the clusters that were asked about another demand."""
        self.timings: Sequence[Timing] = ()

    def take_in(self, rows: IntArray, part: Estimates) -> None:
        """Take all that is known of the clusters at `rows`, which were asked on their own."""
        self.adopt(rows, part, np.arange(len(rows)))
        self.adopt_failures(part)
        self.unseen, self.timings = {*self.unseen, *part.unseen}, part.timings
        self.constraints |= part.constraints
        self._constraints_on |= dict.fromkeys(part.clusters.names, part.constraints)

    def adopt(self, rows: IntArray, other: Estimates, other_rows: IntArray) -> None:
        """Take the answers at `other_rows` of `other` for the clusters at `rows`."""
        self.counts[rows] = other.counts[other_rows]
        self.growth[rows] = other.growth[other_rows]
        self.reserved[rows] = other.reserved[other_rows]
        self.answered[rows] = other.answered[other_rows]
        self.origins[rows] = other.origins[other_rows]

    def adopt_failures(self, other: Estimates) -> None:
        """Keep the failures of `other` as well."""
        self.may_recover_unseen |= other.may_recover_unseen
        self.follows_clock |= other.follows_clock
        for cluster, failures in other.failures.items():
            self.failures.setdefault(cluster, []).extend(failures)

    def close(self, reasons: Mapping[str, str]) -> None:
        """Count no room on these clusters, each for its reason."""
        rows = self.clusters.named(reasons)
        self.counts[rows] = self.growth[rows] = self.reserved[rows] = 0
        totals = {
            self.clusters.names[row]: self.at(row).total for row in np.flatnonzero(rows).tolist()
        }
        self.origins[rows] = Origin("", lambda name: Estimate(0, reasons[name], total=totals[name]))
        self.answered[rows] = True

    def at(self, row: int) -> Estimate:
        """One cluster's answer, net of reservations."""
        if not self.answered[row]:
            return Estimate(0, NO_ANSWER, honours_reservations=True)
        details = self._details(row)
        return Estimate(
            int(self.counts[row]),
            lambda: self._limited_by(row),
            int(self.growth[row]),
            honours_reservations=True,
            upper_bound=details.upper_bound,
            modelled=details.modelled,
            total=details.total,
            with_data=details.with_data,
            nodes_within=details.nodes_within,
        )

    def with_data(self) -> IntArray:
        """`Estimate.with_data` as a column. Only a demand with constraints is asked for it."""
        column = np.zeros(len(self.clusters), dtype=np.int64)
        for row in np.flatnonzero(self.counts).tolist() if self.constraints else ():
            column[row] = check_count(self._details(row).with_data)
        return column

    def unmodelled(self, row: int) -> tuple[str, ...]:
        """The demand's constraints that one cluster's answer leaves out."""
        if not self.constraints or not self.answered[row]:
            return ()
        asked = self._constraints_on.get(self.clusters.names[row], self.constraints)
        return tuple(sorted(asked.difference(self._details(row).modelled)))

    def report(self, row: int, binding: Binding) -> ClusterEstimate:
        """One cluster's answer, for users."""
        name, estimate = self.clusters.names[row], self.at(row)
        limited_by = estimate.limited_by
        return ClusterEstimate(
            binding.resource,
            name,
            "sets" if binding.workload.components else "replicas",
            estimate.count,
            self.origins[row].plugin if self.answered[row] else "",
            str(limited_by),
            estimate.growth,
            estimate.upper_bound,
            tuple(self.failures.get(name, ())),
            self.unmodelled(row),
            self.timings,
            wanted=1 if binding.workload.components else binding.workload.on(name).replicas,
            gist=gist_of(limited_by),
        )

    def _details(self, row: int) -> Estimate:
        origin: Origin = self.origins[row]
        return origin.details(self.clusters.names[row])

    def _limited_by(self, row: int) -> str:
        plugin = self.origins[row].plugin
        details = self._details(row)
        try:
            text = call_plugin(plugin, "why", lambda: _as_text(details.limited_by), details.why)
        except PluginError as error:  # the decision stands, whatever becomes of its explanation
            text = f"{plugin} could not say: {error.problem}"
        reserved = f"{self.reserved[row]} reserved" if self.reserved[row] else ""
        return join_reasons([text, with_gist(reserved, "room is reserved")])


def _as_text(reason: object) -> str:
    """A plugin may give anything. `str` would drop a gist."""
    return reason if isinstance(reason, str) else str(reason)
