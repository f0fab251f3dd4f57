"""When a new configuration needs the members to be read again."""

import pytest

from karmada_sched import FieldNeeds, ObjectKind
from karmada_sched.framework.gates import Gates
from karmada_sched.framework.profiles import Profiles
from karmada_sched.live.members.opening import MemberSettings, OpenMembers
from karmada_sched.manifests.reader import Reader
from karmada_sched.model.fields import Manifest
from karmada_sched.model.object_store import ObjectStore
from karmada_sched.testing import node

SCHEDULER = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}


def maps(*paths, **options):
    return ObjectKind("v1", "ConfigMap", paths, in_members=True, **options)


def needing(*kinds, **fields):
    profiles = Profiles(Gates(), serves_any_name=True)
    profiles.member_kinds, profiles.needs = list(kinds), FieldNeeds(**fields)
    return profiles


@pytest.mark.parametrize(
    ("new", "can_serve"),
    [
        (needing(), True),
        (needing(maps("b", name="one"), pod="p", template="t"), True),
        (needing(node="p"), False),
        (needing(pod="n"), False),
        (needing(maps("c", name="one")), False),
        (needing(maps("a")), False),
        (needing(ObjectKind("v1", "Service", in_members=True)), False),
    ],
)
def test_they_are_kept_only_if_they_have_all_that_is_needed(new, can_serve):
    old = needing(maps("a", "b", name="one"), node="n", pod="p")
    members = OpenMembers(old, Reader(), MemberSettings())
    assert members.can_serve(new, MemberSettings()) is can_serve


def test_a_dump_is_read_again_if_its_own_section_changes():
    members = OpenMembers(needing(), Reader(), MemberSettings())
    members.load("a", [node("n")])
    about_a, about_b = (MemberSettings(schedulers={name: Manifest(SCHEDULER)}) for name in "ab")
    assert members.can_serve(needing(), about_b)
    assert not members.can_serve(needing(), about_a)


def test_one_scheduler_configuration_takes_the_place_of_another():
    kind = ObjectKind(*SCHEDULER.values(), "profiles", namespaced=False, in_members=True)
    store, old = ObjectStore([kind]), None
    for name, profiles in (("", [{"n": 1}]), ("", [{"n": 2}]), ("other", [{"n": 3}])):
        new = Manifest(SCHEDULER | {"metadata": {"name": name}, "profiles": profiles})
        store.exchange(old, old := new)
        assert [each.raw["profiles"] for each in store.snapshot().all(kind)] == [profiles]
    store.exchange(old, None)
    assert not store.snapshot().all(kind)
