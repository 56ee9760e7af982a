"""Keeping a server's bodies within a report's limits. Verdicts are never cut."""

from __future__ import annotations

from mcpeak import limits
from mcpeak.masking import Masker
from mcpeak.values import Json, compact, encode

_LONG_STRING = 1000
_LINE_LENGTH = 500
_MARK_LENGTH = 30


def cut_mark(size: int) -> str:
    return f"… [cut: {size:,} bytes in all]"


class BodyBudget:
    def __init__(self) -> None:
        self._left_in_report = limits.REPORT_BODY_BYTES
        self._left_in_case = limits.CASE_BODY_BYTES

    def next_case(self) -> None:
        self._left_in_case = limits.CASE_BODY_BYTES

    @property
    def _left(self) -> int:
        return min(self._left_in_case, self._left_in_report)

    def _spend(self, size: int) -> None:
        self._left_in_case -= size
        self._left_in_report -= size

    def takes(self, size: int) -> bool:
        """Spend `size`, if that much is left."""
        if fits := size <= self._left:
            self._spend(size)
        return fits

    def text(self, text: str) -> str:
        data = text.encode(errors="replace")
        if self.takes(len(data)) or len(data) <= _MARK_LENGTH:
            return text
        # Half of what is left, so that the case's other bodies get room too.
        kept = data[: self._left // 2]
        self._spend(len(kept))
        return kept.decode(errors="ignore") + cut_mark(len(data))

    def value(self, value: Json, masker: Masker) -> Json:
        """`value`, masked. One too large loses the ends of long strings, and then its shape."""
        size = len(encode(value))
        if size > self._left:
            value = _cut_strings(value, masker)
            size = len(encode(value))
        if size > self._left:
            start = masker.text(compact(value)[: self._left])[: min(self._left // 8, _LONG_STRING)]
            return self.text(start) + cut_mark(size)
        self._spend(size)
        return masker.value(value)


def _cut_strings(value: Json, masker: Masker) -> Json:
    if type(value) is dict:
        return {key: _cut_strings(item, masker) for key, item in value.items()}
    if type(value) is list:
        return [_cut_strings(item, masker) for item in value]
    if type(value) is str and len(value) > _LONG_STRING:
        start = masker.text(value[: 2 * _LONG_STRING])[:200]
        return start + cut_mark(len(value.encode(errors="replace")))
    return value


def stderr_tail(stderr: str, lines: int) -> str:
    tail = stderr.rstrip().splitlines()[-lines:] if lines else []
    return "\n".join(line[:_LINE_LENGTH] + "…" * (len(line) > _LINE_LENGTH) for line in tail)
