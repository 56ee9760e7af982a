"""expected-failures.yaml: findings that are known, each with a reason."""

from __future__ import annotations

from datetime import date

import msgspec
from msgspec import Struct

from mcpeak.errors import FileError, did_you_mean
from mcpeak.formats.documents import Document, Problem, parse_document
from mcpeak.formats.files import read_text, write_file
from mcpeak.formats.yaml import dump_yaml
from mcpeak.values import Json, JsonObject, JsonPath, as_list, as_object, convert, pretty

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
        """Comments and layout stay, where editing lines gives the right content."""
        kept = [entry for entry in self.entries if entry not in drop]
        root = {"version": 1, **as_object(self._document.value)}
        root["failures"] = msgspec.to_builtins([*kept, *add])
        if not self.path.lower().endswith((".yaml", ".yml")):
            write_file(self.path, pretty(root))
            return
        edited = self._edited(drop, add)
        try:
            reread = as_object(parse_document(self.path, edited).value)
        except FileError:
            reread = {}
        same = {**reread, "version": 1, "failures": reread.get("failures") or []} == root
        write_file(self.path, edited if same and reread else _NEW_FILE + dump_yaml(root))

    def _edited(self, drop: list[Entry], add: list[Entry]) -> str:
        lines = self._document.text.replace("\r\n", "\n").rstrip("\n").split("\n")
        starts = [self._document.place(("failures", i)).line - 1 for i in range(len(self.entries))]
        indent = lines[starts[0]].partition("-")[0] if starts else ""
        for entry, start, end in zip(self.entries, starts, [*starts[1:], len(lines)], strict=False):
            for number in range(start, end) if entry in drop else ():
                if not lines[number].lstrip().startswith("#"):
                    lines[number] = "\0"
        text = "".join(f"{line}\n" for line in lines if line != "\0")
        if not add:
            return text
        if "failures" not in as_object(self._document.value):
            text = (text if text.strip() else f"{_NEW_FILE}version: 1\n") + "failures:\n"
        added = dump_yaml(msgspec.to_builtins(add)).splitlines()
        return text.replace("failures: []", "failures:") + "".join(f"{indent}{a}\n" for a in added)


def _problems(root: Json) -> list[Problem]:
    if not isinstance(root, dict):
        return [Problem((), 'The entries belong in a list under "failures".')]
    problems = _unknown(root, _KEYS, ())
    if root.get("version", 1) != 1:
        problems.append(Problem(("version",), "This mcpeak reads version 1."))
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
    problems = _unknown(entry, Entry.__struct_fields__, at)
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


def _unknown(table: JsonObject, known: tuple[str, ...], at: JsonPath) -> list[Problem]:
    return [
        Problem((*at, key), "Unknown key.", did_you_mean(key, known))
        for key in table
        if key not in known
    ]
