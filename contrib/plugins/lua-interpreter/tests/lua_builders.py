"""Manifests for the tests, around a made-up kind."""

from karmada_sched.testing import configuration


def farm(name="trailer", **spec):
    metadata = {"name": name, "namespace": "default"}
    return {
        "apiVersion": "example.com/v1",
        "kind": "RenderFarm",
        "metadata": metadata,
        "spec": spec,
    }


def customization(name="farms", *, replicas=None, components=None, target=None):
    """`replicas` and `components` are the bodies of the functions, which start on line 1."""
    start = 'local kube = require("kube"); function'
    operations = {}
    if replicas is not None:
        operations["replicaResource"] = {"luaScript": f"{start} GetReplicas(obj) {replicas} end"}
    if components is not None:
        script = f"{start} GetComponents(obj) {components} end"
        operations["componentResource"] = {"luaScript": script}
    api_version, kind = target or ("example.com/v1", "RenderFarm")
    return {
        "apiVersion": "config.karmada.io/v1alpha1",
        "kind": "ResourceInterpreterCustomization",
        "metadata": {"name": name},
        "spec": {"target": {"apiVersion": api_version, "kind": kind}, "customizations": operations},
    }


def with_source(source):
    """A customization whose whole replica script is `source`."""
    built = customization()
    built["spec"]["customizations"] = {"replicaResource": {"luaScript": source}}
    return built


def enabled(**args):
    # The default second could pass on a busy machine.
    args = {"timeout": 60} | args
    chain = {"enabled": [{"name": "LuaInterpreter"}]}
    return configuration({"LuaInterpreter": args}, interpreter=chain)
