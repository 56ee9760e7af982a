"""Reading and writing recordings."""

from __future__ import annotations

import os
import re

import msgspec

from mcpeak.errors import FileError
from mcpeak.formats.documents import Problem, parse_document
from mcpeak.formats.files import PathLike, read_bytes, read_text, write_file
from mcpeak.formats.recording.model import VERSION, Call, Recording
from mcpeak.values import as_object, pretty

_SQLITE = b"SQLite format 3\0"
_AGAIN = "Restore the file, or record it again with --record-session."


def load_recording(path: PathLike) -> list[Call]:
    name = os.fspath(path)
    if (data := read_bytes(name)).startswith(_SQLITE):
        from mcpeak.formats.recording.legacy import load_legacy

        return load_legacy(name, data)
    try:
        document = parse_document(name, read_text(name))
    except FileError as error:
        error.hint = _AGAIN
        raise
    version = as_object(document.value).get("schemaVersion")
    if type(version) is int and version > VERSION:
        message = f"{name} is a recording of version {version}, and this mcpeak reads {VERSION}."
        raise FileError(message, hint="Upgrade mcpeak.")
    try:
        return msgspec.convert(document.value, Recording).calls
    except msgspec.ValidationError as error:
        message, _, where = str(error).partition(" - at `$")
        steps = [int(step) if step.isdigit() else step for step in re.findall(r"\w+", where)]
        invalid = document.invalid([Problem(tuple(steps), f"{message}.")])
        invalid.hint = _AGAIN
        raise invalid from error


def save_recording(path: PathLike, calls: list[Call], *, overwrite: bool) -> None:
    write_file(path, pretty(Recording(schema_version=1, calls=calls)), overwrite=overwrite)
