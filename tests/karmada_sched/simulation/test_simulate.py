"""Arrivals, run times and outages on a virtual clock."""

import random

import pytest

from karmada_sched import InputError, Rejection, Scheduler, hookimpl, simulate
from karmada_sched.testing import binding, cluster, placement, policy, resource_quota
from tests.helpers import GPU
from tests.karmada_sched.simulation.scenes import (
    POLICIES,
    annotated,
    by_name,
    gang,
    gpu_nodes,
    job,
    service,
)
from tests.plugins.devices import dra
from tests.support.plane import federated_quota

EIGHT = [
    pytest.param([], {"a": gpu_nodes(8)}, id="nodes"),
    pytest.param([cluster("a", resources={GPU: 8})], {}, id="summary"),
]


def times(simulation):
    return {name: (w.started, w.finished) for name, w in by_name(simulation).items()}


@pytest.mark.parametrize(("clusters", "members"), EIGHT)
def test_a_job_starts_when_the_one_before_it_ends(clusters, members):
    jobs = [gang("first", 1, 8, runs=150), gang("second", 2, 4, at=10, runs=50)]
    result = simulate(clusters, POLICIES, jobs, members=members).to_json()
    assert result["workloads"][1] == {
        "binding": "default/second-job",
        "priority": 0,
        "arrived": 10,
        "started": 150,
        "finished": 200,
        "waited": 140,
        "clusters": {"a": 0},
        "evictions": 0,
        "stranded": False,
        "placements": [{"at": 150, "clusters": {"a": 0}}],
    }
    summary = result["summary"]
    assert summary["waits"] == {"count": 2, "median": 0, "p95": 140, "longest": 140}
    assert summary["queue"] == [[0, 0], [10, 1], [150, 0]]
    assert summary["allocation"][GPU] == {
        "allocatable": 8,
        "mean": 1,
        "peak": 1,
        "overTime": [[0, 1], [200, 0]],
    }


@pytest.mark.parametrize(("clusters", "members"), EIGHT)
def test_a_higher_priority_goes_first(clusters, members):
    jobs = [job("a", 8, runs=100), job("low", 8, at=1, runs=10), job("high", 8, 5, at=2, runs=10)]
    run = simulate(clusters, jobs, members=members)
    assert times(run) == {"a": (0, 100), "low": (110, 120), "high": (100, 110)}
    assert {p: each.longest for p, each in run.waits_by_priority.items()} == {5: 98, 0: 109}


def test_a_job_that_is_sent_where_it_does_not_fit_is_stranded_there():
    members = {"a": gpu_nodes(4, 4, 4), "b": gpu_nodes(8)}
    (fooled,) = simulate(job("x", 8), members=members, enable="*,-Accurate").workloads
    assert (fooled.clusters, fooled.started, fooled.stranded) == ({"a": 0}, None, True)
    assert fooled.message == "1 of its pods finds no node on a"
    assert simulate(job("x", 8), members=members).workloads[0].started == 0


def test_a_stranded_job_starts_once_its_member_has_room():
    jobs = [job("1", 4, runs=70), job("2", 4, runs=90), job("big", 8, at=1, runs=5)]
    run = simulate(jobs, members={"a": gpu_nodes(8, 8)}, enable="*,-Accurate")
    assert (times(run)["big"], run.summary()["stranded"]) == ((70, 75), 1)


def test_an_outage_evicts_and_the_evicted_start_over():
    clusters = [annotated(cluster("a"), down_at=60, down_for=100), cluster("b")]
    members = {"a": gpu_nodes(8), "b": gpu_nodes(4)}
    run = simulate(clusters, job("big", 8, runs=100), job("late", 4, at=70), members=members)
    big, late = run.workloads
    assert (big.started, big.finished, big.lost, len(big.evictions)) == (160, 260, 60, 1)
    assert (late.started, late.clusters) == (70, {"b": 0})


@pytest.mark.parametrize(("seconds", "started", "evictions"), [(30, 40, 1), (500, 110, 0)])
def test_a_toleration_delays_the_eviction(seconds, started, evictions):
    rule = {"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": seconds}
    web = binding(rules=placement(clusterTolerations=[rule]), held={"a": 1})
    (run,) = simulate(
        annotated(cluster("a"), down_at=10, down_for=100), cluster("b"), web
    ).workloads
    assert (run.started, len(run.evictions), run.stranded) == (started, evictions, False)


