"""Tenants' shares of a full fleet."""

from collections import Counter

import pytest

from karmada_sched import ConfigError, Scheduler, schedule, simulate
from karmada_sched.engine.scheduling.waiting import Waiting
from karmada_sched.testing import binding, cluster, configuration, deployment
from tests.helpers import GPU
from tests.karmada_sched.engine.jobs import binding_of, job_cluster
from tests.karmada_sched.engine.jobs import job as batch_job
from tests.karmada_sched.engine.objects import gpu_cluster, outcome, placed, report
from tests.karmada_sched.engine.rig import Rig
from tests.karmada_sched.simulation.scenes import ONE, POLICIES, by_name, gpu_nodes, job, service
from tests.plugins.devices import dra


def tenants(**settings):
    listed = [{"name": name, "namespaces": [name]} | each for name, each in settings.items()]
    return {"FairShare": {"tenants": listed}}


def queue(namespace, count=20, **options):
    return [job(f"{namespace}-{n}", 1, namespace=namespace, **options) for n in range(count)]


def running_at(moment, jobs, args, enable="*,FairShare"):
    config, members = configuration(args), {"a": gpu_nodes(4, 4, 4)}
    run = simulate(jobs, members=members, config=config, enable=enable, until=moment)
    started = (each for each in run.workloads if each.started is not None)
    return Counter(each.namespace for each in started if each.finished is None)


@pytest.mark.parametrize("moment", [0, 150, 250])
def test_weights_of_one_and_two_get_four_and_eight(moment):
    jobs = [queue("a", 40, runs=100), queue("b", 40, runs=100)]
    assert running_at(moment, jobs, tenants(a={}, b={"weight": 2})) == {"a": 4, "b": 8}


def test_so_they_do_from_files_and_while_templates_are_still_being_read():
    args, jobs = tenants(a={}, b={"weight": 2}), [*queue("a"), *queue("b")]
    decisions = schedule(
        gpu_cluster("c", 12), jobs, config=configuration(args), enable="*,FairShare"
    )
    assert Counter(each.binding.namespace for each in decisions if each.scheduled) == {
        "a": 4,
        "b": 8,
    }
    rig = Rig(enable="*,FairShare", args=args, reads_templates=True)
    rig.put(gpu_cluster("c", 12), *jobs)
    rig.run()
    placed = (each for each in jobs if outcome(rig, each) == {"c": 0})
    assert Counter(each["metadata"]["namespace"] for each in placed) == {"a": 4, "b": 8}
    assert tenant_shares(rig) == {"a": pytest.approx(1 / 3), "b": pytest.approx(1 / 3)}


def test_any_other_namespace_is_a_tenant_and_priority_comes_first():
    assert running_at(0, [queue("x"), queue("y"), queue("z")], tenants()) == dict.fromkeys("xyz", 4)
    assert running_at(0, [queue("x"), queue("y", priority=1)], tenants()) == {"y": 12}


def test_namespaces_of_one_tenant_share_its_share():
    args = tenants(a={"namespaces": ["a1", "a2"]})
    assert running_at(0, [queue("a1"), queue("a2"), queue("b")], args)["b"] == 6


NOMINAL = tenants(a={"nominal": {GPU: 4}}, b={"nominal": {GPU: 8}})


def test_a_later_workload_of_the_same_size_does_not_take_borrowed_room_back_first(monkeypatch):
    monkeypatch.setattr(Waiting, "_preemption_pause", 20)  # as in a long queue
    jobs = [
        *(job(name, 4, namespace="b") for name in ("own", "own-too")),
        service("first", 1, 4, namespace="a", at=10),
        job("brief", 0, namespace="b", at=12, runs=7),  # so that `first` was tried a moment ago
        job("borrowed", 2, namespace="b", at=20),
        service("second", 1, 4, namespace="a", at=21),
    ]
    config = configuration(NOMINAL | {"Preemption": {"minRunSeconds": 0}})
    options = {"config": config, "enable": "*,FairShare,Preemption", "until": 600}
    runs = by_name(simulate(POLICIES, jobs, members={"a": gpu_nodes(10)}, **options))
    assert (runs["first"].started, runs["second"].started) == (21, None)


def test_between_tenants_with_equal_shares_the_earlier_workload_goes_first():
    jobs = [
        job("full", 4, namespace="c", runs=100),
        job("too-large", 2, pods=9, namespace="a", at=1),
        job("earlier", 4, namespace="b", at=2),
        job("later", 4, namespace="a", at=3),
    ]
    runs = by_name(simulate(jobs, members={"a": gpu_nodes(4)}, enable="*,FairShare,Preemption"))
    assert (runs["earlier"].started, runs["later"].started) == (100, None)


