from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from karmada_sched import FieldNeeds, Manifest
from karmada_sched.member.table.feed import NODE, POD, MemberFeed
from karmada_sched.model.pod import PodReader
from karmada_sched.model.projection import Sharing, field_tree, project
from karmada_sched.testing import node, pod

KEYS = st.sampled_from("abc")
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(0, 1) | KEYS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner),
    max_leaves=6,
)


def app_of(_namespace, fields):
    return fields.at("metadata.labels").text("app") or None


@given(st.lists(st.tuples(KEYS, st.integers(0, 2), st.sampled_from([None, "", "x", "y"]))))
def test_groups_follow_the_pods_and_old_snapshots_keep_theirs(events):
    feed, pods, seen = MemberFeed(FieldNeeds(pod=["metadata.labels"])), {}, []
    for row in "012":
        feed.apply(NODE, row, Manifest(node(row)))
    for name, row, app in events:
        manifest = Manifest(pod(str(row), name=name, labels={"app": app}))
        feed.apply(POD, name, None if app is None else manifest)
        pods[name] = app, row
        expected = {}
        for each, its_row in pods.values():
            if each:
                expected.setdefault(each, Counter())[its_row] += 1
        seen.append((feed.table.snapshot().nodes.group_pods(app_of), expected))
    assert all(found == expected for found, expected in seen)


@given(st.lists(st.tuples(st.dictionaries(KEYS, VALUES), VALUES, st.integers(1, 2)), max_size=8))
def test_sharing_changes_no_pod(variations):
    tree = field_tree(["a", "b.a", "b.b.c", "spec.extra.a"])
    reader = PodReader(tree)
    for top, extra, cpu in variations:
        manifest = pod("n", cpu=cpu, extra=extra) | top
        found = reader.read(Manifest(manifest))
        assert repr(found.fields) == repr(project(manifest, tree))
        assert found.resources["cpu"] == cpu * 1000


def test_pods_store_equal_fields_once():
    reader = PodReader(field_tree(["metadata.labels", "spec.containers.ports"]))
    first, second, other = (
        reader.read(Manifest(pod(name, cpu=cpu, labels={"app": app}, ports=[{"hostPort": 80}])))
        for name, cpu, app in ("a1x", "b2x", "c1y")
    )
    assert first.fields is second.fields
    assert first.fields["spec"] is other.fields["spec"]


def test_a_part_that_stays_in_use_is_stored_once_however_many_others_pass():
    sharing = Sharing()
    values = [sharing.share({"own": [n], "common": ["x"]}) for n in range(Sharing._MOST * 2)]
    assert values[0]["common"] is values[-1]["common"]


def test_a_key_with_dots_goes_in_brackets():
    paths = ["metadata.annotations[example.com/a]", "spec[x.y].z", "spec.nodeName"]
    assert field_tree(paths) == {
        "metadata": {"annotations": {"example.com/a": {}}},
        "spec": {"x.y": {"z": {}}, "nodeName": {}},
    }
