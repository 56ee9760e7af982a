"""Writing to the terminal: results on stdout, and everything else on stderr."""

from __future__ import annotations

import contextlib
import os
import re
import sys
from typing import TextIO

from mcpeak.errors import FileError, McpeakError
from mcpeak.report.terminal import Style
from mcpeak.values import Json, pretty

# JSON escapes C0 controls itself. These others steer terminals too: DEL, C1 and bidi marks.
_STEERING = rb"\x7f|\xc2[\x80-\x9f]|\xe2\x80[\x8e\x8f\xaa-\xae]|\xe2\x81[\xa6-\xa9]"

_failures: list[OSError] = []


def open_closed_streams() -> None:
    """Otherwise the next pipe to a server would take a closed stream's descriptor."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDWR), mode))


def style_for(stream: TextIO) -> Style:
    wanted = stream.isatty() and os.environ.get("TERM") != "dumb"
    return Style(bool(os.environ.get("FORCE_COLOR") or wanted) and not os.environ.get("NO_COLOR"))


def write(data: str | bytes) -> None:
    """To stdout, as UTF-8. A reader that has gone, such as `head`, changes no exit status.

    Another failure waits for `confirm_written`, so that it costs no report file.
    """
    content = data.encode(errors="backslashreplace") if isinstance(data, str) else data
    try:
        sys.stdout.buffer.write(content)
        sys.stdout.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            _failures.append(error)


def confirm_written() -> None:
    if _failures:
        raise FileError(f"Cannot write the output: {_failures.pop().strerror}.")


def flush() -> None:
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with contextlib.suppress(OSError, ValueError):
            stream.flush()


def write_lines(lines: list[str]) -> None:
    write("".join(f"{line}\n" for line in lines))


def write_json(value: Json) -> None:
    data = pretty(value)
    if not data.isascii() or b"\x7f" in data:
        data = re.sub(_STEERING, lambda match: b"\\u%04x" % ord(match[0].decode()), data)
    write(data)


def warn(text: str) -> None:
    with contextlib.suppress(OSError):
        print(text, file=sys.stderr, flush=True)


def show_error(error: McpeakError) -> None:
    from mcpeak.report.text import render_error

    warn(render_error(error, style_for(sys.stderr)))
