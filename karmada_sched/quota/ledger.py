"""A quota's usage together with its pending charges, kept in an annotation on the quota.

The annotation is written first, guarded by the quota's version, so it orders all admissions and
recounts. ``status.overallUsed`` follows it. The annotation has the total that the status is to
show and the one that it replaces, so that a crash between the two writes loses nothing.

A webhook must charge a quota before the binding is stored, and may never learn whether it was. A
bare total would drift: a retry would be charged twice, and a recount would wipe out a charge in
flight. So each admitted change is listed as a `Charge`, under ``charges``. ``used`` is the total to
show and ``replaces`` the last one. If the status shows neither, somebody else has set it, and that
value counts.

- A charge stays until the controller sees a later version of its binding. If it never does, the
  charge expires, once the controller has checked that its view is current.
- A change that is admitted twice starts from the same usage both times, and so is one charge.
- A lower usage shows at once, but can be spent only once it is seen stored.
- If a quota is replaced without the annotation, or with an old one, the controller enters the
  charges that it has seen again. So does a webhook, for its latest admissions.
- If one of several quotas conflicts, the retry first takes back its own charges.
- If too many charges are pending, as when no controller runs, the oldest are folded into one that
  only expires. The usage may then be inexact, but nothing is admitted past the limit.
"""

from __future__ import annotations

import json
import logging
from collections.abc import Callable, Collection, Iterable

import attrs

from karmada_sched.errors import InputError
from karmada_sched.formats.pruning import read_object
from karmada_sched.formats.salvage import cautious_quota
from karmada_sched.kube.api import Api, ApiError
from karmada_sched.kube.resources import FEDERATED_QUOTAS
from karmada_sched.model.federated_quota import FederatedQuota
from karmada_sched.model.fields import Fields, Json, Manifest
from karmada_sched.model.resources import (
    ResourceList,
    add_resources,
    format_resources,
    max_resources,
    positive,
)
from karmada_sched.quota.charges import Charge

_log = logging.getLogger(__name__)
LEDGER = "karmada-sched/pending-charges"
_MOST_CHARGES = 256  # annotations may hold 256 KiB in all
_TRIES_TO_MIRROR = 3


