"""Asks an API server which kinds it has, and where it keeps them."""

from __future__ import annotations

import time

from karmada_sched.errors import suggest
from karmada_sched.kube.api import Api, ApiError
from karmada_sched.kube.resources import Resource, group_path
from karmada_sched.model.fields import Fields

_NOT_FOUND = 404
_SECONDS_REMEMBERED = 10.0
_ALL_AT_ONCE = ",".join(
    f"application/json;g=apidiscovery.k8s.io;v={version};as=APIGroupDiscoveryList"
    for version in ("v2", "v2beta1")
)


def served_kinds(api: Api) -> frozenset[tuple[str, str]]:
    """Every (apiVersion, kind) that the server has."""
    found: set[tuple[str, str]] = set()
    for root in ("/api", "/apis"):
        listed = Fields(api.accepting(f"{_ALL_AT_ONCE},application/json").get(root))
        for group in listed.children("items"):
            for version in group.children("versions"):
                name = f"{group.child('metadata').text('name')}/{version.text('version')}"
                kinds = (each.child("responseKind") for each in version.children("resources"))
                found.update((name.lstrip("/"), each.text("kind")) for each in kinds)
        # Before Kubernetes 1.27, a server names only its versions.
        versions = (each for g in listed.children("groups") for each in g.children("versions"))
        for name in (*listed.texts("versions"), *(each.text("groupVersion") for each in versions)):
            try:
                found.update((name, kind) for kind in _plurals_of(api, name))
            except ApiError as error:
                if not error.is_server_error:  # such as a metrics server that is down
                    raise
    return frozenset(found)


class Discovery:
    """Remembers answers for a moment, since a member's watches all ask much the same."""

    def __init__(self, api: Api) -> None:
        self._api, self._expires_at = api, 0.0
        self._groups: dict[str, list[str]] | None = None
        """The versions of each, the preferred one first."""
        self._plurals: dict[str, dict[str, str]] = {}
        """By version and kind."""

    def has_group(self, group: str) -> bool:
        """Whether the server has an API group. Any user may ask that."""
        return bool(self._versions_of(group))

    def find(self, group: str, kind: str, api_version: str = "") -> Resource:
        """In `api_version` if it is served there, and otherwise in the group's preferred one.

        :raises ApiError: With the code 404 if the server has no such kind.
        """
        if (now := time.monotonic()) >= self._expires_at:
            self._expires_at, self._groups, self._plurals = now + _SECONDS_REMEMBERED, None, {}
        served: list[str] = []
        for version in sorted(self._versions_of(group), key=lambda each: each != api_version):
            if (plurals := self._plurals.get(version)) is None:
                plurals = self._plurals[version] = _plurals_of(self._api, version)
            if kind in plurals:
                return Resource(version, kind, plurals[kind])
            served += plurals
        raise ApiError(f"there is no {kind} in {group!r}{suggest(kind, served)}", _NOT_FOUND)

    def _versions_of(self, group: str) -> list[str]:
        if not group:
            return ["v1"]
        if (groups := self._groups) is None:
            groups = self._groups = {
                each.text("name"): [one.text("groupVersion") for one in each.children("versions")]
                for each in Fields(self._api.get("/apis")).children("groups")
            }
        return groups.get(group, [])


def _plurals_of(api: Api, version: str) -> dict[str, str]:
    try:
        listed = Fields(api.get(group_path(version))).children("resources")
    except ApiError as error:
        if error.is_not_found:
            return {}
        raise
    return {each.text("kind"): name for each in listed if "/" not in (name := each.text("name"))}
