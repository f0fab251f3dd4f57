"""One request's worth of a collection: the pages of a list, or the events of a watch."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import msgspec

from karmada_sched.kube.api import Api, ApiError
from karmada_sched.kube.limiter import Limiter
from karmada_sched.kube.resources import Resource
from karmada_sched.manifests.skimming import list_decoder, skimming_type
from karmada_sched.model.fields import Manifest
from karmada_sched.model.projection import field_tree

_log = logging.getLogger(__name__)
_PAGE_SIZE = 1000
_PAGE_SECONDS = 75.0  # just above the server's own limit
_ALWAYS_KEPT = ("metadata.name", "metadata.namespace", "metadata.resourceVersion")


class _Page(msgspec.Struct):
    metadata: dict[str, Any] = {}
    items: msgspec.Raw = msgspec.Raw(b"[]")


class _Line(msgspec.Struct):
    type: str
    object: msgspec.Raw


class Change(NamedTuple):
    """An event of a watch: ``ADDED``, ``MODIFIED``, ``DELETED`` or ``BOOKMARK``."""

    type: str
    version: str
    manifest: Manifest


class WatchEndedError(ApiError):
    """The server will not go on from our version, as after 410 Gone: list again."""


class Collection:
    """The objects of one resource, reduced to the fields at `paths`, or whole without any."""

    def __init__(
        self,
        api: Api,
        resource: Resource,
        paths: Iterable[str] = (),
        *,
        namespace: str = "",
        field_selector: str = "",
    ) -> None:
        self.resource = resource
        self._api, self._path = api, resource.path(namespace)
        self._query = {"fieldSelector": field_selector} if field_selector else {}
        tree = field_tree([*_ALWAYS_KEPT, *paths]) if paths else {}
        self._many, self._one = list_decoder(tree), msgspec.json.Decoder(skimming_type(tree))

    def __iter__(self) -> Iterator[Manifest]:
        for _, manifests in self.pages():
            yield from manifests

    def pages(self) -> Iterator[tuple[str, Iterable[Manifest]]]:
        """The list's version, and its objects, page by page."""
        page = self._fetch(self._api, "")
        with ThreadPoolExecutor(1, "list") as ahead:
            while True:
                # The server prepares the next page while this one is worked on. A list takes one
                # turn of the rate limit, however many pages it has.
                token = page.metadata.get("continue")
                unlimited = self._api.using(limiter=Limiter())
                following = ahead.submit(self._fetch, unlimited, token) if token else None
                items = _decode(self._many, page.items) or ()
                yield page.metadata.get("resourceVersion", ""), map(self._manifest, items)
                if following is None:
                    return
                page = following.result()

    def changes(self, version: str, seconds: int) -> Iterator[Change | None]:
        """What happens after `version`, for `seconds`. ``None`` is just a sign of life."""
        query = self._query | {
            "watch": "true",
            "resourceVersion": version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(seconds),
        }
        # Only the server enforces its time-out, and a silent connection would outlive that.
        api = self._api.using(timeout=seconds + min(seconds, 5))
        for text in api.lines(self._path, query):
            if not text.strip():
                yield None
                continue
            line = _envelope(text, _Line)
            if line.type == "ERROR":
                raise WatchEndedError(str(ApiError.of_status(bytes(line.object))))
            manifest = self._manifest(_decode(self._one, line.object))
            yield Change(line.type, manifest.raw["metadata"]["resourceVersion"], manifest)
        yield None

    def _fetch(self, api: Api, token: str) -> _Page:
        query = self._query | {"limit": _PAGE_SIZE} | ({"continue": token} if token else {})
        page: _Page = _envelope(api.using(timeout=_PAGE_SECONDS).read(self._path, query), _Page)
        return page

    def _manifest(self, raw: dict[str, Any]) -> Manifest:
        raw["apiVersion"], raw["kind"] = self.resource.api_version, self.resource.kind
        return Manifest(raw, warn=_log.debug)


def _envelope(text: bytes, form: type) -> Any:
    try:
        return msgspec.json.decode(text, type=form)
    except msgspec.DecodeError as error:
        raise ApiError(f"the API server's answer cannot be read: {error}") from None


def _decode(decoder: msgspec.json.Decoder[Any], text: msgspec.Raw) -> Any:
    try:
        return decoder.decode(text)
    except msgspec.ValidationError:  # a field of the wrong type: its reader will say which
        return msgspec.json.decode(text)