def test_idle_entitlement_is_borrowed_and_with_preemption_taken_back():
    jobs = [queue("a"), queue("b", at=1000)]
    assert running_at(5000, jobs, NOMINAL) == {"a": 12}
    assert running_at(5000, jobs, NOMINAL, "*,FairShare,Preemption") == {"a": 4, "b": 8}


def test_nothing_is_taken_back_from_a_higher_priority():
    jobs = [queue("a", priority=1), queue("b", at=1000)]
    assert running_at(5000, jobs, NOMINAL, "*,FairShare,Preemption") == {"a": 12}


def test_the_borrowing_limit_holds_in_whichever_chain_it_is_enabled():
    args = tenants(a={"nominal": {GPU: 4}, "borrowingLimit": {GPU: 2}})
    assert running_at(150, [queue("a", runs=100)], args) == {"a": 6}
    config = configuration(args, order={"enabled": [{"name": "FairShare"}]})
    last = schedule(cluster("c", resources={GPU: 12}), queue("a", 7), config=config)[-1]
    assert last.message.startswith(f"tenant a would use 7 of {GPU}")


@pytest.mark.parametrize(
    ("args", "problem"),
    [
        (tenants(a={"weight": 0}), "'weight' must be > 0"),
        (tenants(a={}, b={"namespaces": ["a"]}), "the namespace 'a' is listed twice"),
        (tenants(a={"nominal": {GPU: "many"}}), "many"),
    ],
)
def test_bad_tenants_are_refused(args, problem):
    with pytest.raises(ConfigError, match=problem):
        Scheduler(config=configuration(args), enable="*,FairShare")


RECLAIMING = "*,FairShare,Preemption"


def test_nobody_is_pushed_below_its_nominal():
    args = tenants(**{name: {"nominal": {GPU: 4}} for name in "abc"})
    jobs = [queue("c", 7), queue("a", 5, at=3), queue("b", 4, at=1000)]
    assert running_at(1000, jobs, args, RECLAIMING) == dict.fromkeys("abc", 4)


def test_a_whole_node_is_taken_back_for_a_large_pod():
    scattered = [job(f"a-{n}", 1, namespace="a", at=n) for n in range(12)]
    args = tenants(a={"nominal": {GPU: 8}}, b={"nominal": {GPU: 4}})
    jobs = [scattered, job("large", 4, namespace="b", at=1000)]
    assert running_at(1000, jobs, args, RECLAIMING) == {"a": 8, "b": 1}


def test_tenants_entitled_to_different_resources_do_not_take_turns_in_evicting():
    config = configuration(tenants(a={"nominal": {GPU: 8}}, b={"nominal": {"cpu": 32}}))
    sizes = {"w": (1, {GPU: 8, "cpu": 4})}
    jobs = [binding(rules=ONE, namespace=name, components=sizes) for name in "ab"]
    run = simulate(jobs, members={"m": gpu_nodes(8)}, config=config, enable=RECLAIMING, until=2000)
    assert not any(each.evictions for each in run.workloads)


def test_no_priority_lets_a_borrower_push_a_team_below_its_nominal():
    args = tenants(a={"nominal": {GPU: 8}}, b={"nominal": {GPU: 1}})
    jobs = [queue("a", 12), queue("b", priority=9, at=1000)]
    assert running_at(9000, jobs, args, RECLAIMING) == {"a": 8, "b": 4}


def test_nor_to_take_the_replicas_that_a_service_is_entitled_to():
    jobs = [service("web", 6, namespace="a"), job("greedy", 10, 9, at=999, namespace="b")]
    options = {"config": configuration(NOMINAL), "enable": RECLAIMING}
    runs = by_name(simulate(POLICIES, jobs, members={"m": gpu_nodes(12)}, **options))
    assert runs["web"].clusters == {"m": 6}
    assert "protected by their tenant's nominal" in runs["greedy"].message


def tenant_shares(rig):
    shares = (each for each in rig.engine.measures() if each.name == "tenant_share")
    return {each.labels["tenant"]: each.value for each in shares}


