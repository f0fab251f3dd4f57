"""``plan`` and ``simulate`` on the command line."""

import io
import json
import os
import shlex
import sys

import pytest
import yaml

from karmada_sched.cli.main import main
from karmada_sched.testing import binding, cluster, configuration, deployment, policy
from tests.helpers import GPU
from tests.karmada_sched.report.pages import member
from tests.karmada_sched.simulation.scenes import annotated, job

WEB = binding("web", replicas=3, cpu=None, resources={GPU: 8}, held={"a": 2, "b": 1})
QUEUE = [job("first", 8, runs=150), job("second", 8, 5, at=10, runs=50)]
BY_TOTALS = configuration(estimator={"disabled": [{"name": "Accurate"}]})
WARNS = """
from karmada_sched import hookimpl

class Doubter:
    @hookimpl
    def interpret_workload(self, warn):
        warn("its size is a guess")
"""


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """Takes a command line, and the objects of each file that it names."""
    monkeypatch.chdir(tmp_path)

    def call(line, **files):
        for name, objects in files.items():
            (tmp_path / f"{name}.yaml").write_text(yaml.safe_dump_all(objects))
        with pytest.raises(SystemExit) as exit_:
            main(shlex.split(line))
        return exit_.value.code, *capsys.readouterr()

    return call


@pytest.fixture
def plan(run):
    def call(flags, *objects):
        line = f"plan -f app.yaml --member a=a.yaml --member b=b.yaml {flags}"
        return run(line, app=objects, a=member(8, 8), b=member(8, 8))

    return call


def lines(out):
    return [" ".join(line.split()) for line in out.splitlines() if line]


def test_a_plan_with_no_change_is_one_line(plan):
    assert plan("", WEB) == (0, "Nothing changes.\n", "")


def test_a_plan_says_what_moves_what_waits_and_what_would_help(plan):
    code, out, err = plan("--without a", WEB)
    assert (code, err) == (1, "")
    assert lines(out) == [
        "Without a: 1 of 1 binding changes, and 1 binding is left waiting.",
        "BINDING RESULT BEFORE AFTER WHY",
        "default/web No room a (2), b (1) b (1) cluster a is lost",
        "LEFT WAITING BECAUSE",
        "default/web it needs 3 replicas, but the selected clusters have room for 2",
        "FOR WHAT WOULD HELP",
        "default/web add 1 node like n0 (64 cpu, 32Gi memory, 8 nvidia.com/gpu) to b",
    ]


def test_a_loss_that_is_not_survived_is_exit_1(plan):
    code, out, _ = plan("--each-cluster", WEB)
    assert (code, lines(out)[-2:]) == (1, ["a no default/web", "b no default/web"])
    assert lines(out)[0] == "Nothing changes; the fleet does not survive the loss of a or b."
    assert plan("--each-cluster", job("small", 8))[0] == 0


def test_explain_adds_each_cluster(plan):
    assert "b eligible 2 sets Accurate" in "\n".join(lines(plan("--explain", job("x", 8))[1]))


@pytest.mark.parametrize(("output", "load"), [("json", json.loads), ("yaml", yaml.safe_load)])
def test_a_plan_as_a_document(plan, output, load):
    code, out, _ = plan(f"--without a --each-cluster -o {output}", WEB)
    document = load(out)
    assert (code, list(document)) == (1, ["changes", "waiting", "together", "survives", "losses"])
    assert document["changes"] == document["waiting"]
    size = {"cpu": 64, "memory": 2**35, "nvidia.com/gpu": 8}
    needs = [{"cluster": "b", "like": "n0", "nodes": 1, "size": size}]
    assert document["changes"][0]["needs"] == document["together"]["needs"] == needs


def test_the_output_of_schedule_can_be_piped_into_plan(run, monkeypatch):
    placed = run("schedule -f app.yaml -f a.yaml -o yaml", app=[binding()], a=[cluster("a")])[1]
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(placed.encode())))
    assert run("plan -f - -f a.yaml") == (0, "Nothing changes.\n", "")


