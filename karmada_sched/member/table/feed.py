"""Turns a member's objects into changes of its table, whether they come from a dump or a watch."""

from __future__ import annotations

import contextlib
from collections.abc import Collection

from karmada_sched.errors import InputError
from karmada_sched.member.table.starts import REFUSAL_PATHS, UNBOUND_POD_PATHS
from karmada_sched.member.table.stuck import Kind, StuckIndex
from karmada_sched.member.table.table import ANY_NODE, MemberTable
from karmada_sched.model.fields import Manifest
from karmada_sched.model.node import NODE_PATHS, Node
from karmada_sched.model.object_store import ObjectStore
from karmada_sched.model.objects import ObjectKind
from karmada_sched.model.ownership import (
    DEPLOYMENT,
    OWNER_PATHS,
    REPLICA_SET,
    REVISION_PATHS,
    STUCK_POD_PATHS,
    Owner,
    StuckPod,
)
from karmada_sched.model.pod import POD_PATHS, SHAPE_PATHS, PodReader
from karmada_sched.model.projection import IDENTITY_PATHS, FieldNeeds, field_tree
from karmada_sched.model.quantity import Quantity
from karmada_sched.model.resource_quota import QUOTA_PATHS, ResourceQuota
from karmada_sched.model.resources import PODS

NODE, POD, QUOTA = ("", "Node"), ("", "Pod"), ("", "ResourceQuota")
EVENT = ("", "Event")


class MemberFeed:
    """Fills one table.

    :param stuck_kinds: The kinds beside Deployment whose stuck replicas are counted. With
        ``None``, nothing is kept for that count.
    :param declared: The other kinds that plugins read.
    :param follows_starts: Whether to keep why pods have not started.
    """

    def __init__(
        self,
        needs: FieldNeeds,
        stuck_kinds: Collection[Kind] | None = None,
        declared: Collection[ObjectKind] = (),
        *,
        follows_starts: bool = False,
    ) -> None:
        self._follows_starts = follows_starts
        self.stuck_kinds = stuck_kinds or ()
        self.table = MemberTable(StuckIndex(self.stuck_kinds), ObjectStore(declared))
        self._node_fields = field_tree(needs.node)
        self._pods = PodReader(field_tree(needs.pod))
        self.pod_shape_paths = SHAPE_PATHS + needs.pod
        self._other_pods: set[str] = set()
        """The keys of those that are not bound, have finished or cannot be read."""
        self._counts_stuck = stuck_kinds is not None
        paths = {NODE: NODE_PATHS + needs.node, POD: POD_PATHS + needs.pod, QUOTA: QUOTA_PATHS}
        if stuck_kinds is not None:
            paths |= dict.fromkeys(stuck_kinds, OWNER_PATHS)
            paths |= dict.fromkeys((DEPLOYMENT, REPLICA_SET), OWNER_PATHS + REVISION_PATHS)
            paths[POD] = POD_PATHS + needs.pod + STUCK_POD_PATHS
        if follows_starts:
            paths |= {POD: paths[POD] + UNBOUND_POD_PATHS, EVENT: REFUSAL_PATHS}
        self._own_kinds = set(paths)
        for each in declared:
            paths[each.group_kind] = paths.get(each.group_kind, ()) + each.paths
        self.paths = {kind: IDENTITY_PATHS + each for kind, each in paths.items()}
        """The kinds that it takes, and the fields that it reads of each."""

    def apply(self, kind: Kind, key: str, manifest: Manifest | None) -> bool:
        """Store an object, or with ``None`` remove it. Says whether it replaced a different one.

        :raises InputError: If it is malformed, and comes from a file.
        """
        try:
            return self._store(kind, key, manifest)
        except InputError as error:
            assert manifest
            manifest.pass_over(error)
            self._withhold(kind, key, manifest)
            return False

    def pod_keys(self) -> list[str]:
        """Those of all the pods that it has been given, and that have not been removed."""
        return [*self.table.bound_pod_keys(), *self._other_pods]

    def _withhold(self, kind: Kind, key: str, manifest: Manifest) -> None:
        """Offer nothing that a malformed object may hold or forbid."""
        if kind == POD:
            self._other_pods.add(key)
            self.table.close_node(key, _node_of(manifest))
        elif kind == NODE:  # it stays, since its pods still repel others from its zone
            labels: dict[str, str] = {}
            with contextlib.suppress(InputError):
                labels = manifest.labels
            self.table.set_node(key, Node(manifest.name, labels=labels))
        elif kind == QUOTA:
            nothing = {PODS: Quantity()}
            closed = ResourceQuota(manifest.namespace, manifest.name, nothing, nothing)
            self.table.set_quota(key, closed)

    def _store(self, kind: Kind, key: str, manifest: Manifest | None) -> bool:
        table = self.table
        old: object = None
        new: object = None
        if kind in table.objects.kinds:
            table.objects.put(kind, key, manifest)
        if kind == POD:
            new = pod = self._pods.read(manifest) if manifest else None
            old = table.set_pod(key, pod)
            if pod is None or key in self._other_pods:
                self._store_other_pod(key, None if pod else manifest)
        elif kind == NODE:
            new = node = Node.read(manifest, self._node_fields) if manifest else None
            old = table.set_node(key, node)
        elif kind == QUOTA:
            new = quota = ResourceQuota.read(manifest) if manifest else None
            old = table.set_quota(key, quota)
        elif kind == EVENT and self._follows_starts:
            table.starts.set_refusal(key, manifest)
        elif kind in self._own_kinds:
            table.stuck.set_owner(kind, key, Owner.read(manifest) if manifest else None)
        return old is not None and old != new

    def _store_other_pod(self, key: str, manifest: Manifest | None) -> None:
        """``None`` says that the pod is bound or gone."""
        table = self.table
        table.set_waiting(key, self._pods.read_waiting(manifest) if manifest else None)
        table.close_node(key, None)
        if self._follows_starts:
            table.starts.set_unbound(key, manifest)
        if self._counts_stuck:
            table.stuck.set_pod(key, StuckPod.read(manifest) if manifest else None)
        if manifest:
            self._other_pods.add(key)
        else:
            self._other_pods.discard(key)


def _node_of(pod: Manifest) -> str | None:
    """The node where it takes room, if any."""
    try:
        bound_to = pod.child("spec").text("nodeName")
        return bound_to or pod.child("status").text("nominatedNodeName") or None
    except InputError:
        return ANY_NODE
