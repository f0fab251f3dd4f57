"""A script that passes a limit fails its own workload, and no other."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from lua_builders import customization, farm, with_source

from karmada_sched import Reason

FILL_A_TABLE = "local t = {}; while true do t[#t + 1] = {} end"
A_LONG_TEXT = 'local text = "a"; for _ = 1, 19 do text = text .. text end;'
OUT_OF_MEMORY = "ran past its memory limit of 64 MiB"
TOO_MUCH = "gave more than 100,000 keys and values, or more than 4 MiB of text"
A_TREE = "local t = {1}; for _ = 1, 60 do t = {t, t} end;"


@pytest.fixture
def workers(monkeypatch):
    """The processes that are started during the test."""
    started, start = [], subprocess.Popen

    def record(*args, **options):
        started.append(start(*args, **options))
        return started[-1]

    monkeypatch.setattr(subprocess, "Popen", record)
    return started


def failure_of(studio, body):
    """Runs `body` for the first of two workloads, and checks that the second is placed."""
    script = customization(replicas=f"if obj.spec.runaway then {body} end return 1")
    decisions = studio.schedule(script, farm("bad", runaway=True), farm("good"))
    by_name = {each.binding.resource.name: each for each in decisions}
    assert by_name["good"].clusters == {"east": 1}
    assert by_name["bad"].reason is Reason.SCHEDULER_ERROR
    assert "default/bad: ResourceInterpreterCustomization farms" in by_name["bad"].message
    return by_name["bad"].message


@pytest.mark.parametrize(
    "body",
    [
        pytest.param("while true do end", id="a-loop"),
        pytest.param("while true do pcall(function() while true do end end) end", id="in-pcall"),
        pytest.param("xpcall(error, function() while true do end end)", id="in-a-handler"),
        pytest.param(f'{A_LONG_TEXT} text:find(".-.-.-.-b")', id="in-a-pattern"),
        pytest.param('while true do kube.resourceAdd("1") end', id="calling-kube"),
    ],
)
def test_time(open_studio, body):
    assert "ran past its time limit of 0.5 s" in failure_of(open_studio({"timeout": 0.5}), body)


def test_the_deadline_limits_the_top_level_too(open_studio):
    (decision,) = open_studio(timeout=0.1).schedule(with_source("while true do end"), farm())
    assert "ran past its time limit of 0" in decision.message


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        pytest.param(FILL_A_TABLE, OUT_OF_MEMORY, id="a-table"),
        pytest.param('local s = "a"; while true do s = s .. s end', OUT_OF_MEMORY, id="a-string"),
        pytest.param(f"pcall(function() {FILL_A_TABLE} end)", OUT_OF_MEMORY, id="in-pcall"),
        pytest.param(
            f"while true do xpcall(function() pcall(function() {FILL_A_TABLE} end) end, type) end",
            OUT_OF_MEMORY,
            id="in-pcall-in-xpcall",
        ),
        pytest.param(
            'local s = "a"; while true do s = string.format("%s%s", s, s) end',
            OUT_OF_MEMORY,
            id="in-format",
        ),
        pytest.param(
            f"{A_LONG_TEXT} local t = {{}}; for i = 1, 9999 do t[i] = text end table.concat(t)",
            OUT_OF_MEMORY,
            id="in-concat",
        ),
        pytest.param(
            'local s = "a"; while true do s = s .. s:upper() end',
            "string functions take at most 1000000 bytes",
            id="a-long-argument",
        ),
        pytest.param("local function f() return 1 + f() end f()", "stack overflow", id="recursion"),
        pytest.param(f"{A_TREE} return 1, t", TOO_MUCH, id="a-large-result"),
        pytest.param(f"{A_TREE} pcall(kube.resourceAdd, t)", TOO_MUCH, id="a-large-argument"),
        pytest.param(
            f"{A_LONG_TEXT} local t = {{}}; for i = 1, 9 do t[i] = text end return 1, t",
            TOO_MUCH,
            id="much-text",
        ),
    ],
)
def test_memory(studio, body, problem):
    assert problem in failure_of(studio, body)


def test_the_memory_limit_can_be_set_and_holds_after_a_call_of_kube(studio, open_studio):
    body = 'kube.resourceAdd("1"); local t = {}; for i = 1, 2e5 do t[i] = i end'
    assert studio.replicas(f"{body} return 1").replicas == 1
    assert "memory limit of 2 MiB" in failure_of(open_studio({"memory": "2Mi"}), body)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_worker_frees_each_scripts_memory(open_studio, workers):
    studio = open_studio({"memory": "16Mi"})
    for _ in range(10):
        studio.schedule(customization(replicas=FILL_A_TABLE), farm())
    status = Path(f"/proc/{workers[0].pid}/status").read_text()
    peak_kib = int(status.partition("VmHWM:")[2].split()[0])
    assert peak_kib < 80 * 1024


def test_a_worker_that_dies_during_a_script_fails_that_workload(open_studio, workers, monkeypatch):
    def kill_the_worker(*_):
        os.kill(workers[0].pid, signal.SIGKILL)

    monkeypatch.setattr("karmada_sched_lua_interpreter.kube.KubeLibrary.call", kill_the_worker)
    assert "ended without an answer (Killed" in failure_of(open_studio(), "kube.resourceAdd()")


def test_a_worker_that_dies_while_idle_is_replaced(open_studio, workers):
    studio = open_studio()
    studio.replicas("return 1")
    workers[0].kill()
    workers[0].wait()
    assert studio.replicas("return 2").replicas == 2


def test_one_worker_starts_when_needed_and_ends_with_the_plugin(open_studio, workers):
    studio = open_studio()
    studio.size(farm())
    assert workers == []
    studio.replicas("return 1")
    studio.replicas("return 2")
    assert [each.poll() for each in workers] == [None]
    studio.scheduler.close()
    assert workers[0].poll() is not None
