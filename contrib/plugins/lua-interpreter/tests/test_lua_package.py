import ast
import os
import re
import subprocess
import sys
from pathlib import Path

import karmada_sched_lua_interpreter
from karmada_sched_lua_interpreter.plugin import LuaInterpreter
from lua_builders import customization

import karmada_sched
from karmada_sched.testing import check_plugin, deployment


def test_it_keeps_its_contracts():
    body = "return obj.spec.replicas, kube.accuratePodRequirements(obj.spec.template)"
    script = customization(replicas=body, target=("apps/v1", "Deployment"))
    check_plugin(LuaInterpreter, script, deployment(), args={"timeout": 60}, timeout=60)


def test_it_imports_only_the_public_api():
    imported = {
        f"{statement.module}.{alias.name}" if isinstance(statement, ast.ImportFrom) else alias.name
        for path in Path(karmada_sched_lua_interpreter.__file__).parent.glob("*.py")
        for statement in ast.walk(ast.parse(path.read_text()))
        if isinstance(statement, ast.Import | ast.ImportFrom)
        for alias in statement.names
    }
    ours = {name for name in imported if name.startswith("karmada_sched")}
    assert "karmada_sched.hookimpl" in ours
    assert ours <= {f"karmada_sched.{name}" for name in karmada_sched.__all__}


def test_the_readmes_example_prints_what_it_shows(tmp_path, monkeypatch):
    example = (Path(__file__).parents[1] / "README.md").read_text().partition("## An example")[2]
    manifests, command, output = re.findall(r"```.+\n((?:.*\n)*?)```", example)[:3]
    (tmp_path / "farm.yaml").write_text(manifests)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    done = subprocess.run(["sh", "-c", command], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith(output)
