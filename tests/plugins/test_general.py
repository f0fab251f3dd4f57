import pytest

import karmada_sched
from karmada_sched.testing import cluster, deployment, volcano_job
from tests.helpers import GPU


def count(subject, workload, **options):
    (estimate,) = karmada_sched.estimate(subject, workload, **options)
    return estimate.count


def modelled(allocating=None, **size):
    """Three imaginary nodes of 2 CPU and one of 8."""
    grades = [(0, 0), (2, 3), (8, 1)]
    models = [
        {
            "grade": i,
            "ranges": [{"name": "cpu", "min": str(cpu)}, {"name": "memory", "min": f"{cpu * 4}Gi"}],
        }
        for i, (cpu, _) in enumerate(grades)
    ]
    built = cluster("c", resourceModels=models, **size)
    built["status"]["resourceSummary"] |= {
        "allocatableModelings": [
            {"grade": i, "count": nodes} for i, (_, nodes) in enumerate(grades)
        ],
        "allocating": allocating,
    }
    return built


def test_spare_is_allocatable_less_allocated_and_allocating():
    subject = cluster("c", cpu=10)
    subject["status"]["resourceSummary"] |= {
        "allocated": {"cpu": "2500m"},
        "allocating": {"cpu": 1},
    }
    assert count(subject, deployment(cpu="500m")) == 13
    assert count(subject, deployment(resources={GPU: 1})) == 0


def test_without_a_summary_there_is_no_opinion_and_so_no_room():
    subject = cluster("c")
    del subject["status"]["resourceSummary"]
    (estimate,) = karmada_sched.estimate(subject, deployment())
    assert (estimate.count, estimate.estimator) == (0, "")


@pytest.mark.parametrize(
    ("spare", "asked", "sets"), [("10Gi", "1G", 5), ("10G", "1Gi", 4), ("2G", "1Gi", 0)]
)
def test_decimal_and_binary_sizes_compare_exactly(spare, asked, sets):
    job = volcano_job({"a": (1, {"memory": asked}), "b": (1, {"memory": asked})})
    assert count(cluster("c", memory=spare), job) == sets


def test_a_model_replaces_the_totals():
    assert count(modelled(cpu=20), deployment(cpu=3)) == 2
    assert (
        count(
            modelled(cpu=20),
            deployment(cpu=3),
            feature_gates="CustomizedClusterResourceModeling=false",
        )
        == 6
    )


def test_the_summary_bounds_what_the_model_does_not_name():
    assert count(modelled(resources={GPU: 3}), deployment(resources={GPU: 1})) == 3
    assert count(modelled(resources={GPU: 3}), volcano_job({"a": (1, {"cpu": 1, GPU: 1})})) == 3


def test_the_summary_bounds_cpu_that_is_allocating():
    assert count(modelled(cpu=14), deployment()) == 14
    assert count(modelled({"cpu": "10"}, cpu=14), deployment()) == 4


def test_sets_are_packed_on_the_models_nodes():
    assert count(modelled(), volcano_job({"head": (1, {"cpu": 1}), "worker": (1, {"cpu": 3})})) == 2
