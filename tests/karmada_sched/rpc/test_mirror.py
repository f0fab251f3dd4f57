"""What callers can leave in an estimator server is bounded."""

import pytest

from karmada_sched import InputError, ObjectKind
from karmada_sched.rpc import mirror
from karmada_sched.rpc.extension import ChangedObject, Update

KINDS = [ObjectKind("v1", "Note")]


@pytest.fixture
def receiver(monkeypatch):
    monkeypatch.setattr(mirror, "_MOST_BYTES", 2**20)
    return mirror.Receiver(KINDS)


def update(since, *keys, caller="one", spec="x" * 300_000):
    objects = [ChangedObject("", "Note", key, {"spec": spec}) for key in keys]
    return Update(caller, since, since + 1, objects=objects)


@pytest.mark.parametrize("spec", ["x" * 300_000, [{}] * 2500], ids=["text", "small values"])
def test_a_caller_that_has_too_much_is_refused(receiver, spec):
    assert all(receiver.take(update(n, f"key-{n}", spec=spec)) for n in range(3))
    with pytest.raises(InputError, match="take over 1 MiB"):
        receiver.take(update(3, "one more", spec=spec))


def test_a_caller_with_too_many_objects_is_refused(receiver, monkeypatch):
    monkeypatch.setattr(mirror, "_MOST_OBJECTS", 2)
    with pytest.raises(InputError, match="more than 2 objects"):
        receiver.take(update(0, *"abc", spec=""))


def test_one_that_has_only_sent_much_starts_over(receiver):
    assert [bool(receiver.take(update(n, "same"))) for n in range(4)] == [True] * 3 + [False]
    assert receiver.take(update(0, "same"))


def test_the_limit_is_for_all_callers_together(receiver):
    for caller in "abcd":
        receiver.take(update(0, "key", caller=caller))
    assert [bool(receiver.take(Update(each, 1, 1))) for each in "abcd"] == [False] + [True] * 3
