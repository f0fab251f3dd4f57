"""For testing plugins: builders of manifests, a fleet to try them on, and a contract check."""

from karmada_sched.testing.builders import (
    binding,
    cluster,
    configuration,
    deployment,
    node,
    placement,
    pod,
    policy,
    priority_class,
    resource_quota,
    volcano_job,
)
from karmada_sched.testing.contracts import check_plugin
from karmada_sched.testing.fleet import Fleet

__all__ = [
    "Fleet",
    "binding",
    "check_plugin",
    "cluster",
    "configuration",
    "deployment",
    "node",
    "placement",
    "pod",
    "policy",
    "priority_class",
    "resource_quota",
    "volcano_job",
]
