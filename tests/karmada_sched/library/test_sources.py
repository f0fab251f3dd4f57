import copy

import pytest
from kubernetes import client

import karmada_sched
from karmada_sched import InputError, Scheduler
from karmada_sched.testing import binding, cluster, deployment, node, pod, policy


def test_kubernetes_client_objects_need_no_kind():
    size = client.V1NodeStatus(allocatable={"cpu": "8", "pods": "110"})
    nodes = client.V1NodeList(
        items=[client.V1Node(metadata=client.V1ObjectMeta(name="n"), status=size)]
    )
    containers = [
        client.V1Container(name="c", resources=client.V1ResourceRequirements(requests={"cpu": "2"}))
    ]
    running = client.V1Pod(
        metadata=client.V1ObjectMeta(name="p"),
        spec=client.V1PodSpec(node_name="n", containers=containers),
    )
    template = client.V1PodTemplateSpec(spec=client.V1PodSpec(containers=containers))
    app = client.V1Deployment(
        metadata=client.V1ObjectMeta(name="app"),
        spec=client.V1DeploymentSpec(
            replicas=3, selector=client.V1LabelSelector(), template=template
        ),
    )
    for given in (nodes, nodes.items):
        (decision,) = karmada_sched.schedule(policy(), app, members={"m": [given, running]})
        assert (decision.clusters, decision.reports[0].estimate.count) == ({"m": 3}, 3)


def test_calls_neither_change_their_input_nor_affect_each_other():
    objects = [
        policy(
            {
                "spreadConstraints": [{}],
                "replicaScheduling": {"replicaDivisionPreference": "Aggregated"},
            }
        ),
        deployment(replicas=8),
    ]
    before = copy.deepcopy(objects)
    with Scheduler(members={"m": [node("n"), pod("n")]}) as scheduler:
        for _ in range(2):
            assert scheduler.schedule(objects)[0].to_manifest()["spec"]["clusters"] == [
                {"name": "m", "replicas": 8}
            ]
    assert objects == before


@pytest.mark.parametrize(
    ("sources", "only", "message"),
    [
        ([binding()], None, "there is no cluster"),
        ([cluster("c")], None, "there is no workload"),
        ([cluster("c"), node("n")], None, "--member"),
        ([42], None, "expected a path, a dict or a kubernetes object, got int"),
        (["kind: A\nmetadata: {}"], None, "several lines of text"),
        ([cluster("c"), binding("subject")], "subjet", "did you mean 'subject'"),
        ([cluster("c"), binding(), binding(namespace="other")], "app", "give it as namespace/name"),
    ],
)
def test_unusable_input_says_what_is_missing(sources, only, message):
    with pytest.raises(InputError, match=message):
        karmada_sched.schedule(sources, only=only)


def test_an_interpreters_fault_fails_only_its_own_decision():
    class Broken:
        @karmada_sched.hookimpl
        def interpret_workload(self, manifest):
            return 1 / 0 if manifest.name == "bad" else None

    decisions = karmada_sched.schedule(
        cluster("c"), policy(), deployment("bad"), deployment("good"), plugins=[Broken]
    )
    assert [each.scheduled for each in decisions] == [True, False]
    assert decisions[1].message.startswith("plugin Broken failed in interpret_workload")
