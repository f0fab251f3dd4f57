"""What Istio, OpenShift, managed services, Volcano and JobSet do to a count."""

import pytest

import karmada_sched
from karmada_sched.testing import binding, cluster, deployment, node, pod, volcano_job
from tests.helpers import GPU, estimate_on
from tests.plugins import test_kueue as kueue
from tests.plugins.test_gangs import manifest, racks, template
from tests.support.estimator import serving

INJECT = "sidecar.istio.io/inject"
OLD = {"apiVersion": "apps/v1", "kind": "Deployment", "namespace": "default", "name": "old"}
MESHED = {"istio-injection": "enabled"}


def namespace(name="default", **metadata):
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, **metadata}}


def app(labels=None, annotations=None, **options):
    built = deployment(**options)
    metadata = built["spec"]["template"]["metadata"]
    metadata |= {"labels": metadata["labels"] | (labels or {}), "annotations": annotations or {}}
    return built


def with_proxy(**requests):
    built = app()
    proxy = {"name": "istio-proxy", "image": "auto", "resources": {"requests": requests}}
    built["spec"]["template"]["spec"]["containers"].append(proxy)
    return built


@pytest.mark.parametrize(
    ("of_namespace", "workload", "fit"),
    [
        ({}, app(), 22),
        (MESHED, app(), 20),
        ({"istio.io/rev": "canary"}, app(), 20),
        ({}, app({INJECT: "true"}), 20),
        ({}, app(annotations={INJECT: "true"}), 22),
        ({"istio-injection": "disabled"}, app({INJECT: "true"}), 22),
        (MESHED, app({INJECT: "false"}), 22),
        (MESHED, app(annotations={INJECT: "false"}), 22),
        (MESHED, app(hostNetwork=True), 22),
        (MESHED, app(annotations={"sidecar.istio.io/proxyCPU": "1"}), 11),
        (MESHED, app(annotations={"sidecar.istio.io/proxyCPULimit": "1"}), 11),
        (MESHED, app(annotations={"sidecar.istio.io/proxyMemory": "1Mi"}), 22),
        (MESHED, with_proxy(cpu="1"), 11),
        (MESHED, with_proxy(memory="1Mi"), 20),
    ],
)
def test_istios_sidecar(of_namespace, workload, fit):
    assert estimate_on([node("n", cpu=22), namespace(labels=of_namespace)], workload).count == fit


def test_members_that_are_counted_together_keep_their_own_namespaces(fleet):
    for name in "abcde":
        own = namespace(labels={"id": name} | (MESHED if name == "c" else {}))
        fleet.member(name, node("n", cpu=22), own, namespace(f"only-{name}"))
    found = fleet.estimate(app())
    assert [each.count for each in found.values()] == [22, 22, 20, 22, 22]
    assert sum(each.plugin == "NodeTaint" for each in found["a"].timings) == 2


OPENSHIFT, UPSTREAM = "openshift.io/node-selector", "scheduler.alpha.kubernetes.io/node-selector"


@pytest.mark.parametrize(
    ("annotations", "selector", "fit"),
    [
        ({}, {}, 1),
        ({OPENSHIFT: ""}, {}, 7),
        ({OPENSHIFT: "pool = y, disk=ssd"}, {}, 2),
        ({OPENSHIFT: "pool=y", UPSTREAM: "pool=z"}, {}, 4),
        ({OPENSHIFT: "pool=y"}, {"pool": "z"}, 0),
        ({OPENSHIFT: "pool"}, {}, 0),
    ],
)
def test_a_namespaces_node_selector(annotations, selector, fit):
    default = manifest("config.openshift.io/v1 Scheduler", "cluster", defaultNodeSelector="pool=x")
    sizes = {"x": 1, "y": 2, "z": 4}
    nodes = [node(n, cpu=cpu, labels={"pool": n, "disk": "ssd"}) for n, cpu in sizes.items()]
    member = [*nodes, default, namespace(annotations=annotations)]
    assert estimate_on(member, app(nodeSelector=selector)).count == fit


GKE, AKS = {"cloud.google.com/gke-nodepool": "p"}, {"kubernetes.azure.com/agentpool": "p"}
ARM = {"kubernetes.io/arch": "arm64"}


def test_managed_services_tolerate_the_taint_of_a_requested_resource(fleet):
    for name, labels in {"aks": AKS, "gke": GKE, "own": {}}.items():
        fleet.member(name, node("n", resources={GPU: 2}, labels=labels, taints=[f"{GPU}=present"]))
    assert [each.count for each in fleet.estimate(app(resources={GPU: 1})).values()] == [2, 2, 0]
    assert [each.count for each in fleet.estimate(app()).values()] == [0, 0, 0]


@pytest.mark.parametrize(
    ("labels", "selector", "fit"), [(GKE, ARM, 8), (GKE, {}, 0), (AKS, ARM, 0)]
)
def test_gke_lets_pods_onto_the_arm_nodes_that_they_select(labels, selector, fit):
    arm = node("n", labels=labels | ARM, taints=["kubernetes.io/arch=arm64"])
    assert estimate_on([arm], app(nodeSelector=selector)).count == fit


def queue(name="default", cpu=None, used=0, state="Open", **spec):
    spec |= {"capability": {"cpu": cpu}} if cpu is not None else {}
    status = {"state": state, "allocated": {"cpu": used}}
    return manifest("scheduling.volcano.sh/v1beta1 Queue", name, **spec) | {"status": status}


