"""A plan or a simulation leaves the garbage collector as it found it."""

import gc

import pytest

import karmada_sched
from karmada_sched.testing import binding, cluster


@pytest.mark.parametrize("caller_has_frozen", [False, True])
def test_objects_are_frozen_afterwards_only_if_the_caller_froze_them(caller_has_frozen):
    gc.unfreeze()
    if caller_has_frozen:
        gc.freeze()
    try:
        karmada_sched.plan(cluster("a"), cluster("b"), binding(), each_cluster=True)
        assert (gc.get_freeze_count() > 0) is caller_has_frozen
    finally:
        gc.unfreeze()


def test_a_simulation_puts_the_thresholds_back():
    before = gc.get_threshold()
    karmada_sched.simulate(cluster("a"), binding())
    assert gc.get_threshold() == before
