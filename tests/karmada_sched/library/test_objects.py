"""Hooks read other objects alike from files and from what a driver reports."""

from karmada_sched import Manifest, ObjectKind, hookimpl
from karmada_sched.engine.events import OtherObjectChanged
from karmada_sched.model.object_store import ObjectStore
from karmada_sched.testing import binding, cluster, deployment, node, pod
from tests.helpers import decide, estimate_on
from tests.karmada_sched.engine.objects import outcome
from tests.karmada_sched.engine.rig import Rig

SETTINGS = ObjectKind("v1", "ConfigMap", ("data.closed",))
IN_MEMBERS = ObjectKind("v1", "ConfigMap", ("data.closed",), in_members=True)


def settings(closed, name="settings", **data):
    head = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}}
    return head | {"data": {"closed": closed, **data}}


class Closed:
    @hookimpl
    def declare_kinds(self):
        return [SETTINGS, IN_MEMBERS]

    @staticmethod
    def refusal(objects, kind):
        found = objects.get(kind, "settings", "default")
        return found and {found.child("data").text("closed"): "been closed"}

    @hookimpl
    def filter_clusters(self, objects):
        return self.refusal(objects, SETTINGS)

    @hookimpl
    def filter_nodes(self, objects):
        return self.refusal(objects, IN_MEMBERS)


def test_a_cluster_level_hook_reads_the_input_and_a_node_level_hook_its_member():
    found = decide(cluster("a"), cluster("b"), settings("a"), binding(), plugins=[Closed])
    assert found.clusters == {"b": 1}
    member = [node("x"), node("y", cpu=3), pod("y"), settings("x")]
    assert estimate_on(member, [deployment(), settings("y")], plugins=[Closed]).count == 3


def test_a_change_wakes_only_the_bindings_that_looked_for_that_object():
    rig = Rig(Closed)

    def change(name, manifest):
        event = OtherObjectChanged(
            SETTINGS.group_kind, f"default/{name}", manifest and Manifest(manifest)
        )
        rig.engine.apply(event, rig.now)
        rig.run(1)

    change("settings", settings("a"))
    rig.put(cluster("a"), app := binding())
    change("other", settings("a", "other"))
    change("settings", settings("a", unread="field"))
    assert (outcome(rig, app), rig.decisions["app"]) == ("NoClusterFit", 1)
    change("settings", None)
    assert outcome(rig, app) == {"a": 1}


def test_only_changed_objects_are_read_again_and_snapshots_stand_still():
    store, seen = ObjectStore([SETTINGS]), []

    def read(manifest):
        seen.append(manifest.name)
        return manifest.child("data").text("closed")

    for name in "ab":
        store.add(Manifest(settings("old", name)))
    before = store.snapshot()
    assert before.each(SETTINGS, read) == ("old", "old")
    store.add(Manifest(settings("new", "b")))
    assert store.snapshot().each(SETTINGS, read) == ("old", "new")
    assert (before.each(SETTINGS, read), seen) == (("old", "old"), ["a", "b", "b"])