def test_finished_work_uses_nothing():
    rig = Rig(enable="*,FairShare", args=tenants(a={"borrowingLimit": {GPU: 4}}))
    old = placed(job("old", 4, namespace="a", held={"c": {"worker": 1}}))
    rig.put(gpu_cluster("c", 8), old, new := job("new", 2, namespace="a"))
    rig.run()
    assert (outcome(rig, new), tenant_shares(rig)) == ("QuotaExceeded", {"a": 0.5})
    report(rig, old, c={"state": {"phase": "Completed"}})
    rig.run()
    assert (outcome(rig, new), tenant_shares(rig)) == ({"c": 0}, {"a": 0.25})


@pytest.mark.parametrize(("labels", "share"), [({}, 0), ({"kueue.x-k8s.io/queue-name": "q"}, 0.25)])
def test_a_suspended_job_uses_nothing_unless_kueue_is_to_resume_it(labels, share):
    rig, paused = Rig(enable="*,FairShare", reads_templates=True), batch_job(suspend=True)
    paused["metadata"]["labels"] = labels
    rig.put(job_cluster("c", cpu=8), paused, binding_of(paused))
    rig.run()
    assert tenant_shares(rig) == {"default": share}


def test_devices_count_by_their_class():
    member = [
        *dra.gpu_nodes(n0=[dra.gpu()] * 4),
        *(dra.template(dra.ask(), namespace=name) for name in "ab"),
    ]
    apps = [
        deployment(f"{team}-{n}", namespace=team, cpu=cpu, **dra.claiming("gpus"))
        for team, cpu in (("a", "10m"), ("b", 1))
        for n in range(4)
    ]

    def started(args):
        config = configuration(args)
        run = simulate(POLICIES, apps, members={"m": member}, enable="*,FairShare", config=config)
        return Counter(each.namespace for each in run.workloads if each.started is not None)

    assert started(tenants()) == {"a": 2, "b": 2}
    limit = {"borrowingLimit": {"gpu.deviceclass.resource.k8s.io/devices": 1}}
    assert started(tenants(a=limit)) == {"a": 1, "b": 3}


@pytest.mark.parametrize(("half_life", "of_a"), [(0, 4), (36_000, 2), (1, 4)])
def test_past_use_counts_for_a_while_also_under_a_new_leader(half_life, of_a):
    rig = Rig(enable="*,FairShare", args={"FairShare": {"halfLifeSeconds": half_life}})
    rig.put(gpu_cluster("c", 8), night := job("night", 8, namespace="a"))
    rig.run(36_000)
    rig.delete(night)
    rig.run(120)
    rig.put(*queue("b", 8), *(morning := queue("a", 8)))
    rig.restart()
    rig.run()
    assert sum(outcome(rig, each) == {"c": 0} for each in morning) == of_a


def test_namespaces_can_be_patterns_and_a_name_goes_before_them():
    args = tenants(ads={"namespaces": ["ads-*"]}, own={"namespaces": ["ads-3"]})
    running = running_at(0, [queue(f"ads-{n}") for n in (1, 2, 3)], args)
    assert (running["ads-1"] + running["ads-2"], running["ads-3"]) == (6, 6)


@pytest.mark.parametrize(
    ("enable", "warning"),
    [
        ("*", "have no effect, since FairShare is not enabled"),
        ("*,FairShare", f"names {GPU}s, which no cluster has; did you mean {GPU}?"),
    ],
)
def test_arguments_that_cannot_work_are_named(enable, warning):
    config, warnings = configuration(tenants(a={"nominal": {f"{GPU}s": 4}})), []
    objects = gpu_cluster("c", 8), queue("a", 1)
    simulate(*objects, config=config, enable=enable, on_warning=warnings.append)
    assert [each for each in warnings if each.endswith(warning)]


@pytest.mark.parametrize(("gpus", "others", "is_evicted"), [(7, 0, 0), (1, 0, 1), (7, 1, 1)])
def test_a_borrower_evicts_work_without_gpus_only_from_a_borrower(gpus, others, is_evicted):
    on_cpus = binding("cpus", ONE, components={"w": (1, {"cpu": 60})}, namespace="b")
    sizes = {"w": (1, {"cpu": 8, GPU: gpus})}
    urgent = binding("urgent", ONE, components=sizes, namespace="a", priority=9, arrives_at=999)
    config = configuration(tenants(a={"nominal": {GPU: 1}}, b={}))
    jobs = [on_cpus, queue("b", others, priority=9), urgent]
    runs = by_name(simulate(jobs, members={"m": gpu_nodes(8)}, config=config, enable=RECLAIMING))
    assert len(runs["cpus"].evictions) == is_evicted
