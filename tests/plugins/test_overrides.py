"""What Karmada sends to each cluster: overrides, and a federated quota's static assignments."""

import json

import pytest

import karmada_sched
from karmada_sched import Manifest, hookimpl
from karmada_sched.engine.events import OtherObjectChanged
from karmada_sched.rpc.channel import Channel
from karmada_sched.testing import binding, cluster, deployment, node, placement, policy, volcano_job
from tests.karmada_sched.engine.objects import outcome, reserved_cpu
from tests.karmada_sched.engine.rig import Rig
from tests.plugins.test_kueue import LABEL, local, queue
from tests.plugins.volumes import storage
from tests.support.estimator import serving

RESOURCES = "/spec/template/spec/containers/0/resources"
DEPLOYMENTS = {"apiVersion": "apps/v1", "kind": "Deployment"}
ONLY_A = {"clusterNames": ["a"]}


def change(path, value, operator="replace"):
    return {"plaintext": [{"path": path, "operator": operator, "value": value}]}


def cpu(size):
    return change(f"{RESOURCES}/requests/cpu", str(size))


def override(overriders, target=ONLY_A, name="o", kind="OverridePolicy", selects=None, **metadata):
    spec = {"overrideRules": [{"targetCluster": target, "overriders": overriders}]}
    spec |= {"resourceSelectors": [selects]} if selects else {}
    metadata = {"name": name, **metadata}
    head = {"apiVersion": "policy.karmada.io/v1alpha1", "kind": kind}
    return head | {"metadata": metadata, "spec": spec}


@pytest.fixture
def two(fleet):
    fleet.add(cluster("a", labels={"size": "large"}), cluster("b"))
    return fleet.member("a", node("n", cpu=12)).member("b", node("n", cpu=12))


def counts(fleet, workload=None):
    return [each.count for each in fleet.estimate(workload or deployment()).values()]


@pytest.mark.parametrize(
    ("policies", "fit"),
    [
        pytest.param([override(cpu(4))], [3, 12], id="one-cluster"),
        pytest.param([override(cpu(4), None)], [3, 3], id="all-clusters"),
        pytest.param(
            [override(cpu(4), {"labelSelector": {"matchLabels": {"size": "large"}}})], [3, 12]
        ),
        pytest.param([override(cpu(4), namespace="other")], [12, 12], id="other-namespace"),
        pytest.param([override(cpu(4), selects=DEPLOYMENTS | {"name": "x"})], [12, 12]),
        pytest.param([override(cpu(2), name="z"), override(cpu(4))], [6, 12], id="by-name"),
        pytest.param(
            [override(cpu(2), name="z"), override(cpu(4), selects=DEPLOYMENTS | {"name": "app"})],
            [3, 12],
            id="closest-last",
        ),
        pytest.param(
            [override(cpu(4)), override(cpu(2), None, "z", "ClusterOverridePolicy")],
            [3, 6],
            id="cluster-wide-first",
        ),
        pytest.param(
            [override(change("/spec/template/spec/nodeSelector", {"x": "y"}, "add"))], [0, 12]
        ),
    ],
)
def test_each_cluster_counts_the_pods_that_it_is_sent(two, policies, fit):
    assert counts(two.add(policies)) == fit
    assert not [each for each in two.warnings if "Override" in each]


def test_a_path_that_is_missing_counts_and_draws_a_warning(two):
    two.add(override(change(f"{RESOURCES}/limits/nvidia.com~1gpu", 1, "add")))
    assert counts(two) == [0, 12]
    assert any("OverridePolicy o does not fit" in each for each in two.warnings)


def test_a_value_that_is_no_quantity_draws_a_warning(two):
    assert counts(two.add(override(cpu("lots")))) == [12, 12]
    assert any("as overridden for a" in each for each in two.warnings)


def test_a_label_can_choose_a_queue_on_one_cluster(two):
    labels = {"labelsOverrider": [{"operator": "add", "value": {LABEL: "ours"}}]}
    for name in "ab":
        two.member(name, local("ours", "q"), queue("q", 5))
    assert counts(two.add(override(labels))) == [5, 12]


