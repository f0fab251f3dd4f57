import json
import os
import pty
import shlex
import subprocess
import sys

import pytest
import yaml

from karmada_sched.cli import console
from karmada_sched.cli.main import main
from karmada_sched.testing import binding, cluster, deployment, node, pod

COMMAND = [sys.executable, "-m", "karmada_sched"]


@pytest.fixture
def run(capsys):
    def call(*arguments):
        with pytest.raises(SystemExit) as exit_:
            main([str(each) for each in arguments])
        return exit_.value.code, *capsys.readouterr()

    return call


@pytest.fixture
def save(tmp_path):
    def write(name, *objects):
        (tmp_path / name).write_text(yaml.safe_dump_all(objects))
        return tmp_path / name

    return write


def test_the_demo_shows_totals_and_nodes_disagreeing(run):
    code, out, err = run("demo")
    totals, nodes = out.split("2. Node by node")
    assert (code, err) == (0, "")
    assert "clickstream-flinkdeployment: east" in totals
    assert "clickstream-flinkdeployment: west" in nodes
    assert "12 nodes have less than 12 cpu free (120 free in all)" in nodes


def test_the_command_that_the_demo_prints_works_and_edits_are_not_overwritten(run, tmp_path):
    folder = tmp_path / "my files"
    command = shlex.split(run("demo", "--write", folder)[1].splitlines()[-1])
    code, out, _ = run(*command[1:])
    assert code == 0
    assert "TaintToleration: untolerated taint" in out
    (folder / "job.yaml").write_text("mine")
    assert run("demo", "--write", folder)[0] == 2
    assert (folder / "job.yaml").read_text() == "mine"


@pytest.mark.parametrize(("output", "load"), [("json", json.loads), ("yaml", yaml.safe_load)])
def test_schedule_lists_failed_bindings_too_and_exits_1(run, save, output, load):
    path = save("in.yaml", cluster("1e3", cpu=1), binding("one"), binding("two"))
    path.write_text(path.read_text().replace("name: 1e3", "name: '1e3'"))
    code, out, err = run("schedule", "-f", path, "-o", output)
    document = load(out)
    assert (code, err, document["kind"]) == (1, "", "List")
    assert [each["status"]["conditions"][0]["reason"] for each in document["items"]] == [
        "Success",
        "Unschedulable",
    ]
    assert '"1e3"' in out


def test_explain_adds_a_key_to_the_json(run, save):
    path = save("in.yaml", cluster("a"), cluster("b", apis=[]), binding("one"), binding("two"))
    document = json.loads(
        run("schedule", "-f", path, "--only", "two", "--explain", "-o", "json")[1]
    )
    (explanation,) = document["explanations"]
    assert explanation["clusters"][0]["estimate"]["count"] == 100
    assert explanation["clusters"][1]["refusedBy"] == [
        {"plugin": "APIEnablement", "reason": "does not serve apps/v1 Deployment"}
    ]
    assert explanation["pluginSeconds"]["General"] > 0


def test_estimate_needs_no_policy_and_a_member_may_span_files(run, save):
    nodes, pods = save("nodes.yaml", node("n1")), save("pods.yaml", pod("n1", cpu=3))
    out = run(
        "estimate",
        "-f",
        save("app.yaml", deployment()),
        "--member",
        f"m={nodes}",
        "--member",
        f"m={pods}",
        "-o",
        "json",
    )[1]
    (estimate,) = json.loads(out)["estimates"]
    expected = {
        "workload": "default/app",
        "cluster": "m",
        "unit": "replicas",
        "count": 5,
        "estimator": "Accurate",
        "limitedBy": "1 node runs out of cpu",
    }
    assert expected.items() <= estimate.items()


def test_plugins_lists_what_is_enabled(run):
    listed = {
        each["name"]: each
        for each in json.loads(run("plugins", "--plugins=*,-General", "-o", "json")[1])["plugins"]
    }
    assert [listed[name]["enabled"] for name in ("Accurate", "General", "tight")] == [
        True,
        False,
        False,
    ]
    assert (listed["NodeTaint"]["chains"], listed["NodeTaint"]["distribution"]) == (
        ["nodeFilter"],
        "karmada-sched",
    )
    assert "Counts node by node" in run("plugins")[1]


def test_bad_input_is_one_line_and_exit_2(run, save):
    path = save("in.yaml", cluster("c"), binding(cpu="lots"))
    assert run("schedule", "-f", path) == (
        2,
        "",
        f"error: {path}: ResourceBinding default/app: "
        "spec.replicaRequirements.resourceRequest.cpu: "
        "'lots' is not a quantity such as 2, 500m or 4Gi\n",
    )
    assert run("schedule")[0] == run("estimate", "-f", path, "--member", "nameless")[0] == 2


def in_terminal(*arguments):
    parent, child = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "120", "PYTHONUTF8": "1"}
    with subprocess.Popen([*COMMAND, *map(str, arguments)], stdout=child, env=environment):
        os.close(child)
        output = b""
        try:
            while piece := os.read(parent, 4096):
                output += piece
        except OSError:  # the other end has closed
            pass
    os.close(parent)
    return output.decode()


def test_bars_only_in_a_terminal_and_names_stay_plain_text(run, save):
    path = save("in.yaml", cluster("[red]x\x1b[2J"), binding())
    terminal, piped = (
        in_terminal("schedule", "-f", path, "--explain"),
        run("schedule", "-f", path, "--explain")[1],
    )
    assert "\u2588" in terminal
    assert piped.isascii()
    assert "\x1b" not in piped
    for output in (terminal, piped):
        assert r"[red]x\x1b[2J" in output


def test_a_long_read_shows_progress_in_a_terminal(monkeypatch, capsys):
    monkeypatch.setattr(console, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    messages = console.Messages()
    messages.progress("big.json", 5_000_000, 9_000_000)
    messages.clear()
    assert "reading big.json" in capsys.readouterr().err


def test_standard_input_works_and_offline_commands_skip_the_slow_imports():
    given = json.dumps([cluster("c"), binding()])
    command = [sys.executable, "-X", "importtime", "-m", "karmada_sched", "schedule", "-f", "-"]
    done = subprocess.run(command, input=given, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "c (1)" in done.stdout
    assert "numpy" in imported
    assert not imported & {"kubernetes", "grpc"}


NO_REASON_AND_A_FAILURE = """
from karmada_sched import Estimate, hookimpl

class Terse:
    @hookimpl
    def estimate_capacity(self):
        return {"east": Estimate(5, failures=("its cache is down",))}
"""


def test_a_failure_stands_alone_where_an_estimate_gives_no_reason(run, save, tmp_path):
    (tmp_path / "terse.py").write_text(NO_REASON_AND_A_FAILURE)
    given = save("given.yaml", cluster("east"), deployment())
    out = run("estimate", "-f", given, "--plugin-file", tmp_path / "terse.py", "--explain")[1]
    assert out.splitlines()[1].endswith("  its cache is down")
