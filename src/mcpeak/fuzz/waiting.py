"""The time that a run has spent waiting for each tool."""

from __future__ import annotations

from collections import Counter, defaultdict
from math import inf

QUICK_SECONDS = 0.1
_BEARABLE_SECONDS = 20


class Waiting:
    """A few tools may each take a moment. Dozens that do would take many minutes.

    A run that is `patient` gives every tool all of its calls.
    """

    def __init__(self, *, patient: bool) -> None:
        self._bearable = inf if patient else _BEARABLE_SECONDS
        self._calls: Counter[str] = Counter()
        self._seconds: dict[str, float] = defaultdict(float)
        self._lost = 0.0

    def note(self, tool: str, calls: int, seconds: float) -> None:
        """For calls that were answered."""
        self._calls[tool] += calls
        self._seconds[tool] += seconds
        if self._is_sluggish(tool):
            self._lost += seconds

    def drags(self, tool: str) -> bool:
        """Whether the run has no more time for this tool. That is never so for a quick one."""
        return self._lost > self._bearable and self._is_sluggish(tool)

    def _is_sluggish(self, tool: str) -> bool:
        return self._seconds[tool] > self._calls[tool] * QUICK_SECONDS