class Ledger:
    """One quota as it was read, to change in memory and then `save`."""

    def __init__(self, manifest: Manifest) -> None:
        manifest, problem = cautious_quota(manifest)
        if problem:
            _log.warning("counting nothing as left of %s", problem)
        self._manifest = manifest
        self.quota = stored = FederatedQuota.read(manifest)
        """With the usage that the status is to show."""
        self.stored_usage = positive(stored.used)
        self._text = manifest.at("metadata.annotations").text(LEDGER)
        self.charges: list[Charge] = []
        self.explains_status = False
        """Whether the annotation accounts for the stored usage."""
        try:
            self._read_annotation()
        except InputError as error:
            _log.warning(
                "quota %s: starting a new ledger, as %s is unreadable: %s", stored, LEDGER, error
            )
        self._is_recounted = self._is_first_count = False
        self._as_read = (list(self.charges), positive(self.quota.used))
        self._unspendable: ResourceList = {}
        for charge in self.charges:
            self._count_unspendable(charge, 1)

    @property
    def changed(self) -> bool:
        """Whether it differs from what was read."""
        return self._is_first_count or (self.charges, positive(self.quota.used)) != self._as_read

    @property
    def shows_limits(self) -> bool:
        """Whether ``status.overall`` was up to date."""
        return self._manifest.child("status").quantities("overall") == self.quota.limits

    @property
    def was_counted(self) -> bool:
        """Whether its usage has been counted for each limit, which ``status.overall`` shows."""
        return self.quota.limits.keys() <= self._manifest.at("status.overall").raw.keys()

    @property
    def limits_kept(self) -> set[tuple[str, str]]:
        """The quota's uid with each resource that it limits."""
        uid = self._manifest.child("metadata").text("uid")
        return {(uid, key) for key in self.quota.limits}

    def enter(self, charges: Iterable[Charge]) -> None:
        """List charges that were admitted without this ledger. The usage stays as it is."""
        known = {(each.binding, each.uid, each.version) for each in self.charges}
        for charge in charges:
            if (charge.binding, charge.uid, charge.version) not in known:
                self.charges = [*self.charges, charge]
                self._count_unspendable(charge, 1)

    def count_at_least(self, usage: ResourceList) -> None:
        """Raise the usage to what the bindings and the charges are known to use."""
        counted = max_resources(self.quota.used, positive(self.quota.share_of(usage)))
        self.quota, self._is_first_count = attrs.evolve(self.quota, used=counted), True

    def as_seen_by(self, charge: Charge) -> FederatedQuota:
        """The quota with all that may be in use, less what an earlier try of `charge` holds."""
        rival = self._rival_of(charge)
        extra = add_resources(self._unspendable, rival.withheld if rival else {}, -1)
        return self.quota.charged(self.quota.share_of(extra))

    def admit(self, charge: Charge) -> None:
        """Add a charge, unless it changes nothing that this quota limits."""
        if rival := self._rival_of(charge):
            self._replace(rival, rival.joined_by(charge))
        elif self.quota.share_of(charge.shown):
            self._replace(None, charge)

    def withdraw(self, requests: Collection[str]) -> None:
        """Take back the charges of these admissions."""
        for charge in [each for each in self.charges if each.request in requests]:
            self._replace(charge, None)

    def recount(
        self, stored: ResourceList, still_pending: Callable[[Charge], Charge | None]
    ) -> None:
        """Start again from what the bindings use, and the charges that they do not show yet."""
        self._is_recounted = True
        self.charges = list(filter(None, map(still_pending, self.charges)))
        for charge in self.charges:
            stored = add_resources(stored, charge.shown)
        self.quota = attrs.evolve(self.quota, used=positive(self.quota.share_of(stored)))

    def save(self, api: Api) -> None:
        """Store what has changed. After a conflict, read again and redo it."""
        with_limits = self._is_recounted or self._is_first_count
        path, raw = FEDERATED_QUOTAS.path(self.quota.namespace, self.quota.name), self._manifest.raw
        if (text := self._annotation()) != self._text:
            patch = {"metadata": {"annotations": {LEDGER: text or None}}}
            raw = api.patch(path, patch, raw["metadata"]["resourceVersion"])
        elif not self._text:
            self._mirror(api, raw, with_limits)
            return
        ledger = self
        for _ in range(_TRIES_TO_MIRROR):
            try:
                ledger._mirror(api, raw, with_limits)
                return
            except ApiError as error:
                if not error.is_conflict:
                    raise
                ledger = Ledger(Manifest(raw := api.get(path)))
                if not ledger.lists(each for each in self.charges if each not in self._as_read[0]):
                    raise  # somebody has replaced the quota, and our new charges went with it

    def lists(self, charges: Iterable[Charge]) -> bool:
        """Whether it has a charge for the binding of each of these."""
        names = {each.binding for each in self.charges}
        return all(each.binding in names for each in charges)

    def _mirror(self, api: Api, raw: Json, with_limits: bool) -> None:
        wanted = {"overallUsed": self.quota.used} | (
            {"overall": self.quota.limits} if with_limits else {}
        )
        status, patch = cautious_quota(Manifest(raw))[0].child("status"), {}
        for key, amounts in wanted.items():
            if positive(stored := status.quantities(key)) != positive(amounts) or (
                key == "overall" and stored.keys() != amounts.keys()
            ):
                patch[key] = dict.fromkeys(stored) | format_resources(amounts)
        if patch:
            path = FEDERATED_QUOTAS.path(self.quota.namespace, self.quota.name, "status")
            api.patch(path, {"status": patch}, raw["metadata"]["resourceVersion"])

    def _read_annotation(self) -> None:
        if not self._text:
            return
        fields = Fields(read_object([self._text.encode()]))
        replaces, used = fields.quantities("replaces"), fields.quantities("used")
        self.charges = [Charge.read(each) for each in fields.children("charges")]
        self.explains_status = self.stored_usage in (replaces, used)
        if self.explains_status:  # or else somebody has set the status, which then counts
            self.quota = attrs.evolve(self.quota, used=used)

    def _annotation(self) -> str:
        used = positive(self.quota.used)
        # Only a recount removes it, which is how the controller can tell that it was lost.
        is_settled = self._is_recounted and used == self.stored_usage
        if not self.charges and (is_settled or not self._text):
            return ""
        if not self.changed and self.explains_status:
            return self._text
        charges = self.charges
        if (excess := len(charges) - _MOST_CHARGES) > 0:  # no recount is running, or it lags
            charges = [Charge.folding(charges[: excess + 1]), *charges[excess + 1 :]]
        ledger = {
            "replaces": format_resources(self.stored_usage),
            "used": format_resources(used),
            "charges": [each.to_json() for each in charges],
        }
        return json.dumps(ledger, separators=(",", ":"))

    def _rival_of(self, charge: Charge) -> Charge | None:
        """The pending charge that starts where this one does, as that of an earlier try."""
        own = [each for each in self.charges if each.binding == charge.binding]
        for each in reversed(own):
            same_version = charge.version and each.version == charge.version
            if each.before == charge.before and (each is own[-1] or same_version):
                return each
        return None

    def _replace(self, old: Charge | None, new: Charge | None) -> None:
        change: ResourceList = {}
        if old:
            self.charges = [each for each in self.charges if each is not old]
        if new:
            self.charges.append(new)
        for charge, sign in ((old, -1), (new, 1)):
            if charge:
                change = add_resources(change, charge.shown, sign)
                self._count_unspendable(charge, sign)
        self.quota = self.quota.charged(self.quota.share_of(change))

    def _count_unspendable(self, charge: Charge, sign: int) -> None:
        beyond_shown = add_resources(charge.withheld, charge.shown, -1)
        self._unspendable = add_resources(self._unspendable, beyond_shown, sign)
