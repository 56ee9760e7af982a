"""How a sandbox's files differ from those that it started with."""

from __future__ import annotations

import contextlib
import os
import re
import stat
from collections.abc import Iterator
from hashlib import file_digest

from msgspec import Struct

from mcpeak.sandbox.view import entries

DELETED, FOLDER = "deleted", "folder"
# Below this size a file is read each time: two writes can share one timestamp.
_ALWAYS_READ_BYTES = 64 * 1024
_INCIDENTAL = re.compile(
    r"""(?ix)
      /(__pycache__ | \.npm | \.?logs? | \.?te?mp | ([^/]*[._-])?caches? | \.local/state)(/|$)
    | \.(log(\.\d+)? | pyc | te?mp | lock | pid)$
    | [/._-](log|audit)\.(txt|jsonl?|ndjson)$ | [/._-]cache\.\w+$
    | -(shm|journal)$ | /\.git/(index|FETCH_HEAD)$
    """
)


def is_incidental(path: str) -> bool:
    """Whether it is named as a cache, a log, a lock or a temporary file."""
    return bool(_INCIDENTAL.search(path))


class Layer(Struct, frozen=True):
    """The server sees at `path` what `upper` holds, over what `lower` does."""

    path: str
    upper: str
    lower: str


def walk(folder: str) -> Iterator[os.DirEntry[str]]:
    pending = entries(folder)
    while pending:
        yield (entry := pending.pop())
        if entry.is_dir(follow_symlinks=False):
            pending += entries(entry.path)


class Changes:
    def __init__(self) -> None:
        self._digests: dict[str, tuple[tuple[int, int], str]] = {}

    def of(self, layer: Layer) -> dict[str, str]:
        """Each changed path, with a digest of its content, or DELETED, or FOLDER."""
        changed = {}
        for entry in walk(layer.upper):
            name = entry.path.removeprefix(layer.upper)
            if "/__pycache__" in name:
                continue
            now, before = self.digest(entry.path), self.digest(layer.lower + name)
            # Opening a file for writing copies it up, changed or not.
            if now != before:
                changed[layer.path + name] = now
        return changed

    def digest(self, path: str) -> str:
        with contextlib.suppress(OSError):
            status = os.lstat(path)
            if stat.S_ISDIR(status.st_mode):
                return FOLDER
            if stat.S_ISLNK(status.st_mode):
                return f"link to {os.readlink(path)}"
            if stat.S_ISREG(status.st_mode):
                return self._content(path, status)
        # An overlay marks a deletion with a device file.
        return DELETED

    def _content(self, path: str, status: os.stat_result) -> str:
        stamp = (status.st_ctime_ns, status.st_size)
        known = self._digests.get(path)
        if known is None or known[0] != stamp or status.st_size < _ALWAYS_READ_BYTES:
            # A sparse file can be far larger than the disk that holds it.
            if status.st_size > 1 << 28:
                return f"{status.st_size} bytes at {status.st_mtime_ns}"
            flags = getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)
            with open(os.open(path, os.O_RDONLY | flags), "rb") as file:
                known = self._digests[path] = (stamp, file_digest(file, "sha1").hexdigest())
        return known[1]
