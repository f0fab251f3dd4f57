"""Reads a scheduler's status report, and tells from its Lease whether that is current."""

from __future__ import annotations

import enum
import time
from datetime import UTC, datetime
from typing import Any

import attrs
import msgspec

from karmada_sched.engine.status.report import LISTS, StatusReport
from karmada_sched.errors import KarmadaSchedError
from karmada_sched.kube.api import Api, ApiError
from karmada_sched.kube.leases import TROUBLE
from karmada_sched.kube.resources import CONFIG_MAPS, LEASES
from karmada_sched.live.status.address import KEY, READER_ROLE, ReportAddress
from karmada_sched.model.fields import Fields

_SECONDS_FOR_A_RENEWAL = 2.5


class NoReportError(KarmadaSchedError):
    """There is no status report, the leader cannot renew it, or the caller may not read it."""


class Leadership(enum.StrEnum):
    """What the Lease says about a report."""

    LEADS = "leads"
    """Its maker leads, so it is current."""
    ANOTHER = "another"
    NOBODY = "nobody"
    NO_ELECTION = "noElection"
    UNKNOWN = "unknown"
    """The caller may not read the Lease."""


@attrs.frozen
class Status:
    """A report, as it was found."""

    report: StatusReport
    leadership: Leadership
    read_at: datetime

    @property
    def age(self) -> float:
        """Seconds since the report last changed."""
        return max((self.read_at - self.report.made_at).total_seconds(), 0)

    def to_json(self) -> dict[str, Any]:
        """The output of ``status -o json``."""
        left_out = {name: self.report.left_out(name) for name in LISTS}
        about = {"leadership": self.leadership.value, "ageSeconds": round(self.age)}
        return {**about, **msgspec.to_builtins(self.report), "leftOut": left_out}


def read_status(api: Api, address: ReportAddress) -> Status:
    """Two small reads, however many bindings there are.

    :raises NoReportError: With the reason in a sentence.
    """
    try:
        found = Fields(api.get(CONFIG_MAPS.path(address.namespace, address.name)))
        report = msgspec.json.decode(found.child("data").text(KEY), type=StatusReport)
    except msgspec.DecodeError as error:
        raise NoReportError(f"the report in {address} cannot be read: {error}") from None
    except ApiError as error:
        if error.is_forbidden:
            raise NoReportError(
                f"you may not read the scheduler's report, the ConfigMap {address}; "
                f"the Role {READER_ROLE} grants that"
            ) from None
        if not error.is_not_found:
            raise
        raise NoReportError(_why_there_is_none(api, address)) from None
    leadership = _leadership(api, address, report.leader) if report.leader else None
    return Status(report, leadership or Leadership.NO_ELECTION, datetime.now(UTC))


def _why_there_is_none(api: Api, address: ReportAddress) -> str:
    leadership, none = _leadership(api, address, ""), f"there is no report in {address}"
    if leadership is Leadership.ANOTHER:
        return (
            f"{none}, though a scheduler leads: it has only just begun, is Karmada's or an "
            "older release, or lacks the rights in contrib/deploy/scheduler/access"
        )
    if leadership is Leadership.NOBODY:
        return (
            f"no scheduler leads under the Lease {address.lease}, and {none}; "
            "check that this is Karmada's API server, or name another Lease with --lease"
        )
    return none


def _leadership(api: Api, address: ReportAddress, maker: str) -> Leadership:
    path = LEASES.path(address.namespace, address.lease)
    try:
        lease = Fields(api.get(path))
        spec = lease.child("spec")
        if spec.text("holderIdentity") and _looks_expired(spec):
            time.sleep(_SECONDS_FOR_A_RENEWAL)  # our clock may just be ahead of the leader's
            before, spec = spec, Fields(api.get(path)).child("spec")
            if spec.raw == before.raw:
                return Leadership.NOBODY
    except ApiError as error:
        if not (error.is_forbidden or error.is_not_found):
            raise
        return Leadership.UNKNOWN if error.is_forbidden else Leadership.NOBODY
    if not (holder := spec.text("holderIdentity")):
        return Leadership.NOBODY
    if holder != maker:
        return Leadership.ANOTHER
    if trouble := lease.child("metadata").child("annotations").text(TROUBLE):
        raise NoReportError(
            f"{address} is out of date, since the leader {trouble}; its log says why"
        )
    return Leadership.LEADS


def _looks_expired(spec: Fields) -> bool:
    renewed, seconds = spec.time("renewTime"), spec.count("leaseDurationSeconds", 0)
    return renewed is None or (datetime.now(UTC) - renewed).total_seconds() > seconds
