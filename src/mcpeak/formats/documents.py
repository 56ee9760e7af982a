"""A user's data file as a value that remembers where each of its parts stands."""

from __future__ import annotations

import json
import os
import re
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable
from functools import cached_property, partial
from math import isfinite

import msgspec
from msgspec import Struct

from mcpeak.errors import FileError, did_you_mean
from mcpeak.formats.files import PathLike, read_text
from mcpeak.report.terminal import counted
from mcpeak.values import (
    Json,
    JsonObject,
    JsonPath,
    deeper_than,
    format_path,
    parse_or_none,
    pretty,
)

DEPTH = 300
LONE_BACKSLASH = r"write a backslash twice, as in C:\\Users"
_PROBLEMS_SHOWN = 100

# The offset in the text of what a path names, or of the nearest thing around it that exists.
Locator = Callable[[JsonPath], int]


class Problem(Struct):
    path: JsonPath
    message: str
    hint: str = ""
    code: str = ""


class Place(Struct):
    file: str
    line: int
    column: int
    source: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


class BadSyntax(FileError):
    pass


class InvalidFile(FileError):
    problems: list[Problem]


class Document:
    """Places are worked out only when asked for, so a file without problems pays nothing."""

    def __init__(self, name: str, text: str, value: Json, locate: Locator | None = None) -> None:
        self.name = name
        self.text = text
        self.value = value
        self._locate = locate or JsonLocator(text)

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\r\n?|\n", self.text))]

    def place(self, path: JsonPath) -> Place:
        """`source` is the line, or the start of a very long one."""
        offset = self._locate(path)
        line = bisect_right(self._line_starts, offset)
        start = self._line_starts[line - 1]
        source = re.split("[\r\n]", self.text[start : start + 400], maxsplit=1)[0]
        return Place(self.name, line, offset - start + 1, source)

    def invalid(self, problems: Iterable[Problem], code: str = InvalidFile.code) -> InvalidFile:
        """One error that lists all of `problems`, to be raised."""
        found = list(problems)
        lines = [f"{self.name} has {counted(len(found), 'problem')}."]
        for problem in found[:_PROBLEMS_SHOWN]:
            where = format_path(problem.path, root="")
            text = f"{problem.message} {problem.hint}".strip()
            tag = f" [{problem.code}]" if problem.code else ""
            lines.append(f"  {self.place(problem.path)}: {f'{where}: ' * bool(where)}{text}{tag}")
        if len(found) > _PROBLEMS_SHOWN:
            lines.append(f"  … and {len(found) - _PROBLEMS_SHOWN} more.")
        error = InvalidFile("\n".join(lines))
        error.problems, error.code = found, code
        return error


def unknown_keys(table: JsonObject, known: Collection[str], at: JsonPath = ()) -> list[Problem]:
    unknown = (key for key in table if key not in known)
    return [Problem((*at, key), "Unknown key.", did_you_mean(key, known)) for key in unknown]


def version_problems(version: Json, at: JsonPath, code: str = "") -> list[Problem]:
    """Every format is at version 1 so far."""
    is_number = type(version) in (int, float)
    if is_number and version == 1:
        return []
    hint = "Upgrade mcpeak." if is_number and version > 1 else "Write it as 1, without quotes."
    return [Problem(at, "This mcpeak reads version 1.", hint, code)]


def is_yaml(path: PathLike) -> bool:
    return os.fspath(path).lower().endswith((".yaml", ".yml"))


def document_text(path: PathLike, value: Json) -> str:
    """YAML or JSON, by the file's extension."""
    if not is_yaml(path):
        return pretty(value).decode()
    from mcpeak.formats.yaml import dump_yaml

    try:
        return dump_yaml(value)
    except UnicodeEncodeError as error:
        message = f"Cannot write {os.fspath(path)}: YAML cannot hold half of a surrogate pair."
        raise FileError(message, hint="Use a .json file.") from error


def load_document(path: PathLike) -> Document:
    """YAML, JSON Lines (as an array) or JSON, by the file's extension."""
    name = os.fspath(path)
    return parse_document(name, read_text(name))


def load_rows(path: PathLike) -> Document:
    """For a list of objects, which also comes as JSON Lines under other names and from pipes."""
    name = os.fspath(path)
    text = read_text(name)
    try:
        return parse_document(name, text)
    except BadSyntax:
        if isinstance(parse_or_none(text.lstrip().partition("\n")[0]), dict):
            return parse_json_lines(name, text)
        raise


