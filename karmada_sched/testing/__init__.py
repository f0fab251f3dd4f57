"""For testing plugins: short builders of the manifests that `karmada_sched` takes."""

from karmada_sched.testing.builders import (
    binding,
    cluster,
    deployment,
    node,
    placement,
    pod,
    policy,
    resource_quota,
    volcano_job,
)

__all__ = [
    "binding",
    "cluster",
    "deployment",
    "node",
    "placement",
    "pod",
    "policy",
    "resource_quota",
    "volcano_job",
]
