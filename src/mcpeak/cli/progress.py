"""One line of progress, where stderr is a terminal."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from mcpeak.masking import Masker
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
            _replace_line(one_line(Masker().text(f"{event.stage}{steps} {event.label}")))

    try:
        yield draw
    finally:
        _replace_line("")


def _replace_line(text: str) -> None:
    # The terminal may have been closed.
    with suppress(OSError):
        width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
        print(_CLEAR + text[: width - 1], end="", file=sys.stderr, flush=True)
