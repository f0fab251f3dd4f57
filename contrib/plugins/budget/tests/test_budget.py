import pytest
from karmada_sched_budget import Budget, Price

from karmada_sched import (
    Binding,
    Bindings,
    ClusterColumns,
    ConfigError,
    Manifest,
    Quantity,
    Reason,
)
from karmada_sched.testing import (
    binding,
    check_plugin,
    cluster,
    configuration,
    deployment,
    placement,
)

PRICES = {"cpu": {"price": 0.1}, "memory": {"price": 0.05, "per": "1Gi"}}


def capped(cap, prices=PRICES):
    args = {"caps": {"default": cap}, "prices": prices}
    return configuration({"Budget": args}, quota={"enabled": [{"name": "Budget"}]})


def outcomes(decisions):
    return [each.scheduled for each in decisions]


def test_it_keeps_its_contracts():
    check_plugin(Budget, args={"caps": {"default": 1}, "prices": PRICES})


def test_workloads_are_admitted_up_to_the_cap_exactly(fleet):
    fleet.use(config=capped(0.3)).add(cluster("a"))
    decisions = fleet.schedule([deployment(name) for name in "wxyz"])
    assert outcomes(decisions) == [True, True, True, False]
    assert decisions[-1].reason is Reason.QUOTA_EXCEEDED
    assert decisions[-1].message == "namespace default would spend 0.4, over its budget of 0.3"


@pytest.mark.parametrize(
    ("workload", "rate", "spends"),
    [
        pytest.param(deployment(replicas=2, memory="2Gi"), "1", "0.4", id="each-resource"),
        pytest.param(deployment(), "2.5", "0.25", id="the-clusters-rate"),
        pytest.param(deployment(), "dear", "0.1", id="a-rate-that-is-no-number"),
        pytest.param(
            binding(components={"head": (1, {"cpu": 1}), "worker": (2, {"cpu": 3})}),
            "1",
            "0.7",
            id="components",
        ),
    ],
)
def test_spending(fleet, workload, rate, spends):
    fleet.use(config=capped(0)).add(cluster("a", labels={"example.com/cost": rate}))
    assert f"would spend {spends}," in fleet.schedule(workload)[0].message


def test_each_copy_is_charged(fleet):
    fleet.use(config=capped(0.15)).add(cluster("a"), cluster("b"))
    assert outcomes(fleet.schedule(binding("app", placement("duplicated")))) == [False]


def test_other_namespaces_are_not_capped(fleet):
    fleet.use(config=capped(0)).add(cluster("a"))
    assert outcomes(fleet.schedule(deployment(namespace="other"))) == [True]


@pytest.mark.parametrize(("replicas", "admitted"), [(4, True), (5, True), (6, False)])
def test_over_the_cap_only_a_rise_is_refused(fleet, replicas, admitted):
    fleet.use(config=capped(0.1)).add(cluster("a"))
    assert outcomes(fleet.schedule(binding(replicas=replicas, held={"a": 5}))) == [admitted]


@pytest.mark.parametrize(("held", "admitted"), [({}, True), ({"gone": 1}, False)])
def test_a_binding_that_is_being_created_is_charged_for_its_clusters(held, admitted):
    budget = Budget({"default": Quantity()}, {"cpu": Price(Quantity.of(1))})
    created = Binding.read(Manifest(binding(held=held)))
    answer = budget.check_quota(created, None, Bindings(), ClusterColumns(), pytest.fail)
    assert (answer is None) == admitted


@pytest.mark.parametrize("price", [{"price": -1}, {"price": 1, "per": 0}, {"price": "dear"}])
def test_a_wrong_price_stops_start_up(fleet, price):
    with pytest.raises(ConfigError, match="plugin Budget: argument prices"):
        fleet.use(config=capped(1, {"cpu": price})).schedule(deployment())
