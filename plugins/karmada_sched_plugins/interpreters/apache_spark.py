"""The SparkApplications and SparkClusters of Apache's own Spark operator.

A SparkCluster has one master and ``initWorkers``, raised to ``minWorkers`` if it autoscales. Their
sizes come from its templates.
"""

from karmada_sched import Binding, Component, Fields, LabelSelector, Manifest, Workload, hookimpl
from karmada_sched_plugins.interpreters.ended import CountsEndedJobs, has_ended
from karmada_sched_plugins.interpreters.pods import PodDraft
from karmada_sched_plugins.interpreters.settings import Settings
from karmada_sched_plugins.interpreters.spark_pods import configure, executors

_GROUP = "spark.apache.org"
_DRIVER_RUNS = (
    "DriverStarted",
    "DriverReady",
    "InitializedBelowThresholdExecutors",
    "RunningHealthy",
    "RunningWithPartialCapacity",
    "RunningWithBelowThresholdExecutors",
)


class ApacheSpark(CountsEndedJobs):
    """Reads the SparkApplications and SparkClusters of Apache's Spark operator."""

    @hookimpl
    def interpret_workload(self, manifest: Manifest) -> Workload | None:
        if (manifest.group, manifest.kind) == (_GROUP, "SparkApplication"):
            return _application(manifest.child("spec"), manifest.name)
        if (manifest.group, manifest.kind) == (_GROUP, "SparkCluster"):
            return _cluster(manifest.child("spec"), manifest.name)
        return None

    @hookimpl
    def count_running_pods(self, binding: Binding, status: Fields, placed: int) -> int | None:
        kind = binding.resource.kind
        if binding.resource.group != _GROUP or kind not in ("SparkApplication", "SparkCluster"):
            return None
        state = status.child("currentState").text("currentStateSummary")
        if has_ended(binding, status):
            return placed
        # "Healthy" says nothing of executors unless a minimum is set, and nothing at all of a
        # cluster's pods.
        return int(kind == "SparkApplication" and state in _DRIVER_RUNS)


def _application(spec: Fields, name: str) -> Workload:
    conf = Settings(spec, "sparkConf")
    own = {"spark.operator/spark-app-name": name}
    master = conf.text(conf.first("spark.kubernetes.driver.master", "spark.master"))
    components = []
    for role, count in {"driver": 1, "executor": executors(conf, master, default=2)}.items():
        pod = PodDraft(spec.child(f"{role}Spec"), "podTemplateSpec")
        container = conf.text(f"spark.kubernetes.{role}.podTemplateContainerName")
        configure(pod, conf, role, _language(spec), container)
        pod.label(own)
        components.append(Component(role, count, pod.request()))
    return Workload(components=components, pod_selector=LabelSelector.of(own))


def _language(spec: Fields) -> str:
    if spec.text("jars"):
        return "Java"
    if spec.text("pyFiles"):
        return "Python"
    return "R" if spec.text("sparkRFiles") else "Java"


def _cluster(spec: Fields, name: str) -> Workload:
    own = {"spark.operator/spark-cluster-name": name}
    scheduler = Settings(spec, "sparkConf").text("spark.kubernetes.scheduler.name")
    instances = spec.at("clusterTolerations.instanceConfig")
    workers, least = instances.count("initWorkers", 0), instances.count("minWorkers", 0)
    if least < instances.count("maxWorkers", 0):  # only then is there an autoscaler to add them
        workers = max(workers, least)
    components = []
    for role, count in {"master": 1, "worker": workers}.items():
        stateful_set = spec.at(f"{role}Spec.statefulSetSpec")
        pod = PodDraft(stateful_set)
        pod.open_ports(pod.container(role), {"web": 8080 if role == "master" else 8081})
        pod.label(own | {"spark-role": role})
        pod.replace(schedulerName=scheduler)
        pod.mount_numbered_claims(stateful_set, f"{name}-{role}")
        components.append(Component(role, count, pod.request()))
    return Workload(components=components, pod_selector=LabelSelector.of(own))
