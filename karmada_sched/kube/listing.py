"""One pass over a collection: the pages of a list, or the events of a watch."""

from __future__ import annotations

import contextlib
import functools
import logging
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import Any, NamedTuple

import msgspec

from karmada_sched.errors import InputError, brief
from karmada_sched.formats.json_reader import JsonReader
from karmada_sched.formats.limits import MAX_OBJECT_BYTES, too_large
from karmada_sched.formats.pruning import Utf8, needs_pruning, read_object, why_pruned, with_note_of
from karmada_sched.formats.skimming import Skimmer, skimming_type
from karmada_sched.formats.stream import Item
from karmada_sched.kube.api import Api, ApiError, unreadable
from karmada_sched.kube.arrivals import Lull
from karmada_sched.kube.discovery import Discovery
from karmada_sched.kube.limiter import Limiter
from karmada_sched.kube.outlining import PodOutliner
from karmada_sched.kube.resources import Resource
from karmada_sched.model.fields import Fields, LiveManifest, Manifest, Warn
from karmada_sched.model.outlined_pod import OutlinedPod
from karmada_sched.model.projection import field_tree

_log = logging.getLogger(__name__)
_PAGE_SIZE = 4000  # etcd counts all the keys that remain for each page, so small ones are slow
_PAGE_SECONDS = 75.0  # just above the server's own limit
_ALWAYS_KEPT = ("metadata.name", "metadata.namespace", "metadata.resourceVersion")
_OF_OBJECTS = ("ADDED", "MODIFIED", "DELETED")
_CHANGES = (*_OF_OBJECTS, "BOOKMARK")
_Turn = Callable[[], contextlib.AbstractContextManager[object]]


class Change(NamedTuple):
    """An event of a watch: ``ADDED``, ``MODIFIED``, ``DELETED`` or ``BOOKMARK``."""

    type: str
    version: str
    manifest: Manifest | None
    """``None`` for a bookmark."""


class WatchEndedError(ApiError):
    """The server will not go on from our version, as after 410 Gone: list again."""


class GarbledWatchError(WatchEndedError):
    """A line cannot be read. From our version it would only come again."""


