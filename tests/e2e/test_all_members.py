"""One process follows every member, with only the access that contrib/deploy grants."""

import json
import subprocess
import sys
import time

import pytest

from karmada_sched import Scheduler
from karmada_sched.cli.main import main
from karmada_sched.testing import cluster, configuration, deployment, node, placement, pod
from tests.helpers import ONE_CLUSTER
from tests.karmada_sched.engine.jobs import job
from tests.karmada_sched.engine.living import refusal
from tests.karmada_sched.engine.test_templates import FLINK, JOB, flink, naming, resource
from tests.plugins.devices import dra
from tests.plugins.rules import apart
from tests.support import crds, deploy, wire
from tests.support.cluster_proxy import ClusterProxy
from tests.support.plane import condition, shares
from tests.support.processes import eventually, free_port
from tests.support.workloads import replica_set, stuck_pod

ONE = placement("aggregated", spread=ONE_CLUSTER)
APIS = [("apps/v1", "Deployment"), JOB, FLINK]
STATE = "karmada_sched_member_state"


@pytest.fixture(scope="module")
def members(api, start_api_server):
    """`big` has two large nodes with little memory; `wide` has three small ones, and GPUs."""
    servers = {}
    try:
        for name in ("big", "wide"):
            servers[name] = member = start_api_server()
            member.new_namespace("karmada-system")
            deploy.apply(member, deploy.manifests("estimator/access"))
        servers["big"].create_all(node(f"n{n}", cpu=32, memory="2Gi") for n in range(2))
        devices = dra.gpu_nodes(n0=[dra.gpu("H100")] * 2)
        servers["wide"].create_all(each for each in devices if each["kind"] != "Node")
        servers["wide"].create_all(node(f"n{n}", cpu=8) for n in range(3))
        crds.install(api, crds.schemaless(*FLINK))
        yield servers
    finally:
        for each in servers.values():
            each.close()


@pytest.fixture
def proxy(api, members, plane):
    for name, member in members.items():
        member.new_namespace(plane.namespace)
        api.create(cluster(name, cpu=100, apis=APIS, labels={"size": name}))
    with ClusterProxy(api, dict(members)) as front:
        yield front
    for member in members.values():
        member.delete_all(pod("n", namespace=plane.namespace))


def propagate(plane, workload, rules=ONE, **sizes):
    """Store a workload, and the binding that Karmada would make of it."""
    workload["metadata"]["namespace"] = plane.namespace
    metadata = plane.api.create(workload)["metadata"]
    reference = naming((workload["apiVersion"], workload["kind"]), metadata["name"])
    reference |= {key: metadata[key] for key in ("namespace", "uid", "resourceVersion")}
    return plane.submit(
        f"{metadata['name']}-{workload['kind'].lower()}", rules, resource=reference, **sizes
    )


def test_templates_decide_where_workloads_go(plane, proxy):
    plane.start("scheduler", "--all-members", url=proxy.url)
    plane.expect(propagate(plane, deployment("plain", replicas=3), replicas=3), {"big": 3})
    plane.expect(propagate(plane, deployment(replicas=3, **apart()), replicas=3), {"wide": 3})

    size = {"cpu": 1, "memory": "2048m"}
    named = flink() | {"metadata": {"name": "wordcount"}}
    job = propagate(plane, named, components={"jobmanager": (1, size), "taskmanager": (2, size)})
    plane.expect(job, {"wide": 0})

    claims = dra.template(dra.ask(1))
    claims["metadata"]["namespace"] = plane.namespace
    gpus = propagate(plane, deployment("gpus", replicas=2, **dra.claiming("gpus")), replicas=2)
    plane.expect(gpus, "SchedulerError")
    plane.api.create(claims)
    plane.expect(gpus, {"wide": 2})


