"""Decisions in words, for terminals, conditions and events alike."""

from collections.abc import Sequence

from karmada_sched.errors import counted
from karmada_sched.model.binding import Target
from karmada_sched.model.quantity import INT32_MAX
from karmada_sched.pipeline.estimates import ClusterEstimate
from karmada_sched.pipeline.evidence import ClusterReport


def describe_share(target: Target) -> str:
    """What one cluster gets: ``3``, ``head=1 worker=4``, or nothing for a plain copy."""
    sizes = " ".join(f"{name}={replicas}" for name, replicas in target.components.items())
    return sizes or str(target.replicas or "")


def describe_targets(targets: Sequence[Target]) -> str:
    """For example ``east (3), west (2)``."""
    parts = [f"{t.name} ({share})" if (share := describe_share(t)) else t.name for t in targets]
    return ", ".join(parts) or "no cluster"


def describe_count(estimate: ClusterEstimate) -> str:
    """For example ``1 set``, or ``0 replicas (+4 by growing)``."""
    count = counted(estimate.count, estimate.unit.removesuffix("s"))
    if estimate.count == INT32_MAX:
        count = f"unlimited {estimate.unit}"
    return count + (f" (+{estimate.growth} by growing)" if estimate.growth else "")


def describe_limited_by(estimate: ClusterEstimate) -> str:
    """What limits a count, and which estimators have failed."""
    return "; ".join(filter(None, (estimate.limited_by, *estimate.failures)))


def describe_refusals(report: ClusterReport) -> str:
    """Who refused a cluster, and why."""
    return "; ".join(f"{plugin}: {why}" if plugin else why for plugin, why in report.refused_by)


def describe_limits(report: ClusterReport) -> str:
    """What limits a cluster, which estimators failed for it, and what its estimate leaves out."""
    if report.estimate is None:
        return ""
    parts = [describe_limited_by(report.estimate)]
    if unmodelled := report.estimate.unmodelled:
        parts.append(f"not modelled: {', '.join(unmodelled)}")
    if missing := report.missing:
        parts.append(
            "its added pods fit"
            if missing.count
            else f"its added pods do not fit ({missing.limited_by})"
        )
    return "; ".join(part for part in parts if part)


def describe_why(report: ClusterReport) -> str:
    """The last column of an explanation: what refused or limits a cluster, and what it holds."""
    parts = [describe_refusals(report) or describe_limits(report)]
    if report.held:
        parts.append(f"holds {report.held}")
    if report.tier:
        parts.append(f"overflow tier {report.tier}")
    return "; ".join(filter(None, parts))


def describe_scores(report: ClusterReport) -> str:
    """For example ``100 (ClusterLocality 100)``."""
    each = ", ".join(f"{plugin} {score}" for plugin, score in report.scores.items())
    return f"{report.score} ({each})" if each else str(report.score)


def describe_cluster(report: ClusterReport, *, scores: bool = True) -> str:
    """Everything that was found about a cluster, on one line."""
    if report.refused_by:
        return f"refused, {describe_refusals(report)}"
    parts = []
    if report.target:
        parts.append(f"gets {describe_share(report.target) or 'a copy'}")
    if estimate := report.estimate:
        source = f" by {estimate.estimator}" if estimate.estimator else ""
        limits = describe_limits(report)
        parts.append(
            f"room for {describe_count(estimate)}{source}{f' ({limits})' if limits else ''}"
        )
    if report.held:
        parts.append(f"holds {report.held}")
    if scores:
        parts.append(f"score {describe_scores(report)}")
    return ", ".join(parts) or "eligible"