def parse_document(name: str, text: str) -> Document:
    if is_yaml(name):
        from mcpeak.formats.yaml import parse_yaml

        value, locate = parse_yaml(name, text)
        return Document(name, text, value, locate)
    # A pretty-printed array under that name is as plain.
    if name.lower().endswith((".jsonl", ".ndjson")) and not text.lstrip().startswith("["):
        return parse_json_lines(name, text)
    if not text or text.isspace():
        raise BadSyntax(f"{name} is empty.")
    return Document(name, text, _parse_json(name, text))


def parse_json_lines(name: str, text: str) -> Document:
    rows, starts, offset = [], [], 0
    for number, line in enumerate(
        text.replace("\r", "\n" if "\n" not in text else " ").split("\n")
    ):
        if line.strip():
            rows.append(_parse_json(name, line, number))
            starts.append(offset)
        offset += len(line) + 1
    return Document(name, text, rows, lambda path: starts[int(path[0])] if path else 0)


def _parse_json(name: str, text: str, lines_before: int = 0) -> Json:
    try:
        try:
            value = msgspec.json.decode(text)
        except (msgspec.DecodeError, UnicodeEncodeError):
            # The standard parser names the line, and takes the lone surrogates that JSON allows.
            finite = partial(_finite, text)
            value = json.loads(text, parse_constant=finite, parse_float=finite)
        too_deep = text.count("[") + text.count("{") > DEPTH and deeper_than(value, DEPTH)
    except json.JSONDecodeError as error:
        where = f"{name}:{error.lineno + lines_before}:{error.colno}"
        raise BadSyntax(f"{where}: not valid JSON: {_explain(error)}.") from error
    except ValueError as error:
        where = f"{name}:{lines_before + 1}" if lines_before else name
        raise BadSyntax(f"{where}: not valid JSON: {error}.") from error
    except RecursionError:
        too_deep = True
    if too_deep:
        raise BadSyntax(f"{name} is nested more than {DEPTH} levels deep.")
    return value


def _finite(text: str, word: str) -> float:
    if isfinite(number := float(word)):
        return number
    # The parser does not say where it is, so this is the first such word outside a string.
    tokens = re.finditer(rf'"(?:[^"\\]++|\\.)*+"|{re.escape(word)}', text)
    offset = next(token.start() for token in tokens if token[0] == word)
    raise json.JSONDecodeError(f"The number {word[:40]} is not finite", text, offset)


def cause_at(text: str, offset: int) -> str:
    """What pasting has left at or just before a syntax error, in any of our formats."""
    if text.startswith("```", offset):
        return "remove the ``` lines of the Markdown fence"
    if text.startswith(("<<<<<<<", "=======", ">>>>>>>"), offset):
        return "a merge conflict is not resolved"
    if "\xa0" in text[max(offset - 1, 0) : offset + 1]:
        return "replace the no-break space (U+00A0) with a plain one"
    return ""


def _explain(error: json.JSONDecodeError) -> str:
    ahead = error.doc[error.pos : error.pos + 2]
    if cause := cause_at(error.doc, error.pos):
        return cause
    if ahead in ("//", "/*") or ahead.startswith("#"):
        return "JSON has no comments"
    if ahead[:1] in ("]", "}") and error.doc[: error.pos].rstrip().endswith(","):
        return "remove the comma before this bracket"
    if ahead[:1] in ("'", "“", "”", "‘"):
        return 'text needs straight double quotes (")'
    if not error.doc[error.pos :].strip():
        return "the text ends too early"
    if ahead[:1].isspace() or not ahead[:1].isprintable():
        return f"the character U+{ord(ahead[0]):04X} may not stand here"
    if "escape" in error.msg:
        return LONE_BACKSLASH
    return error.msg[0].lower() + error.msg[1:].removesuffix(" at")


class JsonLocator:
    """Indexes one container at a time, and lets the C parser skip over what lies between."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._members: dict[int, dict[str | int, tuple[int, int]]] = {}

    def __call__(self, path: JsonPath) -> int:
        shown = start = self._skip(0)
        for step in path:
            if start not in self._members:
                self._members[start] = self._index(start)
            if step not in self._members[start]:
                break
            shown, start = self._members[start][step]
        return shown

    def _skip(self, offset: int) -> int:
        gap = re.compile(r"[\s,:]*").match(self._text, offset)
        return gap.end() if gap else offset

    def _index(self, start: int) -> dict[str | int, tuple[int, int]]:
        """For each member, where its key or itself starts, and where its value does."""
        text, scan = self._text, json.JSONDecoder().raw_decode
        members: dict[str | int, tuple[int, int]] = {}
        if text[start : start + 1] not in ("{", "["):
            return members
        offset = self._skip(start + 1)
        while text[offset] not in "]}":
            key, shown = len(members), offset
            if text[start] == "{":
                key, offset = scan(text, offset)
                offset = self._skip(offset)
            members[key] = shown, offset
            offset = self._skip(scan(text, offset)[1])
        return members
