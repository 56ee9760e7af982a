"""The valid, harmless values of a shape that most often break a tool, the likeliest first."""

from __future__ import annotations

from mcpeak.schema.harmless import framed
from mcpeak.schema.kinds import Kind
from mcpeak.schema.shapes import Shape
from mcpeak.schema.strings import suits
from mcpeak.values import Json

_TEXTS = (
    *("%s%d{}{0}{x}", "__proto__", "😀𝒳é", "a'", " ", 'a"', "constructor", "a", "([\\", "a\nb"),
    *("\u202ea\u200be\u0301", "0", "a\0", "İß", "-1", "a a", "<a>&", "null", "x" * 300, "x" * 5000),
)
_NUMBERS = (0, -1, 1, 2**31, 0.5, 1e308, 2**53 + 1, -(2**31) - 1, 100, 2**63, 1e-308, -1e308)
_DAYS = ("2024-02-29", "2023-12-31", "2023-01-31", "9999-12-31", "0001-01-01", "1969-12-31")
_CALENDAR = {
    Kind.DATE: _DAYS,
    Kind.DATE_TIME: (*(f"{day}T23:59:59Z" for day in _DAYS), "2024-03-10T02:30:00.5+14:00"),
    Kind.TIME: ("23:59", "23:59:59Z", "12:00:00+14:00"),
    Kind.TIMEZONE: ("Asia/Kathmandu", "America"),
}


def scalar_edges(shape: Shape) -> list[Json]:
    if shape.enum is not None:
        return shape.options
    if shape.type == "string":
        texts = [*_CALENDAR.get(shape.kind, ()), "", *(framed(shape.kind, t) for t in _TEXTS)]
        return [text for text in texts if suits(shape, text)]
    if shape.type in ("integer", "number") and not shape.range.empty:
        ends = [end for end in (shape.range.low, shape.range.high) if end is not None]
        usable = [each for each in _NUMBERS if shape.type == "number" or type(each) is int]
        return list(dict.fromkeys(map(shape.range.nearest, [usable[0], *ends, *usable])))
    if shape.type == "null":
        return [None] if shape.permits(None) else []
    return [False, True] if shape.type == "boolean" else []
