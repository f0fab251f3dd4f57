"""KubeRay's clusters, jobs and services.

There is one head. Each group has its ``replicas``, within its minimum and maximum, times
``numOfHosts``, and none if it is suspended. KubeRay adds the autoscaler, the history collector and
init containers. A job's submitter is a pod in ``K8sJobMode``, a container of the head in
``SidecarMode``, and otherwise absent. A RayJob with a ``clusterSelector`` runs on a cluster that
exists, so only ``estimate`` counts its submitter.
"""

import attrs

from karmada_sched import (
    Binding,
    Component,
    Fields,
    LabelSelector,
    Manifest,
    Warn,
    Workload,
    hookimpl,
)
from karmada_sched_plugins.interpreters.deadlines import of_ray_job
from karmada_sched_plugins.interpreters.ended import CountsEndedJobs, has_condition, has_ended
from karmada_sched_plugins.interpreters.kubernetes import SIDE_BY_SIDE
from karmada_sched_plugins.interpreters.pods import (
    NETWORK_TOPOLOGY,
    Json,
    PodDraft,
    asks_for_network_topology,
    resources,
)

_SUBMISSION_MODES = ("K8sJobMode", "HTTPMode", "InteractiveMode", "SidecarMode")
_AUTOSCALER = resources({"cpu": "500m", "memory": "512Mi"})
_COLLECTOR = resources({"cpu": "50m", "memory": "64Mi"}, {"cpu": "200m", "memory": "256Mi"})
_SUBMITTER = {"name": "ray-job-submitter"} | resources(
    {"cpu": "500m", "memory": "200Mi"}, {"cpu": "1", "memory": "1Gi"}
)
_WAIT_FOR_HEAD = {"name": "wait-gcs-ready"} | resources({"cpu": "200m", "memory": "256Mi"})
_WAIT_FOR_TLS = {"name": "wait-for-tls-ip-san"} | resources({"cpu": "50m", "memory": "64Mi"})


class Ray(CountsEndedJobs):
    """Reads RayClusters, RayJobs, RayCronJobs and RayServices."""

    @hookimpl
    def interpret_workload(
        self, manifest: Manifest, for_estimate: bool, warn: Warn
    ) -> Workload | None:
        # Only a RayCluster has a selector. The others name theirs at random, and no other label
        # ties the pods to them.
        selector = rollout = None
        match manifest.group, manifest.kind:
            case "ray.io", "RayCluster":
                own = {"ray.io/cluster": manifest.name}
                components, selector = _cluster(manifest.child("spec"), own), LabelSelector.of(own)
            case "ray.io", "RayJob":
                spec = manifest.child("spec")
                if spec.child("clusterSelector") and not for_estimate:
                    warn("it runs on an existing RayCluster, and its submitter pod is not counted")
                    return Workload()
                components = _job(spec)
            case "ray.io", "RayCronJob":
                components = _job(manifest.at("spec.jobTemplate")) if for_estimate else []
            case "ray.io", "RayService":
                components = _cluster(manifest.at("spec.rayClusterConfig"), {})
                # An upgrade starts a second cluster. An incremental one may need less than that.
                if manifest.at("spec.upgradeStrategy").text("type") != "None":
                    rollout = SIDE_BY_SIDE
            case _:
                return None
        if asks_for_network_topology(manifest.at("metadata.labels")):
            components = [_in_one_network(each) for each in components]
        seconds = of_ray_job(manifest.child("spec"))
        return Workload(
            components=components, pod_selector=selector, deadline_seconds=seconds, rollout=rollout
        )

    @hookimpl
    def count_running_pods(self, binding: Binding, status: Fields, placed: int) -> int | None:
        match binding.resource.group, binding.resource.kind:
            case "ray.io", "RayCluster":
                return _running(status)
            case "ray.io", "RayJob":
                if has_ended(binding, status):
                    return placed
                names = [each.name for each in binding.workload.components]
                submitted = _SUBMITTER["name"] in names and status.text("jobStatus") != ""
                return _running(status.child("rayClusterStatus")) + submitted
            case "ray.io", "RayService":
                # An upgrade starts a second cluster, and the pods of the first are not its pods.
                service = status.child("pendingServiceStatus")
                if not service.text("rayClusterName"):
                    service = status.child("activeServiceStatus")
                return _running(service.child("rayClusterStatus"))
        return None


