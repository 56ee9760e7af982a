"""Reading and writing recordings."""

from __future__ import annotations

import os

from mcpeak.errors import FileError
from mcpeak.formats.documents import InvalidFile, parse_document
from mcpeak.formats.files import PathLike, read_bytes, text_of, write_file
from mcpeak.formats.recording.model import Call, Recording
from mcpeak.formats.stored import read_stored
from mcpeak.values import pretty

_SQLITE = b"SQLite format 3\0"
_AGAIN = "Restore the file, or record it again with --record-session."


def load_recording(path: PathLike) -> list[Call]:
    name = os.fspath(path)
    if (data := read_bytes(name)).startswith(_SQLITE):
        from mcpeak.formats.recording.legacy import load_legacy

        return load_legacy(name, data)
    try:
        document = parse_document(name, text_of(data, name))
        return read_stored(document, Recording, "a recording", "schemaVersion").calls
    except InvalidFile:
        raise
    except FileError as error:
        error.hint = error.hint or _AGAIN
        raise


def save_recording(path: PathLike, calls: list[Call], *, overwrite: bool) -> None:
    write_file(path, pretty(Recording(schema_version=1, calls=calls)), overwrite=overwrite)
