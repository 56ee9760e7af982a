"""Bytes in, frames out: lines for stdio and events for HTTP streams. No I/O.

Both readers do work in proportion to their input, however it is cut into chunks.
"""

from __future__ import annotations

from msgspec import Struct

from mcpeak import limits
from mcpeak.errors import LimitExceeded


def check_size(size: int) -> None:
    if size > limits.MESSAGE_BYTES:
        limit = limits.MESSAGE_BYTES // limits.MIB
        raise LimitExceeded(f"A message is larger than the limit of {limit} MiB.")


class LineReader:
    def __init__(self) -> None:
        self._partial = bytearray()

    def feed(self, chunk: bytes) -> list[bytes]:
        """The lines that `chunk` completes, without their newline."""
        lines = chunk.split(b"\n")
        rest = lines.pop()
        if self._partial and lines:
            self._partial += lines[0]
            check_size(len(self._partial))
            lines[0] = self.flush()
        if rest:
            self._partial += rest
            check_size(len(self._partial))
        return lines

    def flush(self) -> bytes:
        """The unfinished last line."""
        line = bytes(self._partial)
        self._partial.clear()
        return line


class Event(Struct, gc=False):
    """A server-sent event. One without `data` is no message, but may prime a stream."""

    data: bytes = b""
    name: str = "message"
    id: str | None = None
    retry: int | None = None


class EventReader:
    """`idle_lines` counts those that belong to no event, such as comments."""

    def __init__(self) -> None:
        self.idle_lines = 0
        self._lines = LineReader()
        self._event: Event | None = None
        self._data = bytearray()
        self._after_return = False

    def feed(self, chunk: bytes) -> list[Event]:
        if not chunk:
            return []
        # A line ends in CR, LF or both, and a chunk may end between the two.
        start = 1 if self._after_return and chunk.startswith(b"\n") else 0
        self._after_return = chunk.endswith(b"\r")
        events = []
        for line in self._lines.feed(chunk[start:].replace(b"\r\n", b"\n").replace(b"\r", b"\n")):
            if line:
                self._read_field(line)
            elif self._event is not None:
                self._event.data = bytes(self._data[:-1])
                events.append(self._event)
                self._event = None
                self._data.clear()
            else:
                self.idle_lines += 1
        return events

    def _read_field(self, line: bytes) -> None:
        name, _, value = line.removeprefix(b"\xef\xbb\xbf").partition(b":")
        if name not in (b"data", b"event", b"id", b"retry"):
            self.idle_lines += 1
            return
        value = value.removeprefix(b" ")
        event = self._event = self._event or Event()
        if name == b"data":
            self._data += value
            self._data += b"\n"
            check_size(len(self._data))
        elif name == b"event":
            event.name = value.decode(errors="replace") or "message"
        elif name == b"id":
            event.id = value.decode(errors="replace")
        elif value.isdigit() and len(value) < 10:
            event.retry = int(value)


def encode_event(data: bytes, name: str = "message", event_id: str | None = None) -> bytes:
    head = f"event: {name}\n" if event_id is None else f"id: {event_id}\nevent: {name}\n"
    return head.encode() + b"data: " + data.replace(b"\n", b"\ndata: ") + b"\n\n"
