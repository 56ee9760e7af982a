"""Every message and line of stderr, in order, with the protocol's violations marked."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Literal

from msgspec import Struct

from mcpeak import limits
from mcpeak.api.exploring.display import Display
from mcpeak.errors import UsageError
from mcpeak.options.settings import Settings
from mcpeak.report.findings import Finding
from mcpeak.report.ledger import Ledger
from mcpeak.values import Json, as_object, as_text, compact
from mcpeak.wire.messages import Frame

ENTRIES_KEPT = 2000
_PREVIEWED = 50
Kind = Literal["sent", "received", "notification", "stderr", "note"]


class Row(Struct, omit_defaults=True):
    """`violations` are the ids of the rules that the message breaks."""

    number: int
    seconds: float
    kind: Kind
    title: str
    preview: str
    violations: list[str] = []


class Detail(Struct):
    text: str
    findings: list[Finding]


class _Entry(Struct):
    """Raw, since most of a flood is never looked at."""

    number: int
    seconds: float
    kind: Kind
    title: str
    body: Json
    frame_id: int = 0
    findings: list[Finding] = []
    last_mark: int = 0


class Timeline:
    def __init__(self, display: Display, on_change: Callable[[], None]) -> None:
        self.count = 0
        self.marks = 0
        self._display, self._on_change = display, on_change
        self._entries: deque[_Entry] = deque(maxlen=ENTRIES_KEPT)
        self._start = time.monotonic()
        self._judged: _Entry | None = None
        self._unfinished_line = b""

    def _add(self, kind: Kind, title: str, body: Json, frame_id: int = 0) -> _Entry:
        self.count += 1
        entry = _Entry(self.count, time.monotonic() - self._start, kind, title, body, frame_id)
        self._entries.append(entry)
        self._on_change()
        return entry

    def note(self, text: str) -> None:
        self._add("note", "", text)

    def stderr(self, chunk: bytes) -> None:
        *lines, rest = (self._unfinished_line + chunk).split(b"\n")
        if len(rest) > limits.STDERR_BYTES:
            lines, rest = [*lines, rest], b""
        self._unfinished_line = rest
        for line in filter(bytes.strip, lines):
            self._add("stderr", "", line.rstrip().decode(errors="replace"))

    def tap(self, frame: Frame) -> None:
        if not frame.raw:
            if frame.exchange and frame.exchange.status >= 300:
                self._add("received", f"HTTP {frame.exchange.status}", "", id(frame))
            return
        message = as_object(frame.message)
        method = as_text(message.get("method") or as_object(frame.request).get("method"))
        kind: Kind = "sent" if frame.sent else "received"
        if not frame.sent and "method" in message and "id" not in message:
            kind = "notification"
        title = method + " error" * ("error" in message) or (
            "reply" if message else "not a message"
        )
        body = frame.message
        if body is None or len(frame.raw) > limits.CASE_BODY_BYTES:
            body = frame.raw[: limits.CASE_BODY_BYTES].decode(errors="replace")
            body += f"… ({len(frame.raw):,} bytes)" * (len(frame.raw) > limits.CASE_BODY_BYTES)
        self._add(kind, title, body, id(frame))

    def judging(self, frame: Frame) -> None:
        """The findings that come next are about `frame`. Opening frames are judged late."""
        recent = islice(reversed(self._entries), None if frame.raw else 1)
        self._judged = next((each for each in recent if each.frame_id == id(frame)), None)

    def mark(self, finding: Finding) -> None:
        entry = self._judged or self._add("note", "", finding.message)
        entry.findings.append(self._display.finding(finding))
        self.marks = entry.last_mark = self.marks + 1
        self._on_change()

    def since(self, count: int, marks: int) -> list[Row]:
        """The rows that are new, or newly marked, since `count` and `marks` had these values."""
        return [self._row(e) for e in self._entries if e.number > count or e.last_mark > marks]

    def _row(self, entry: _Entry) -> Row:
        line, body = self._display.line, entry.body
        if type(body) is not str:
            message = self._display.masker.message(_start_of(body, iter(range(_PREVIEWED))))
            parts = (message[key] for key in ("params", "result", "error") if key in message)
            body = next(parts, {}) if type(message) is dict else message
            if type(body) is dict:
                body = {key: value for key, value in body.items() if key != "_meta"}
            body = compact(body) if body != {} else ""
        rules = [finding.rule_id for finding in entry.findings]
        seconds = round(entry.seconds, 3)
        return Row(entry.number, seconds, entry.kind, line(entry.title, 80), line(body), rules)

    def detail(self, number: int) -> Detail:
        if not 0 <= self.count - number < len(self._entries):
            raise UsageError(f"The timeline keeps only its last {ENTRIES_KEPT:,} entries.")
        entry, display = self._entries[number - self.count - 1], self._display
        if type(entry.body) is str:
            return Detail(display.text(entry.body), entry.findings)
        return Detail(display.json(display.masker.message(entry.body)), entry.findings)


def _start_of(value: Json, budget: Iterator[int]) -> Json:
    """Enough for one line, so that a flood of large messages is not masked in full."""
    if type(value) is dict:
        pairs = zip(value.items(), budget, strict=False)
        return {key: _start_of(item, budget) for (key, item), _ in pairs}
    if type(value) is list:
        return [_start_of(item, budget) for item, _ in zip(value, budget, strict=False)]
    return value[:1000] if type(value) is str else value


class MarkingLedger(Ledger):
    """Marks every sighting of a fault on the timeline, where a report would keep only one."""

    def __init__(self, settings: Settings, display: Display, timeline: Timeline) -> None:
        super().__init__(settings, display.masker)
        self._timeline = timeline

    def add(self, finding: Finding) -> None:
        alone = Ledger(self.settings, self.masker)
        alone.add(finding)
        for graded in alone.report("inspect").findings:
            self._timeline.mark(graded)
