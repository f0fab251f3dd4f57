"""What each command's page says."""

import json
import re

import pytest

from karmada_sched.model.binding import Binding
from karmada_sched.model.fields import Manifest
from karmada_sched.pipeline.decision import Reason, failed_decision
from karmada_sched.pipeline.obstacle import Cause, Obstacle
from karmada_sched.report.background import Background
from karmada_sched.report.schedule_page import schedule_page
from karmada_sched.testing import (
    binding,
    cluster,
    configuration,
    deployment,
    node,
    placement,
    pod,
    policy,
)
from tests.helpers import GPU
from tests.karmada_sched.report.pages import COMMANDS, Page, member
from tests.karmada_sched.simulation.scenes import annotated, job

WEB = binding("web", replicas=3, cpu=None, resources={GPU: 8}, held={"a": 2, "b": 1})
TWO = {"a": member(8, 8, prefix="a"), "b": member(8, 8, prefix="b")}
UNKNOWN = {
    "apiVersion": "example.com/v1",
    "kind": "Trainer",
    "metadata": {"name": "big", "namespace": "default"},
    "spec": {"resources": {"cpu": "500"}},
}


def test_a_plan_has_the_moves_what_waits_the_nodes_to_add_and_the_reasons(html):
    page = Page(html("plan", WEB, members=TWO, flags=["--without", "a"]))
    assert page["h1"] == "Without a: 1 of 1 binding changes, and 1 binding is left waiting."
    assert f"a 2 nodes lost {GPU} all 16 lost, of which 16 in use" in page["capacity"]
    assert "default/web 3 pods No room" in page["waiting"]
    assert "from a (2), b (1) to b (1); cluster a is lost" in page["waiting"]
    assert "add 1 node like b0 (64 cpu, 32Gi memory, 8 nvidia.com/gpu) to b" in page["waiting"]
    assert "Not tried" in page["losses"]
    assert "Room for a part b room for 1 replica by Accurate" in page["waiting"]


def test_losses_that_are_not_survived_come_first(html):
    members = {"idle": member(1), "b": member(8), "a": member(8, 8, 8)}
    page = Page(html("plan", WEB, members=members, flags=["--each-cluster"]))
    assert page["h1"] == "Nothing changes; the fleet does not survive the loss of a."
    assert "Needs attention" in page["header"]
    assert "a not survived default/web b survived idle survived" in page["losses"]
    # No binding changes, and still the free room is measured against the pods.
    assert "1 free but too small for any pod, on n0." in page["capacity"]


def test_capacity_tells_used_from_added_and_free(html):
    members = {"a": [node("n", cpu=8, memory="32Gi"), pod("n", cpu="1500m", memory="4Gi")]}
    page = Page(html("schedule", binding(replicas=2, cpu=2, memory="512Mi"), members=members))
    assert page["h1"] == "default/app goes to a."
    assert "cpu 1.5 used, 4 added, 2.5 free of 8" in page["capacity"]
    assert "memory 4Gi used, 1Gi added, 27Gi free of 32Gi" in page["capacity"]
    assert "The input's pods request: 2 cpu, 512Mi memory." in page["capacity"]
    assert (page["warnings"], "Nothing is left waiting" in page["header"]) == ("", True)


def test_a_scale_down_shows_as_released(html):
    page = Page(html("plan", binding(replicas=1, held={"a": 3}), members={"a": [node("n")]}))
    assert "3 used, 2 released, 7 free of 8" in page["capacity"]


@pytest.mark.parametrize("command", COMMANDS)
def test_free_room_is_measured_against_the_pods_that_want_the_resource(html, command):
    jobs = [job("large", 16), job("small", 4, pods=9), binding("no-gpu", cpu=100)]
    nodes = [*member(2, 3, 4), node("off", resources={GPU: 8}, unschedulable=True), node("cpu")]
    capacity = Page(html(command, *jobs, members={"a": nodes}))["capacity"]
    assert f"4 to 16 {GPU}" in capacity
    assert "4 free but too small for the largest pods, on n2." in capacity
    assert "5 free but too small for any pod, on 2 nodes." in capacity
    assert "8 free but cordoned, on off." in capacity
    assert "3 of 3 free on n1" in capacity


