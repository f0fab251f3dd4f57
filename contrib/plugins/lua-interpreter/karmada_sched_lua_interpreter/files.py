"""Reads the customizations in the files and folders that the plugin's arguments name."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

import yaml

from karmada_sched import InputError, Manifest

from .customizations import CUSTOMIZATIONS, Customization

_SUFFIXES = (".json", ".yaml", ".yml")


def read_customizations(path: Path) -> list[Customization]:
    """Those of a file, or of a folder at any depth. Other documents are passed over.

    :raises InputError: If a file cannot be read, or there is no customization.
    """
    found = [
        Customization.read(manifest)
        for file in _files(path)
        for manifest in _customizations_among(_documents(file), str(file))
    ]
    if not found:
        raise InputError(f"{path}: has no {CUSTOMIZATIONS.kind}")
    return found


def _files(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    try:
        entries = sorted(path.iterdir())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    for entry in entries:
        # A mounted ConfigMap has each file a second time, in a hidden folder.
        if not entry.name.startswith(".") and (entry.is_dir() or entry.suffix.lower() in _SUFFIXES):
            yield from _files(entry)


def _documents(file: Path) -> list[object]:
    try:
        with file.open("rb") as stream:
            if file.suffix.lower() == ".json":
                return [json.load(stream)]
            return list(yaml.safe_load_all(stream))
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"{file}: cannot be parsed: {' '.join(str(error).split())}") from None


def _customizations_among(documents: Iterable[object], source: str) -> Iterator[Manifest]:
    for document in documents:
        if not isinstance(document, dict):
            continue
        manifest = Manifest(document, source)
        is_list = manifest.kind in ("List", f"{CUSTOMIZATIONS.kind}List")
        items = [item.raw for item in manifest.children("items")] if is_list else [document]
        for item in (Manifest(each, source) for each in items):
            if (item.group, item.kind) == CUSTOMIZATIONS.group_kind:
                yield item