def test_a_simulation_sums_up_the_waits(run):
    code, out, err = run("simulate -f app.yaml --member a=a.yaml", app=QUEUE, a=member(8))
    assert (code, err) == (0, "")
    assert lines(out)[0] == (
        "In 3m20s, 2 of 2 workloads started; the median wait was 0s, and the longest 2m20s."
    )
    assert f"Allocation of {GPU} 100% on average, 100% at most" in lines(out)
    assert lines(out)[-4:] == [
        "WAITS OF WORKLOADS MEDIAN 95TH PERCENTILE LONGEST",
        "all 2 0s 2m20s 2m20s",
        "priority 5 1 2m20s 2m20s 2m20s",
        "priority 0 1 0s 0s 0s",
    ]


def test_what_still_waits_at_the_end_is_exit_1(run):
    line = "simulate -f app.yaml --member a=a.yaml --until 1m -o json"
    code, out, _ = run(line, app=QUEUE, a=member(8))
    document = json.loads(out)
    assert (code, list(document), document["summary"]["end"]) == (1, ["workloads", "summary"], 60)
    assert [each["started"] for each in document["workloads"]] == [0, None]


def test_a_long_list_of_those_that_wait_is_cut_short(run):
    jobs = [job(f"j{number}", 9) for number in range(23)]
    out = run("simulate -f app.yaml --member a=a.yaml", app=jobs, a=member(8))[1]
    assert (out.count("default/j"), lines(out)[-1]) == (20, "and 3 more; -o json lists them all")


def test_against_shows_both_runs_and_only_the_first_sets_the_exit_code(run):
    line = "simulate -f app.yaml --member a=a.yaml --member b=b.yaml"
    files = {"app": [job("x", 8)], "a": member(4, 4, 4), "b": member(8), "other": [BY_TOTALS]}
    code, out, _ = run(f"{line} --against other.yaml", **files)
    assert code == 0
    assert {"FIGURE defaults other.yaml", "Stranded on a cluster 0 1"} <= set(lines(out))
    assert lines(out)[-1] == "default/x other.yaml 1 of its pods finds no node on a"
    code, out, _ = run(f"{line} --config other.yaml --against other.yaml")
    assert (code, "FIGURE other.yaml (--config) other.yaml (--against)" in lines(out)) == (1, True)


def test_against_measures_both_runs_up_to_one_time(run):
    line = "simulate -f app.yaml --member a=a.yaml --member b=b.yaml --against other.yaml -o json"
    files = {"a": member(4, 4, 4, 4, 4), "b": member(8), "other": [BY_TOTALS]}
    jobs = [job(name, 8, runs=100) for name in ("one", "two")]
    out = run(line, app=jobs, **files)[1]
    good, stranding = (each["summary"] for each in (json.loads(out), json.loads(out)["against"]))
    assert (good["end"], stranding["end"]) == (200, 200)
    assert (good["waits"]["longest"], stranding["waits"]["longest"]) == (100, 200)
    assert json.loads(out)["against"]["workloads"][0]["strandedOn"] == ["a"]
    err = run(line, app=[*jobs, cluster("a")])[2]
    assert "warning under other.yaml: member b has no Cluster object" in err


@pytest.mark.parametrize(
    ("flags", "piped"),
    [("-f - --member a=a.yaml", QUEUE), ("-f app.yaml --member a=-", member(8))],
)
def test_both_runs_read_standard_input(run, monkeypatch, flags, piped):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(json.dumps(piped).encode())))
    files = {"app": QUEUE, "a": member(8), "other": [BY_TOTALS]}
    document = json.loads(run(f"simulate {flags} --against other.yaml -o json", **files)[1])
    for each in (document, document["against"]):
        assert [workload["started"] for workload in each["workloads"]] == [0, 150]


