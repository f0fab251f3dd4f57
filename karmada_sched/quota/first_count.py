"""Counts a quota that is new, or limits a new resource, before the webhook admits against it.

Its usage starts from nothing, and the controller takes a moment to recount. So the webhook lists
the namespace's bindings itself. Those that it admitted just before may not be stored yet, so it
remembers them, and enters them as charges.

Another replica's writes that are still under way count from that replica's next admission there, or
once they are stored.
"""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Iterable, Sequence

import attrs

from karmada_sched.engine.stored import StoredBinding
from karmada_sched.kube.api import Api
from karmada_sched.kube.listing import Collection
from karmada_sched.kube.resources import BINDINGS
from karmada_sched.model.federated_quota import as_quota_counts_it, usage_of
from karmada_sched.model.resources import ResourceList, add_resources
from karmada_sched.quota.charges import Charge
from karmada_sched.quota.ledger import Ledger

USAGE_PATHS = ("metadata.uid", "spec")
"""What is read of a binding to count it."""
_SECONDS_REMEMBERED = 10.0
_MOST_REMEMBERED = 4096
_MOST_ENTERED = 128


@attrs.define(eq=False)
class _Admitted:
    namespace: str
    charge: Charge
    counted_by: set[tuple[str, str]]
    """As in `Ledger.limits_kept`."""
    is_settled: bool = False


class FirstCount:
    """Safe across threads, for different namespaces."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._admitted: deque[_Admitted] = deque(maxlen=_MOST_REMEMBERED)

    def catch_up(self, api: Api, namespace: str, ledgers: Sequence[Ledger]) -> None:
        """Raise each quota's usage by what it has not counted."""
        recent, stored = self._recent(namespace), None
        for ledger in ledgers:
            missed = [
                each.charge
                for each in recent
                if not ledger.limits_kept <= each.counted_by or _is_lost(api, each, ledger)
            ]
            if missed or not ledger.was_counted:
                stored = stored or _Stored(api, namespace)
                ledger.enter(missed[-_MOST_ENTERED:])
                ledger.count_at_least(stored.usage_with(ledger.charges))

    def note_saved(self, namespace: str, ledgers: Sequence[Ledger], new: Iterable[Charge]) -> None:
        """The ledgers are stored, with all that `catch_up` entered and the `new` charges."""
        kept = set().union(*(ledger.limits_kept for ledger in ledgers))
        for each in self._recent(namespace):
            each.counted_by |= kept
        with self._lock:
            self._admitted.extend(_Admitted(namespace, charge, set(kept)) for charge in new)

    def forget(self, requests: set[str]) -> None:
        """The writes of these admissions will not be stored."""
        if requests:
            with self._lock:
                for each in [each for each in self._admitted if each.charge.request in requests]:
                    self._admitted.remove(each)

    def _recent(self, namespace: str) -> list[_Admitted]:
        long_ago = time.time() - _SECONDS_REMEMBERED
        with self._lock:
            while self._admitted and self._admitted[0].charge.at < long_ago:
                self._admitted.popleft()
            return [each for each in self._admitted if each.namespace == namespace]


def _is_lost(api: Api, admitted: _Admitted, ledger: Ledger) -> bool:
    """Whether a change is still under way, and went from the ledger with a replacement.

    That cannot be told of a creation, whose binding may have come and gone.
    """
    charge = admitted.charge
    if admitted.is_settled or not charge.version or not ledger.quota.share_of(charge.shown):
        return False
    if ledger.lists([charge]) or any(not each.binding for each in ledger.charges):
        return False  # the second are folded charges, which may include it
    selector = f"metadata.name={charge.binding}"
    found = Collection(
        api, BINDINGS, ("metadata.uid",), namespace=admitted.namespace, field_selector=selector
    )
    versions = [each.child("metadata").text("resourceVersion") for each in found]
    admitted.is_settled = versions != [charge.version]
    return not admitted.is_settled


class _Stored:
    """A namespace's bindings, as the API server has them now."""

    def __init__(self, api: Api, namespace: str) -> None:
        self._usage: ResourceList = {}
        self._versions: dict[str, tuple[str, str]] = {}
        for manifest in Collection(api, BINDINGS, USAGE_PATHS, namespace=namespace):
            metadata = manifest.child("metadata")
            self._versions[manifest.name] = metadata.text("uid"), metadata.text("resourceVersion")
            binding = as_quota_counts_it(StoredBinding.read(manifest).binding, time.time())
            self._usage = add_resources(self._usage, usage_of(binding))

    def usage_with(self, charges: Iterable[Charge]) -> ResourceList:
        usage = self._usage
        for charge in charges:
            seen = self._versions.get(charge.binding)
            if not seen or not charge.is_settled_by(*seen):
                usage = add_resources(usage, charge.shown)
        return usage
