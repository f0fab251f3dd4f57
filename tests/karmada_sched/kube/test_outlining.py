"""A followed member's pods are read as a dump's are, though most are never decoded."""

import json
from types import SimpleNamespace

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from karmada_sched import FieldNeeds
from karmada_sched.kube import outlining
from karmada_sched.kube.listing import Collection
from karmada_sched.kube.resources import PODS
from karmada_sched.kube.watch import key_of
from karmada_sched.member.table.feed import POD, MemberFeed
from karmada_sched.model.fields import LiveManifest
from karmada_sched.testing import pod

LEFT_OUT = ...
ANTI_AFFINITY = {"podAntiAffinity": {"required": [{"topologyKey": "zone"}]}}
UNSCHEDULABLE = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
VARIATIONS = {
    "metadata.name": ["a", "b", "c"],
    "metadata.labels": [None, {"app": "x"}, {"app": "y"}],
    "metadata.annotations": [{"a.b/c": "1"}, {"a.b/c": "2", "other": "é"}],
    "metadata.ownerReferences": [[{"kind": "Job"}], [{"kind": "DaemonSet"}]],
    "metadata.deletionTimestamp": ["2026-01-01T00:00:00Z"],
    "spec.nodeName": ["", None, LEFT_OUT, "other", 7],
    "spec.priority": [-1, 5, "high"],
    "spec.overhead": [{"cpu": "1"}, {"cpu": "1e30"}],
    "spec.affinity": [None, ANTI_AFFINITY, {"nodeAffinity": {}}, []],
    "spec.schedulingGates": [[{"name": "wait"}]],
    "status.phase": ["Pending", "Succeeded"],
    "status.nominatedNodeName": ["n"],
    "status.resize": ["Infeasible"],
    "status.conditions": [[UNSCHEDULABLE], [{"type": "PodResizePending", "reason": "Infeasible"}]],
    "status.containerStatuses": [[{"name": "main", "allocatedResources": {"cpu": "1"}}]],
}
NEEDS = [
    (),
    ("metadata.labels", "metadata.annotations[a.b/c]", "spec.affinity.podAntiAffinity"),
    ("metadata.name", "spec.nodeName", "spec.affinity", "status.conditions.type"),
    ("status", "metadata.deletionTimestamp"),
    ("spec",),
]
EDITS = st.sampled_from([(path, each) for path, values in VARIATIONS.items() for each in values])


def edited(edits):
    raw = pod("n", name="a", cpu=2)
    raw["metadata"] |= {"namespace": "team", "resourceVersion": "1"}
    raw["spec"]["containers"][0]["name"] = "main"
    for path, value in edits:
        part, key = path.split(".")
        raw.setdefault(part, {})[key] = value
        if value is LEFT_OUT:
            del raw[part][key]
    return raw


def new_feed(needs):
    return MemberFeed(FieldNeeds(pod=needs), (), follows_starts=True)


def served(feed, pods, how):
    """The pods as a list or a watch gives them."""
    listed = json.dumps({"metadata": {"resourceVersion": "1"}, "items": pods}, separators=",:")
    lines = [json.dumps({"type": "MODIFIED", "object": each}).encode() + b"\n" for each in pods]
    api = SimpleNamespace(stream=lambda *_, **__: [listed.encode()], follow=lambda *_: lines)
    api.using = lambda **_: api
    found = Collection(api, PODS, feed.paths[POD], shape_paths=feed.pod_shape_paths, warn=len)
    return found if how == "list" else (each.manifest for each in found.changes("1", 1) if each)


def state(feed):
    table = feed.table
    bound = {key: table.pod(key) for key in feed.pod_keys()}
    return bound, table._waiting, table._closed_by, table.stuck._pods, table.starts._unbound


@given(
    st.lists(st.lists(EDITS, max_size=2), max_size=12),
    st.sampled_from(NEEDS),
    st.sampled_from(["list", "watch"]),
)
@example([[("spec.nodeName", "")]], NEEDS[2], "list")
@example([[("spec.nodeName", LEFT_OUT)], [("spec.nodeName", "")]], NEEDS[2], "list")
@example([[("spec.nodeName", LEFT_OUT)]], NEEDS[2], "watch")
def test_outlines_change_no_pod(edits, needs, how):
    resizing = [("status.containerStatuses", VARIATIONS["status.containerStatuses"][0])]
    pods = [edited(each) for each in ([], resizing, *edits, *([*resizing, *e] for e in edits))]
    outlined, plain = new_feed(needs), new_feed(needs)
    for raw, manifest in zip(pods, served(outlined, pods, how), strict=True):
        outlined.apply(POD, key := key_of(manifest), manifest)
        plain.apply(POD, f"team/{raw['metadata']['name']}", LiveManifest(raw))
        assert state(outlined) == state(plain)
        assert key in outlined.pod_keys()
    for key in outlined.pod_keys():
        outlined.apply(POD, key, None)
    assert not any(state(outlined))


@pytest.mark.parametrize("how", ["list", "watch"])
def test_of_a_daemon_sets_pods_one_is_decoded(monkeypatch, how):
    decoded, read_object = [], outlining.read_object
    monkeypatch.setattr(
        outlining, "read_object", lambda text: decoded.append(1) or read_object(text)
    )
    pods = [
        edited(
            [
                ("metadata.name", f"agent-{n}"),
                ("spec.nodeName", f"node-{n}"),
                ("spec.affinity", {"nodeAffinity": {"requiredDuringScheduling": n}}),
                ("status.conditions", [{"type": "Ready", "lastTransitionTime": str(n)}]),
            ]
        )
        for n in range(20)
    ]
    feed = new_feed(NEEDS[1])
    for manifest in served(feed, pods, how):
        feed.apply(POD, key_of(manifest), manifest)
    assert (len(decoded), feed.table.pod("team/agent-7").node_name) == (1, "node-7")
