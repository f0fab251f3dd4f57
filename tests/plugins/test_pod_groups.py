from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from karmada_sched import FieldNeeds, Manifest
from karmada_sched.estimation.feed import NODE, POD, MemberFeed
from karmada_sched.model.projection import SharingProjector, field_tree, project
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


@given(st.lists(st.dictionaries(KEYS, VALUES), max_size=8))
def test_sharing_changes_no_projection(objects):
    tree = field_tree(["a", "b.a", "b.b.c"])
    projector = SharingProjector(tree)
    assert [repr(projector.project(o)) for o in objects] == [
        repr(project(o, tree)) for o in objects
    ]


def test_pods_store_equal_fields_once():
    projector = SharingProjector(field_tree(["metadata.labels", "spec.containers.ports"]))
    first, second, other = (
        projector.project(pod(name, labels={"app": app}, ports=[{"containerPort": 80}]))
        for name, app in ("ax", "bx", "cy")
    )
    assert first is second
    assert first["spec"] is other["spec"]


def test_a_key_with_dots_goes_in_brackets():
    paths = ["metadata.annotations[example.com/a]", "spec[x.y].z", "spec.nodeName"]
    assert field_tree(paths) == {
        "metadata": {"annotations": {"example.com/a": {}}},
        "spec": {"x.y": {"z": {}}, "nodeName": {}},
    }