def test_a_reload_that_reads_all_members_again_keeps_room_and_renews_the_report(
    plane, proxy, members, serve, tmp_path, capsys
):
    def report():
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit_:
            main(["status", f"--kubeconfig={plane.api.kubeconfig}", "-ojson"])
        found = {} if exit_.value.code else json.loads(capsys.readouterr().out)
        return (
            {each["cluster"]: each["state"] for each in found.get("members", ())},
            [bool(each["expectedStart"]) for each in found.get("waiting", ())],
        )

    (config := tmp_path / "config.yaml").write_text(json.dumps(configuration()))
    server = plane.start("scheduler", "--all-members", f"--config={config}", url=proxy.url)
    first = plane.expect(plane.submit("first", replicas=2, cpu=32, runs_for=3600), {"big": 2})
    waiting = plane.expect(plane.submit("next", replicas=2, cpu=32), "Unschedulable")
    eventually(report, ({"big": "synced", "wide": "synced"}, [True]))

    def ask_for_wide(port):
        entry = {"cluster": "wide", "address": f"127.0.0.1:{port}"}
        config.write_text(json.dumps(configuration() | {"estimators": [entry]}))

    ask_for_wide(free_port())  # by its summary, it has room
    eventually(lambda: "the new estimator of wide does not answer" in server.log)
    estimator = serve(
        "estimator", "--cluster-name=wide", f"--kubeconfig={members['wide'].kubeconfig}"
    )
    ask_for_wide(estimator.port)
    eventually(lambda: report()[0], {"big": "synced", "wide": "estimator"})
    config.write_text(json.dumps(configuration()))
    eventually(report, ({"big": "synced", "wide": "synced"}, [True]))
    assert server.log.count("reading the members again") == 2
    assert "Traceback" not in server.log
    assert (plane.api.get(first), shares(plane.api.get(waiting))) == (first, {})


def test_three_and_three_free_gpus_hold_no_pod_of_six(plane, proxy, members):
    """By its totals, the cluster has room."""
    gpus = {"nvidia.com/gpu": 6}
    proxy.members["gpus"] = member = members["big"]
    plane.api.create(cluster("gpus", cpu=100, resources=gpus))
    nodes = member.create_all(node(name, resources={"nvidia.com/gpu": 8}) for name in ("g0", "g1"))
    five = {"resources": {"nvidia.com/gpu": 5}, "namespace": plane.namespace}
    member.create_all(pod(name, **five) for name in ("g0", "g1"))
    try:
        plane.start("scheduler", "--all-members", url=proxy.url)
        there = placement(clusterAffinity={"clusterNames": ["gpus"]})
        plane.expect(plane.submit("six", there, resources=gpus), "Unschedulable")
        three = plane.submit("three", there, replicas=2, resources={"nvidia.com/gpu": 3})
        plane.expect(three, {"gpus": 2})
    finally:
        for each in nodes:
            member.delete(each)


def test_a_running_job_blocks_nothing_and_freed_room_wakes_what_waits(plane, proxy, members):
    plane.start("scheduler", "--all-members", url=proxy.url)
    on_wide = placement(clusterAffinity={"clusterNames": ["wide"]})
    template = deployment(cpu=4)["spec"]["template"]
    template["spec"]["restartPolicy"] = "Never"
    job = resource(JOB, parallelism=3, template=template)
    plane.expect(propagate(plane, job, on_wide, replicas=3, cpu=4), {"wide": 3})
    own = {"namespace": plane.namespace, "labels": {"job-name": "app"}}
    members["wide"].create_all(pod(f"n{n}", cpu=4, **own) for n in range(3))
    other = members["wide"].create(pod("n0", cpu=4, namespace=plane.namespace))
    plane.expect(plane.submit("web", on_wide, replicas=2, cpu=4), {"wide": 2})
    waiting = plane.submit("more", on_wide, cpu=4)
    plane.expect(waiting, "Unschedulable")
    members["wide"].delete(other)
    plane.expect(waiting, {"wide": 1})


