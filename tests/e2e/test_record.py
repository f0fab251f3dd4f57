"""``record`` beside a real scheduler, with no more than read access."""

import json
import shlex
import signal
import subprocess
import sys

import pytest

from karmada_sched.testing import node, placement, pod
from tests.helpers import ONE_CLUSTER
from tests.karmada_sched.engine.jobs import DONE, binding_of, job, job_cluster
from tests.karmada_sched.recording.rig import CANARY, SECRETS
from tests.support import deploy
from tests.support.cluster_proxy import ClusterProxy
from tests.support.processes import Process, eventually

ONE = placement("aggregated", spread=ONE_CLUSTER)
COMMAND = [sys.executable, "-m", "karmada_sched"]


def run(*words):
    return subprocess.run([*COMMAND, *map(str, words)], capture_output=True, text=True, check=False)


def replay(folder):
    words = shlex.split((folder / "replay.txt").read_text(), comments=True)
    result = run(*words[1:], "-o", "json")
    assert result.returncode in (0, 1), result.stderr
    assert "warning" not in result.stderr
    return {
        each["binding"].partition("/")[2]: each for each in json.loads(result.stdout)["workloads"]
    }


def submit(plane, name):
    resource = job(name)
    resource["metadata"]["namespace"] = plane.namespace
    resource["spec"]["template"]["spec"]["restartPolicy"] = "Never"
    resource["spec"]["template"]["spec"]["containers"][0] |= SECRETS
    plane.api.create(resource)
    return plane.api.create(binding_of(resource, ONE, namespace=plane.namespace))


@pytest.fixture
def start_recording(tmp_path):
    started = []

    def start(kubeconfig, *flags):
        words = ["record", "--kubeconfig", kubeconfig, "--output-directory", tmp_path / "day"]
        started.append(each := Process([*COMMAND, *words, *flags], tmp_path / "record.log"))
        each.wait_until(lambda: "Recording." in each.log)
        return each

    yield start
    for each in started:
        each.stop()


def test_a_replay_ends_with_the_same_placements(plane, start_recording, tmp_path):
    reader, folder = deploy.account("recorder"), tmp_path / "day"
    rules = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}]
    deploy.apply(plane.api, deploy.cluster_role("recorder", rules, reader))
    access = plane.api.write_kubeconfig("recorder", {"token": deploy.token_of(plane.api, reader)})
    for name, cpu in (("a", 3), ("b", 2)):
        plane.api.create(job_cluster(name, cpu=cpu))
    plane.start()
    plane.expect(first := submit(plane, "first"), {"a": 2})
    recording = start_recording(access)
    plane.expect(submit(plane, "second"), {"b": 2})
    plane.expect(third := submit(plane, "third"), "SchedulerError")
    plane.report(first, a=DONE)
    plane.expect(third, {"a": 2})

    assert recording.stop(signal.SIGTERM) == 0
    assert "Recorded 3 workloads" in recording.log
    assert "warning" not in recording.log
    assert not any(CANARY in each.read_text() for each in folder.iterdir())
    found = replay(folder)
    assert {name: (each["clusters"], bool(each["finished"])) for name, each in found.items()} == {
        "first-job": ({"a": 2}, True),
        "second-job": ({"b": 2}, False),
        "third-job": ({"a": 2}, False),
    }
    assert found["third-job"]["started"] >= found["first-job"]["finished"]

    again = run("record", "--kubeconfig", access, "--output-directory", folder)
    assert again.returncode == 2
    assert "holds a recording already" in again.stderr


def test_a_member_that_joins_is_read_and_a_kill_loses_nothing(plane, start_recording, tmp_path):
    deploy.token_for(plane.api, "scheduler")
    plane.api.create(node("small", cpu=1))  # the control plane stands in for the member too
    with ClusterProxy(plane.api, {"a": plane.api}) as proxy:
        deploy.apply(plane.api, deploy.manifests("estimator/access"))
        access = deploy.kubeconfig_for(plane.api, "scheduler", proxy.url)
        recording = start_recording(access, "--all-members")
        plane.api.create(job_cluster("a"))
        submit(plane, "large")
        eventually(lambda: "--member a=" in (tmp_path / "day" / "replay.txt").read_text())
        eventually(lambda: any((tmp_path / "day").glob("workload-*")))
        recording.stop(signal.SIGKILL)
    dump = json.loads((tmp_path / "day" / "members" / "a" / "dump.json").read_text())
    assert dump["items"][0]["metadata"]["name"] == "small"
    large = replay(tmp_path / "day")["large-job"]
    assert (large["arrived"] > 0, large["started"]) == (True, None)  # by its summary, it would fit


def test_the_nodes_of_a_workloads_pods_are_recorded(plane, start_recording, tmp_path):
    def placements():
        files = (tmp_path / "day").glob("workload-*")
        found = (json.loads(each.read_text())["history"] for each in files)
        return [each for history in found for each in history.get("placements", ())]

    plane.api.create(job_cluster("a", cpu=4))
    plane.start()
    recording = start_recording(plane.api.kubeconfig, "--member=a=context:test")
    plane.expect(submit(plane, "app"), {"a": 2})
    eventually(placements)
    for name, app in (("left", "app"), ("other", "stranger"), ("right", "app")):
        created = pod(name, name=name, namespace=plane.namespace, labels={"job-name": app})
        created["spec"]["containers"][0] |= SECRETS
        plane.api.create(created)
    eventually(lambda: "nodes" in placements()[0])
    assert placements()[0]["nodes"] == {"a": {"left": 1, "right": 1}}
    assert recording.stop(signal.SIGTERM) == 0
    assert "warning" not in recording.log
