import importlib.metadata
import itertools
import threading

import pytest

from karmada_sched import Estimate, Move, NodeLimits, Rejection, hookimpl
from karmada_sched.testing import check_plugin, cluster, deployment
from karmada_sched_plugins.interpreters.jobset import JOBSET_NAME
from tests.plugins import rules
from tests.plugins.volumes.storage import ephemeral

BUILT_IN = importlib.metadata.distribution("karmada-sched").entry_points.select(
    group="karmada_sched.plugins"
)

WITH_RULES = deployment(
    ports=[rules.port()],
    nodeName="n",
    runtimeClassName="sandbox",
    affinity={"podAffinity": {rules.REQUIRED: [rules.term()]}},
    **rules.spread(),
    **ephemeral(),
)
_TEMPLATE = WITH_RULES["spec"]["template"]
_TEMPLATE["metadata"]["labels"] |= {"volcano.sh/queue-name": "a", JOBSET_NAME: "b"}
_TEMPLATE["spec"]["containers"][0]["resources"]["limits"] = {"nvidia.com/gpu": 1}


def plugin_with(**hooks):
    return type("Suspect", (), {name: staticmethod(hookimpl(f)) for name, f in hooks.items()})


@pytest.mark.parametrize("entry", BUILT_IN, ids=lambda entry: entry.name)
def test_built_in_plugins_keep_their_contracts(entry):
    plugin = entry.load()
    objects = [WITH_RULES] if hasattr(plugin, "only_for") else []
    assert check_plugin(plugin, *objects) is None


@pytest.mark.parametrize(
    ("hooks", "problem"),
    [
        ({"estimate_capacty": lambda: None}, "did you mean 'estimate_capacity'"),
        ({"estimate_capacity": lambda: {"check-full": -1}}, "negative count -1"),
        ({"estimate_capacity": lambda: {"mars": 1}}, "cluster 'mars', which it was not asked"),
        (
            {"estimate_capacity": lambda demand: demand.resources["cpu"] and None},
            r"KeyError: 'cpu' .*line .* \(with pods that request nothing\)",
        ),
        (
            {"estimate_capacity": lambda clusters: {clusters.names[0]: Estimate(1, lambda: 1 / 0)}},
            "could not say: ZeroDivisionError",
        ),
        ({"score_clusters": lambda clusters: [101] * len(clusters)}, "outside 0 to 100"),
        (
            {"filter_clusters": lambda clusters: clusters[0].labels.update(a="b")},
            "changed its argument clusters in filter_clusters",
        ),
        (
            {"filter_nodes": lambda request: request.template.raw and None},
            "with a binding, which has no pod template",
        ),
        ({"limit_nodes": lambda: NodeLimits([1])}, r"shape \(1,\)"),
        ({"constrain_pods": lambda: [None, None]}, "2 NodeLimits for 1 component"),
        ({"claim_constraints": lambda: "volumes"}, "expected a list of names"),
        ({"assign_replicas": lambda candidates: {candidates.names[0]: 99}}, "add up to 99"),
        ({"interpret_workload": lambda: 3}, "expected Workload"),
        ({"check_quota": lambda previous: previous.name and None}, "only servers make"),
        ({"count_running_pods": lambda: "all"}, "no whole number"),
        ({"count_finished_pods": lambda: -1}, "negative count"),
        ({"count_stuck_replicas": lambda: 4}, "expected counts by cluster name"),
        ({"declare_fields": lambda templates: None if templates else 1}, "expected FieldNeeds"),
        ({"hold_binding": lambda: "wait"}, "expected Later"),
        ({"close_plugin": lambda: 1 / 0}, "failed in close_plugin"),
    ],
)
def test_a_broken_contract_is_named(hooks, problem):
    with pytest.raises(AssertionError, match=problem):
        check_plugin(plugin_with(cap_member=lambda: None, **hooks))


def test_faults_that_a_running_scheduler_only_logs_are_named():
    hooks = {
        "rank_binding": lambda: "first",
        "name_queue": lambda: 1,
        "choose_queue": lambda: "mars",
        "make_room": lambda: True,
        "offer_victims": lambda: [1],
        "review_placement": lambda: Move({"mars": 1}),
        "review_stranded": lambda: 1,
        "review_stuck_pods": lambda: 1,
        "observe_decision": lambda: 1 / 0,
        "measure": lambda: [1],
    }
    with pytest.raises(AssertionError) as failure:
        check_plugin(plugin_with(**hooks))
    assert [hook for hook in hooks if f"Suspect failed in {hook}" not in str(failure.value)] == []


def test_a_plugin_that_is_in_no_chain_is_not_taken_as_checked():
    with pytest.raises(AssertionError, match="no hook of a chain"):
        check_plugin(plugin_with(start_plugin=lambda: None))


def test_an_answer_that_drifts_is_noticed():
    counter = itertools.count()
    drifts = plugin_with(estimate_capacity=lambda clusters: {clusters.names[0]: next(counter)})
    with pytest.raises(AssertionError, match="another outcome the second time"):
        check_plugin(drifts)


def test_an_answer_that_depends_on_the_thread_is_noticed():
    def check_quota():
        return None if threading.current_thread() is threading.main_thread() else Rejection("no")

    with pytest.raises(AssertionError, match="several threads"):
        check_plugin(plugin_with(check_quota=check_quota))


def test_a_late_answer_is_noticed():
    with pytest.raises(AssertionError, match="Suspect outlasted its deadline in score_clusters"):
        check_plugin(plugin_with(score_clusters=lambda: None), timeout=-1)


def test_a_hook_that_nothing_reaches_is_not_taken_as_checked():
    class Unreached:
        @hookimpl
        def filter_clusters(self, clusters):
            return dict.fromkeys(clusters.names, "closed")

        @hookimpl
        def score_clusters(self):
            return "nonsense"

    with pytest.raises(AssertionError, match="score_clusters of Unreached was never called"):
        check_plugin(Unreached)


@pytest.mark.parametrize("given", [cluster("odd", labels={"n": "x"}), deployment("odd")])
def test_the_callers_objects_are_tried_too(given):
    def score_clusters(binding, clusters):
        assert "odd" not in (*clusters.names, binding.resource.name), "met the odd one"

    check_plugin(plugin_with(score_clusters=score_clusters))
    with pytest.raises(AssertionError, match="met the odd one") as failure:
        check_plugin(plugin_with(score_clusters=score_clusters), given)
    assert str(failure.value.__cause__).startswith("met the odd one")


def test_an_estimator_may_report_that_its_source_is_down():
    down = plugin_with(estimate_capacity=lambda clusters: dict.fromkeys(clusters.names, OSError()))
    assert check_plugin(down) is None
