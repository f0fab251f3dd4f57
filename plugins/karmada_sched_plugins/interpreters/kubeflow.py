"""Kubeflow's training jobs."""

from karmada_sched import Component, Manifest, ReplicaRequest, Workload, hookimpl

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
