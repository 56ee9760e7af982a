"""The exception that a server logged, where its reply or its exit does not say."""

from __future__ import annotations

import re

from msgspec import Struct

from mcpeak.fuzz.signs import is_accident, pattern, sounds_deliberate

_PYTHON = "Traceback (most recent call last)"
_CHAINED = r"\s*(?:The above exception was|During handling of the above)"
_NAMED = (
    r"^[ |]*(?:[a-z_]\w*\.)*(\w*(?:Error|Exception|Iteration|Operation|Zero)|error"
    r"|(?<![ |])[A-Z]\w+(?=: ))\b(:.*|$)"
)
# These say nothing of the input by themselves, so their message decides.
_GENERAL = ("Exception", "RuntimeError", "AssertionError", "NotImplementedError")
_FRAME = r'File\s*"([^"]+)",\s*line\s*(\d+)'
_NODE = r"^(\w*Error)\b(.*)\n\s+at (?:.*\n\s+at )*?.*?(?<!node:)/[^\n]*?:(\d+):\d+"
# The column in which the Python SDK's log handler wraps its messages.
_MARGIN = 29
_WIDTH = 37


class Logged(Struct, frozen=True):
    """`line` is the number of the last line of the server's own code that ran.

    `deliberate` marks an exception that the author raised to refuse the input.
    """

    name: str
    text: str
    line: str
    deliberate: bool = False


def exception_logged(log: str) -> Logged | None:
    """The last one. Of a chain it is the first, since the rest are an SDK's wrappers."""
    log = _unwrapped(log[-20_000:])
    parts = log.split(_PYTHON)
    if len(parts) == 1:
        found = pattern(_NODE, re.M).findall(log)
        return Logged(found[-1][0], "".join(found[-1][:2]), found[-1][2]) if found else None
    while len(parts) > 2 and pattern(_CHAINED).search(parts[-2]) and _is_wrapper(parts[-1]):
        parts.pop()
    if not (named := pattern(_NAMED, re.M).search(parts[-1])):
        return None
    stack, name, message = parts[-1][: named.start()], named[1], named[2].rstrip()
    frames = pattern(_FRAME).findall(stack)
    own = [line for file, line in frames if not pattern(r"-packages|/lib/python|^<").search(file)]
    last = pattern(_FRAME).split(stack)[-1]
    in_library = bool(own) and own[-1] != frames[-1][1]
    statement = rf"\n[ |]*(?:raise|assert) |: +raise\s+[\w.]*{name}\b"
    raised = not in_library and bool(message and re.search(statement, last))
    deliberate = raised and (name not in _GENERAL or sounds_deliberate(message))
    deliberate = deliberate and not is_accident(message)
    return Logged(name, name + message, own[-1] if own else "", deliberate)


def _is_wrapper(traceback: str) -> bool:
    return "ToolError" in traceback or "ExceptionGroup" in traceback


def _unwrapped(log: str) -> str:
    """Join again the lines that a handler folded into its narrow column."""
    lines: list[str] = []
    previous = ""
    for line in log.split("\n"):
        piece = line[_MARGIN:].rstrip() if line.startswith(" " * _MARGIN) else None
        if piece is None:
            lines.append(line)
        elif previous and piece[:1].strip() and not _starts_line(previous, piece):
            split_word = len(previous) == _WIDTH and " " not in previous
            lines[-1] += piece if split_word else f" {piece}"
        else:
            lines.append(piece)
        previous = piece or ""
    return "\n".join(lines)


def _starts_line(previous: str, piece: str) -> bool:
    if len(previous) + 1 + len(piece.split()[0]) <= _WIDTH:
        return True
    inside_name = len(previous) == _WIDTH and pattern(r"[\w.]+").fullmatch(previous)
    start = r"Traceback|(?:\w+\.)*\w+(?:Error|Exception):|[a-z_]+\.[a-z_]+\.[\w.]+$"
    if previous.endswith((")", "^")):
        start += r"|[A-Z]\w+:"
    return not inside_name and bool(pattern(start).match(piece))
