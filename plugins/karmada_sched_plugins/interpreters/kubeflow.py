"""Kubeflow's training jobs."""

from karmada_sched import Binding, Component, Fields, Manifest, ReplicaRequest, Workload, hookimpl
from karmada_sched_plugins.interpreters.kubernetes import has_condition

_ROLES_KEY = {
    "PyTorchJob": "pytorchReplicaSpecs",
    "TFJob": "tfReplicaSpecs",
    "XGBoostJob": "xgbReplicaSpecs",
    "PaddleJob": "paddleReplicaSpecs",
    "JAXJob": "jaxReplicaSpecs",
    "MPIJob": "mpiReplicaSpecs",
}


class Kubeflow:
    """Reads PyTorch, TensorFlow, XGBoost, Paddle, JAX and MPI jobs."""

    @hookimpl
    def interpret_workload(self, manifest: Manifest) -> Workload | None:
        if manifest.group != "kubeflow.org" or manifest.kind not in _ROLES_KEY:
            return None
        roles, is_mpi = (
            manifest.child("spec").child(_ROLES_KEY[manifest.kind]),
            manifest.kind == "MPIJob",
        )
        return Workload(
            components=[
                Component(
                    name if is_mpi else name.lower(),
                    roles.child(name).count("replicas", 0 if is_mpi and name == "Worker" else 1),
                    ReplicaRequest.from_template(roles.child(name).child("template")),
                )
                for name in roles.raw
                if name in roles
            ]
        )

    @hookimpl
    def count_running_pods(self, binding: Binding, status: Fields, placed: int) -> int | None:
        if binding.resource.group != "kubeflow.org" or binding.resource.kind not in _ROLES_KEY:
            return None
        if has_condition(status, "Succeeded", "Failed"):
            return placed
        roles = status.child("replicaStatuses")
        return sum(
            roles.child(name).count(key, 0) for name in roles.raw for key in ("active", "succeeded")
        )