def test_a_schedule_names_what_waits_and_explains_it_first(html):
    page = Page(html("schedule", job("fits", 8), job("waits", 9), members=TWO))
    assert page["h1"] == "1 of 2 bindings cannot be scheduled."
    assert "default/fits 1 pod Scheduled to a (worker=1)" in page["moves"]
    assert "default/waits 1 pod No room" in page["waiting"]
    assert page["main"].index("default/waits") < page["main"].index("default/fits")


@pytest.mark.parametrize(
    ("sizes", "verdict"),
    [
        ([8], "wants 1 set; all clusters together have room for 4, so it fits."),
        ([9], "wants 1 set; all clusters together have room for 0, so it does not fit."),
        ([8, 8], "Each of the 2 workloads fits when it is taken alone."),
        ([8, 9], "1 of 2 workloads does not fit, even taken alone."),
    ],
)
def test_the_verdict_of_an_estimate(html, sizes, verdict):
    page = Page(
        html("estimate", *(job(f"j{n}", size) for n, size in enumerate(sizes)), members=TWO)
    )
    assert page["h1"].endswith(verdict)
    assert ("Needs attention" in page["header"]) == (9 in sizes)
    assert ("Does not fit" in page["room"]) == (9 in sizes)


@pytest.mark.parametrize("command", COMMANDS)
def test_a_workload_that_is_not_sized_puts_the_verdict_in_doubt(html, command):
    rules = policy(selects=[("example.com/v1", "Trainer"), ("apps/v1", "Deployment")])
    page = Page(html(command, rules, UNKNOWN, deployment(), members=TWO))
    assert "In doubt: read the warnings below" in page["header"]
    assert "1 workload not sized" in page["warnings"]
    assert page["header"].count("no interpreter counts the pods of this Trainer") == 1
    if command in ("plan", "schedule"):
        assert "default/big-trainer no pods counted Scheduled, not sized" in page["moves"]


@pytest.mark.parametrize("command", COMMANDS)
def test_warnings_and_clusters_without_nodes_put_the_verdict_in_doubt(html, command):
    page = Page(html(command, cluster("a"), binding(), members={"b": member(8)}))
    assert "In doubt" in page["header"]
    assert "member b has no Cluster object" in page["warnings"]
    assert "1 cluster whose nodes are not known a: " in page["warnings"]


def test_a_placement_beyond_capacity_is_no_plain_success(html):
    page = Page(html("schedule", binding(rules=placement({"a": 1}), cpu=100), members=TWO))
    assert "placed beyond capacity" in page["warnings"]
    assert "Stranded" in page["moves"]


@pytest.mark.parametrize(
    ("reason", "result"), [(Reason.WAITING, "Held back"), (Reason.UNSCHEDULABLE, "Rejected")]
)
def test_a_hold_is_not_called_a_rejection(reason, result):
    held = Binding.read(Manifest(binding()))
    decision = failed_decision(held, reason, "not now", Obstacle(Cause.PLUGIN))
    page = Page(schedule_page([decision], (), Background()))
    assert f"default/app 1 pod {result} not now" in page["waiting"]


def test_an_estimate_of_nothing_does_not_say_that_it_fits(html):
    page = Page(html("estimate", UNKNOWN, members=TWO))
    assert page["h1"].startswith("Nothing is estimated")
    assert "Needs attention" in page["header"]


