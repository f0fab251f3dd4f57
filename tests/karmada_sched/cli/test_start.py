"""What the command does to start quickly, and that the library does none of it to its host."""

import json
import os
import subprocess
import sys

import pytest

REPORT = """
import atexit, gc, json, os, sys
atexit.register(lambda: print(json.dumps({
    "collector": [gc.isenabled(), gc.get_threshold(), gc.get_freeze_count() > 0],
    "environment": dict(os.environ),
    "modules": list(sys.modules),
}), file=sys.stderr))
"""
COMMAND = "from karmada_sched.__main__ import main; main()"


def state_after(program, *arguments, **variables):
    """That of a new Python process, as it ends."""
    usual = {name: value for name, value in os.environ.items() if name.startswith("PYTHON")}
    command = [sys.executable, "-c", REPORT + program, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, env=usual | variables)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stderr.splitlines()[-1])


@pytest.mark.parametrize(
    ("word", "needless"),
    [
        ("--help", {"attrs", "numpy"}),
        ("demo", {"karmada_sched.report.page", "karmada_sched.simulation.world"}),
        ("demo", {"karmada_sched_plugins.sharing", "ssl"}),
    ],
)
def test_a_command_loads_only_what_it_needs(word, needless):
    assert needless.isdisjoint(state_after(COMMAND, word)["modules"])


@pytest.mark.parametrize(
    ("given", "threads"),
    [({}, "1"), ({"OPENBLAS_NUM_THREADS": "2"}, "2"), ({"OMP_NUM_THREADS": "3"}, "3")],
)
def test_the_command_has_one_blas_thread_unless_told_otherwise(given, threads):
    state = state_after(COMMAND, "--version", **given)
    assert state["environment"]["OPENBLAS_NUM_THREADS"] == threads


def test_the_command_collects_garbage_once_it_has_started():
    is_enabled, _, has_frozen = state_after(COMMAND, "--version")["collector"]
    assert (is_enabled, has_frozen) == (True, True)


def test_the_default_plugins_are_imported_before_it_does():
    modules = state_after(f"gc.enable = lambda: sys.exit(0); {COMMAND}", "demo")["modules"]
    assert "karmada_sched_plugins.packing" in modules


@pytest.mark.parametrize("call", ["plan", "simulate"])
def test_the_library_leaves_the_environment_and_the_collector_alone(call):
    program = (
        f"from karmada_sched import {call}, testing as t; gc.set_threshold = None; "
        f"{call}(t.cluster('a'), t.binding())"
    )
    before, after = state_after(""), state_after(program)
    assert after["collector"] == before["collector"]
    assert after["environment"] == before["environment"]