def test_both_kinds_of_quota_hold_jobs_back_until_others_end():
    jobs = [job("1", 4, runs=10), job("2", 4, runs=10)]
    federated = federated_quota("default", {GPU: "4"})
    own = resource_quota({f"requests.{GPU}": 4})
    assert times(simulate(federated, jobs, members={"a": gpu_nodes(8)}))["2"] == (10, 20)
    assert times(simulate(jobs, members={"a": [*gpu_nodes(8), own]}))["2"] == (10, 20)


def test_devices_stay_taken_while_their_pods_run():
    member = [*dra.gpu_nodes(n0=[dra.gpu("H100")]), dra.template(dra.ask())]
    claims = [{"name": "gpu", "resourceClaimTemplateName": "gpus"}]
    apps = [service(name, 1, gpus=0, runs=900, resourceClaims=claims) for name in "12"]
    assert times(simulate(POLICIES, apps, members={"a": member}))["2"] == (900, 1800)


def test_a_run_ends_when_nothing_more_can_happen():
    class Never:
        @hookimpl
        def select_clusters(self, binding):
            return Rejection("not today") if binding.name == "refused" else None

    jobs = [job("for-ever", 8), job("waits", 8, at=5), job("refused", 1)]
    run = simulate(jobs, members={"a": gpu_nodes(8)}, plugins=[Never])
    assert (run.end, [each.binding for each in run.waiting]) == (
        5,
        ["default/waits", "default/refused"],
    )
    assert run.waiting[1].message == "not today"


def test_until_cuts_a_run_short():
    jobs = [job("long", 8, runs=100), job("waits", 8, at=10), job("later", 1, at=60)]
    run = simulate(jobs, members={"a": gpu_nodes(8)}, until=50)
    assert [(w.arrived, w.started, w.finished, w.waited) for w in run.workloads] == [
        (0, 0, None, 0),
        (10, None, None, 40),
        (None, None, None, 0),
    ]


@pytest.mark.parametrize("seed", range(3))
def test_every_job_runs_no_node_is_overfilled_and_a_second_run_is_the_same(seed):
    rng = random.Random(seed)
    jobs = [
        gang(f"j{n}", rng.randint(1, 2), rng.choice([1, 2, 4, 8]), rng.randrange(300), 60)
        for n in range(40)
    ]
    clusters = [annotated(cluster("a"), down_at=100, down_for=50), cluster("b")]
    with Scheduler(members={"a": gpu_nodes(8, 8), "b": gpu_nodes(8, 4, 4)}) as scheduler:
        first, second = (scheduler.simulate(clusters, POLICIES, jobs).to_json() for _ in "12")
    assert first == second
    assert (first["summary"]["finished"], first["summary"]["stranded"]) == (40, 0)
    assert 0.8 < first["summary"]["allocation"][GPU]["peak"] <= 1


@pytest.mark.parametrize(
    ("annotations", "problem"),
    [
        ({"karmada-sched/runs-for": "90"}, "runs-for: '90' is no duration"),
        ({"karmada-sched/arrives-at": "-5s"}, "'-5s' is no duration"),
        ({"karmada-sched/arrives-at": 5}, "put it in quotes"),
    ],
)
def test_a_bad_time_names_its_object(annotations, problem):
    app = service("web", 1)
    app["metadata"]["annotations"] = annotations
    with pytest.raises(InputError, match=f"Deployment default/web: .*{problem}"):
        simulate(cluster("a"), policy(), app)


def test_a_misspelt_annotation_draws_a_warning():
    warnings = []
    simulate(cluster("a"), annotated(binding(), arrive_at=5), on_warning=warnings.append)
    assert "did you mean 'arrives-at'" in warnings[0]


def test_a_time_on_an_object_that_is_no_workload_draws_a_warning():
    approval = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "approval"}}
    objects, warnings = [POLICIES, annotated(approval, arrives_at=9), service("web", 1, at=9)], []
    simulate(objects, members={"a": gpu_nodes(8)}, on_warning=warnings.append)
    (warning,) = (each for each in warnings if "arrives-at" in each)
    assert "a ConfigMap is there from the start" in warning
