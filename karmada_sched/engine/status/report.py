"""`StatusReport`: its stored form, which is also that of ``status -o json``.

Amounts are by resource: cpu in cores, memory in bytes, and the rest in units.
"""

from __future__ import annotations

from datetime import datetime
from typing import Annotated

import msgspec

Amounts = dict[str, float]
Time = Annotated[datetime, msgspec.Meta(tz=True)]
MOST_BYTES = 256 * 1024
LISTS = ("waiting", "stranded", "claims", "reserved", "tenants", "members", "namespaces")


class _Struct(msgspec.Struct, rename="camel", frozen=True):
    pass


class Size(_Struct, frozen=True):
    """What a whole workload requests."""

    pods: int = 0
    in_all: Amounts = {}
    largest_pod: Amounts = {}


class Waiter(_Struct, frozen=True):
    """A binding in the queue."""

    binding: str
    position: int
    cause: str
    since: Time
    expected_start: Time | None = None
    message: str = ""
    waits_for: str = ""
    """Why it has no expected start."""
    priority: int = 0
    size: Size = Size()
    no_claim: dict[str, str] = {}
    """Each plugin that was asked in vain to make room for it, and what it has answered."""
    avoids: list[str] = []
    """Clusters where pods like its own have not started. It uses them only if it has no other."""


class Stranding(_Struct, frozen=True):
    """A placement whose pods have not started."""

    binding: str
    cluster: str
    since: Time
    message: str = ""


class HeldRoom(_Struct, frozen=True):
    """Room on one cluster that is promised to one binding."""

    binding: str
    cluster: str
    purpose: str
    amounts: Amounts = {}
    priority: int = 0
    evicts: list[str] = []
    behind: list[str] = []
    """For a claim, the first few of its victims, and of those whose end it waits for."""


class Tenant(_Struct, frozen=True):
    """What a tenant uses, and what it is entitled to."""

    tenant: str
    usage: Amounts = {}
    nominal: Amounts = {}


class MemberRoom(_Struct, frozen=True):
    """One cluster's state and room."""

    cluster: str
    state: str
    ready: bool = True
    message: str = ""
    allocatable: Amounts = {}
    free: Amounts = {}
    """What no pod requests, but for nodes that are cordoned or lost. `reserved` is part of it."""
    most_on_a_node: Amounts | None = None
    """``None`` where the scheduler does not have the nodes."""
    reserved: Amounts = {}


class NamespaceTotals(_Struct, frozen=True):
    """How many of one namespace's entries there are, listed or not."""

    namespace: str
    waiting: int = 0
    stranded: int = 0
    claims: int = 0
    reserved: int = 0


class Starts(_Struct, frozen=True):
    """What has become of placements since this leader began, counted cluster by cluster."""

    started: int = 0
    stranded: int = 0
    rescued: int = 0
    share: float | None = None
    """`started`, as a part of those and the stranded ones."""


class StatusReport(_Struct, frozen=True):
    """Each list may be cut short. `totals` has their true lengths."""

    made_at: Time
    leader: str = ""
    """The holder of the Lease who has made it; empty without an election."""
    scheduler_names: list[str] = []
    totals: dict[str, int] = {}
    causes: dict[str, int] = {}
    """How many wait for each."""
    waiting: list[Waiter] = []
    stranded: list[Stranding] = []
    claims: list[HeldRoom] = []
    reserved: list[HeldRoom] = []
    tenants: list[Tenant] = []
    members: list[MemberRoom] = []
    namespaces: list[NamespaceTotals] = []
    placements: Starts = Starts()

    def left_out(self, name: str) -> int:
        """How many entries one of the `LISTS` lacks."""
        return max(self.totals.get(name, 0) - len(getattr(self, name)), 0)

    def encode(self) -> bytes:
        """As JSON of at most `MOST_BYTES`, for which the longest lists lose their ends."""
        report = self
        while len(text := msgspec.json.encode(report)) > MOST_BYTES:
            name = max(LISTS, key=lambda each: len(msgspec.json.encode(getattr(report, each))))
            if not (entries := getattr(report, name)):
                break
            report = msgspec.structs.replace(report, **{name: entries[: len(entries) * 3 // 4]})
        return text

    def of_namespace(self, namespace: str) -> StatusReport:
        """With only that namespace's bindings. Tenants and members concern all."""
        own = [each for each in self.namespaces if each.namespace == namespace]
        lists = {
            name: [each for each in getattr(self, name) if namespace_of(each.binding) == namespace]
            for name in ("waiting", "stranded", "claims", "reserved")
        }
        counts = {name: getattr(own[0], name) if own else len(lists[name]) for name in lists}
        may_be_left_out = self.left_out("namespaces") > 0
        totals = self.totals | counts | {"namespaces": int(bool(own) or may_be_left_out)}
        return msgspec.structs.replace(self, **lists, totals=totals, causes={}, namespaces=own)


def namespace_of(key: str) -> str:
    """That of a binding; empty if it is cluster-scoped."""
    return key.rpartition("/")[0]