def test_a_simulation_has_its_charts_waits_and_evictions(html):
    jobs = [job("first", 8, runs=100), job("urgent", 8, 5, at=10, runs=50, namespace="ml")]
    outage = annotated(cluster("a"), down_at=60, down_for=60)
    page = Page(html("simulate", outage, *jobs, members={"a": member(8)}))
    assert "This is a simulation" in page["header"]
    assert page["h1"].startswith("In 4m30s, 2 of 2 workloads started")
    assert f"Allocation of {GPU}, out of 8 78% on average, 100% at most." in page["over-time"]
    assert "Queue length 2 waiting at most." in page["over-time"]
    assert "5 1 1m50s 1m50s 1m50s 0 1 1m50s" in page["waits"]
    assert "ml 1 1m50s" in page["waits"]
    assert "default/first 1m cluster a has the taint" in page["evictions"]


def test_two_runs_are_side_by_side(html, tmp_path):
    config = tmp_path / "totals.yaml"
    config.write_text(json.dumps(configuration(estimator={"disabled": [{"name": "Accurate"}]})))
    members = {"a": member(4, 4, 4), "b": member(8)}
    page = Page(html("simulate", job("x", 8, runs=9), members=members, flags=["--against", config]))
    assert "Nothing waits at the end defaults In 9s, 1 of 1 workload started" in page["header"]
    assert "Needs attention totals.yaml In 9s, 0 of 1 workload started" in page["header"]
    assert "Stranded on a cluster 0 1" in page["figures"]
    assert page["over-time"].count("Queue length") == 2
    assert "defaults None. totals.yaml" in page["stranded"]
    assert "default/x a 9s still waits" in page["stranded"]


@pytest.mark.parametrize("command", COMMANDS)
def test_a_cluster_of_unknown_size_and_a_member_without_nodes(html, command):
    bare = cluster("bare")
    del bare["status"]["resourceSummary"]
    page = Page(html(command, bare, cluster("empty"), binding(), members={"empty": [pod("gone")]}))
    assert "bare nothing is known of its size" in page["capacity"]
    assert "empty 0 nodes" in page["capacity"]


def test_a_simulation_that_stops_before_anything_arrives(html):
    page = Page(html("simulate", job("x", 8, at=60), members=TWO, flags=["--until", "0s"]))
    assert page["h1"] == "In 0s, no workload arrived."


def test_a_stranded_job_names_only_the_cluster_where_it_was_stranded(html, tmp_path):
    config = tmp_path / "totals.yaml"
    config.write_text(json.dumps(configuration(estimator={"disabled": [{"name": "Accurate"}]})))
    good = annotated(cluster("good", resources={GPU: 8}), down_at=60)
    members = {"good": member(8), "split": member(4, 4, 4)}
    given = [good, cluster("split", resources={GPU: 12}), job("x", 8, held={"good": {"worker": 1}})]
    page = Page(html("simulate", *given, members=members, flags=["--config", config]))
    assert "Stranded on Waited Outcome default/x split 0s" in page["stranded"]
    assert "default/x 1 pod Stranded 1 of its pods finds no node on split" in page["waiting"]


def test_each_warning_names_its_run(html, tmp_path):
    (tmp_path / "other.yaml").write_text(json.dumps(configuration()))
    flags = ["--against", tmp_path / "other.yaml"]
    page = Page(html("simulate", cluster("a"), binding(), members={"b": member(8)}, flags=flags))
    assert "Under both: member b has no Cluster object" in page["warnings"]
    runs = {"one": Background(warnings=["a", "b", "c"]), "two": Background(warnings=["c", "d"])}
    expected = ["Under one: a", "Under two: d", "Under one: b", "Under both: c"]
    assert Background.of_runs(runs).warnings == expected


@pytest.mark.parametrize("command", COMMANDS)
def test_a_page_has_its_date_and_its_inputs(html, tmp_path, command):
    header = Page(html(command, binding(), members={"a": member(8)}))["header"]
    assert re.search(r"Made on \d{4}-\d\d-\d\d at \d\d:\d\d UTC, from -f ", header)
    assert f"{tmp_path}/0.json --member a={tmp_path}/1.json" in header
