"""A claim or volume that travels with the workload counts as each cluster is sent it."""

import pytest

import karmada_sched
from karmada_sched.testing import cluster, deployment
from tests.plugins.test_overrides import assigned, change, override
from tests.plugins.volumes.storage import claim, nodes, storage_class, using, volume
from tests.support.estimator import serving

OF_CLAIMS = {"apiVersion": "v1", "kind": "PersistentVolumeClaim"}
TO_GP3 = change("/spec/storageClassName", "gp3")
BY_LABEL = OF_CLAIMS | {"labelSelector": {"matchLabels": {"tier": "db"}}}
LABELLED = claim() | {"metadata": claim()["metadata"] | {"labels": {"tier": "db"}}}
TO_ZONE_A = change("/spec/nodeAffinity", volume("pv", "a")["spec"]["nodeAffinity"])
OF_VOLUMES = {"apiVersion": "v1", "kind": "PersistentVolume"}
MOVED = override(TO_ZONE_A, kind="ClusterOverridePolicy", selects=OF_VOLUMES)
APP = deployment(**using("data"))


def of_claims(overriders, selects=OF_CLAIMS):
    return override(overriders, namespace="default", selects=selects)


def counts(fleet, beside, *in_member):
    """Only `a` is sent anything else."""
    fleet.add(cluster("a"), cluster("b"), *beside)
    for name in "ab":
        fleet.member(name, *nodes(), *in_member)
    found = fleet.estimate(APP).values()
    assert not any(each.unmodelled for each in found)
    return [each.count for each in found]


@pytest.mark.parametrize(
    ("beside", "class_name", "fit"),
    [
        ([claim(), of_claims(TO_GP3)], "gp3", [4, 0]),
        ([claim(), of_claims(TO_GP3)], "disk", [0, 4]),
        ([LABELLED, of_claims(TO_GP3, BY_LABEL)], "gp3", [4, 0]),
        ([claim(), of_claims(TO_GP3, BY_LABEL)], "gp3", [0, 0]),
        ([claim(volumeName="pv"), volume("pv", "z"), MOVED], "disk", [5, 0]),
        ([claim(), volume("pv", "z", kept_for="data"), MOVED], "disk", [5, 0]),
        ([claim(), volume("pv", "z"), MOVED], "other", [5, 0]),
        (
            [claim(), of_claims(change("/spec/volumeName", "pv", "add")), volume("pv", "z"), MOVED],
            "disk",
            [5, 4],
        ),
        (
            [claim(volumeName="pv"), volume("pv", "z"), of_claims(TO_ZONE_A, OF_VOLUMES)],
            "disk",
            [0, 0],
        ),
    ],
)
def test_each_cluster_counts_its_own_version(fleet, beside, class_name, fit):
    assert counts(fleet, beside, storage_class(class_name)) == fit


def test_the_members_own_claim_is_as_it_is(fleet):
    assert counts(fleet, [claim(), of_claims(TO_GP3)], claim(), storage_class("gp3")) == [0, 0]


def test_an_override_that_changes_no_need_makes_no_variant(fleet):
    labels = of_claims({"labelsOverrider": [{"operator": "add", "value": {"a": "b"}}]})
    assert counts(fleet, [claim(), labels], storage_class()) == [4, 4]
    assert not fleet.schedule(APP)[0].binding.workload.variants


@pytest.mark.parametrize(("size", "fit"), [("20Gi", 4), ("21Gi", 0), ("lots", 4)])
def test_a_static_assignment_is_charged_the_overridden_size(fleet, size, fit):
    resized = of_claims(change("/spec/resources/requests/storage", size))
    beside = [claim(), resized, assigned({"requests.storage": "20Gi"})]
    assert counts(fleet, beside, storage_class()) == [fit, 4]
    said = [each for each in fleet.warnings if "verrid" in each]
    assert ["as overridden" in each for each in said] == [True] * (size == "lots")


def test_the_estimator_server_is_sent_each_clusters_version():
    given = (APP, cluster("a"), cluster("b"), claim(), of_claims(TO_GP3))
    with serving({name: [*nodes(), storage_class("gp3")] for name in "ab"}) as address:
        found = karmada_sched.estimate(given, members=dict.fromkeys("ab", address), on_warning=len)
    assert [(each.count, each.unmodelled) for each in found] == [(4, ()), (0, ())]
