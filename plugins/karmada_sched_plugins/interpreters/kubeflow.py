"""The jobs of Kubeflow's training operator and MPI operator.

Each role counts its ``replicas``, and an autoscaled PyTorchJob at least ``minReplicas``. The
operator's ports and init containers are added. Unmodelled are ``minResources`` and, in a binding, a
PyTorch worker's init container that is larger than the worker.
"""

import attrs

from karmada_sched import (
    Binding,
    Component,
    Fields,
    LabelSelector,
    Manifest,
    ReplicaRequest,
    Workload,
    hookimpl,
)
from karmada_sched_plugins.interpreters.deadlines import active_deadline
from karmada_sched_plugins.interpreters.ended import CountsEndedJobs, has_ended
from karmada_sched_plugins.interpreters.pods import PodDraft, resources


@attrs.frozen
class _Framework:
    roles_key: str
    container: str = ""
    ports: dict[str, int] = attrs.field(factory=dict)
    """Those that the operator opens in that container."""


_FRAMEWORKS = {
    "PyTorchJob": _Framework("pytorchReplicaSpecs", "pytorch", {"pytorchjob-port": 23456}),
    "TFJob": _Framework("tfReplicaSpecs", "tensorflow", {"tfjob-port": 2222}),
    "XGBoostJob": _Framework("xgbReplicaSpecs", "xgboost", {"xgboostjob-port": 9999}),
    "PaddleJob": _Framework("paddleReplicaSpecs", "paddle", {"master": 36543}),
    "JAXJob": _Framework("jaxReplicaSpecs", "jax", {"jaxjob-port": 6666}),
    "MPIJob": _Framework("mpiReplicaSpecs"),
}
_LABEL = "training.kubeflow.org/"
_DELIVER_KUBECTL = {"name": "kubectl-delivery"} | resources(
    {"cpu": "100m", "memory": "512Mi", "ephemeral-storage": "5Gi"}
)
_WAIT_FOR_MASTER = {"name": "init-pytorch"} | resources(
    {"cpu": "50m", "memory": "10Mi"}, {"cpu": "100m", "memory": "20Mi"}
)


class Kubeflow(CountsEndedJobs):
    """Reads PyTorch, TensorFlow, XGBoost, Paddle, JAX and MPI jobs."""

    @hookimpl
    def interpret_workload(self, manifest: Manifest, for_estimate: bool) -> Workload | None:
        if manifest.group != "kubeflow.org" or manifest.kind not in _FRAMEWORKS:
            return None
        roles = manifest.child("spec").child(_FRAMEWORKS[manifest.kind].roles_key)
        components = [
            Component(
                name if manifest.kind == "MPIJob" else name.lower(),
                _replicas(manifest, roles, name),
                _request(manifest, roles, name, for_estimate=for_estimate),
            )
            for name in roles.raw
            if name in roles
        ]
        return Workload(
            components=components,
            pod_selector=LabelSelector.of(_labels(manifest)),
            deadline_seconds=active_deadline(manifest.at("spec.runPolicy")),
        )

    @hookimpl
    def count_running_pods(self, binding: Binding, status: Fields, placed: int) -> int | None:
        if binding.resource.group != "kubeflow.org" or binding.resource.kind not in _FRAMEWORKS:
            return None
        if has_ended(binding, status):
            return placed
        roles = status.child("replicaStatuses")
        return sum(
            roles.child(name).count(key, 0) for name in roles.raw for key in ("active", "succeeded")
        )


def _is_of_mpi_operator(manifest: Manifest) -> bool:
    """Version 1 of MPIJob belongs to the training operator, like the other kinds."""
    return manifest.kind == "MPIJob" and manifest.api_version != "kubeflow.org/v1"


def _labels(manifest: Manifest) -> dict[str, str]:
    controller = f"{manifest.kind.lower()}-controller"
    operator = "mpi-operator" if _is_of_mpi_operator(manifest) else controller
    return {f"{_LABEL}job-name": manifest.name, f"{_LABEL}operator-name": operator}


def _replicas(manifest: Manifest, roles: Fields, name: str) -> int:
    is_worker = name.lower() == "worker"
    usual = 0 if manifest.kind == "MPIJob" and is_worker else 1
    replicas = roles.child(name).count("replicas", usual)
    elastic = manifest.at("spec.elasticPolicy")
    if is_worker and elastic.children("metrics"):  # an autoscaler then keeps up the minimum
        return max(replicas, elastic.count("minReplicas", elastic.count("maxReplicas", 0)))
    return replicas


def _request(manifest: Manifest, roles: Fields, name: str, *, for_estimate: bool) -> ReplicaRequest:
    framework, role = _FRAMEWORKS[manifest.kind], name.lower()
    pod = PodDraft(roles.child(name))
    role_label = "job-role" if _is_of_mpi_operator(manifest) else "replica-type"
    pod.label(_labels(manifest) | {_LABEL + role_label: role})
    if framework.ports:
        pod.open_ports(pod.container(framework.container, or_first=True), framework.ports)
    if manifest.at("spec.runPolicy.schedulingPolicy.minResources"):
        pod.constrain("the gang's minimum resources")
    if manifest.kind == "MPIJob" and role == "launcher" and not _is_of_mpi_operator(manifest):
        pod.append("initContainers", [_DELIVER_KUBECTL])
    has_master = "master" in map(str.lower, roles.raw)
    if manifest.kind != "PyTorchJob" or role != "worker" or not has_master:
        return pod.request()
    as_written = pod.request()
    pod.append("initContainers", [_WAIT_FOR_MASTER])
    request = pod.request()
    if for_estimate or request.quantities == as_written.quantities:
        return request
    # A binding keeps Karmada's size, which leaves this small container out.
    constraints = as_written.constraints | {"PyTorch's init container"}
    return attrs.evolve(as_written, constraints=constraints)