def test_members_fail_return_join_and_leave_each_on_their_own(plane, proxy, members):
    plane.api.create(cluster("absent", cpu=1))
    server = plane.start("scheduler", "--all-members", "--max-staleness=3s", url=proxy.url)

    def expect(name, state):
        eventually(lambda: server.metric(STATE, cluster=name, state=state), 1)

    expect("absent", "failed")
    on_big = placement(clusterAffinity={"clusterNames": ["big"]})
    plane.expect(plane.submit("first", on_big, cpu=32), {"big": 1})
    members["big"].process.stop()
    expect("big", "stale")
    plane.expect(plane.submit("during", placement({"wide": 1}), cpu=2), {"wide": 1})
    eventually(lambda: "big: estimator Accurate failed: the nodes of big cannot" in server.log)
    members["big"].start_again()
    expect("big", "synced")
    refused = plane.expect(plane.submit("second", on_big, replicas=2, cpu=32), "Unschedulable")
    assert "have room for 1" in condition(refused)["message"]  # the first one's room is still kept

    proxy.members["late"] = members["wide"]
    late = plane.api.create(cluster("late"))
    expect("late", "synced")
    plane.api.delete(late)
    eventually(lambda: server.metric(STATE, cluster="late"), 0)


def test_one_estimator_serves_its_share_to_karmadas_calls_and_to_ours(plane, proxy, serve):
    deploy.apply(plane.api, deploy.manifests("estimator/all-members"))
    access = f"--kubeconfig={deploy.kubeconfig_for(plane.api, 'estimator', proxy.url)}"
    plane.api.create(cluster("other", cpu=1, labels={"size": "other"}))
    estimator = serve("estimator", access, "--member-selector=size in (big, wide)")
    eventually(lambda: estimator.metric("karmada_sched_member_state", state="synced"), 2)
    counts = [wire.replicas(estimator, cluster=name) for name in ("big", "wide", "other")]
    assert counts == [64, 24, -1]
    for name in ("big", "wide"):
        plane.publish(name, estimator.port)
    plane.api.delete(cluster("other"))
    plane.start("scheduler", "--enable-scheduler-estimator")
    plane.expect(propagate(plane, deployment(replicas=3, **apart()), replicas=3), {"wide": 3})
    calls = "karmada_scheduler_estimator_estimating_request_total"
    eventually(lambda: estimator.metric(calls), 3 + 1)


def test_the_descheduler_counts_stuck_pods_itself(plane, proxy, members):
    stored = members["big"].create(deployment(replicas=2, namespace=plane.namespace))
    members["big"].create(stuck_pod(members["big"].create(replica_set(stored))))
    app = plane.placed_by_another(replicas=2, held={"big": 2})
    often = ("--descheduling-interval=1s", "--unschedulable-threshold=1s")
    plane.start("descheduler", "--all-members", *often, url=proxy.url)
    eventually(lambda: plane.api.get(app)["spec"]["clusters"][0]["replicas"], 1)


def test_the_command_answers_for_the_whole_fleet(plane, proxy, tmp_path):
    plane.api.create(cluster("absent", cpu=5))
    (path := tmp_path / "app.json").write_text(json.dumps(deployment()))
    command = [sys.executable, "-m", "karmada_sched", "estimate", "-o", "json", "-f", path]
    command += [f"--kubeconfig={plane.api.write_kubeconfig('front', url=proxy.url)}"]
    done = subprocess.run([*command, "--all-members"], capture_output=True, text=True, check=True)
    found = {
        each["cluster"]: (each["count"], each["estimator"])
        for each in json.loads(done.stdout)["estimates"]
    }
    assert found == {"absent": (5, "General"), "big": (64, "Accurate"), "wide": (24, "Accurate")}
    (warning,) = (each for each in done.stderr.splitlines() if "absent" in each)
    assert "the nodes of absent cannot be read" in warning
    done = subprocess.run([*command, "--member-selector=a b"], capture_output=True, text=True)
    assert (done.returncode, "selector is refused" in done.stderr) == (2, True)


