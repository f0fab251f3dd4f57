"""Short ways to ask for one answer."""

import karmada_sched

GPU = "nvidia.com/gpu"
ONE_CLUSTER = {"cluster": (1, 1)}


def decide(*objects, **options):
    (decision,) = karmada_sched.schedule(objects, **options)
    return decision


def estimate_on(member, workload, **options):
    options.setdefault("on_warning", lambda _: None)
    (estimate,) = karmada_sched.estimate(workload, members={"m": member}, **options)
    return estimate


def node_affinity(*terms):
    required = {"nodeSelectorTerms": list(terms)}
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}


def expression(key, operator, *values):
    return {"key": key, "operator": operator, "values": list(values)}
