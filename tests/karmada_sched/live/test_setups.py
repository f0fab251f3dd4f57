"""What a term waits for when it takes a new configuration."""

import threading
from functools import partial
from types import SimpleNamespace

from karmada_sched import ObjectKind
from karmada_sched.live import setups
from karmada_sched.live.members.directory import MemberDirectory
from karmada_sched.live.members.lookup import EstimatorLookup
from karmada_sched.live.setups import Setup, SetupFollower
from tests.karmada_sched.engine.rig import Rig


def test_only_kinds_that_are_newly_declared_hold_up_decisions(monkeypatch):
    awaited = []

    class Broken(threading.Event):
        def __init__(self, kind):
            super().__init__()
            self.kind, self.synced = kind, self
            self.start = self.stop = lambda: None

        def wait(self, _):
            awaited.append(self.kind.kind)
            return True  # as when the patience is over

    monkeypatch.setattr(setups, "watch_declared", lambda _, kinds, __: [Broken(*kinds)])
    members, lookup = SimpleNamespace(current=dict, connect=None), EstimatorLookup()
    directory, newest = MemberDirectory(dict, lookup, None), []
    follower = SetupFollower(lambda: newest[-1], Rig().engine, directory, None, print, print, float)
    for names in (["Old"], ["Old", "New"]):
        registry = Rig(chains={"quota": {"disabled": [{"name": "*"}]}}).pipeline.registry
        registry.control_plane_kinds = [ObjectKind("v1", name, ["data"]) for name in names]
        newest.append(Setup(registry, members, lookup))
        assert follower.take_newest()
        assert follower.wait_until_synced(lambda: False)
    assert awaited == ["Old", "New"]


def test_turning_quotas_off_ends_the_wait_for_a_list_of_them(monkeypatch):
    never = SimpleNamespace(start=list, synced=threading.Event())
    monkeypatch.setattr(setups, "watch_control_plane", lambda *_: [never])
    members, lookup = SimpleNamespace(current=dict, connect=None), EstimatorLookup()
    on, off = (
        Setup(Rig(chains=chains).pipeline.registry, members, lookup)
        for chains in ({}, {"quota": {"disabled": [{"name": "*"}]}})
    )
    on.registry.control_plane_kinds = off.registry.control_plane_kinds = []
    directory, newest = MemberDirectory(dict, lookup, None), [on]
    follower = SetupFollower(lambda: newest[-1], Rig().engine, directory, None, print, print, float)

    def after_a_few_looks():
        return partial(next, iter([False] * 5), True)

    assert follower.take_newest()
    assert not follower.wait_until_synced(after_a_few_looks())
    newest.append(off)
    assert follower.wait_until_synced(after_a_few_looks())
