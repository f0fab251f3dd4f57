"""An object whose type is misspelt is never passed over in silence."""

import pytest

import karmada_sched
from karmada_sched import InputError
from karmada_sched.testing import cluster, deployment, node, pod, policy
from tests.helpers import estimate_on

FLINK = {
    "apiVersion": "flink.apache.org/v1beta1",
    "kind": "FlinkDeployment",
    "metadata": {"name": "f"},
}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"kind": "POD"}, "did you mean 'Pod'"),
        ({"kind": "pods"}, "did you mean 'Pod'"),
        ({"kind": " Pod "}, "is not written like"),
        ({"kind": "\uff30od"}, "is not written like"),
        ({"apiVersion": "V1"}, "is not written like"),
        ({"apiVersion": "core/v1"}, "must be v1"),
    ],
)
def test_in_a_member_dump(change, cause):
    with pytest.raises(InputError, match=cause):
        estimate_on([node("n"), pod("n"), pod("n") | change], deployment())


def test_another_groups_kind_of_the_same_name_is_not_a_node():
    storage = node("s") | {"apiVersion": "longhorn.io/v1beta2"}
    assert estimate_on([node("n"), storage], deployment()).count == 8


@pytest.mark.parametrize(
    "change", [{"kind": "FLINKDEPLOYMENT"}, {"apiVersion": "flink.apache.org/v1"}]
)
def test_a_resource_that_a_policy_nearly_selects(change):
    warnings, selecting = [], policy(selects=[(FLINK["apiVersion"], FLINK["kind"])])
    assert (
        karmada_sched.schedule(cluster("a"), selecting, FLINK | change, on_warning=warnings.append)
        == []
    )
    assert "a policy selects flink.apache.org/v1beta1 FlinkDeployment, but this is" in warnings[0]
    assert "no policy selects it" in warnings[-1]


def test_an_estimate_of_nothing_says_so():
    warnings = []
    karmada_sched.estimate(cluster("a"), FLINK | {"kind": "Flink"}, on_warning=warnings.append)
    assert "nothing is estimated" in warnings[-1]
