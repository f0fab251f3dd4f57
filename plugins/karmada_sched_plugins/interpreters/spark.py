"""SparkApplications."""

from fractions import Fraction

from karmada_sched import (
    Binding,
    Component,
    Fields,
    Manifest,
    Quantity,
    ReplicaRequest,
    Workload,
    hookimpl,
)
from karmada_sched_plugins.interpreters.jvm import memory_size, settings

_MIB = 2**20
_DEFAULT_MEMORY = 1024 * _MIB
_LEAST_OVERHEAD = 384 * _MIB
_PLACEMENT_KEYS = ("affinity", "priorityClassName", "hostNetwork")


class Spark:
    """Reads SparkApplications, with the memory overhead that Spark adds to each pod."""

    @hookimpl
    def interpret_workload(self, manifest: Manifest) -> Workload | None:
        if (manifest.group, manifest.kind) != ("sparkoperator.k8s.io", "SparkApplication"):
            return None
        spec = manifest.child("spec")
        conf, dynamic = settings(spec, "sparkConf"), spec.child("dynamicAllocation")
        executors = spec.child("executor").count(
            "instances", conf.count("spark.executor.instances", 1)
        )
        if dynamic.flag("enabled"):
            executors = max(
                executors, dynamic.count("initialExecutors", 0), dynamic.count("minExecutors", 0)
            )
        return Workload(
            components=[
                Component("driver", 1, _request(spec, conf, "driver")),
                Component("executor", executors, _request(spec, conf, "executor")),
            ]
        )

    @hookimpl
    def count_running_pods(self, binding: Binding, status: Fields, placed: int) -> int | None:
        if (binding.resource.group, binding.resource.kind) != (
            "sparkoperator.k8s.io",
            "SparkApplication",
        ):
            return None
        state = status.child("applicationState").text("state")
        if state in ("COMPLETED", "FAILED"):
            return placed
        executors = status.text_map("executorState").values()
        return (state == "RUNNING") + sum(each in ("RUNNING", "COMPLETED") for each in executors)


def _request(spec: Fields, conf: Fields, name: str) -> ReplicaRequest:
    role = spec.child(name)
    cpu = (
        role.quantity("coreRequest")
        or role.quantity("cores")
        or conf.quantity(f"spark.{name}.cores")
    )
    requests = {"cpu": cpu or Quantity.of(1), "memory": _memory(spec, conf, name)}
    if (gpu := role.child("gpu")).text("name"):
        requests[gpu.text("name")] = gpu.quantity("quantity") or Quantity()
    limits = {key: size for key, size in requests.items() if key != "cpu"}
    if core_limit := role.quantity("coreLimit"):
        limits["cpu"] = core_limit
    given = role.at("template.spec")
    ports = [port.raw for each in given.children("containers") for port in each.children("ports")]
    selectors = (each.text_map("nodeSelector") for each in (given, spec, role))
    pod = {
        **{
            key: value
            for key, value in given.raw.items()
            if key not in ("initContainers", "resources")
        },
        **{key: role.raw[key] for key in _PLACEMENT_KEYS if key in role},
        "containers": [
            {"name": name, "resources": {"requests": requests, "limits": limits}, "ports": ports}
        ],
        "volumes": [each.raw for owner in (given, spec) for each in owner.children("volumes")],
        "nodeSelector": {key: value for selector in selectors for key, value in selector.items()},
        "tolerations": [
            each.raw for owner in (given, role) for each in owner.children("tolerations")
        ],
    }
    labels = role.at("template.metadata").text_map("labels") | role.text_map("labels")
    return ReplicaRequest.from_template(
        Fields({"metadata": {"labels": labels}, "spec": pod}, role, "template")
    )


def _memory(spec: Fields, conf: Fields, name: str) -> Quantity:
    role, language = spec.child(name), spec.text("type")
    heap = _bytes(role, "memory") or _bytes(conf, f"spark.{name}.memory") or _DEFAULT_MEMORY
    if "memoryOverhead" in role:
        total = heap + _bytes(role, "memoryOverhead")
    else:
        given = spec.quantity("memoryOverheadFactor")
        usual = Fraction(4 if language in ("Python", "R") else 1, 10)
        factor = usual if given is None else Fraction(given.nanos, 10**9)
        total = heap + max(int(heap * factor), _LEAST_OVERHEAD)
    if name == "executor":
        if language == "Python":
            total += _bytes(conf, "spark.executor.pyspark.memory")
        if str(conf.raw.get("spark.memory.offHeap.enabled")).lower() == "true":
            total += _bytes(conf, "spark.memory.offHeap.size", bare_unit=1)
    return Quantity.of(total // _MIB * _MIB, binary=True)


def _bytes(fields: Fields, key: str, bare_unit: int = _MIB) -> int:
    """A size. To Spark, a bare number is in MiB for all but the off-heap size."""
    size = memory_size(fields, key) or Quantity()
    return size.units * (bare_unit if str(fields.raw.get(key)).strip().isdecimal() else 1)
