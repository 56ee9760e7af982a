"""The assertions on the lines that a file gains during a case."""

from __future__ import annotations

import contextlib
from collections.abc import Callable

from mcpeak.suite.assertions import matches
from mcpeak.suite.privacy import Privacy
from mcpeak.suite.results import Diagnostic
from mcpeak.suite.waiting import WAIT_MS, eventually
from mcpeak.values import JsonObject

_SETTLE_MS = 100
_SHOWN = 5


class Logs:
    def __init__(self, read_file: Callable[[str], bytes], privacy: Privacy) -> None:
        self._read_file = read_file
        self._privacy = privacy
        self._before: dict[str, bytes] = {}

    def begin(self, specs: list[JsonObject]) -> None:
        self._before = {s["file"]: self._read(s["file"]) for s in specs if "file" in s}

    def _read(self, path: str) -> bytes:
        with contextlib.suppress(FileNotFoundError):
            return self._read_file(path)
        return b""

    def _new_lines(self, path: str) -> list[str]:
        """All of a file that was rotated or rewritten is new, but for the lines that it had."""
        old, now = self._before[path], self._read(path)
        had = set() if now.startswith(old) else set(old.splitlines())
        lines = now.removeprefix(old).splitlines()
        return [line.decode(errors="replace") for line in lines if line not in had]

    def _matching_lines(self, spec: JsonObject) -> list[str]:
        return [line for line in self._new_lines(spec["file"]) if matches(spec["pattern"], line)]

    async def judge_absence(self, spec: JsonObject) -> Diagnostic | None:
        await eventually(lambda: bool(self._matching_lines(spec)), spec.get("withinMs", _SETTLE_MS))
        try:
            self._read_file(spec["file"])
        except FileNotFoundError:
            hint = "Correct the path. The sandbox's effects log exists only under --sandbox."
            return Diagnostic("LOG_MISSING", f"There is no {spec['file']} to look in.", hint)
        if not (lines := self._matching_lines(spec)):
            return None
        return Diagnostic(
            "LOG_LINE_FOUND",
            f"{spec['file']} gained a line that it must not.",
            "Stop the server from doing what the line says.",
            notes=[f"new line: {self._privacy.body(line, 400)}" for line in lines[:_SHOWN]],
        )

    async def judge_presence(self, spec: JsonObject) -> Diagnostic | None:
        if await eventually(
            lambda: bool(self._matching_lines(spec)), spec.get("withinMs", WAIT_MS)
        ):
            return None
        lines = self._new_lines(spec["file"])
        return Diagnostic(
            "LOG_LINE_MISSING",
            f"{spec['file']} gained {'no matching line' if lines else 'no line'}.",
            "Log the call and flush the file, or correct the path or pattern.",
            self._privacy.text(spec["pattern"]),
            notes=[f"new line: {self._privacy.body(line, 400)}" for line in lines[-_SHOWN:]],
        )
