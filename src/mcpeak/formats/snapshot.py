"""A server's contract in a file: our snapshots, plain tool lists and hashed baselines."""

from __future__ import annotations

import os
from typing import Literal

from msgspec import Struct

from mcpeak.errors import FileError
from mcpeak.formats.catalog import Catalog, read_catalog
from mcpeak.formats.documents import load_rows, version_problems
from mcpeak.formats.files import PathLike, write_file
from mcpeak.masking import Masker
from mcpeak.values import Json, JsonObject, as_text, pretty

VERSION = 1
# Each list of a contract, with the field that identifies its entries.
IDENTIFIERS = {
    "tools": "name",
    "prompts": "name",
    "resources": "uri",
    "resourceTemplates": "uriTemplate",
}

ChangeKind = Literal["removed", "added", "breaking", "compatible", "wording", "loosened", "other"]


class Snapshot(Struct, kw_only=True):
    """What its source did not record is absent from `lists`, or None, and is not compared.

    A `hashed` one is a baseline of the TypeScript MCPeak, whose tools are digests.
    """

    name: str = ""
    version: str = ""
    instructions: str | None = None
    lists: dict[str, list[JsonObject]]
    hashed: bool = False


class Change(Struct, frozen=True):
    """`area` is a key of IDENTIFIERS, or "instructions". Wording has its texts."""

    kind: ChangeKind
    area: str
    name: str
    detail: str
    before: str = ""
    after: str = ""


def snapshot_of(catalog: Catalog, masker: Masker | None = None, *, live: bool = True) -> Snapshot:
    """Of a catalogue that is not `live`, empty parts are taken as unknown."""
    mask = masker.strings if masker else lambda value: value
    lists = (catalog.tools, catalog.prompts, catalog.resources, catalog.resource_templates)
    return Snapshot(
        name=mask(catalog.name),
        version=mask(catalog.version),
        instructions=mask(catalog.instructions) if live or catalog.instructions else None,
        lists={
            area: mask(_sorted(entries, IDENTIFIERS[area]))
            for area, entries in zip(IDENTIFIERS, lists, strict=True)
            if live or entries or area == "tools"
        },
    )


def _sorted(entries: list[JsonObject], key: str) -> list[JsonObject]:
    kept = [{name: held for name, held in entry.items() if name != "_meta"} for entry in entries]
    return sorted(kept, key=lambda entry: as_text(entry.get(key)))


def load_snapshot(path: PathLike, masker: Masker) -> Snapshot:
    document = load_rows(path)
    catalog, top = read_catalog(document)
    hashed = "surfaceHash" in top
    key = "schemaVersion" if hashed else "snapshotVersion"
    if problems := version_problems(top.get(key, VERSION), (key,)):
        raise document.invalid(problems)
    if hashed:
        lists = {"tools": catalog.tools}
        return Snapshot(name=catalog.name, version=catalog.version, lists=lists, hashed=True)
    snapshot = snapshot_of(catalog, masker)
    snapshot.lists = {k: held for k, held in snapshot.lists.items() if k in top or k == "tools"}
    snapshot.instructions = snapshot.instructions if "instructions" in top else None
    return snapshot


def save_snapshot(path: PathLike, snapshot: Snapshot) -> None:
    """Replaces an earlier snapshot or baseline, and no other file."""
    if os.path.isfile(path) and os.path.getsize(path) and not _is_snapshot(path):
        message = f"{os.fspath(path)} exists, and is not a snapshot that we may replace."
        raise FileError(message, hint="Name another file, or remove this one.")
    content: dict[str, Json] = {
        "snapshotVersion": VERSION,
        "server": {"name": snapshot.name, "version": snapshot.version},
    }
    if snapshot.instructions is not None:
        content["instructions"] = snapshot.instructions
    write_file(path, pretty(content | snapshot.lists))


def _is_snapshot(path: PathLike) -> bool:
    try:
        top = read_catalog(load_rows(path))[1]
    except FileError:
        return False
    return top.get("snapshotVersion") == VERSION or "surfaceHash" in top
