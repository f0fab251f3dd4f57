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


def configuration(args=None, **chains):
    """One default profile. `args` has each plugin's arguments."""
    plugin_config = [{"name": name, "args": values} for name, values in (args or {}).items()]
    return {
        "apiVersion": "karmada-sched/v1",
        "kind": "SchedulerConfiguration",
        "profiles": [{"plugins": chains, "pluginConfig": plugin_config}],
    }


def node_affinity(*terms):
    required = {"nodeSelectorTerms": list(terms)}
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}


def expression(key, operator, *values):
    return {"key": key, "operator": operator, "values": list(values)}
