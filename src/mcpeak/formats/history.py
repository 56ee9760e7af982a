"""The history of runs: a file for each, with an `Entry` on one line and a `Result` on the next."""

from __future__ import annotations

import contextlib
import os
import re
from typing import Literal, TypeVar

import msgspec
from msgspec import Struct

from mcpeak import limits
from mcpeak.errors import FileError
from mcpeak.formats.files import read_bytes, write_file
from mcpeak.report.findings import Report
from mcpeak.values import Json, encode

RUNS_KEPT = 100
BYTES_KEPT = 200 * limits.MIB

_NAME = r"(\d{8}-\d{6}-\d{6})\.jsonl"
Status = Literal["passed", "failed", "incomplete", "stopped", "error", "done"]
Part = TypeVar("Part")


class Entry(Struct, kw_only=True, rename="camel"):
    """`id` is the start in UTC, as `YYYYMMDD-HHMMSS-microseconds`. `words` follow the command."""

    history_version: Literal[1] = 1
    id: str
    started: str
    command: str
    words: list[str]
    server: str
    status: Status
    tally: str
    seconds: float


class Case(Struct, array_like=True, gc=False):
    """`location` is that of the case's finding, if it has one. `operation` is cut short."""

    location: str
    name: str
    status: str
    operation: str


class Result(Struct, kw_only=True, omit_defaults=True):
    """`output` is what a command printed that makes no report, and `log` its stderr."""

    report: Report | None = None
    cases: list[Case] = []
    output: Json = None
    error: dict[str, str] | None = None
    log: list[str] = []


class History:
    def __init__(self, folder: str) -> None:
        self.folder = folder

    def _ids(self) -> list[str]:
        """Newest first. A link is not ours, and may lead anywhere."""
        with contextlib.suppress(OSError), os.scandir(self.folder) as files:
            names = [file.name for file in files if file.is_file(follow_symlinks=False)]
            found = [match[1] for name in names if (match := re.fullmatch(_NAME, name))]
            return sorted(found, reverse=True)
        return []

    def _path(self, run_id: str) -> str:
        return os.path.join(self.folder, f"{run_id}.jsonl")

    def entries(self) -> list[Entry]:
        """A file that is damaged, or from a later mcpeak, is passed over."""
        entries = []
        for run_id in self._ids():
            with contextlib.suppress(OSError, FileError), open(self._path(run_id), "rb") as file:
                entries.append(_decode(file.readline(limits.MIB), Entry, run_id))
        return entries

    def load(self, run_id: str) -> tuple[Entry, Result]:
        if run_id not in self._ids():
            raise FileError("The history no longer has this run.")
        head, _, body = read_bytes(self._path(run_id)).partition(b"\n")
        return _decode(head, Entry, run_id), _decode(body, Result, run_id)

    def add(self, entry: Entry, result: Result) -> None:
        """The oldest runs make room for it."""
        write_file(
            self._path(entry.id), b"%s\n%s\n" % (encode(entry), encode(result)), private=True
        )
        if not os.path.lexists(ignore := os.path.join(self.folder, ".gitignore")):
            write_file(ignore, "*\n")
        size = 0
        for position, path in enumerate(map(self._path, self._ids())):
            with contextlib.suppress(FileNotFoundError):
                size += os.path.getsize(path)
                if position >= RUNS_KEPT or (position and size > BYTES_KEPT):
                    os.unlink(path)


def _decode(line: bytes, kind: type[Part], run_id: str) -> Part:
    try:
        return msgspec.json.decode(line, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise FileError(f"The run {run_id} cannot be read: {error}.") from error
