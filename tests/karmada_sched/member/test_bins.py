"""`Bins` keeps two forms of the nodes' room, which must never disagree."""

import random

import numpy as np
import pytest

from karmada_sched import Bins, Component, ReplicaRequest


def random_bins(rng, *, are_nodes_alike):
    free = rng.integers(0, 30, (3, 6))
    needs = rng.integers(1, 5, (2, 3, 1 if are_nodes_alike else 6))
    needs[1, 0] = 0
    return Bins(free, needs, rng.random((2, 6)) < 0.8), free


@pytest.mark.parametrize("seed", range(20))
def test_whatever_is_placed_or_taken_back_the_room_is_that_of_fresh_bins(seed):
    rng = random.Random(seed)
    bins, free = random_bins(np.random.default_rng(seed), are_nodes_alike=seed % 2)
    for _ in range(60):
        component, node, choice = rng.randrange(2), rng.randrange(6), rng.random()
        if choice < 0.6 and (most := bins.fits_on(component, node)):
            bins.place(component, node, rng.randint(1, most))
        elif choice < 0.85:
            bins.rollback(rng.randint(0, bins.checkpoint()))
        elif choice < 0.97:
            bins.repeat(rng.randint(0, bins.checkpoint()), 2)
        else:
            bins.fill(component, 2)
        left = free - (bins.needs * bins.pods[:, None, :]).sum(axis=0)
        fresh = Bins(left, bins.needs, bins.eligible).fits(component)
        assert (left >= 0).all()
        assert bins.room(component).tolist() == fresh.tolist()
        assert bins.allowed(component).tolist() == (fresh > 0).tolist()
        if choice > 0.5:  # reading it brings the arrays up to date, so not each time
            assert bins.free.tolist() == left.tolist()


def test_a_component_catches_up_on_the_many_pods_of_others():
    bins = Bins(np.full((1, 3), 100), np.array([[[1]], [[10]]]), np.ones((2, 3), bool))
    assert bins.room(1).tolist() == [10, 10, 10]
    for number in range(90):
        bins.place(0, number % 2)
    assert bins.room(1).tolist() == [5, 5, 10]


def two_cpus_each(*free):
    pods = [Component("web", 1, ReplicaRequest({"cpu": 2, "memory": 1024}))]
    return Bins.of_resources({"cpu": np.array(free) * 1000}, pods, np.ones((1, len(free)), bool))


def test_a_rollback_keeps_what_came_before_its_checkpoint():
    bins = two_cpus_each(4, 4)
    bins.place(0, 0)
    checkpoint = bins.checkpoint()
    bins.place(0, 0)
    bins.place(0, 1, 2)
    bins.rollback(checkpoint)
    assert (bins.pods.tolist(), bins.fits(0).tolist()) == ([[1, 0]], [1, 2])


def test_filling_takes_the_first_nodes_and_passes_over_overbooked_ones():
    bins = two_cpus_each(-4, 5, 8)
    assert (bins.fill(0, 3), bins.pods.tolist()) == (3, [[0, 2, 1]])
    assert bins.fill(0, 9) == 3


def test_a_constraint_is_told_of_one_pod_at_a_time():
    bins = two_cpus_each(8)
    bins.constraints = [object()]
    with pytest.raises(ValueError, match="one at a time"):
        bins.place(0, 0, 2)
