"""The SparkApplications of Kubeflow's Spark operator.

Its own fields win over ``sparkConf``, and add sidecars, init containers, tolerations and affinity.
``sparkConfigMap`` and ``batchSchedulerOptions.resources`` are unmodelled.
"""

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
from karmada_sched_plugins.interpreters.ended import CountsEndedJobs, has_ended
from karmada_sched_plugins.interpreters.pods import PodDraft, resources
from karmada_sched_plugins.interpreters.settings import Settings, memory_size
from karmada_sched_plugins.interpreters.spark_pods import ROLES, configure, executors

_GROUP = "sparkoperator.k8s.io"
_SETTING_OF_FIELD = {
    "cores": "spark.{}.cores",
    "coreRequest": "spark.kubernetes.{}.request.cores",
    "coreLimit": "spark.kubernetes.{}.limit.cores",
    "instances": "spark.{}.instances",
    "memory": "spark.{}.memory",
    "memoryOverhead": "spark.{}.memoryOverhead",
}


class Spark(CountsEndedJobs):
    """Reads Kubeflow's SparkApplications, with the memory overhead that Spark adds to each pod."""

    @hookimpl
    def interpret_workload(self, manifest: Manifest, for_estimate: bool) -> Workload | None:
        if manifest.group != _GROUP:
            return None
        if manifest.kind == "SparkApplication":
            own = {f"{_GROUP}/app-name": manifest.name}
            components = _components(manifest.child("spec"), manifest.labels | own)
            return Workload(components=components, pod_selector=LabelSelector.of(own))
        if manifest.kind == "ScheduledSparkApplication":
            labels = manifest.labels | {f"{_GROUP}/scheduled-app-name": manifest.name}
            run = manifest.at("spec.template")
            return Workload(components=_components(run, labels) if for_estimate else ())
        return None

    @hookimpl
    def count_running_pods(self, binding: Binding, status: Fields, placed: int) -> int | None:
        if (binding.resource.group, binding.resource.kind) != (_GROUP, "SparkApplication"):
            return None
        state = status.child("applicationState").text("state")
        if has_ended(binding, status):
            return placed
        states = status.text_map("executorState").values()
        return (state == "RUNNING") + sum(each in ("RUNNING", "COMPLETED") for each in states)


def _components(spec: Fields, labels: dict[str, str]) -> list[Component]:
    conf = _configuration(spec)
    count = executors(conf, conf.text("spark.kubernetes.driver.master"), default=1)
    return [
        Component("driver", 1, _request(spec, conf, "driver", labels)),
        Component("executor", count, _request(spec, conf, "executor", labels)),
    ]


def _configuration(spec: Fields) -> Settings:
    """``sparkConf``, in which the spec's own fields win."""
    conf = Settings(spec, "sparkConf")
    conf.override("spark.kubernetes.memoryOverheadFactor", spec, "memoryOverheadFactor")
    conf.override("spark.kubernetes.driver.master", spec.child("driver"), "kubernetesMaster")
    for role in ROLES:
        for field, setting in _SETTING_OF_FIELD.items():
            conf.override(setting.format(role), spec.child(role), field)
        for volume in filter(_is_local_claim, _volumes(spec, spec.child(role))):
            of_volume = f"volumes.persistentVolumeClaim.{volume.text('name')}"
            setting = f"spark.kubernetes.{role}.{of_volume}.options.claimName"
            conf.override(setting, volume.child("persistentVolumeClaim"), "claimName")
    for label in spec.text_map("nodeSelector"):
        conf.override(f"spark.kubernetes.node.selector.{label}", spec.child("nodeSelector"), label)
    if (dynamic := spec.child("dynamicAllocation")).flag("enabled"):
        for field in ("enabled", "initialExecutors", "minExecutors"):
            conf.override(f"spark.dynamicAllocation.{field}", dynamic, field)
    return conf


def _request(spec: Fields, conf: Settings, name: str, labels: dict[str, str]) -> ReplicaRequest:
    role = spec.child(name)
    pod = PodDraft(role)
    main = configure(pod, conf, name, spec.text("type"), f"spark-kubernetes-{name}")
    pod.label(labels | role.text_map("labels") | {f"{_GROUP}/launched-by-spark-operator": "true"})
    pod.annotate(role.text_map("annotations"))
    pod.select_nodes(role.text_map("nodeSelector"))
    pod.replace(
        affinity=dict(role.child("affinity").raw),
        hostNetwork=role.flag("hostNetwork"),
        priorityClassName=role.text("priorityClassName"),
        schedulerName=spec.text("batchScheduler") or role.text("schedulerName"),
    )
    pod.append("tolerations", [each.raw for each in role.children("tolerations")])
    _add_new(pod, "containers", role.children("sidecars"))
    _add_new(pod, "initContainers", role.children("initContainers"))
    pod.append("volumes", [each.raw for each in _volumes(spec, role) if not _is_local_claim(each)])
    ports = {port.text("name"): port.count("containerPort", 0) for port in role.children("ports")}
    pod.open_ports(main, ports)
    if limit := memory_size(role, "memoryLimit"):
        pod.patch_container(main, resources({}, {"memory": limit}))
    gpu = role.child("gpu")
    if gpu.text("name") and (count := gpu.quantity("quantity")):
        pod.patch_container(main, resources({gpu.text("name"): count}))
    if spec.child("batchSchedulerOptions").child("resources"):
        pod.constrain("the gang's minimum resources")
    if spec.text("sparkConfigMap"):
        pod.constrain("Spark's configuration files")
    return pod.request()


def _volumes(spec: Fields, role: Fields) -> list[Fields]:
    mounted = {mount.text("name") for mount in role.children("volumeMounts")}
    return [each for each in spec.children("volumes") if each.text("name") in mounted]


def _is_local_claim(volume: Fields) -> bool:
    """The operator hands these to Spark as settings, so that ``OnDemand`` works in them."""
    return volume.text("name").startswith("spark-local-dir-") and "persistentVolumeClaim" in volume


def _add_new(pod: PodDraft, key: str, containers: list[Fields]) -> None:
    present = {each.text("name") for each in pod.spec.children(key)}
    pod.add_containers(
        key, [each for each in containers if each.text("name") not in present - {""}]
    )