def test_both_runs_read_any_other_pipe(run):
    readable, writable = os.pipe()
    with os.fdopen(writable, "w") as pipe:
        json.dump([cluster("a"), binding()], pipe)
    out = run(f"simulate -f /dev/fd/{readable} --against other.yaml", other=[BY_TOTALS])[1]
    os.close(readable)
    assert "Workloads that arrived 1 1" in lines(out)


@pytest.mark.parametrize("flags", ["", "--against other.yaml"])
def test_bad_standard_input_is_named_as_such(run, monkeypatch, flags):
    given = json.dumps([cluster("a"), binding(cpu="lots")])
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(given.encode())))
    err = run(f"simulate -f - {flags}", other=[BY_TOTALS])[2]
    assert err.startswith("error: <stdin>: ResourceBinding default/app: ")


@pytest.mark.parametrize("command", ["plan", "simulate"])
def test_a_workload_that_is_not_sized_shows_in_the_result(run, command):
    unknown = deployment() | {"apiVersion": "example.com/v1", "kind": "Trainer"}
    app = [policy(selects=[("example.com/v1", "Trainer")]), unknown]
    line = f"{command} -f app.yaml --member a=a.yaml"
    _, out, err = run(line, app=app, a=member(8))
    assert (lines(out)[1], "is not sized" in err) == ("NOT SIZED BECAUSE", True)
    assert json.loads(run(f"{line} -o json")[1])["notSized"][0]["workload"] == "default/app"


@pytest.mark.parametrize("command", ["plan", "simulate"])
def test_an_interpreter_is_heard_though_nothing_changes(run, tmp_path, command):
    (tmp_path / "doubter.py").write_text(WARNS)
    app = [cluster("a"), policy(), deployment(), binding("app-deployment", held={"a": 1})]
    err = run(f"{command} -f app.yaml --plugin-file doubter.py", app=app)[2]
    assert "its size is a guess" in err


@pytest.mark.parametrize("output", ["table", "html"])
@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("plan", "give the input with -f PATH"),
        ("simulate", "give the input with -f PATH"),
        ("plan -f good.yaml --without eest", "no cluster 'eest' to lose; did you mean 'east'"),
        ("plan -f missing.yaml", "missing.yaml: "),
        ("plan -f - --member a=-", "can be read only once"),
        ("simulate -f good.yaml --until soon", "'soon' is no duration"),
        ("simulate -f good.yaml --against missing.yaml", "missing.yaml: "),
        ("simulate -f bad.yaml", "bad.yaml: Cluster east: metadata.annotations"),
    ],
)
def test_bad_input_is_exit_2_and_no_result(run, line, words, output):
    bad = [annotated(cluster("east"), down_for=5), binding()]
    code, out, err = run(f"{line} -o {output}", good=[cluster("east"), binding()], bad=bad)
    assert (code, out) == (2, "")
    assert words in err.splitlines()[-1]


def test_a_page_keeps_the_exit_code(plan):
    for flags, expected in (("", 0), ("--without a", 1)):
        code, out, _ = plan(f"{flags} -o html", WEB)
        assert (code, out.startswith("<!DOCTYPE html>")) == (expected, True)


def test_the_commands_that_the_demo_prints_show_what_they_promise(run):
    printed = run("demo --write 'my files'")[1].splitlines()
    commands = [
        line.removeprefix("  karmada-sched ") for line in printed if line[:9] == "  karmada"
    ]
    change, loss, day, _ = results = [run(each) for each in commands]
    assert [(code, err) for code, _, err in results] == [(1, ""), (1, ""), (0, ""), (0, "")]
    assert "does not survive the loss of berlin." in change[1]
    assert "add 2 nodes like austin-1 (96 cpu, 8 nvidia.com/gpu) to austin" in loss[1]
    assert "Still waiting at the end 0 7" in lines(day[1])