def _in_one_network(component: Component) -> Component:
    constraints = component.request.constraints | {NETWORK_TOPOLOGY}
    return attrs.evolve(component, request=attrs.evolve(component.request, constraints=constraints))


def _running(cluster: Fields) -> int:
    workers = max(
        cluster.count("readyWorkerReplicas", 0), cluster.count("availableWorkerReplicas", 0)
    )
    head = workers > 0 or cluster.text("state") == "ready" or has_condition(cluster, "HeadPodReady")
    return head + workers


def _job(spec: Fields) -> list[Component]:
    mode = spec.choice("submissionMode", _SUBMISSION_MODES, "K8sJobMode")
    components = []
    if not spec.child("clusterSelector"):
        if not (cluster := spec.child("rayClusterSpec")):
            return []
        components = _cluster(cluster, {}, submitter_in_head=mode == "SidecarMode")
    if mode == "K8sJobMode":
        pod = PodDraft(spec, "submitterPodTemplate")
        if not pod.template:
            pod.append("containers", [_SUBMITTER])
        components.append(Component(_SUBMITTER["name"], 1, pod.request()))
    return components


def _cluster(
    cluster: Fields, labels: dict[str, str], *, submitter_in_head: bool = False
) -> list[Component]:
    if not cluster:
        return []
    head = _node(cluster, cluster.child("headGroupSpec"), "head", "headgroup", labels)
    if cluster.flag("enableInTreeAutoscaling"):
        _add_sidecar(head, "autoscaler", cluster.child("autoscalerOptions"), _AUTOSCALER)
    if submitter_in_head:
        head.append("containers", [_SUBMITTER])
    if cluster.child("gcsFaultToleranceOptions").text("backend") == "rocksdb":
        _mount_store(head, cluster.at("gcsFaultToleranceOptions.storage"), labels)
    components = [Component("ray-head", 1, head.request())]
    for number, group in enumerate(cluster.children("workerGroupSpecs"), 1):
        name = group.text("groupName", f"worker-{number}")
        worker = _node(cluster, group, "worker", name, labels)
        worker.append("initContainers", [_WAIT_FOR_HEAD])
        components.append(Component(name, _pods(group), worker.request()))
    return components


def _mount_store(head: PodDraft, storage: Fields, labels: dict[str, str]) -> None:
    """The volume of the head's embedded store."""
    if name := storage.text("claimName"):
        head.mount_claim(name)
        return
    spec = {
        "accessModes": list(storage.texts("accessModes") or ["ReadWriteOnce"]),
        "resources": {"requests": {"storage": str(storage.quantity("size") or "1Gi")}},
        "storageClassName": storage.raw.get("storageClassName"),
    }
    if cluster := labels.get("ray.io/cluster"):
        head.mount_shared_claim(f"{cluster}-gcs-pvc", Fields({"spec": spec}))
    else:
        head.mount_own_claim(Fields({"spec": spec}))


def _node(cluster: Fields, group: Fields, role: str, name: str, labels: dict[str, str]) -> PodDraft:
    pod = PodDraft(group)
    own = {"ray.io/is-ray-node": "yes", "ray.io/node-type": role, "ray.io/group": name}
    pod.label(group.text_map("labels") | own | labels)
    pod.open_ports(pod.first_container(), {"metrics": 8080})
    if cluster.child("tlsOptions").flag("enabled"):
        pod.append("initContainers", [_WAIT_FOR_TLS])
    if "collectorOptions" in (history := cluster.child("historyServerOptions")):
        _add_sidecar(pod, "collector", history.child("collectorOptions"), _COLLECTOR)
    return pod


def _add_sidecar(pod: PodDraft, name: str, options: Fields, usual: Json) -> None:
    """Stated resources replace all the usual ones, even if they are empty."""
    pod.size_container(pod.container(name), options if "resources" in options else Fields(usual))


def _pods(group: Fields) -> int:
    if group.flag("suspend"):
        return 0
    replicas = max(group.count("replicas", 0), group.count("minReplicas", 0))
    return min(replicas, group.count("maxReplicas", replicas)) * (group.count("numOfHosts", 1) or 1)
