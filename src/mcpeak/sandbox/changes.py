"""How a sandbox's files differ from those that it started with."""

from __future__ import annotations

import os
import re
import stat
import time
from collections.abc import Iterator
from functools import cache
from hashlib import file_digest

from msgspec import Struct

from mcpeak.sandbox.view import entries

DELETED, FOLDER = "deleted", "folder"
# Two writes this close can share one timestamp, so a digest that young is not kept.
_TICK_NS = 20_000_000
_MOST_READ_BYTES = 1 << 28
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


class Change(Struct, frozen=True):
    """`digest` is that of the content, or DELETED, or FOLDER."""

    digest: str
    written_at: int


_A_FOLDER = Change(FOLDER, 0)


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
        self._original = cache(self.state)

    def of(self, layer: Layer) -> dict[str, Change]:
        changed = {}
        for entry in walk(layer.upper):
            name = entry.path.removeprefix(layer.upper)
            if "/__pycache__" in name:
                continue
            now = _A_FOLDER if entry.is_dir(follow_symlinks=False) else self.state(entry.path)
            # Opening a file for writing copies it up, changed or not.
            if now.digest != self._original(layer.lower + name).digest:
                changed[layer.path + name] = now
        return changed

    def state(self, path: str) -> Change:
        try:
            status = os.lstat(path)
            return Change(self._digest(path, status), status.st_mtime_ns)
        except OSError:
            return Change(DELETED, 0)

    def _digest(self, path: str, status: os.stat_result) -> str:
        if stat.S_ISREG(status.st_mode):
            return self._content(path, status)
        if stat.S_ISLNK(status.st_mode):
            return f"link to {os.readlink(path)}"
        # An overlay marks a deletion with a device file.
        return FOLDER if stat.S_ISDIR(status.st_mode) else DELETED

    def _content(self, path: str, status: os.stat_result) -> str:
        stamp = (status.st_ctime_ns, status.st_size)
        if (known := self._digests.get(path)) and known[0] == stamp:
            return known[1]
        # A sparse file can be far larger than the disk that holds it.
        if status.st_size > _MOST_READ_BYTES:
            return f"{status.st_size} bytes at {status.st_mtime_ns}"
        is_settled = time.time_ns() - status.st_ctime_ns > _TICK_NS
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            digest = file_digest(file, "sha1").hexdigest()
        if is_settled:
            self._digests[path] = (stamp, digest)
        return digest