@pytest.mark.parametrize(
    ("queues", "fit"),
    [
        pytest.param([], 10, id="no-volcano"),
        pytest.param([queue(cpu=0)], 10, id="unlimited"),
        pytest.param([queue(cpu=9, used=2)], 3, id="capability"),
        pytest.param([queue(state="Closed")], 0, id="closed"),
        pytest.param([queue("other")], 0, id="missing"),
        pytest.param([queue(), queue("b", guarantee={"resource": {"cpu": 8}})], 6, id="guarantee"),
        pytest.param(
            [queue(parent="p"), queue("p", cpu=9, used=4), queue("b", used=4, parent="p")],
            2,
            id="parent",
        ),
    ],
)
def test_a_volcano_jobs_queue(queues, fit):
    found = estimate_on([node("n", cpu=20), *queues], volcano_job({"w": (2, {"cpu": 1})}))
    assert (found.count, found.unmodelled) == (fit, ())


def test_reserved_pods_take_from_volcanos_queue(fleet):
    fleet.member("east", node("n", cpu=20), queue("team", cpu=5))
    named = {"scheduling.volcano.sh/queue-name": "team"}
    apps = [app(annotations=named, name=n, replicas=2, schedulerName="volcano") for n in "xyz"]
    decisions = fleet.schedule(apps, app(annotations=named, replicas=9))
    assert [each.scheduled for each in decisions] == [True, True, False, True]


EXCLUSIVE = {"alpha.jobset.sigs.k8s.io/exclusive-topology": "rack"}
OF_A_JOBSET = {"jobset.sigs.k8s.io/jobset-name": "other"}


def jobs(name="w", replicas=2, pods=2, annotations=None):
    spec = {"parallelism": pods, "template": template()}
    each = {"metadata": {"annotations": annotations or {}}, "spec": spec}
    return {"name": name, "replicas": replicas, "template": each}


def jobset(*replicated, annotations=None, name="x"):
    kind = "jobset.x-k8s.io/v1alpha2 JobSet"
    return manifest(kind, name, annotations, replicatedJobs=list(replicated))


@pytest.mark.parametrize(
    ("member", "workload", "fit"),
    [
        (racks(4, 4), jobset(jobs()), 2),
        (racks(4, 4), jobset(jobs(), annotations=EXCLUSIVE), 1),
        (racks(4, 4), jobset(jobs(replicas=3), annotations=EXCLUSIVE), 0),
        (racks(4, 1, 1), jobset(jobs(), annotations=EXCLUSIVE), 0),
        (racks(4, 4), jobset(jobs(annotations=EXCLUSIVE), jobs("driver", 1, 1)), 0),
        (racks(4, 4, 1), jobset(jobs(annotations=EXCLUSIVE), jobs("driver", 1, 1)), 1),
        (
            [*racks(4, 4), pod("b0-r0-0", namespace="far", labels=OF_A_JOBSET)],
            jobset(jobs(), annotations=EXCLUSIVE),
            0,
        ),
        (
            [*racks(4, 4), pod("b0-r0-0", labels=OF_A_JOBSET, annotations=EXCLUSIVE)],
            jobset(jobs()),
            1,
        ),
    ],
)
def test_each_of_a_jobsets_exclusive_jobs_has_a_domain_to_itself(member, workload, fit):
    found = estimate_on(member, workload)
    assert (found.count, found.unmodelled) == (fit, ())


def test_an_estimator_server_counts_the_same():
    member = [
        node("n", cpu=99, labels={"pool": "x"}, taints=["spot"]),
        node("other", cpu=99),
        namespace(labels=MESHED),
        kueue.local("ours", "a"),
        kueue.queue("a", 4, 4),
        kueue.flavor(0, "x", tolerations=[kueue.SPOT]),
        kueue.kueue("ResourceFlavor", "f1"),
        queue(cpu=7),
    ]
    unmeshed = {INJECT: "false"}
    queued = app(unmeshed | {kueue.LABEL: "ours"}, name="queued")
    workloads = [
        app(annotations={"sidecar.istio.io/proxyCPU": "2"}),
        queued,
        queued | {"kind": "StatefulSet", "metadata": kueue.app()["metadata"] | {"name": "set"}},
        app(unmeshed, name="batch", schedulerName="volcano"),
    ]
    with serving({"a": member}) as address:
        for source in (member, f"grpc://{address}"):
            found = karmada_sched.estimate(workloads, members={"a": source})
            assert [(each.count, each.unmodelled) for each in found] == [
                (count, ()) for count in (33, 8, 4, 7)
            ]


@pytest.mark.parametrize(
    ("queues", "label", "options"),
    [
        ([kueue.local("ours", "a"), kueue.queue("a", 4, used=4)], {kueue.LABEL: "ours"}, {}),
        (
            [queue(cpu=4, used=4)],
            {"volcano.sh/queue-name": "default"},
            {"schedulerName": "volcano"},
        ),
    ],
)
def test_pods_that_end_give_their_queue_its_quota_back(fleet, queues, label, options):
    running = pod("n", cpu=4, labels={"app": "old"} | label)
    fleet.add(cluster("a"), binding("old-deployment", cpu=4, held={"a": 1}, resource=OLD))
    fleet.member("a", node("n", cpu=20), running, queues)
    old = app(label, name="old", cpu=4, runs_for=100, **options)
    played = fleet.simulate(old, app(label, name="new", cpu=4, **options))
    assert max(each.started or 0 for each in played.workloads) >= 100
    assert not played.waiting
