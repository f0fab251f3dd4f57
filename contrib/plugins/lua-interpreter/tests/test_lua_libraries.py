"""What a script can call, and what it cannot."""

import re

import pytest
from lua_builders import farm, with_source

from karmada_sched import InputError, Workload

SIZE_THE_TEMPLATE = "return 1, kube.accuratePodRequirements(obj.spec.template)"


@pytest.mark.parametrize(
    ("expression", "text"),
    [
        ('kube.resourceAdd("250m", nil, "2")', "2250m"),
        ('kube.resourceAdd("1Gi", "512Mi")', "1536Mi"),
        ("kube.resourceAdd()", "0"),
        ('kube.getResourceQuantity("2Ki")', "2048"),
        ('kube.getResourceQuantity("250m")', "0.25"),
        ("kube.getResourceQuantity(nil)", "0"),
        ("type(select(2, pcall(kube.resourceAdd, 1)))", "string"),
        ('("a=12"):match("%d+") + math.mod(7, 4)', "15"),
        ('string.format("%s-%d", ("a"):upper(), 3)', "A-3"),
        ('("x y"):gmatch("%S+")()', "x"),
        ('os.date("!%Y", 0)', "1970"),
        ('require("math") == math', "true"),
        ('select(2, xpcall(function() error("a", 0) end, string.upper))', "A"),
        ('print("hello") == nil', "true"),
    ],
)
def test_allowed_functions(studio, expression, text):
    assert studio.evaluate(expression) == text


@pytest.mark.parametrize(
    "name", "coroutine debug io package python host os.execute os.getenv os.exit _G.io".split()
)
def test_absent_names(studio, name):
    assert studio.evaluate(name) == "nil"


@pytest.mark.parametrize(
    "name",
    """string.dump string.gsub string.rep collectgarbage dofile getfenv getmetatable load loadfile
    loadstring module newproxy rawequal rawget rawset setfenv setmetatable""".split(),
)
def test_forbidden_functions(studio, name):
    with pytest.raises(InputError, match=f"line 1: {name} is not allowed"):
        studio.replicas(f"{name}()")


@pytest.mark.parametrize(
    ("statement", "problem"),
    [
        ('local _ = ("x"):rep(9)', "string.rep is not allowed"),
        ('require("io")', "module 'io' not found"),
        ("local _ = obj.status.phase", "attempt to index field 'status'"),
        ("string.upper(nil)", "bad argument #1 to 'upper'"),
        ("pcall()", "bad argument #1 to 'pcall'"),
        ("error({})", "the script raised a table value"),
        ('error("a\\n\\27b")', "a b"),
        ("local = 1", "'<name>' expected"),
        ("kube.resourceAdd(1)", 'kube.resourceAdd: expected a string such as "500m", got a number'),
        ('kube.resourceAdd("x")', "kube.resourceAdd: 'x' is not a quantity"),
        ('kube.getResourceQuantity("-1")', "kube.getResourceQuantity: -1 is negative"),
        ("kube.getResourceQuantity()", "kube.getResourceQuantity: takes one argument, but got 0"),
        ("kube.accuratePodRequirements(nil)", "kube.accuratePodRequirements: expected a pod"),
        ("kube.accuratePodRequirements({spec = 1})", "kube.accuratePodRequirements: spec: "),
        ("kube.getPodDependencies({}, nil)", "kube.getPodDependencies: is not available"),
    ],
)
def test_an_error_has_its_line(studio, statement, problem):
    with pytest.raises(InputError, match=re.escape(f"GetReplicas: line 2: {problem}")):
        studio.replicas(f"\n{statement}\n")


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        ("\x1bLua", "precompiled scripts are not allowed"),
        ("local function GetReplicas() end", "the script defines no global function GetReplicas"),
    ],
)
def test_unusable_scripts(studio, source, problem):
    with pytest.raises(InputError, match=f"GetReplicas: {problem}"):
        studio.size(with_source(source), farm())


def test_nothing_is_kept_between_workloads(studio):
    body = "seen = (seen or 0) + 1; math.seen = (math.seen or 0) + 1; return seen + math.seen"
    assert [studio.replicas(body).replicas for _ in range(2)] == [2, 2]
    assert studio.evaluate("math.random()") == studio.evaluate("math.random()")


def test_pod_requirements_count_sidecars_and_keep_node_constraints(studio):
    spec = {
        "containers": [{"resources": {"limits": {"cpu": 1}}}],
        "initContainers": [{"restartPolicy": "Always", "resources": {"requests": {"cpu": "500m"}}}],
        "nodeSelector": {"disk": "ssd"},
        "volumes": [{"name": "scratch", "emptyDir": {}}],
    }
    assert studio.replicas(SIZE_THE_TEMPLATE, template={"spec": spec}).request.to_manifest() == {
        "resourceRequest": {"cpu": "1500m"},
        "nodeClaim": {"nodeSelector": {"disk": "ssd"}},
    }


def test_a_pod_that_asks_for_nothing_has_no_requirements(studio):
    template = {"spec": {"containers": [{"name": "a"}], "priorityClassName": "high"}}
    assert studio.replicas(SIZE_THE_TEMPLATE, template=template) == Workload(1)


def test_a_bare_pod_spec_draws_one_warning(studio):
    body = f"kube.accuratePodRequirements(obj.spec.template); {SIZE_THE_TEMPLATE}"
    assert studio.replicas(body, template={"containers": [{"name": "a"}]}) == Workload(1)
    (warning,) = studio.warnings
    assert "got a bare pod spec" in warning


@pytest.mark.parametrize(
    ("options", "priority_class"),
    [
        ({}, "high"),
        ({"args": {"priorityClasses": False}}, ""),
        ({"feature_gates": "ResourceQuotaEstimate=false"}, ""),
    ],
)
def test_the_priority_class_can_be_left_out(open_studio, options, priority_class):
    template = {"spec": {"nodeSelector": {"disk": "ssd"}, "priorityClassName": "high"}}
    workload = open_studio(**options).replicas(SIZE_THE_TEMPLATE, template=template)
    assert workload.request.priority_class == priority_class
