"""Asking about many members at once is only a short cut: the answers are each member's own."""

import random
from unittest import mock

import pytest

import karmada_sched
from karmada_sched import hookimpl
from karmada_sched.member import local
from karmada_sched.testing import (
    cluster,
    deployment,
    node,
    placement,
    pod,
    policy,
    resource_quota,
    volcano_job,
)
from tests.helpers import GPU
from tests.plugins.rules import apart


class Peeks:
    """A plugin that was written for one member's nodes."""

    def __init__(self):
        self.seen = set()

    @hookimpl
    def filter_nodes(self, nodes):
        self.seen.add(len(nodes))


class PeeksAtMany(Peeks):
    accepts_many_members = True


def random_member(rng):
    objects = []
    for name in (f"n{number}" for number in range(rng.randint(1, 6))):
        size = {"cpu": rng.choice([4, 8, 16]), "resources": {GPU: 4} if rng.random() < 0.4 else {}}
        taints = ["spot"] * (rng.random() < 0.2)
        objects += [node(name, labels={"pool": rng.choice("ab")}, taints=taints, **size)]
        repels = apart() if rng.random() < 0.05 else {}
        objects += [pod(name, cpu=rng.randint(0, 4), memory="1Gi", **repels)]
    if rng.random() < 0.2:
        objects.append(resource_quota({"requests.cpu": rng.randint(1, 20)}))
    if rng.random() < 0.2:
        limits = [{"type": "Container", "defaultRequest": {"memory": "8Gi"}}]
        head = {"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "l"}}
        objects.append(head | {"spec": {"limits": limits}})
    return objects


def random_app(rng, name):
    spec = rng.choice([{}, {}, {"nodeSelector": {"pool": "a"}}, {"resources": {GPU: 1}}])
    return deployment(name, replicas=rng.randint(1, 12), cpu=f"{rng.randint(300, 2500)}m", **spec)


@pytest.mark.parametrize("seed", range(12))
def test_a_batch_goes_as_it_would_member_by_member(seed):
    rng = random.Random(seed)
    members = {f"m{number}": random_member(rng) for number in range(7)}
    apps = [random_app(rng, name) for name in ("app", *"bcdefgh")]

    def outcomes(plugin):
        given = (policy(placement()), apps)
        decisions = karmada_sched.schedule(given, members=members, plugins=[plugin], on_warning=len)
        return [each.explain() for each in decisions]

    alone, together = Peeks(), PeeksAtMany()
    assert outcomes(together) == outcomes(alone)
    assert max(alone.seen) <= 6 < max(together.seen)


@pytest.mark.parametrize("seed", range(4))
def test_sets_of_one_kind_of_pod_are_counted_and_explained_as_member_by_member(seed, monkeypatch):
    rng = random.Random(seed)
    members = {f"m{number}": random_member(rng) for number in range(7)}
    gangs = [
        volcano_job({"worker": (rng.randint(1, 6), {"cpu": rng.randint(1, 9)})}, name=name)
        for name in "abcdef"
    ]
    estimates, ask = [], local.LocalPool.ask_capacity

    def noting(*arguments):
        estimates.append(answers := ask(*arguments)())
        return lambda: answers

    def outcomes():
        estimates.clear()
        rules = policy(placement("aggregated", spread={"cluster": (1, 1)}))
        karmada_sched.simulate(rules, gangs, members=members, on_warning=len)
        return [{name: (e, e.limited_by) for name, e in each.items()} for each in estimates]

    monkeypatch.setattr(local.LocalPool, "ask_capacity", noting)
    with mock.patch.object(local, "count_surveyed", wraps=local.count_surveyed) as alone:
        together = outcomes()
    assert alone.call_count < sum(map(len, together))
    monkeypatch.setattr(local, "can_be_counted", lambda *_: False)
    assert together == outcomes()


def test_a_subclass_must_say_for_itself_that_it_accepts_many_members():
    class Inherits(PeeksAtMany):
        pass

    plugin, members = Inherits(), {name: [node("n"), pod("n")] for name in "abcd"}
    karmada_sched.estimate(map(cluster, members), deployment(), members=members, plugins=[plugin])
    assert plugin.seen == {1}


def test_a_queue_caps_sets_on_its_member_among_others_that_have_none():
    queue = {
        "apiVersion": "scheduling.volcano.sh/v1beta1",
        "kind": "Queue",
        "metadata": {"name": "default"},
        "spec": {"capability": {"cpu": "2"}},
    }
    members = {name: [node("n", cpu=8), pod("n")] for name in "abe"}
    members["c"] = [node("n", cpu=64), pod("n"), queue]
    members["d"] = [node("n", cpu=32), pod("n"), queue]
    rules = policy(placement("aggregated", spread={"cluster": (1, 1)}))
    gang = volcano_job({"worker": (2, {"cpu": 2})})
    run = karmada_sched.simulate(rules, gang, members=members, on_warning=len)
    assert [*run.workloads[0].clusters] in (["a"], ["b"], ["e"])
