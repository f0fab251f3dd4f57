import json
import runpy
import subprocess
import sys
import tomllib

import pytest

from karmada_sched.cli.main import main
from karmada_sched.testing import check_plugin
from tests.docs.hook_reference import HOOKS


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main([str(each) for each in arguments])
    return stop.value.code


@pytest.mark.parametrize(
    ("name", "plugin", "module"),
    [
        ("spot-price", "SpotPrice", "karmada_sched_spot_price"),
        ("SpotPrice", "SpotPrice", "karmada_sched_spot_price"),
        ("GPUPool2", "GPUPool2", "karmada_sched_gpu_pool2"),
        ("yes", "Yes", "karmada_sched_yes"),
    ],
)
def test_the_package_and_its_configuration_name_the_plugin(tmp_path, capsys, name, plugin, module):
    assert run("plugins", "new", name, "--directory", tmp_path) == 0
    folder = tmp_path / module.replace("_", "-")
    assert str(folder) in capsys.readouterr().out
    project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    assert project["entry-points"] == {"karmada_sched.plugins": {plugin: f"{module}:{plugin}"}}
    options = ("--plugin-file", folder / f"{module}.py", "--config", folder / "config.yaml")
    assert run("plugins", *options, "-o", "json") == 0
    listed = {each["name"]: each for each in json.loads(capsys.readouterr().out)["plugins"]}
    assert listed[plugin]["enabledIn"] == {"default-scheduler": ["estimator"]}


def test_the_package_passes_its_tests(tmp_path):
    run("plugins", "new", "Spot", "--directory", tmp_path)
    folder = tmp_path / "karmada-sched-spot"
    done = subprocess.run([sys.executable, "-m", "pytest"], cwd=folder, capture_output=True)
    assert b"3 passed" in done.stdout, done.stdout


def test_the_package_has_a_working_stub_of_each_hook(tmp_path):
    run("plugins", "new", "Spot", "--directory", tmp_path)
    stubs = runpy.run_path(tmp_path / "karmada-sched-spot" / "every_hook.py")["EveryHook"]
    assert {name for name in vars(stubs) if not name.startswith("_")} == set(HOOKS)
    assert check_plugin(stubs) is None


@pytest.mark.parametrize(
    "name", ["", "../up", "9lives", "a b", "é", "x" * 61, "general", "estimate", "none", "plugins"]
)
def test_a_bad_name_writes_nothing(tmp_path, capsys, name):
    assert run("plugins", "new", name, "--directory", tmp_path) == 2
    assert len(capsys.readouterr().err.splitlines()) == 1
    assert not list(tmp_path.iterdir())


def test_an_existing_folder_is_left_alone(tmp_path, capsys):
    (tmp_path / "karmada-sched-spot").mkdir()
    assert run("plugins", "new", "spot", "--directory", tmp_path) == 2
    assert "exists" in capsys.readouterr().err
    assert not list((tmp_path / "karmada-sched-spot").iterdir())
