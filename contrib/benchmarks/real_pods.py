"""Pods as a busy cluster stores them: about 9 KB each."""

import itertools
import random
import uuid
from collections.abc import Iterator
from typing import Any

from karmada_sched.testing import node

Object = dict[str, Any]
NAMESPACES = [f"team-{n}" for n in range(20)]
_REPLICAS = (1, 1, 2, 2, 3, 3, 5, 8, 15, 40)
_CONDITIONS = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady")
_CONTAINER_DEFAULTS = {
    "terminationMessagePath": "/dev/termination-log",
    "terminationMessagePolicy": "File",
    "imagePullPolicy": "IfNotPresent",
}
_SPEC_DEFAULTS = {
    "restartPolicy": "Always",
    "terminationGracePeriodSeconds": 30,
    "dnsPolicy": "ClusterFirst",
    "schedulerName": "default-scheduler",
    "tolerations": [
        {"key": f"node.kubernetes.io/{state}", "operator": "Exists", "effect": "NoExecute"}
        for state in ("not-ready", "unreachable")
    ],
    "priority": 0,
    "enableServiceLinks": True,
    "preemptionPolicy": "PreemptLowerPriority",
}


def real_nodes(count: int) -> list[Object]:
    return [node(f"node-{n:05}", cpu=64, memory="256Gi") for n in range(count)]


def real_pods(nodes: int, seed: int = 0, daemons: int = 3) -> Iterator[Object]:
    """Some DaemonSets' pods, and then workloads of 8 pods on average, without end.

    In every tenth workload, each pod has a label and a claim of its own.
    """
    chance, names = random.Random(seed), [each["metadata"]["name"] for each in real_nodes(nodes)]
    for number in itertools.count():
        app, namespace = f"service-{seed}-{number}", chance.choice(NAMESPACES)
        size = {"cpu": f"{chance.randint(1, 20) * 50}m", "memory": f"{chance.randint(1, 8)}Gi"}
        revision = chance.randbytes(5).hex()
        hosts = names if number < daemons else chance.choices(names, k=chance.choice(_REPLICAS))
        for replica, host in enumerate(hosts):
            pod = _pod(app, revision, namespace, size, chance)
            pod["spec"]["nodeName"] = host
            if number < daemons:
                _make_daemon(pod, host)
            elif number % 10 == 9:
                _make_stateful(pod, f"{app}-{replica}")
            yield pod


def as_stored(pod: Object) -> Object:
    """With what an API server would have added."""
    containers = [each | _CONTAINER_DEFAULTS for each in pod["spec"]["containers"]]
    spec = pod["spec"] | _SPEC_DEFAULTS | {"containers": containers}
    written = {"metadata": pod["metadata"], "spec": pod["spec"]}
    managers = [
        {"manager": name, "operation": "Update", "apiVersion": "v1", "fieldsType": "FieldsV1"}
        | {"fieldsV1": _field_set(part)}
        for name, part in (("controller", written), ("kubelet", {"status": pod["status"]}))
    ]
    uid = str(uuid.uuid5(uuid.NAMESPACE_OID, pod["metadata"]["name"]))
    added = {"uid": uid, "resourceVersion": "1", "managedFields": managers}
    return pod | {"metadata": pod["metadata"] | added, "spec": spec}


def _field_set(value: Any) -> Object:
    if isinstance(value, dict):
        return {f"f:{key}": _field_set(each) for key, each in value.items()}
    # Containers' statuses, like lists of text, are owned as a whole.
    if isinstance(value, list) and isinstance(value[0], dict) and "ready" not in value[0]:
        keys = (f'k:{{"name":"{each.get("name") or each.get("type")}"}}' for each in value)
        return {key: {".": {}} | _field_set(each) for key, each in zip(keys, value, strict=True)}
    return {}


def _make_daemon(pod: Object, host: str) -> None:
    pod["metadata"]["ownerReferences"][0]["kind"] = "DaemonSet"
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [host]}]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    pod["spec"]["affinity"] = {"nodeAffinity": required}


def _make_stateful(pod: Object, name: str) -> None:
    pod["metadata"]["name"] = pod["metadata"]["labels"]["statefulset.kubernetes.io/pod-name"] = name
    pod["metadata"]["ownerReferences"][0]["kind"] = "StatefulSet"
    claim = {"name": "data", "persistentVolumeClaim": {"claimName": f"data-{name}"}}
    pod["spec"]["volumes"].append(claim)


def _pod(app: str, revision: str, namespace: str, size: Object, chance: random.Random) -> Object:
    token = f"kube-api-access-{chance.randbytes(3).hex()}"
    started = f"2026-01-01T{chance.randrange(24):02}:{chance.randrange(60):02}:00Z"
    address = f"10.{chance.randrange(256)}.{chance.randrange(256)}.{chance.randrange(1, 255)}"
    probe = {"httpGet": {"path": "/healthz", "port": 8080}}
    containers = [
        _container("main", app, size, token, 27) | {"readinessProbe": probe},
        _container("proxy", "proxy", {"cpu": "100m", "memory": "128Mi"}, token, 2),
    ]
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": f"{app}-{revision}"}
    sources = [{"serviceAccountToken": {"path": "token"}}, {"configMap": {"name": "root-ca"}}]
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": f"{app}-{revision}-{chance.randbytes(3).hex()}",
            "namespace": namespace,
            "labels": {"app": app, "team": namespace, "pod-template-hash": revision},
            "annotations": {"prometheus.io/scrape": "true", "checksum/config": revision * 6},
            "ownerReferences": [owner | {"uid": revision * 3, "controller": True}],
        },
        "spec": {
            "serviceAccountName": "default",
            "containers": containers,
            "volumes": [{"name": token, "projected": {"sources": sources}}],
        },
        "status": {
            "phase": "Running",
            "podIP": address,
            "startTime": started,
            "conditions": [
                {"type": each, "status": "True", "lastTransitionTime": started}
                for each in (*_CONDITIONS, "PodScheduled")
            ],
            "containerStatuses": [_status(each, started, chance) for each in containers],
        },
    }


def _container(name: str, image: str, size: Object, token: str, settings: int) -> Object:
    return {
        "name": name,
        "image": f"registry.example.com/{image}:1.4.2",
        "env": [{"name": f"SETTING_{n}", "value": f"{image}-{n}"} for n in range(settings)],
        "ports": [{"name": name, "containerPort": 8053 + settings}],
        "resources": {"requests": size, "limits": {"memory": size["memory"]}},
        "volumeMounts": [{"name": token, "mountPath": "/var/run/secrets/kubernetes.io"}],
    }


def _status(container: Object, started: str, chance: random.Random) -> Object:
    return {
        "name": container["name"],
        "image": container["image"],
        "imageID": f"{container['image']}@sha256:{'5d41402abc4b2a76' * 4}",
        "containerID": f"containerd://{chance.randbytes(32).hex()}",
        "ready": True,
        "restartCount": 0,
        "state": {"running": {"startedAt": started}},
        "resources": container["resources"],
        "allocatedResources": container["resources"]["requests"],
    }
