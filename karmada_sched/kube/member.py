"""A member cluster's state, read from its API server."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from karmada_sched.errors import ConfigError
from karmada_sched.kube import resources
from karmada_sched.kube.api import Api, ApiError
from karmada_sched.kube.discovery import Discovery
from karmada_sched.kube.listing import Collection
from karmada_sched.kube.resources import Resource
from karmada_sched.kube.watch import Watch, Watches
from karmada_sched.member.table.feed import EVENT, NODE, POD, MemberFeed
from karmada_sched.member.table.starts import REFUSALS
from karmada_sched.member.table.stuck import Kind
from karmada_sched.model.fields import Manifest, Warn
from karmada_sched.model.pod import FINISHED

_log = logging.getLogger(__name__)
_BUILT_IN = (
    resources.NODES,
    resources.PODS,
    resources.RESOURCE_QUOTAS,
    resources.EVENTS,
    resources.DEPLOYMENTS,
    resources.REPLICA_SETS,
)
_GROUPS_OF_FILES = ".config.k8s.io"  # no API server serves the components' own settings
_UNFINISHED = ",".join(f"status.phase!={phase}" for phase in FINISHED)


def watch_member(
    api: Api, feed: MemberFeed, seconds: float, name: str = "", warn: Warn = _log.warning
) -> Watches:
    """Watches that keep the feed's table current. Only nodes and pods must be readable.

    :param warn: Is told of each object that is passed over, from the watches' threads.
    """
    watches: list[Watch] = []
    for kind, collection in _collections(api, feed, warn, feed.pod_shape_paths):
        watch = Watch(
            collection,
            partial(feed.apply, kind),
            optional=kind not in (NODE, POD),
            on_readable=partial(feed.table.objects.set_readable, kind),
            may_lag=True,
            seconds=seconds,
            owner=name,
            shares_threads=True,
            # Only pods: one that is seen before its claims would free their reservation too soon.
            gathers=kind == POD,
            held_keys=feed.pod_keys if kind == POD else None,
            behind=watches[0] if watches else None,  # so that an outage is met and logged once
        )
        watches.append(watch)
    return Watches(*watches)


def read_member(api: Api, feed: MemberFeed, warn: Warn) -> Iterator[Manifest]:
    """The objects that the feed takes, once. Only nodes and pods must be readable."""
    for kind, collection in _collections(api, feed, warn):
        try:
            yield from collection
        except ApiError as error:
            if kind in (NODE, POD) or not (error.is_forbidden or error.is_not_found):
                raise
            if error.is_forbidden:
                warn(f"its {kind[1]} objects are left out, since they may not be listed")


def unfinished_pods(api: Api, paths: Iterable[str], warn: Warn) -> Collection:
    """To a watch of these, a pod that ends is deleted."""
    return Collection(api, resources.PODS, paths, field_selector=_UNFINISHED, warn=warn)


def through_proxy(control_plane: Api, cluster: str) -> Api:
    """A member's API server, as Karmada's cluster proxy passes requests on to it."""
    return control_plane.below(resources.CLUSTERS.path(name=cluster, subresource="proxy"))


def check_stuck_kinds(api: Api, kinds: Iterable[Kind]) -> None:
    """Stop start-up for a kind that the member does not have."""
    discovery = Discovery(api)
    for kind in kinds:
        try:
            discovery.find(*kind)
        except ApiError as error:
            if not error.is_not_found:
                raise
            raise ConfigError(f"--stuck-kinds: in the member, {error}") from None


def _collections(
    api: Api, feed: MemberFeed, warn: Warn, pod_shape: Sequence[str] = ()
) -> Iterator[tuple[Kind, Collection]]:
    """The nodes come first."""
    known = {resource.group_kind: resource for resource in _BUILT_IN}
    declared, discovery = feed.table.objects.kinds, Discovery(api)
    for kind, paths in feed.paths.items():
        if kind[0].endswith(_GROUPS_OF_FILES):
            continue
        version = declared[kind].api_version if kind in declared else f"{kind[0]}/v1".lstrip("/")
        resource = known.get(kind) or Resource(version, kind[1], "")
        selector = _UNFINISHED if kind == POD else ""
        if kind == EVENT and kind not in declared:
            selector = REFUSALS
        elif kind in declared and declared[kind].name and kind not in known:
            selector = f"metadata.name={declared[kind].name}"
        shape = pod_shape if kind == POD else ()
        objects = Collection(
            api,
            resource,
            paths,
            field_selector=selector,
            shape_paths=shape,
            discovery=discovery,
            warn=warn,
        )
        yield kind, objects
