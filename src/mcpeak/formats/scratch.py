"""Temporary folders that are removed however a run ends."""

from __future__ import annotations

import atexit
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from mcpeak.errors import FileError
from mcpeak.wire.spawn import uninterrupted


@contextmanager
def scratch_folder(within: str | None = None) -> Iterator[str]:
    """Where a second Ctrl-C cuts the removal short, it is done again at exit."""
    with uninterrupted():
        try:
            folder = tempfile.TemporaryDirectory("", "mcpeak-", within, ignore_cleanup_errors=True)
        except OSError as error:
            message = f"Cannot make a temporary folder: {error.strerror}."
            raise FileError(message, hint="Free some space, or set TMPDIR.") from error
        atexit.register(folder.cleanup)
    try:
        yield folder.name
    finally:
        folder.cleanup()
        atexit.unregister(folder.cleanup)
