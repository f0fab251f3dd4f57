"""Where scripts come from, and which one runs."""

import json

import pytest
import yaml
from lua_builders import customization, farm

from karmada_sched import ConfigError, InputError, Workload
from karmada_sched.testing import deployment

DEPLOYMENT = ("apps/v1", "Deployment")
BOTH = customization(replicas="return 2", components='return {{name = "a", replicas = 1}}')


def test_a_script_comes_before_a_built_in(studio):
    script = customization(replicas="return 7", target=DEPLOYMENT)
    assert studio.size(script, deployment(replicas=2)).replicas == 7


@pytest.mark.parametrize("other", [BOTH, customization(target=DEPLOYMENT)])
def test_a_kind_without_a_script_is_left_to_the_built_ins(studio, other):
    assert studio.size(other, deployment(replicas=3)).replicas == 3
    assert studio.warnings == []


def test_another_version_does_not_match(studio):
    script = customization(replicas="return 7", target=("example.com/v2", "RenderFarm"))
    assert studio.size(script, farm()) == Workload()
    assert "farms is for example.com/v2, not example.com/v1" in studio.warnings[0]


def test_components_come_before_replicas_in_any_customization(studio):
    first = customization("a", replicas="return 2")
    second = customization("b", components='return {{name = "painter", replicas = 3}}')
    assert studio.size(first, second, farm()).components[0].replicas == 3


@pytest.mark.parametrize("nothing", ["nil", "{}"])
def test_no_components_do_not_fall_back_on_replicas(studio, nothing):
    script = customization(replicas="return 2", components=f"return {nothing}")
    assert studio.size(script, farm()) == Workload()


@pytest.mark.parametrize(
    "options",
    [{"args": {"components": False}}, {"feature_gates": "MultiplePodTemplatesScheduling=false"}],
)
def test_components_can_be_turned_off(open_studio, options):
    assert open_studio(**options).size(BOTH, farm()) == Workload(2)


def test_the_first_by_name_wins(studio):
    scripts = customization("b", replicas="return 2"), customization("a", replicas="return 1")
    assert studio.size(scripts, farm()).replicas == 1
    assert "Customization b: GetReplicas is not used" in studio.warnings[0]


def test_a_misspelt_operation_draws_a_warning(studio):
    script = customization()
    script["spec"]["customizations"] = {"replicaResources": {}, "retention": {}}
    studio.size(script, farm())
    (warning,) = studio.warnings
    assert "replicaResources: unknown field; did you mean 'replicaResource'?" in warning


def test_a_customization_needs_a_target(studio):
    with pytest.raises(InputError, match=r"Customization farms: spec\.target\.kind: is required"):
        studio.size(customization(target=("v1", "")), farm())


def test_an_error_names_both_files_both_objects_and_the_line(studio, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "lua.yaml").write_text(yaml.dump(customization(replicas='\n\nerror("no paint")')))
    (tmp_path / "farm.yaml").write_text(yaml.dump(farm()))
    with pytest.raises(InputError) as raised:
        studio.size("lua.yaml", "farm.yaml")
    assert str(raised.value) == (
        "farm.yaml: RenderFarm default/trailer: "
        "lua.yaml: ResourceInterpreterCustomization farms: GetReplicas: line 3: no paint"
    )


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.yaml", yaml.dump_all([None, ["other"], deployment(), BOTH])),
        ("a.json", json.dumps(BOTH, indent="\t")),
        ("deep/er/a.yml", yaml.dump({"kind": "List", "items": [BOTH]})),
    ],
    ids=["documents", "json", "a-list-in-a-subfolder"],
)
def test_paths_name_files_or_folders(open_studio, tmp_path, name, text):
    file = tmp_path / name
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    (tmp_path / ".hidden.yaml").write_text("{")
    (tmp_path / "notes.txt").write_text("{")
    for path in (file, tmp_path):
        assert open_studio({"paths": [str(path)]}).size(farm()).components[0].name == "a"


def test_the_input_replaces_a_namesake_in_paths(open_studio, tmp_path):
    (tmp_path / "a.yaml").write_text(yaml.dump(BOTH))
    studio = open_studio({"paths": [str(tmp_path)]})
    assert studio.size(customization(replicas="return 9"), farm()) == Workload(9)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (None, "No such file"),
        ("a: [", "cannot be parsed"),
        ("kind: Other", "has no ResourceInterpreterCustomization"),
        (yaml.dump(customization(target=("", "A"))), ".*target.apiVersion: is required"),
    ],
    ids=["missing", "malformed", "no-customization", "no-target"],
)
def test_a_wrong_path_stops_start_up(open_studio, tmp_path, text, problem):
    if text:
        (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(ConfigError, match=f"a.yaml: {problem}"):
        open_studio({"paths": [str(tmp_path / "a.yaml")]})


@pytest.mark.parametrize("args", [{"timeout": 0}, {"timeout": 1e30}, {"memory": 64}])
def test_a_wrong_limit_stops_start_up(open_studio, args):
    with pytest.raises(ConfigError, match=f"plugin LuaInterpreter: .*{next(iter(args))}"):
        open_studio(args)
