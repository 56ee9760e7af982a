"""`test --watch`: run again whenever a suite or a file of the server changes."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from mcpeak.cli import interrupts, output
from mcpeak.errors import McpeakError
from mcpeak.formats.suite.loading import SUFFIXES, is_foreign
from mcpeak.wire.spawn import kill_all
from mcpeak.wire.target import Target

_POLL_SECONDS = 0.25
_FILES_WATCHED = 20_000
_SOURCES = (*SUFFIXES, *".py .js .mjs .cjs .ts .mts .go .rs .rb .java .kt .cs .php .sh".split())

Stamps = dict[str, tuple[int, int]]


def watch(run_once: Callable[[], int], paths: Sequence[str], target: Target) -> int:
    """Until Ctrl-C. Data files count only between runs, since a server may write its own."""
    folder = target.cwd or "."
    named = [os.path.join(folder, word) for word in target.command]
    roots = [*paths, *filter(os.path.isfile, named), folder]
    edited = {os.path.normpath(path) for path in paths}
    while True:
        before = _stamps(roots)
        try:
            if run_once() == interrupts.STATUS:
                return interrupts.STATUS
        except McpeakError as error:
            output.show_error(error)
        kill_all()
        sources = {p: stamp for p, stamp in before.items() if p.endswith(_SOURCES) or p in edited}
        seen = _stamps(roots) | sources
        output.warn("Waiting for changes. Ctrl-C ends.")
        while _stamps(roots) == seen:
            time.sleep(_POLL_SECONDS)


def _files(root: str) -> Iterator[str]:
    yield root
    for folder, folders, names in os.walk(root):
        folders[:] = sorted(name for name in folders if not is_foreign(os.path.join(folder, name)))
        yield from (os.path.join(folder, name) for name in names if name[0] != ".")


def _stamps(roots: list[str]) -> Stamps:
    stamps = {}
    own_output = {(each.st_dev, each.st_ino) for each in map(os.fstat, (1, 2))}
    for path in islice((path for root in roots for path in _files(root)), _FILES_WATCHED):
        with contextlib.suppress(OSError):
            status = os.stat(path)
            if os.path.isfile(path) and (status.st_dev, status.st_ino) not in own_output:
                stamps[os.path.normpath(path)] = status.st_mtime_ns, status.st_size
    return stamps