def test_a_member_that_is_set_replaces_the_followed_one_until_it_is_removed(api, proxy):
    dump = [node("n", cpu=5), pod("n")]
    path = api.write_kubeconfig("through-the-proxy", url=proxy.url)
    with Scheduler(kubeconfig=path, all_members=True, members={"big": dump}) as scheduler:
        assert scheduler.where(deployment(cpu=9)).cluster is None
        scheduler.remove_member("big")
        assert scheduler.where(deployment(cpu=9)).cluster == "big"


def test_a_stuck_kind_that_no_member_has_is_warned_of(plane, proxy):
    kinds = "--stuck-kinds=StatefulSets.apps,Job.batch"
    server = plane.start("descheduler", "--all-members", kinds, url=proxy.url)
    (warning,) = (line for line in server.log.splitlines() if "--stuck-kinds" in line)
    assert "did you mean 'StatefulSet'" in warning


def test_a_plan_reads_the_present_from_the_control_plane(plane, proxy):
    app = plane.placed_by_another(replicas=30, held={"big": 20, "wide": 10})
    command = [sys.executable, "-m", "karmada_sched", "plan", "--all-members", "-o", "json"]
    command += [f"--kubeconfig={plane.api.write_kubeconfig('front', url=proxy.url)}"]
    unchanged, survived, too_much = (
        subprocess.run([*command, *flags], capture_output=True, text=True)
        for flags in ((), ("--without=wide",), ("--without=big",))
    )
    assert (unchanged.returncode, json.loads(unchanged.stdout)["changes"]) == (0, [])
    (change,) = json.loads(survived.stdout)["changes"]
    assert (survived.returncode, change["after"]) == (0, {"big": 30})
    assert (too_much.returncode, plane.api.get(app)) == (1, app)


def job_on(plane, name, clusters, pods, cpu, **spec):
    template = deployment(name, cpu=cpu)["spec"]["template"]
    template["spec"]["restartPolicy"] = "Never"
    rules = ONE | {"clusterAffinity": {"clusterNames": clusters}}
    return propagate(
        plane, job(name, pods, template=template, **spec), rules, replicas=pods, cpu=cpu
    )


def test_a_job_keeps_its_room_between_one_pod_and_the_next(plane, proxy, members):
    plane.start("scheduler", "--all-members", url=proxy.url)
    sweep = job_on(plane, "sweep", ["big"], 2, 32, completions=20)
    plane.expect(sweep, {"big": 2})
    own = {"cpu": 32, "namespace": plane.namespace, "labels": {"job-name": "sweep"}}
    first, _ = (members["big"].create(pod(f"n{n}", **own)) for n in range(2))
    plane.report(sweep, big={"active": 2, "succeeded": 6})
    waiting = job_on(plane, "next", ["big"], 1, 32)
    plane.expect(waiting, "SchedulerError")

    members["big"].delete(first)
    time.sleep(2)  # the scheduler looks for room that has come free once a second
    plane.settle()
    assert not shares(plane.api.get(waiting))
    plane.report(sweep, big={"active": 1, "succeeded": 19})
    plane.expect(waiting, {"big": 1})


def test_a_job_that_a_member_refuses_runs_on_another(plane, proxy, members):
    plane.start("scheduler", "--all-members", "--stranded-after=3s", url=proxy.url)
    event = refusal("odd", "pods is forbidden: the policy picky denied it")
    event["metadata"]["namespace"] = event["involvedObject"]["namespace"] = plane.namespace
    members["big"].create(event)
    odd = job_on(plane, "odd", ["big", "wide"], 1, 4)
    plane.expect(odd, {"big": 1})
    plane.expect(odd, {"wide": 1})
    eventually(lambda: any("picky denied" in str(each) for each in plane.events("Stranded")))
