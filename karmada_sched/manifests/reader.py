"""The one reader: from files, folders, standard input and dicts to Kubernetes objects."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import attrs

from karmada_sched.errors import InputError, brief, type_of
from karmada_sched.formats.documents import read_documents
from karmada_sched.formats.limits import MAX_DEPTH, MAX_FILE_BYTES, too_deep
from karmada_sched.formats.pruning import why_pruned
from karmada_sched.formats.salvage import left_as_it_is
from karmada_sched.formats.skimming import Skimmer
from karmada_sched.formats.stream import Document, Item, Part
from karmada_sched.formats.text import Text
from karmada_sched.model.binding import BINDING_KINDS
from karmada_sched.model.fields import Json, Manifest, Warn, ignore

FileOrObject = str | os.PathLike[str] | Json
Progress = Callable[[str, int, int | None], None]
"""Takes a file's name, the bytes read so far and, if known, its size."""

SUFFIXES = (".yaml", ".yml", ".json")


@attrs.frozen
class Reader:
    """Reads sources one object at a time."""

    warn: Warn = ignore
    progress: Progress | None = None
    skimmer: Skimmer | None = None
    """If given, other fields may be left out."""
    subfolders: bool = False
    """Whether the folders inside a folder are read too."""
    allows_empty_folders: bool = False
    passes_over_others: bool = False
    """Whether a document that does not look like an object is no mistake, as a chart's values."""

    def read(self, sources: Iterable[FileOrObject]) -> Iterator[Manifest]:
        """Every object of every source, with lists opened. ``-`` is standard input."""
        for source in sources:
            if isinstance(source, Mapping):
                yield from self._objects([Document(_plain(source, 0))], "")
            elif source == "-":
                if sys.stdin is None:
                    raise InputError("<stdin>: is closed")
                yield from self._objects(self._parts(sys.stdin.buffer, "<stdin>", None), "<stdin>")
            else:
                for path in self._files(Path(source)):
                    yield from self._read_file(path)

    def documents(self, path: Path) -> list[Manifest]:
        """The mappings of a small file, whatever they are."""
        with blamed_on(str(path)):
            stream = path.open("rb")
        with stream:
            values = [part.value for part in self._parts(stream, str(path), None)]
        return [Manifest(each, str(path)) for each in values if isinstance(each, dict)]

    def _files(self, path: Path) -> list[Path]:
        with blamed_on(str(path)):
            if not path.is_dir():
                return [path]
            found = sorted(walk(path, set()) if self.subfolders else path.iterdir())
            entries = [each for each in found if not _is_hidden(each.relative_to(path))]
            for folder in () if self.subfolders else filter(Path.is_dir, entries):
                if any(entry.suffix.lower() in SUFFIXES for entry in folder.glob("*")):
                    self.warn(f"{folder}: folders inside a folder are not read")
            files = [
                each for each in entries if each.suffix.lower() in SUFFIXES and not each.is_dir()
            ]
            if not files and not self.allows_empty_folders:
                raise InputError("has no .yaml, .yml or .json file")
            return files

    def _read_file(self, path: Path) -> Iterator[Manifest]:
        with blamed_on(str(path)):
            size = path.stat().st_size
            if size > MAX_FILE_BYTES:
                raise InputError(f"is larger than {MAX_FILE_BYTES // 2**30} GiB")
            stream = path.open("rb")
        with stream:
            yield from self._objects(self._parts(stream, str(path), size or None), str(path))

    def _parts(self, stream: IO[bytes], name: str, size: int | None) -> Iterator[Part]:
        def on_read(done: int) -> None:
            if self.progress:
                self.progress(name, done, size)

        with blamed_on(name):
            yield from read_documents(Text(stream, on_read), self.skimmer)

    def _objects(self, parts: Iterable[Part], source: str) -> Iterator[Manifest]:
        waiting: list[Item] = []  # items without a kind, of a list whose kind comes after them
        for part in parts:
            is_list = isinstance(part, Document) and part.is_list
            if self.passes_over_others and not is_list and not _is_meant_as_object(part.value):
                continue
            if isinstance(part, Item):
                if _is_single_object(part.value):
                    yield self._checked(Manifest(part.value, source, self.warn))
                elif "kind" in part.head or (
                    isinstance(part.value, dict) and part.value.get("kind")
                ):
                    yield from self._open(part.value, part.head, source)
                else:
                    waiting.append(part)
            elif part.is_list:
                head = Manifest(part.value, source)
                if not head.kind.endswith("List"):
                    problem = "the list has no kind; is the file truncated?"
                    if head.kind:
                        problem = (
                            f"has items, so its kind must end in List, not be {brief(head.kind)}"
                        )
                    raise InputError(f"{source}: {problem}")
                for item in waiting:
                    yield from self._open(item.value, item.head, source)
                waiting.clear()
                self._warn_if_partial(head)
            else:
                yield from self._open(part.value, {}, source)

    def _open(self, value: Any, head: Json, source: str) -> Iterator[Manifest]:
        if value is None or value == {}:
            return
        if not isinstance(value, dict):
            raise Manifest({}, source).error(
                "", f"expected a Kubernetes object, got {type_of(value)}"
            )
        if not value.get("kind") and (kind := Manifest(head, source).kind.removesuffix("List")):
            value = value | {
                "apiVersion": value.get("apiVersion") or head.get("apiVersion"),
                "kind": kind,
            }
        manifest = Manifest(value, source, self.warn)
        kind = manifest.required_text("kind")
        if kind.endswith("List") and ("items" in value or kind == "List"):
            for item in manifest.children("items"):
                yield from self._open(item.raw, value, source)
            self._warn_if_partial(manifest)
        else:
            yield self._checked(manifest)

    def _checked(self, manifest: Manifest) -> Manifest:
        if not (problem := why_pruned(manifest.raw)):
            return manifest
        manifest.warn("", f"{problem}, and is passed over")
        return left_as_it_is(manifest) if manifest.kind in BINDING_KINDS else manifest

    def _warn_if_partial(self, head: Manifest) -> None:
        if head.child("metadata").text("continue"):
            self.warn(f"{head.source or head.kind}: this is one page of a longer list")


def walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """Unlike `Path.rglob`, it follows links and passes over no folder that it cannot read."""
    seen.add(folder.resolve())
    for entry in sorted(folder.iterdir()):
        if not entry.is_dir():
            yield entry
        elif entry.resolve() not in seen and not entry.name.startswith("."):
            yield from walk(entry, seen)


def _is_hidden(path: Path) -> bool:
    return any(part.startswith(".") for part in path.parts)


def _is_meant_as_object(value: Any) -> bool:
    """One that lacks its kind or its version must still be refused."""
    keys = value.keys() if isinstance(value, dict) else ()
    marks = sum(each in keys for each in ("kind", "metadata", "spec", "items"))
    return "apiVersion" in keys or marks > 1


def _is_single_object(value: Any) -> bool:
    kind = value.get("kind") if isinstance(value, dict) else None
    return isinstance(kind, str) and kind != "" and not kind.endswith("List")


def _plain(value: Any, depth: int) -> Any:
    """A private copy of a caller's object, in the types that files give."""
    if depth > MAX_DEPTH:
        raise InputError(f"an object {too_deep()}")
    if isinstance(value, str):
        return value
    if isinstance(value, dict | Mapping):
        return {str(key): _plain(each, depth + 1) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each, depth + 1) for each in value]
    return value.isoformat() if hasattr(value, "isoformat") else value


@contextlib.contextmanager
def blamed_on(name: str) -> Iterator[None]:
    """Has an error name the file or folder."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except OSError as error:
        raise InputError(f"{name}: {error.strerror or error}") from None
