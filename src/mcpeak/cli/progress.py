"""One line of progress, where stderr is a terminal."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from mcpeak.report.events import Emit, Event, Progress
from mcpeak.report.terminal import one_line

_CLEAR = "\r\x1b[K"
_REDRAW_SECONDS = 0.08

# A front end that runs a command for its report takes the events here.
listeners: list[Emit] = []


@contextmanager
def progress_line() -> Iterator[Emit | None]:
    if listeners or not sys.stderr.isatty() or os.environ.get("TERM") == "dumb":
        yield listeners[-1] if listeners else None
        return
    drawn_at, stage = 0.0, ""

    def draw(event: Event) -> None:
        nonlocal drawn_at, stage
        now = time.monotonic()
        if isinstance(event, Progress) and (
            event.stage != stage or now > drawn_at + _REDRAW_SECONDS
        ):
            drawn_at, stage = now, event.stage
            steps = f" {event.done:,}/{event.total:,}" if event.total else ""
            width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
            line = one_line(f"{event.stage}{steps} {event.label}")[: width - 1]
            print(_CLEAR + line, end="", file=sys.stderr, flush=True)

    try:
        yield draw
    finally:
        print(_CLEAR, end="", file=sys.stderr, flush=True)