def test_text_in_a_field_is_patched(two):
    workload = deployment()
    workload["spec"]["template"]["metadata"]["annotations"] = {"settings": "a: 1"}
    inner = [{"subPath": "/b/c", "operator": "remove"}, {"subPath": "/a", "operator": "remove"}]
    path = "/spec/template/metadata/annotations/settings"
    two.add(override({"fieldOverrider": [{"fieldPath": path, "yaml": inner}]}))
    sent = two.schedule(workload)[0].binding.workload.on("a").request
    assert sent.template.at("metadata.annotations").raw == {"settings": "{}"}


@pytest.mark.parametrize(
    ("first", "overriders"),
    [
        (deployment("first", replicas=2), cpu(5)),
        (deployment("first", replicas=2), change("/spec/replicas", 10)),
        (volcano_job({"w": (2, {"cpu": 1})}, name="first"), change("/spec/tasks/0/replicas", 10)),
    ],
)
def test_reserved_room_has_the_overridden_size(fleet, first, overriders):
    selects = {key: first[key] for key in ("apiVersion", "kind")} | {"name": "first"}
    fleet.add(cluster("a"), override(overriders, selects=selects)).member("a", node("n", cpu=12))
    decisions = fleet.schedule(first, deployment("large", replicas=3), deployment(replicas=2))
    assert [each.scheduled for each in decisions] == [True, False, True]


@pytest.mark.parametrize(("replicas", "warns"), [(12, False), (13, True)])
def test_a_copy_needs_room_for_the_replicas_that_an_override_sets(two, replicas, warns):
    two.add(policy(placement("duplicated")), override(change("/spec/replicas", replicas)))
    assert two.schedule(deployment(replicas=2))[0].clusters == {"a": 2, "b": 2}
    assert any("beyond capacity" in each for each in two.warnings) is warns


def test_simulated_pods_have_the_overridden_size(fleet):
    fleet.add(cluster("a"), override(cpu(8))).member("a", node("n", cpu=12))
    played = fleet.simulate([deployment(name, runs_for=100) for name in "xy"])
    assert played.end >= 200


def watched(rig, policy, namespace="default"):
    kind = ("policy.karmada.io", "OverridePolicy")
    rig.store.changes.append(OtherObjectChanged(kind, f"{namespace}/o", Manifest(policy)))
    rig.run(30)


def test_a_server_follows_policies_and_clusters_as_they_change():
    rig, app = Rig(reads_templates=True), binding(replicas=2)
    rig.put(deployment(replicas=2), app)
    watched(rig, override(cpu(8), {"labelSelector": {"matchLabels": {"size": "large"}}}))
    rig.put(cluster("a", cpu=10, labels={"size": "large"}))
    rig.run(30)
    assert outcome(rig, app) == "Unschedulable"
    watched(rig, override(cpu(4)))
    assert (outcome(rig, app), reserved_cpu(rig)) == ({"a": 2}, {"a": 8})


def test_another_namespaces_policy_has_no_workload_sized_again():
    sized = []

    class Notes:
        @hookimpl
        def amend_workload(self, manifest):
            sized.append(manifest.name)

    rig = Rig(Notes, reads_templates=True)
    rig.put(cluster("a"), deployment(), binding())
    rig.run()
    watched(rig, override(cpu(4), namespace="other"), "other")
    assert sized == ["app"]


def assigned(hard, **used):
    spec = {"overall": {"cpu": 99}, "staticAssignments": [{"clusterName": "a", "hard": hard}]}
    head = {"apiVersion": "policy.karmada.io/v1alpha1", "kind": "FederatedResourceQuota"}
    status = {"aggregatedStatus": [{"clusterName": "a", "used": used}]}
    return head | {"metadata": {"name": "q"}, "spec": spec, "status": status}


@pytest.mark.parametrize(
    ("objects", "fit"),
    [
        ([assigned({"cpu": 5})], 5),
        ([assigned({"requests.cpu": 5, "pods": 3})], 3),
        ([assigned({"services": 0})], 12),
        ([assigned({"cpu": 5}, cpu=2)], 3),
        ([assigned({"cpu": 5}, cpu=2), binding("other", replicas=2, held={"a": 2})], 3),
        ([assigned({"cpu": 5}), override(cpu(2))], 2),
    ],
)
def test_a_static_assignment_caps_its_cluster(two, objects, fit):
    assert counts(two.add(objects)) == [fit, 12]


