"""What the pods of one packing attempt have mounted, and so where the next may go."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from karmada_sched import BoolArray, Deadline, Fields, IntArray
from karmada_sched_plugins.constraints.pods import per_node
from karmada_sched_plugins.volumes.binder import Binder, Bound, Source, UnmetClaimError
from karmada_sched_plugins.volumes.claims import Claim, Key, Mounts, Series, read_mounts
from karmada_sched_plugins.volumes.disks import Disk, Handle
from karmada_sched_plugins.volumes.kinds import CLAIMS, is_known
from karmada_sched_plugins.volumes.storage import Storage

OUT_OF_REACH = "no way to reach the pod's volumes"
NO_VOLUME = "no volume for the pod's claims"
NO_SLOT = "reached their limit of attached volumes"
DISK_IN_USE = "a pod that uses the same disk"


class PodVolumes(NamedTuple):
    """Those of the next pod."""

    bound: list[Bound]
    unbound: list[tuple[Claim, Source]]
    handles: set[Handle]


def _disks(namespace: str, pod: Fields) -> tuple[Disk, ...] | None:
    return read_mounts(namespace, pod).disks or None


class Ledger:
    """It starts with the reserved pods on their nodes."""

    def __init__(self, storage: Storage, deadline: Deadline) -> None:
        self.storage, self.binder = storage, Binder(storage)
        self._used: set[Key | None] = set()
        self._ordinals: dict[Series, tuple[int, Iterator[int]]] = {}
        self._slots: dict[str, IntArray] = {}
        self._attached: dict[Handle, BoolArray] = {}
        self._closed: dict[Disk, BoolArray] = {}
        for row, mounts in storage.in_use.reserved:
            deadline.check()
            with contextlib.suppress(UnmetClaimError):
                self.place(mounts, row)

    def next_volumes(self, mounts: Mounts) -> PodVolumes:
        """:raises UnmetClaimError: If the next pod can run nowhere."""
        found = PodVolumes([], [], set(mounts.handles))
        for claim in sorted(self._next_claims(mounts), key=lambda each: each.needs.size):
            if claim.key and claim.is_for_one_pod and self._is_used(claim.key):
                raise UnmetClaimError(f"no use of claim {claim.key[1]}, which is for one pod only")
            if isinstance(volume := self.binder.look_up(claim), Source):
                found.unbound.append((claim, volume))
            else:
                found.bound.append(volume)
                found.handles.update(filter(None, [volume.handle]))
        return found

    def checks(self, mounts: Mounts) -> Iterator[tuple[BoolArray, str]]:
        """The nodes that pass each rule for the next pod, and what the others have."""
        volumes = self.next_volumes(mounts)
        yield from ((each.nodes, OUT_OF_REACH) for each in volumes.bound)
        if volumes.unbound:
            yield self.binder.nodes_for([source for _, source in volumes.unbound]), NO_VOLUME
        new = Counter(source.driver for _, source in volumes.unbound if source.driver)
        for driver in {*new, *(each for each, _ in volumes.handles)}:
            needed = new[driver] + self.to_attach(driver, volumes)
            yield (needed == 0) | (needed <= self.slots(driver)), NO_SLOT
        yield from ((~self._closed_to(disk), DISK_IN_USE) for disk in mounts.disks)

    def place(self, mounts: Mounts, row: int) -> None:
        """Note that the next pod goes to this node."""
        volumes = self.next_volumes(mounts)
        for claim, source in volumes.unbound:
            if not (handle := self.binder.bind(claim, source, row).handle):
                continue
            if claim.key in dict(mounts.named):
                volumes.handles.add(handle)
            else:
                self.slots(handle[0])[row] -= 1
        for handle in volumes.handles:
            if not (attached := self._attached_to(handle))[row]:
                attached[row] = True
                self.slots(handle[0])[row] -= 1
        self._used.update(key for key, _ in mounts.named)
        for series in mounts.series:
            rest = self._ordinals[series][1]
            self._ordinals[series] = next(rest), rest
        for ours, closed in self._closed.items():
            closed[row] |= any(map(ours.clashes_with, mounts.disks))

    def slots(self, driver: str) -> IntArray:
        """How many more of a driver's volumes each node attaches."""
        if driver not in self._slots:
            self._slots[driver] = self.storage.in_use.slots(driver).copy()
        return self._slots[driver]

    def to_attach(self, driver: str, volumes: PodVolumes) -> IntArray:
        """How many of the volumes that exist each node would have to attach."""
        lacking = np.zeros(len(self.storage.nodes), dtype=np.int64)
        for handle in volumes.handles:
            if handle[0] == driver:
                lacking += ~self._attached_to(handle)
        return lacking

    def _next_claims(self, mounts: Mounts) -> Iterator[Claim]:
        storage = self.storage
        numbered = ((each.key(self._next_ordinal(each)), each.needs) for each in mounts.series)
        for key, template in mounts.named:
            if claim := storage.claim(key, template):
                yield claim
            elif is_known(CLAIMS, storage.objects):
                raise UnmetClaimError(f"no PersistentVolumeClaim {key[1]}")
        for key, needs in numbered:
            is_special = key in storage.claims.by_key or storage.kept_for(key)
            yield (is_special and storage.claim(key, needs)) or Claim(None, needs)
        yield from (Claim(None, needs) for needs in mounts.ephemeral)

    def _next_ordinal(self, series: Series) -> int:
        if series not in self._ordinals:
            ordinals = self.storage.in_use.free_ordinals(series)
            self._ordinals[series] = next(ordinals), ordinals
        return self._ordinals[series][0]

    def _is_used(self, key: Key) -> bool:
        return key in self._used or key in self.storage.in_use.claims

    def _attached_to(self, handle: Handle) -> BoolArray:
        if handle not in self._attached:
            self._attached[handle] = np.zeros(len(self.storage.nodes), dtype=bool)
            self._attached[handle][self.storage.in_use.rows_with(handle)] = True
        return self._attached[handle]

    def _closed_to(self, disk: Disk) -> BoolArray:
        if disk not in self._closed:
            nodes = self.storage.nodes
            groups = nodes.group_pods(_disks).items()
            clashing = (rows for theirs, rows in groups if any(map(disk.clashes_with, theirs)))
            self._closed[disk] = per_node(clashing, nodes) > 0
        return self._closed[disk]


class PodByPod:
    """The ledger as a `Constraint`."""

    def __init__(self, ledger: Ledger, wanted: Sequence[Mounts]) -> None:
        self._ledger, self._wanted = ledger, wanted
        self.reason = "no volume that the next pod could use there"
        # The ledger follows only the disks that it was asked about.
        for component in range(len(wanted)):
            self.allowed(component)

    def allowed(self, component: int) -> BoolArray:
        """The nodes that may take one more pod."""
        allowed = np.ones(len(self._ledger.storage.nodes), dtype=bool)
        try:
            for passing, _ in self._ledger.checks(self._wanted[component]):
                allowed &= passing
        except UnmetClaimError:
            allowed[:] = False
        return allowed

    def place(self, component: int, node: int) -> None:
        """Record a pod."""
        self._ledger.place(self._wanted[component], node)
