"""The pods that Spark makes from its configuration, whichever operator starts it.

There is one driver, and the executor instances: by default 1 for Kubeflow's operator and 2 for
Apache's. With dynamic allocation, it is the largest of the instances, the initial number, the
minimum and 1. CPU is the request cores, or else the cores, or else 1. Memory is the heap and its
overhead, by default 10% (40% for Python and R) and at least 384Mi. Executors add PySpark and
off-heap memory. A bare number is MiB, except for the off-heap size.

Pod templates are followed, and so are the GPUs, selectors, labels and ports in ``sparkConf``.
Unmodelled are pod template files, feature steps, and existing claims named after executors.
"""

from fractions import Fraction

from karmada_sched import Fields, Quantity
from karmada_sched_plugins.interpreters.pods import PodDraft, resources
from karmada_sched_plugins.interpreters.settings import MIB, Settings, whole_mebibytes

ROLES = ("driver", "executor")


def executors(conf: Settings, master: str, *, default: int) -> int:
    """How many executors an application starts with; one at least if they come on demand."""
    if master.startswith(("local", "spark://")):
        return 0  # they are threads of the driver, or processes of another cluster's workers
    if not conf.flag("spark.dynamicAllocation.enabled"):
        return conf.count("spark.executor.instances", default)
    return max(
        1,
        conf.count("spark.executor.instances", 0),
        conf.count("spark.dynamicAllocation.initialExecutors", 0),
        conf.count("spark.dynamicAllocation.minExecutors", 0),
    )


def configure(pod: PodDraft, conf: Settings, role: str, language: str, container: str) -> int:
    """Change a role's template as Spark does. Returns the position of Spark's container.

    :param language: ``Python``, ``R``, or any other for the JVM.
    :param container: The name of Spark's container. Without one of that name it is the first.
    """
    prefix = f"spark.kubernetes.{role}."
    main = pod.container(container, or_first=True) if container else pod.first_container()
    cpu = conf.quantity(conf.first(f"{prefix}request.cores", f"spark.{role}.cores"))
    limits = {"memory": _memory(conf, role, language)} | _devices(conf, role)
    requests = limits | {"cpu": cpu or Quantity.of(1)}
    if cpu_limit := conf.quantity(f"{prefix}limit.cores"):
        limits["cpu"] = cpu_limit
    pod.patch_container(main, resources(requests, limits))
    pod.open_ports(main, _ports(conf, role))
    pod.label(conf.under(f"{prefix}label.") | {"spark-role": role})
    pod.annotate(conf.under(f"{prefix}annotation."))
    pod.select_nodes(conf.under("spark.kubernetes.node.selector."))
    pod.select_nodes(conf.under(f"{prefix}node.selector."))
    scheduler = conf.first(f"{prefix}scheduler.name", "spark.kubernetes.scheduler.name")
    pod.replace(schedulerName=conf.text(scheduler))
    _mount_claims(pod, conf, role)
    if f"{prefix}podTemplateFile" in conf:
        pod.constrain("pod template file")
    if f"{prefix}pod.featureSteps" in conf:
        pod.constrain("Spark's feature steps")
    return main


def _mount_claims(pod: PodDraft, conf: Settings, role: str) -> None:
    """Spark creates each claim that has a class and a size, whatever its name."""
    settings = conf.under(f"spark.kubernetes.{role}.volumes.persistentVolumeClaim.")
    for key, claim in settings.items():
        if not key.endswith(".options.claimName"):
            continue
        options = key.removesuffix("claimName")
        storage_class, size = (
            settings.get(options + each) for each in ("storageClass", "sizeLimit")
        )
        is_for_each_pod = "OnDemand" in claim or "SPARK_EXECUTOR_ID" in claim
        if storage_class and size:
            is_legacy = conf.flag("spark.kubernetes.legacy.useReadWriteOnceAccessMode")
            spec = {
                "accessModes": ["ReadWriteOnce" if is_legacy else "ReadWriteOncePod"],
                "resources": {"requests": {"storage": size}},
                "storageClassName": storage_class,
            }
            if is_for_each_pod:
                pod.mount_own_claim(Fields({"spec": spec}))
            else:
                pod.mount_shared_claim(claim, Fields({"spec": spec}))
        elif is_for_each_pod:
            pod.constrain("claims named after executors")
        else:
            pod.mount_claim(claim)


def _memory(conf: Settings, role: str, language: str) -> Quantity:
    heap = conf.size(f"spark.{role}.memory", 1024 * MIB, bare_unit=MIB)
    factor = conf.number(
        conf.first(f"spark.{role}.memoryOverheadFactor", "spark.kubernetes.memoryOverheadFactor"),
        Fraction(4 if language in ("Python", "R") else 1, 10),
    )
    least = conf.size(f"spark.{role}.minMemoryOverhead", 384 * MIB, bare_unit=MIB)
    usual = max(int(heap * factor), least)
    total = heap + conf.size(f"spark.{role}.memoryOverhead", usual, bare_unit=MIB)
    if role == "executor" and language == "Python":
        total += conf.size("spark.executor.pyspark.memory", bare_unit=MIB)
    if role == "executor" and conf.flag("spark.memory.offHeap.enabled"):
        total += conf.size("spark.memory.offHeap.size")
    return whole_mebibytes(total)


def _devices(conf: Settings, role: str) -> dict[str, Quantity]:
    prefix = f"spark.{role}.resource."
    devices = {}
    for key in conf.under(prefix):
        name, _, setting = key.partition(".")
        if setting != "amount" or not (amount := conf.quantity(prefix + key)):
            continue
        if vendor := conf.text(f"{prefix}{name}.vendor"):
            devices[f"{vendor}/{name}"] = amount
        else:
            fields, field = conf.source(f"{prefix}{name}.vendor")
            fields.warn(field, f"is missing, so Spark cannot ask Kubernetes for the {name}")
    return devices


def _ports(conf: Settings, role: str) -> dict[str, int]:
    blocks = conf.count("spark.blockManager.port", 7079)
    if role == "executor":
        return {"blockmanager": blocks}
    return {
        "driver-rpc-port": conf.count("spark.driver.port", 7078),
        "blockmanager": conf.count("spark.driver.blockManager.port", blocks),
        "spark-ui": conf.count("spark.ui.port", 4040),
    }
