"""Builders of the parts of a pod's spec that set rules between pods."""

HOST, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def term(key=HOST, app="app", **fields):
    return {"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}, **fields}


def apart(*terms):
    return {"affinity": {"podAntiAffinity": {REQUIRED: list(terms or [term()])}}}


def skew(key=ZONE, most=1, **fields):
    return term(key) | {"maxSkew": most, "whenUnsatisfiable": "DoNotSchedule", **fields}


def spread(*rules):
    return {"topologySpreadConstraints": list(rules or [skew()])}


def port(number=80, **fields):
    return {"containerPort": number, "hostPort": number, **fields}


def sidecar(*ports, restart="Always"):
    container = {"name": "side", "image": "app", "ports": list(ports), "restartPolicy": restart}
    return {"initContainers": [container]}