def test_a_static_assignment_is_promised_once_also_on_a_summary(fleet):
    fleet.add(cluster("a"), assigned({"cpu": 5}))
    decisions = fleet.schedule([deployment(name, replicas=2) for name in "xyz"])
    assert [each.scheduled for each in decisions] == [True, True, False]


def in_member(kind, name, labels=None, **spec):
    metadata = {"name": name, "labels": labels or {}}
    return {"apiVersion": "v1", "kind": kind, "metadata": metadata, "spec": spec}


@pytest.mark.parametrize(
    ("rule", "size"),
    [
        (in_member("Namespace", "default", {"istio-injection": "enabled"}), "400m"),
        (
            in_member(
                "LimitRange", "l", limits=[{"type": "Container", "defaultRequest": {"cpu": "500m"}}]
            ),
            None,
        ),
    ],
)
def test_a_static_assignment_is_charged_the_pods_as_admitted(fleet, rule, size):
    fleet.add(cluster("a"), assigned({"cpu": 2})).member("a", node("n"), rule)
    assert counts(fleet, deployment(cpu=size)) == [4]
    decisions = fleet.schedule([deployment(name, cpu=size, replicas=2) for name in "xyz"])
    assert [each.scheduled for each in decisions] == [True, True, False]
    assert not any("before admission" in each for each in fleet.warnings)


def test_a_static_assignment_is_charged_the_pods_as_admitted_behind_a_server(monkeypatch):
    sent, call = [], Channel.call
    monkeypatch.setattr(Channel, "call", lambda *given: sent.append(given[2]) or call(*given))
    limits = [{"type": "Container", "defaultRequest": {"cpu": "500m"}}]
    apps, warnings = [deployment(name, cpu=None, replicas=2) for name in "xyz"], []
    with serving({"a": [node("n"), in_member("LimitRange", "l", limits=limits)]}) as address:
        decisions = karmada_sched.schedule(
            [cluster("a"), policy(), assigned({"cpu": 2}), *apps],
            members={"a": address},
            on_warning=warnings.append,
        )
    assert [each.scheduled for each in decisions] == [True, True, False]
    assert not any("before admission" in each for each in warnings)
    asked = [json.loads(body).get("admit") for body in sent]
    assert max(len(each[1]) for each in asked if each) <= 2  # earlier answers are remembered


def test_a_static_assignment_warns_where_admission_is_not_seen(fleet):
    assert counts(fleet.add(cluster("a"), assigned({"cpu": 2}))) == [2]
    assert any("before admission" in each for each in fleet.warnings)


@pytest.mark.parametrize(
    ("hard", "workload", "fit"),
    [
        ({"requests.storage": "25Gi"}, storage.stateful_set(), 2),
        ({"persistentvolumeclaims": 3}, deployment(**storage.ephemeral()), 3),
        ({"disk.storageclass.storage.k8s.io/requests.storage": "10Gi"}, storage.stateful_set(), 1),
        ({"fast.storageclass.storage.k8s.io/requests.storage": "10Gi"}, storage.stateful_set(), 9),
        ({"requests.storage": "10Gi"}, deployment(**storage.using("data")), 4),  # one node
        ({"requests.storage": "9Gi"}, deployment(**storage.using("data")), 0),
    ],
)
def test_a_static_assignment_is_charged_for_claims(fleet, hard, workload, fit):
    fleet.add(cluster("a"), assigned(hard), storage.claim())
    assert counts(fleet.member("a", *storage.nodes(), storage.storage_class()), workload) == [fit]


def test_a_static_assignments_storage_is_promised_once(fleet):
    fleet.add(cluster("a"), assigned({"requests.storage": "25Gi"}))
    fleet.member("a", *storage.nodes(), storage.storage_class())
    decisions = fleet.schedule([deployment(name, **storage.ephemeral()) for name in "xyz"])
    assert [each.scheduled for each in decisions] == [True, True, False]
