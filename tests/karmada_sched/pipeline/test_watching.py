"""A decision goes to the watchdog's thread unless nothing in it can get stuck."""

import threading

import pytest

from karmada_sched import Binding, Cluster, ClusterColumns, Manifest, hookimpl
from karmada_sched.framework.config import Configuration
from karmada_sched.framework.gates import Gates
from karmada_sched.framework.watchdog import Watchdog
from karmada_sched.loading.registry import Registry
from karmada_sched.pipeline.pipeline import Pipeline
from karmada_sched.pipeline.world import World
from karmada_sched.testing import binding, cluster


class Counting(Watchdog):
    runs = 0

    def run(self, *arguments):
        self.runs += 1
        return super().run(*arguments)


class Scores:
    @hookimpl
    def score_clusters(self):
        return None


class FiltersNodes:
    @hookimpl
    def filter_nodes(self):
        return None


@pytest.mark.parametrize(
    ("plugins", "sizes", "members", "runs"),
    [
        ([], {}, {}, 0),
        ([Scores], {}, {}, 1),
        ([FiltersNodes], {}, {}, 1),
        ([], {"components": {"workers": (2, {"cpu": 1})}}, {}, 1),
        ([], {}, {"elsewhere": object()}, 1),
    ],
)
def test_only_replicas_under_the_default_plugins_go_unwatched(plugins, sizes, members, runs):
    watchdog = Counting(30, threading.Event())
    pipeline = Pipeline(Registry(Configuration(), plugins, gates=Gates()), watchdog=watchdog)
    world = World(ClusterColumns([Cluster.read(Manifest(cluster("a")))]), members)
    assert pipeline.decide(Binding.read(Manifest(binding(**sizes))), world).scheduled
    assert watchdog.runs == runs
