"""expected-failures.yaml: findings that are known, each with a reason."""

from __future__ import annotations

from datetime import date

import msgspec
from msgspec import Struct

from mcpeak.formats.documents import (
    Document,
    Problem,
    is_yaml,
    parse_document,
    unknown_keys,
    version_problems,
)
from mcpeak.formats.files import read_text, write_file
from mcpeak.values import Json, JsonObject, JsonPath, as_list, as_object, convert

# `server` and `client` are the lists of the official conformance suite's file.
_KEYS = ("version", "failures", "server", "client")
_NEW_FILE = "# Findings that are known. Each needs a reason, and may have `expires: YYYY-MM-DD`.\n"


class Entry(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A field that is left out matches anything."""

    server: str | None = None
    rule: str
    tool: str | None = None
    location: str | None = None
    revision: str | None = None
    reason: str
    expires: date | None = None


class ExpectedFailures:
    def __init__(self, path: str, *, exists: bool = True) -> None:
        self.path = path
        text = read_text(path) if exists else ""
        self._document = parse_document(path, text) if text.strip() else Document(path, "", None)
        root = self._document.value or {}
        if problems := _problems(root):
            raise self._document.invalid(problems)
        self.entries = msgspec.convert(root.get("failures") or [], list[Entry])
        self.scenarios: list[str] = root.get("server") or []

    def line_of(self, entry: Entry) -> int:
        return self._document.place(("failures", self.entries.index(entry))).line

    def rewrite(self, *, drop: list[Entry], add: list[Entry]) -> None:
        from mcpeak.formats.editing import edited_text

        document = self._document
        root = as_object(document.value) or {"version": 1}
        written = zip(as_list(root.get("failures")), self.entries, strict=True)
        kept = [as_written for as_written, entry in written if entry not in drop]
        if add or kept != as_list(root.get("failures")) or not document.value:
            root = root | {"failures": [*kept, *msgspec.to_builtins(add)]}
        heading = _NEW_FILE * (is_yaml(self.path) and not document.text)
        write_file(self.path, heading + edited_text(document, root))


def _problems(root: Json) -> list[Problem]:
    if not isinstance(root, dict):
        return [Problem((), 'The entries belong in a list under "failures".')]
    problems = unknown_keys(root, _KEYS)
    problems += version_problems(root.get("version", 1), ("version",))
    problems += [
        Problem((key,), "It must be a list.")
        for key in _KEYS[1:]
        if not isinstance(root.get(key) or [], list)
    ]
    problems += [
        Problem(("server", index), "It must be the name of a scenario.")
        for index, name in enumerate(as_list(root.get("server")))
        if not isinstance(name, str)
    ]
    for index, entry in enumerate(as_list(root.get("failures"))):
        problems += _entry_problems(as_object(entry), ("failures", index))
    return problems


def _entry_problems(entry: JsonObject, at: JsonPath) -> list[Problem]:
    problems = unknown_keys(entry, Entry.__struct_fields__, at)
    for key in Entry.__struct_fields__:
        value = entry.get(key)
        if key in ("rule", "reason") and not str(value or "").strip():
            problems.append(Problem((*at, key), f"An entry needs a {key}."))
        elif value is not None and not isinstance(value, str):
            problems.append(Problem((*at, key), "It must be text."))
        elif key == "expires" and value is not None:
            try:
                convert(value, date)
            except msgspec.ValidationError:
                problems.append(Problem((*at, key), "It must be a date, as YYYY-MM-DD."))
    return problems
