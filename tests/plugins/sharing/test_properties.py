"""Seeded runs of the simulator with the plugins on."""

import random

import pytest

from karmada_sched import simulate
from karmada_sched.testing import binding, cluster, configuration
from tests.helpers import GPU
from tests.karmada_sched.engine.objects import report
from tests.karmada_sched.engine.rig import Rig
from tests.karmada_sched.simulation.scenes import POLICIES, gpu_nodes, job, service
from tests.plugins.sharing.test_preemption import budget
from tests.support.plane import shares

MEMBERS = {"a": gpu_nodes(8, 8), "b": gpu_nodes(8, 4, 4)}
TEAMS = [{"name": name, "namespaces": [name], "nominal": {GPU: 12}} for name in "xy"]
ALL = "*,Preemption,StarvationGuard,FairShare,Failback"


def random_jobs(seed, count=45):
    rng = random.Random(seed)
    return [
        job(
            f"j{n}",
            rng.choice([1, 2, 4, 8]),
            rng.randrange(3),
            at=rng.randrange(4000),
            runs=rng.randrange(200, 1500),
            pods=rng.randint(1, 2),
            namespace=rng.choice("xy"),
        )
        for n in range(count)
    ]


@pytest.mark.parametrize("plugins", ["*,Preemption", ALL])
@pytest.mark.parametrize("seed", [0, 1, 12, 22])
def test_no_eviction_is_in_vain_and_none_makes_a_loop(seed, plugins):
    config = configuration({"FairShare": {"tenants": TEAMS}, "Preemption": {"minRunSeconds": 0}})
    run = simulate(random_jobs(seed), members=MEMBERS, enable=plugins, config=config)
    runs = {each.binding: each for each in run.workloads}
    evictions = [
        (at, runs[why.rpartition(" ")[2]], victim)
        for victim in run.workloads
        for at, why in victim.evictions
    ]
    assert evictions
    for at, preemptor, victim in evictions:
        assert any(placed == at and clusters for placed, clusters in preemptor.placements)
        is_reclaimed = plugins == ALL and preemptor.namespace != victim.namespace
        assert victim.priority < preemptor.priority + is_reclaimed
        assert (at, victim, preemptor) not in evictions
    assert all(each.finished and not each.stranded for each in run.workloads)


@pytest.mark.parametrize("seed", range(3))
def test_with_the_guard_every_large_job_starts_while_small_ones_keep_coming(seed):
    rng = random.Random(seed)
    small = [
        job(f"s{n}", rng.choice([1, 2]), at=n * 25, runs=rng.randrange(300, 500))
        for n in range(160)
    ]
    large = [
        job(f"l{n}", 8, at=rng.randrange(500, 1000), runs=100, pods=1 + n % 2) for n in range(3)
    ]
    unguarded, guarded = (
        simulate(large, small, members=MEMBERS, enable=each, until=3900).workloads[:3]
        for each in ("*", "*,StarvationGuard")
    )
    assert any(each.started is None for each in unguarded)
    assert all(each.started is not None for each in guarded)


@pytest.mark.parametrize("seed", range(3))
def test_no_gpu_idles_for_a_claim_that_cannot_be_met(seed):
    """Every node has a service's replica, so the guard must change nobody's start."""
    rng = random.Random(seed)
    services = [service(name, 1, rng.randint(5, 6)) for name in "xyz"]
    large = [job(f"l{n}", rng.randint(4, 8), at=1 + n, pods=n + 1) for n in range(2)]
    small = [
        job(f"s{n}", rng.randint(1, 2), at=1 + rng.randrange(3000), runs=700) for n in range(8)
    ]
    members = {"a": gpu_nodes(8, 8), "b": gpu_nodes(8)}
    config = configuration({"StarvationGuard": {"afterSeconds": 1500}})
    options = {"members": members, "until": 6000, "config": config}
    unguarded, guarded = (
        [
            each.started
            for each in simulate(POLICIES, services, large, small, enable=on, **options).workloads
        ]
        for on in ("*", "*,StarvationGuard")
    )
    assert guarded == unguarded
    assert (guarded[3:5], None in guarded[5:]) == ([None, None], False)


def gpus_at(moment, workloads):
    """Of jobs, and of services with one GPU in each replica."""
    total = 0
    for each in workloads:
        shares = [{}, *(clusters for at, clusters in each.placements if at <= moment)][-1]
        if shares and (each.finished is None or each.finished > moment):
            total += sum(shares.values()) or each.requests[GPU]
    return total


@pytest.mark.parametrize("seed", range(4))
def test_no_budget_and_no_nominal_is_broken(seed):
    rng = random.Random(seed)
    least, nominal = rng.randint(2, 5), rng.randint(5, 9)
    member = [*gpu_nodes(8, 8), budget({"app": "web"}, minAvailable=least)]
    own = [service("web", 7), *(job(f"own-{n}", 1, at=n) for n in range(5))]
    borrowers = [
        job(
            f"j{n}",
            rng.randint(1, 3),
            9,
            at=400 + 50 * n,
            runs=rng.randrange(100, 900),
            namespace="y",
        )
        for n in range(12)
    ]
    teams = [{"name": "x", "namespaces": ["default"], "nominal": {GPU: nominal}}]
    config = configuration({"FairShare": {"tenants": teams}})
    run = simulate(POLICIES, own, borrowers, members={"a": member}, enable=ALL, config=config)
    theirs = [each for each in run.workloads if each.namespace == "default"]
    (web,) = (each for each in theirs if "web" in each.binding)
    moments = [at for each in theirs for at, _ in each.evictions]
    assert min(gpus_at(at, theirs) for at in moments) >= nominal
    assert min(gpus_at(at, [web]) for at in moments) >= least
    assert web.clusters == {"a": 7}


@pytest.mark.parametrize("seed", range(3))
def test_a_flapping_cluster_causes_one_return_at_most_for_each_stable_spell(seed):
    rng, rig = random.Random(seed), Rig(enable="*,Failback")
    apps = [binding(f"app-{n}", replicas=4) for n in range(3)]
    rig.put(cluster("a"), cluster("b"), *apps)
    rig.run()
    spells = [rng.choice([30, 200, 550, 900]) for _ in range(12)] + [900]
    for seconds in spells:
        rig.patch(cluster("a"), spec={"taints": [{"key": "down", "effect": "NoExecute"}]})
        rig.run()
        for app in apps:
            staying = [each for each in rig.get(app)["spec"]["clusters"] if each["name"] == "b"]
            rig.patch(app, spec={"clusters": staying})
        rig.run(20)
        rig.patch(cluster("a"), spec={"taints": None})
        for _ in range(seconds // 10):
            rig.run(10)
            for app in apps:
                held = shares(rig.get(app))
                report(rig, app, **{name: {"readyReplicas": n} for name, n in held.items()})
                assert sum(held.values()) >= 4
    returns = sum(message.startswith("After a review, it moves") for _, message in rig.events)
    assert 0 < returns <= len(apps) * spells.count(900)
    assert [shares(rig.get(app)) for app in apps] == [{"a": 2, "b": 2}] * 3
