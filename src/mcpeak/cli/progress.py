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
        yield _throttled(listeners[-1]) if listeners else None
        return
    try:
        yield _throttled(_draw)
    finally:
        _replace_line("")


def _throttled(emit: Emit) -> Emit:
    """Passes on every finding and every new stage, but only some steps of a stage."""
    due, stage = 0.0, ""

    def pass_on(event: Event) -> None:
        nonlocal due, stage
        if isinstance(event, Progress):
            if event.stage == stage and time.monotonic() < due:
                return
            due, stage = time.monotonic() + _REDRAW_SECONDS, event.stage
        emit(event)

    return pass_on


def _draw(event: Event) -> None:
    if isinstance(event, Progress):
        steps = f" {event.done:,}/{event.total:,}" if event.total else ""
        _replace_line(one_line(Masker().text(f"{event.stage}{steps} {event.label}")))


def _replace_line(text: str) -> None:
    # The terminal may have been closed.
    with suppress(OSError):
        width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
        print(_CLEAR + text[: width - 1], end="", file=sys.stderr, flush=True)
