"""A large job among a steady stream of small ones."""

import pytest

from karmada_sched import simulate
from karmada_sched.testing import binding, cluster, node, pod
from tests.helpers import GPU
from tests.karmada_sched.simulation.scenes import ONE, annotated, by_name, gpu_nodes, job

ON = "*,StarvationGuard"


def stream(count=30, every=100, runs=190):
    return [job(f"small-{n}", 4, at=n * every, runs=runs) for n in range(count)]


@pytest.mark.parametrize(
    ("clusters", "members"),
    [([], {"a": gpu_nodes(8)}), ([cluster("a", resources={GPU: 8})], {})],
    ids=["nodes", "summary"],
)
def test_it_starts_soon_after_the_stated_time(clusters, members):
    jobs = [clusters, stream(), job("large", 8, 1000, at=10, runs=50)]
    assert by_name(simulate(jobs, members=members))["large"].started == 3090
    assert by_name(simulate(jobs, members=members, enable=ON))["large"].started == 790


def test_small_jobs_do_not_refill_the_claimed_node_though_another_has_room():
    jobs = [stream(60, every=50, runs=160), job("large", 8, at=160, runs=50)]
    members = {"a": gpu_nodes(8, 8)}
    assert by_name(simulate(jobs, members=members))["large"].started > 1500
    assert by_name(simulate(jobs, members=members, enable=ON))["large"].started <= 900


def test_other_work_goes_on():
    elsewhere = job("elsewhere", 2, at=700)
    cpu_only = annotated(binding("cpu-only"), arrives_at=700)
    higher = job("higher", 4, 9, at=800, runs=10)
    jobs = [job("old", 4, runs=5000), job("large", 8, at=1), elsewhere, cpu_only, higher]
    jobs.append(job("blocked", 4, at=750))
    runs = by_name(simulate(jobs, members={"a": gpu_nodes(8), "b": gpu_nodes(2)}, enable=ON))
    started = {name: runs[name].started for name in ("elsewhere", "cpu-only", "higher", "large")}
    assert started == {"elsewhere": 700, "cpu-only": 700, "higher": 800, "large": 5000}
    assert runs["blocked"].started is None


def test_it_claims_the_cluster_where_it_is_closest_to_fitting():
    jobs = [job("six", 6, runs=9000), job("two", 2, at=1, runs=9000), job("large", 8, at=2)]
    members = {"a": gpu_nodes(8), "b": gpu_nodes(8)}
    runs = by_name(simulate(jobs, job("small", 2, at=700), members=members, enable=ON))
    assert (runs["small"].started, runs["small"].clusters) == (700, runs["six"].clusters)


def test_one_that_could_never_fit_holds_nothing():
    jobs = [job("huge", 9), job("small", 4, at=5000)]
    assert (
        by_name(simulate(jobs, members={"a": gpu_nodes(8, 8)}, enable=ON))["small"].started == 5000
    )


def test_one_that_waits_for_pods_of_no_binding_holds_room_ever_more_seldom():
    members = {"a": [*gpu_nodes(8), pod("n0", resources={GPU: 1})]}
    jobs = [job("large", 8), job("early", 1, at=700, runs=1), job("late", 1, at=50_000)]
    runs = by_name(simulate(jobs, members=members, enable=ON))
    assert (runs["early"].started, runs["late"].started) == (1800, 50_000)


def test_of_two_that_starve_the_older_goes_first_and_then_the_other():
    jobs = [stream(40), job("first", 8, at=10, runs=50), job("second", 8, at=20, runs=50)]
    runs = by_name(simulate(jobs, members={"a": gpu_nodes(8)}, enable=ON))
    assert (runs["first"].started, runs["second"].started) == (790, 840)


def test_it_gives_up_a_cluster_whose_workloads_never_end():
    only_b = ONE | {"clusterAffinity": {"clusterNames": ["b"]}}
    small = [each | {"spec": each["spec"] | {"placement": only_b}} for each in stream(40)]
    jobs = [job("forever", 1, 1), small, job("large", 8, at=150, runs=50)]
    runs = by_name(simulate(jobs, members={"a": gpu_nodes(8), "b": gpu_nodes(8)}, enable=ON))
    assert (runs["forever"].clusters, runs["large"].started) == ({"a": 0}, 2090)


def test_a_claim_on_gpus_does_not_stand_in_the_way_of_one_on_cpus():
    def cpu_job(name, cpu, **times):
        return annotated(binding(name, ONE, components={"w": (1, {"cpu": cpu})}), **times)

    small = [cpu_job(f"small-{n}", 50, arrives_at=n * 100, runs_for=190) for n in range(20)]
    jobs = [job("forever", 1), job("stuck", 8, at=1), small, cpu_job("large", 100, arrives_at=10)]
    members = {"a": [node("gpu", cpu=8, resources={GPU: 8}), node("cpu", cpu=100)]}
    assert by_name(simulate(jobs, members=members, enable=ON, until=2000))["large"].started == 790
