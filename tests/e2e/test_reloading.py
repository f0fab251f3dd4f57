"""Real servers take a changed configuration, mounted as a kubelet mounts a ConfigMap."""

import contextlib
import itertools
import json
import signal

import pytest

from karmada_sched.testing import configuration, node
from tests.support import wire
from tests.support.apiserver import RefusedError
from tests.support.plane import LASTING_LEASE, federated_quota, lease
from tests.support.processes import eventually
from tests.support.quotas import Quotas

PLUGINS = """
from karmada_sched import FieldNeeds, ObjectKind, hookimpl

GATES = ObjectKind("v1", "ConfigMap", ["data"])

class OnlyApproved:
    @hookimpl
    def declare_fields(self):
        return FieldNeeds(node=["metadata.annotations"])

    @hookimpl
    def filter_nodes(self, nodes):
        marks = {each.name: each.fields.get("metadata", {}) for each in nodes}
        return {name: "not approved" for name in marks if not marks[name].get("annotations")}

class Gated:
    @hookimpl
    def declare_kinds(self):
        return [GATES]

    @hookimpl
    def filter_clusters(self, binding, clusters, objects):
        if objects.get(GATES, binding.name, binding.namespace):
            return dict.fromkeys(clusters.names, "it is gated")
"""
OFF = {
    "nodeFilter": {"disabled": [{"name": "OnlyApproved"}]},
    "filter": {"disabled": [{"name": "Gated"}]},
}
WITHOUT_QUOTAS = configuration(**OFF, quota={"disabled": [{"name": "*"}]})
LISTING = "reading the members again"


@pytest.fixture
def mount(tmp_path):
    folder, versions = tmp_path / "mounted", itertools.count()
    folder.mkdir()
    (folder / "config.yaml").symlink_to("..data/config.yaml")
    (plugins := tmp_path / "mine.py").write_text(PLUGINS)

    def swap(config):
        (data := folder / f"..{next(versions)}").mkdir()
        (data / "config.yaml").write_text(json.dumps(config))
        (folder / "..data_tmp").symlink_to(data.name)
        (folder / "..data_tmp").rename(folder / "..data")
        return f"--config={folder / 'config.yaml'}", f"--plugin-file={plugins}"

    return swap


def have_reloaded(servers, times):
    for each in servers:
        name = "karmada_sched_config_reloads_total"
        eventually(lambda each=each, name=name: each.metric(name, result="success"), times)


def test_leader_standby_and_estimator_follow_the_file(plane, serve, mount, monkeypatch):
    api = plane.api
    plane.clusters(a=100)
    approved = node("approved", cpu=4)
    approved["metadata"]["annotations"] = {"approved": "yes"}
    api.create_all([approved, node("other", cpu=4)])
    monkeypatch.setenv("KUBECONFIG", str(api.kubeconfig))
    flags = *mount(configuration(**OFF)), f"--kubeconfig={api.kubeconfig}"
    estimator = serve("estimator", "--cluster-name=a", *flags, wait=False)
    leader, standby = (
        plane.start("scheduler", *flags, "--member=a=context:test", *LASTING_LEASE, elect=True)
        for _ in range(2)
    )
    servers, holder = (leader, standby, estimator.ready()), api.get(lease())["spec"]["acquireTime"]
    first = plane.expect(plane.submit("first"), {"a": 1})
    plane.expect(large := plane.submit("large", replicas=9), "Unschedulable")

    mount(configuration(**OFF) | {"profils": []})
    for each in servers:
        eventually(lambda each=each: "the old configuration stays in force" in each.log)
        assert each.metric("karmada_sched_config_up_to_date") == 0
    assert wire.replicas(estimator, cluster="a") == 8

    # A node group needs nothing that is not kept, and lets in what has waited.
    group = {"name": "g", "maxSize": 1, "allocatable": {"cpu": 2, "pods": 9}, "labels": {"g": "g"}}
    mount(configuration(**OFF) | {"members": [{"cluster": "a", "nodeGroups": [group]}]})
    plane.expect(large, {"a": 9})
    have_reloaded(servers, 1)
    assert wire.replicas(estimator, cluster="a") == 10
    assert not any(LISTING in each.log for each in servers)
    api.delete(large)

    # Without their fields and kinds, these plugins would refuse all nodes, and gate nothing.
    metadata = {"name": "gated", "namespace": plane.namespace}
    api.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})
    mount(configuration())
    have_reloaded(servers, 2)
    assert wire.replicas(estimator, cluster="a") == 4
    plane.settle()
    plane.expect(plane.submit("gated"), "NoClusterFit")
    plane.expect(plane.submit("too-many", replicas=4), "Unschedulable")  # the first holds one
    plane.expect(plane.submit("fits", replicas=2), {"a": 2})
    assert api.get(lease())["spec"]["acquireTime"] == holder
    assert leader.log.count("synced: ") == 1

    assert leader.stop(signal.SIGTERM) == 0
    plane.expect(plane.submit("later", replicas=2), "Unschedulable")
    assert api.get(first) == first
    assert [each.log.count(LISTING) for each in servers] == [1, 1, 1]
    assert not any("Traceback" in each.log for each in servers)


def test_the_webhook_and_the_descheduler_follow_it_too(plane, mount, tmp_path):
    quotas, flags = Quotas(plane, tmp_path), mount(configuration(**OFF))
    quotas.limit(cpu="1")
    descheduler, webhook = plane.start("descheduler", *flags, wait=False), quotas.webhook(*flags)
    descheduler.ready()
    over = plane.draft(replicas=2, held={"a": 2})
    assert not quotas.review(webhook, over)["allowed"]
    mount(WITHOUT_QUOTAS)
    have_reloaded([webhook, descheduler], 1)
    assert quotas.review(webhook, over)["allowed"]
    mount(configuration(**OFF, review={"enabled": [{"name": "StuckSets"}]}))
    eventually(lambda: "the new one needs a restart" in descheduler.log)


@contextlib.contextmanager
def quotas_unavailable(api):
    """Their API group is handed to a Service that does not exist, so a list gets 503."""
    group = {"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService"}
    group["metadata"] = {"name": "v1alpha1.policy.karmada.io"}
    service = {"namespace": "default", "name": "missing"}
    api.patch(group, metadata={"labels": None}, spec={"service": service})
    try:
        eventually(lambda: api.get(group)["status"]["conditions"][0]["status"], "False")
        yield
    finally:
        api.delete(group)  # the API server then registers its own again


def test_a_quota_plugin_is_not_turned_on_while_quotas_cannot_be_listed(plane, mount):
    plane.clusters(a=100)
    plane.api.create(federated_quota(plane.namespace, {"cpu": "2"}))
    server = plane.start("scheduler", *mount(WITHOUT_QUOTAS))
    with quotas_unavailable(plane.api):
        mount(configuration(**OFF))
        eventually(lambda: "stays in force: the new one needs the quotas" in server.log)
        assert server.metric("karmada_sched_config_up_to_date") == 0
        plane.expect(plane.submit("meanwhile", replicas=3), {"a": 3})
    eventually(lambda: can_list_quotas(plane))
    mount(configuration(**OFF) | {"members": []})  # or the next try would come in a minute
    have_reloaded([server], 1)
    plane.expect(plane.submit("over"), "QuotaExceeded")


def can_list_quotas(plane):
    with contextlib.suppress(RefusedError):
        return bool(plane.api.list(federated_quota(plane.namespace, {})))
