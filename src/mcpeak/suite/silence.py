"""Telling when a tool never answers, so that its further cases need not each cost a timeout."""

from __future__ import annotations

from collections import Counter

from mcpeak.suite.results import CaseResult

# How many timeouts show that a tool, or every tool, does not answer.
_TOOL_TIMEOUTS, _SERVER_TIMEOUTS = 2, 6


class Silence:
    def __init__(self) -> None:
        self._timeouts: Counter[str] = Counter()
        self._answered: set[str] = set()

    def note(self, result: CaseResult) -> None:
        if result.tool and result.status == "timedOut":
            self._timeouts[result.tool] += 1
        elif result.tool and result.operation.status == "completed":
            self._answered.add(result.tool)

    def covers(self, tool: str | None) -> bool:
        if not tool or tool in self._answered:
            return False
        none_answers = not self._answered and self._timeouts.total() >= _SERVER_TIMEOUTS
        return none_answers or self._timeouts[tool] >= _TOOL_TIMEOUTS