class Collection:
    """The objects of one resource, with at least the fields at `paths`, or whole without any.

    A resource without a plural is looked up when it is first listed.

    :param shape_paths: What makes pods alike. With them, pods come as `OutlinedPod`.
    :param discovery: One that it shares with other collections.
    :param warn: Is told of each object that is passed over.
    """

    def __init__(
        self,
        api: Api,
        resource: Resource,
        paths: Iterable[str] = (),
        *,
        namespace: str = "",
        field_selector: str = "",
        label_selector: str = "",
        shape_paths: Iterable[str] = (),
        discovery: Discovery | None = None,
        warn: Warn = _log.warning,
    ) -> None:
        self.resource, self._discovery = resource, discovery or Discovery(api)
        self._api, self._namespace = api, namespace
        selectors = {"fieldSelector": field_selector, "labelSelector": label_selector}
        self._query = {name: value for name, value in selectors.items() if value}
        self._warn = warn
        self._paths = (*_ALWAYS_KEPT, *paths) if paths else ()
        self._outliner = None
        if shape_paths and PodOutliner.can_outline(field_tree(self._paths)):
            self._outliner = PodOutliner(self._paths, tuple(shape_paths), self._manifest)

    @property
    def _path(self) -> str:
        if not (wanted := self.resource).plural:
            self.resource = self._discovery.find(*wanted.group_kind, wanted.api_version)
        return self.resource.path(self._namespace)

    def __iter__(self) -> Iterator[Manifest]:
        return (each for each in self.list() if isinstance(each, Manifest))

    def list(
        self, *, from_cache: bool = False, turn: _Turn = contextlib.nullcontext
    ) -> Generator[Manifest | str, None, None]:
        """Each object as it arrives, and last the list's version.

        :param from_cache: Take the API server's copy, which may lag a little. That spares etcd,
            and is twice as quick for a large collection.
        :param turn: Is entered while a piece is worked on, but not while one is awaited.
        """
        api, position = self._api, {"resourceVersion": "0"} if from_cache else {}
        skimmer = self._outliner or (Skimmer(self._paths) if self._paths else None)
        while True:
            query = self._query | position | {"limit": str(_PAGE_SIZE)}
            pieces = api.using(timeout=_PAGE_SECONDS).stream(self._path, query, compressed=True)
            body = _in_turns(pieces, turn)
            try:
                metadata = Fields({})
                for part in JsonReader(Utf8(body), skimmer, trusted=True):
                    if isinstance(part, Item):
                        yield self._manifest(part.value)
                    else:
                        metadata = Fields(part.value).child("metadata")
                if not (token := metadata.text("continue")):
                    yield metadata.required_text("resourceVersion")
                    return
            except InputError as error:
                raise ApiError(unreadable(error)) from None
            finally:
                body.close()
            # A list takes one turn of the rate limit, however many pages it has.
            api, position = api.using(limiter=Limiter()), {"continue": token}

    def changes(self, version: str, seconds: int) -> Generator[Change | Lull | None, None, None]:
        """What happens after `version`, for `seconds`.

        ``None`` is just a sign of life. The first thing is always one, once the answer has begun.
        """
        query = self._query | {
            "watch": "true",
            "resourceVersion": version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(seconds),
        }
        # Only the server enforces its time-out, and a silent connection would outlive that.
        api = self._api.using(timeout=seconds + min(seconds, 5))
        skimmer = _change_skimmer(self._paths)
        try:
            for text in _lines(api.follow(self._path, query)):
                if isinstance(text, Lull):
                    yield text
                else:
                    yield self._change(text, skimmer) if text and not text.isspace() else None
        except (InputError, msgspec.DecodeError, UnicodeError) as error:
            raise GarbledWatchError(unreadable(error)) from None
        yield None

    def _change(self, text: bytes, skimmer: msgspec.json.Decoder[Any]) -> Change:
        outlined = self._outliner and self._outliner.decode_change(text)
        if outlined and outlined[0] in _OF_OBJECTS:
            return Change(*outlined)
        line = _decoded(text, skimmer)
        kind, raw = (line.get("type"), line.get("object")) if type(line) is dict else (None, None)
        if kind == "ERROR":
            status = msgspec.json.encode(read_object([text]).get("object"))
            raise WatchEndedError(str(ApiError.of_status(status)))
        if kind not in _CHANGES:
            raise InputError(f"a change has the type {brief(kind)}")
        version = _metadata_of(raw, "resourceVersion")["resourceVersion"]
        if why_pruned(line):
            raw = with_note_of(line, raw)
        return Change(kind, version, None if kind == "BOOKMARK" else self._manifest(raw))

    def _manifest(self, raw: Any) -> Manifest:
        if type(raw) is OutlinedPod:
            return raw
        _metadata_of(raw, "name").pop("managedFields", None)
        raw["apiVersion"], raw["kind"] = self.resource.api_version, self.resource.kind
        manifest = LiveManifest(raw, warn=self._warn)
        if problem := why_pruned(raw):
            manifest.pass_over(manifest.error("", problem))
        return manifest


@functools.lru_cache(maxsize=256)
def _change_skimmer(paths: tuple[str, ...]) -> msgspec.json.Decoder[Any]:
    """Its types are large and slow to make, and all members need the same."""
    return msgspec.json.Decoder(skimming_type({"type": {}, "object": field_tree(paths)}))


def _metadata_of(raw: Any, required: str) -> Any:
    """An object's metadata, checked without `Fields` since every pod comes this way."""
    metadata = raw.get("metadata") if type(raw) is dict else None
    if type(metadata) is not dict or type(metadata.get(required)) is not str:
        raise InputError(f"an object has no metadata.{required}")
    if type(metadata.get("namespace", "")) is not str:
        raise InputError("an object's namespace is not text")
    return metadata


def _decoded(text: bytes, skimmer: msgspec.json.Decoder[Any]) -> Any:
    try:
        line = skimmer.decode(text)
    except (msgspec.ValidationError, RecursionError):  # a field's reader will say what is wrong
        return read_object([text])
    return read_object([text]) if needs_pruning(line) else line


def _in_turns(pieces: Iterable[bytes], turn: _Turn) -> Generator[bytes, None, None]:
    for piece in pieces:
        with turn():
            yield piece


def _lines(pieces: Iterable[bytes | Lull]) -> Iterator[bytes | Lull]:
    """Each line, and an empty one for an empty piece. No byte is looked at twice."""
    begun = bytearray()
    for piece in pieces:
        if isinstance(piece, Lull) or not piece:
            yield piece
            continue
        start = 0
        while end := piece.find(b"\n", start) + 1:  # far quicker than `split`
            if len(begun) + end - start > MAX_OBJECT_BYTES:
                raise too_large()
            yield bytes(begun) + piece[start:end]
            begun.clear()
            start = end
        begun += piece[start:]
        if len(begun) > MAX_OBJECT_BYTES:
            raise too_large()
    if begun.strip():
        raise InputError("it ends within a line")
