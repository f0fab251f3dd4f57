"""The built-in classes are exported, and a subclass can take a built-in's place."""

import importlib.metadata
from dataclasses import dataclass

import attrs
import pytest

import karmada_sched
import karmada_sched_plugins
from karmada_sched import ConfigError, Toleration, hookimpl
from karmada_sched.testing import cluster, configuration, deployment, node
from karmada_sched_plugins import NodeTaint
from tests.helpers import GPU
from tests.support.estimator import serving

BUILT_IN = importlib.metadata.distribution("karmada-sched").entry_points.select(
    group="karmada_sched.plugins"
)
NODES = [
    node("spot", cpu=4, resources={GPU: 4}, taints=["spot=true:NoSchedule", f"{GPU}:NoSchedule"]),
    node("closed", resources={GPU: 4}, taints=["closed:NoSchedule"]),
]


class SpotTaint(NodeTaint):
    @hookimpl
    def filter_nodes(self, request, nodes):
        tolerations = (*request.tolerations, Toleration("spot", "Exists"))
        return super().filter_nodes(attrs.evolve(request, tolerations=tolerations), nodes)


@dataclass
class Wrapped:
    tolerate_extended_resources: bool = False

    @hookimpl
    def filter_nodes(self, request, nodes):
        return SpotTaint(self.tolerate_extended_resources).filter_nodes(request, nodes)


def test_each_is_exported():
    exported = {getattr(karmada_sched_plugins, name) for name in karmada_sched_plugins.__all__}
    assert exported == {each.load() for each in BUILT_IN}


@pytest.mark.parametrize("entry", BUILT_IN, ids=lambda entry: entry.name)
def test_a_plain_subclass_changes_nothing(fleet, entry):
    fleet.use(type("Mine", (entry.load(),), {}), enable=f"*,-{entry.name}")
    fleet.member("a", node("n", cpu=4))
    assert fleet.schedule(deployment(replicas=4))[0].clusters == {"a": 4}


@pytest.mark.parametrize("plugin", [SpotTaint, Wrapped])
def test_it_replaces_the_built_in_in_an_estimator_server(plugin):
    config = configuration(
        {plugin.__name__: {"tolerateExtendedResources": True}},
        nodeFilter={"disabled": [{"name": "NodeTaint"}], "enabled": [{"name": plugin.__name__}]},
    )
    with serving({"a": NODES}, [plugin], config) as address:
        workload, members = deployment(resources={GPU: 1}), {"a": f"grpc://{address}"}
        (found,) = karmada_sched.estimate(cluster("a"), workload, members=members)
    assert found.count == 4


@pytest.mark.parametrize("frozen", [False, True])
def test_a_dataclass_is_told_how_to_add_arguments(fleet, frozen):
    @dataclass(frozen=frozen)
    class Mine(NodeTaint):
        key: str = "spot"

    with pytest.raises(ConfigError, match=r"attrs class NodeTaint.*@attrs.frozen"):
        fleet.use(Mine).member("a", NODES).estimate(deployment())


@pytest.mark.parametrize(("enable", "warnings"), [("*", 1), ("*,-NodeTaint", 0)])
def test_a_built_in_that_still_runs_beside_its_subclass_is_pointed_out(fleet, enable, warnings):
    fleet.use(SpotTaint, enable=enable).member("a", NODES).estimate(deployment())
    assert sum("NodeTaint still runs beside" in each for each in fleet.warnings) == warnings


@pytest.mark.parametrize(
    ("options", "warnings"),
    [
        ({"enable": "*,-NodeTaint"}, 1),
        ({"enable": "*,-NodeTaint", "bind_by_profile": True}, 0),
        ({"enable": "*,-NodeTaint,-SpotTaint"}, 0),
        ({}, 0),
    ],
)
def test_a_simulation_says_that_members_keep_the_built_in(fleet, options, warnings):
    fleet.use(SpotTaint, **options).member("a", NODES).simulate(deployment())
    assert sum("by NodeTaint, not by SpotTaint" in each for each in fleet.warnings) == warnings
