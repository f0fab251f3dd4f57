"""A reservation may be placed by the last count's survey. That must change no answer."""

import random

import pytest

from karmada_sched import Demand, ReplicaRequest, Reservation
from karmada_sched.member.holds import placing
from karmada_sched.testing import node, pod
from tests.karmada_sched.member.followed import Followed
from tests.karmada_sched.member.test_batched import random_member


def replicas_of(**requests):
    return Demand.of_replicas(ReplicaRequest(requests), "default")


def limit_range(**defaults):
    limits = [{"type": "Container", "defaultRequest": defaults}]
    metadata = {"name": "defaults", "namespace": "default"}
    return {
        "apiVersion": "v1",
        "kind": "LimitRange",
        "metadata": metadata,
        "spec": {"limits": limits},
    }


@pytest.mark.parametrize("seed", range(10))
def test_counts_are_those_of_a_member_that_forgets_what_it_was_asked(seed):
    rng = random.Random(seed)
    objects = [*random_member(rng), node("big", cpu=32)]
    members = remembering, forgetting = Followed(*objects), Followed(*objects)
    reserved = []
    for _ in range(12):
        demand = replicas_of(cpu=f"{rng.randint(300, 2500)}m")
        forgetting.reserved.last_asked = None
        assert remembering.count(demand, reserved) == forgetting.count(demand, reserved)
        reserved.append(Reservation(rng.choice([demand, replicas_of(cpu=1)]), rng.randint(0, 4)))
        changes = [[], [], [pod("big", cpu=3)], [limit_range(memory=f"{rng.randint(1, 9)}Gi")]]
        change = rng.choice(changes)
        for each in members:
            each.put(*change)


@pytest.mark.parametrize(
    ("change", "surveys"), [([], 0), ([pod("a", cpu=1)], 1), ([limit_range(memory="1Gi")], 1)]
)
def test_plugins_are_asked_again_only_after_a_change(monkeypatch, change, surveys):
    member, demand, calls = Followed(node("a", cpu=8)), replicas_of(cpu=1), []
    find_spots = placing.find_spots
    monkeypatch.setattr(placing, "find_spots", lambda *a: calls.append(a) or find_spots(*a))
    member.count(demand)
    member.put(*change)
    member.count(demand, [Reservation(demand, 3)])
    assert len(calls) == surveys
