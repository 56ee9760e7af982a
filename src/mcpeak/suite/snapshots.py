"""Stored replies, in a file beside the suite."""

from __future__ import annotations

import os
from copy import deepcopy

from msgspec import Struct

from mcpeak.errors import UsageError
from mcpeak.formats.files import write_file
from mcpeak.formats.stored import load_stored
from mcpeak.formats.suite.loading import Suite
from mcpeak.formats.suite.writing import id_for
from mcpeak.suite.assertions import Answer
from mcpeak.suite.results import Diagnostic
from mcpeak.suite.violations import Violations
from mcpeak.values import Json, JsonObject, equal, pretty

_IGNORED = "[ignored]"
# What one revision adds to every result would keep a snapshot from fitting the others.
_ENVELOPE = ("_meta", "resultType", "ttlMs", "cacheScope")


def snapshots_path(suite_path: str) -> str:
    return os.path.join(os.path.dirname(suite_path), f"{id_for(suite_path)}.snapshots.json")


class _File(Struct, rename="camel"):
    schema_version: int
    snapshots: JsonObject


class Snapshots:
    def __init__(self, suite: Suite, *, update: bool) -> None:
        if suite.path is None:
            raise UsageError("A suite with snapshots must be in a file.")
        self._path = snapshots_path(suite.path)
        self._update = update
        self._stored = self._load() if os.path.exists(self._path) else {}
        self._changed = False

    def _load(self) -> JsonObject:
        return load_stored(self._path, _File, "a file of snapshots", "schemaVersion").snapshots

    def judge(self, key: str, spec: JsonObject, answer: Answer) -> Diagnostic | None:
        value = answer.part(spec)
        if value is answer.reply.result:
            value = {name: item for name, item in value.items() if name not in _ENVELOPE}
        value = answer.privacy.whole(_without(value, spec.get("ignore", ())))
        if self._update and not (key in self._stored and equal(self._stored[key], value)):
            self._stored[key], self._changed = value, True
        if key not in self._stored:
            message = "No snapshot is stored for this case."
            return Diagnostic("SNAPSHOT_MISSING", message, "Run once with --update-snapshots.")
        found = Violations(answer.privacy)
        found.compare(_without(self._stored[key], spec.get("ignore", ())), value)
        hint = "Fix the server or, if the change is meant, run with --update-snapshots."
        return found.diagnostic("SNAPSHOT_MISMATCH", "The reply differs from its snapshot.", hint)

    def save(self) -> None:
        if self._changed:
            snapshots = dict(sorted(self._stored.items()))
            write_file(self._path, pretty(_File(1, snapshots)))
            self._changed = False


def _without(value: Json, queries: list[str]) -> Json:
    if not queries:
        return value
    from mcpeak.formats.suite.queries import select

    root = [deepcopy(value)]
    paths = {(0, *path) for query in queries for path, _ in select(query, value)}
    for path in sorted(paths, key=len, reverse=True):
        holder: Json = root
        for step in path[:-1]:
            holder = holder[step]
        holder[path[-1]] = _IGNORED
    return root[0]
