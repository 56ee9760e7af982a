"""The valid, harmless values of a shape that most often break a tool, the likeliest first."""

from __future__ import annotations

from mcpeak.schema.harmless import framed
from mcpeak.schema.kinds import Kind
from mcpeak.schema.shapes import Shape
from mcpeak.schema.strings import suits
from mcpeak.values import Json
from mcpeak.words import words_of

_TEXTS = (
    *(" ", "😀𝒳é", "a'", "constructor", "%s%d{}{0}{x}", "([\\", "__proto__", "a", 'a"', "a\nb"),
    *("\u202ea\u200be\u0301", "0", "a\0", "İßA", "-1", "a  a", "<a>&", "null", "a,b.c:d=e/f_g-h"),
    # A digit that is no number.
    "²",
    # A cut at any length splits a character of one of these two.
    *("😀" * 150, "a" + "😀" * 150),
    # A pattern that backtracks never gets to the end of the first two.
    *("a" * 40 + "!", "1" * 40 + "!", "x" * 300, "x" * 5000),
)
_NUMBERS = (-1, 1, 0.5, 2**31, 1e308, 100, 2**53 + 1, -(2**31) - 1, 2**63, 1e-308, -1e308)
DAYS = (
    *("2024-02-29", "2023-12-31", "2023-01-31", "9999-12-31", "0001-01-01", "1969-12-31"),
    # These suit only a field without a format.
    *("2023-02-29", "2023-13-01"),
)
_CALENDAR = {
    Kind.DATE: DAYS,
    Kind.DATE_TIME: (
        *(f"{day}T23:59:59Z" for day in DAYS),
        *("2024-03-10T02:30:00.5+14:00", "2024-02-29T00:00:00", "2024-02-29"),
    ),
    Kind.TIME: ("23:59", "23:59:59Z", "12:00", "12:00:00+14:00", "24:00", "10:30:15"),
    Kind.TIMEZONE: ("Asia/Kathmandu", "America"),
}
_CALENDAR_NUMBERS = {
    "year": (2024, 1900, 9999, 10000),
    "month": (2, 12, 13),
    "months": (12,),
    "day": (29, 31, 32),
    "hour": (12, 23, 24),
    "minute": (59, 60),
}


def scalar_edges(shape: Shape) -> list[Json]:
    if shape.enum is not None:
        return shape.options
    if shape.type == "string":
        return _strings(shape)
    if shape.type in ("integer", "number") and not shape.range.empty:
        return _numbers(shape)
    if shape.type == "null":
        return [None] if shape.permits(None) else []
    return [False, True] if shape.type == "boolean" else []


def _strings(shape: Shape) -> list[str]:
    calendar = _CALENDAR.get(shape.kind, DAYS if shape.patterns and not shape.guarded else ())
    least, most = min(shape.min_size, 1000), shape.max_size
    fitted = (text.ljust(least, " " if text == " " else "x")[:most] for text in _TEXTS)
    texts = dict.fromkeys(["", *calendar, *(framed(shape.kind, text) for text in fitted)])
    return [text for text in texts if suits(shape, text)]


def _numbers(shape: Shape) -> list[float]:
    ends = [end for end in (shape.range.low, shape.range.high) if end is not None]
    # The limits of a machine integer are no bound that the author chose.
    own = [end for end in ends if abs(end) < 2**31 - 1]
    calendar = [n for word in words_of(shape.node.name) for n in _CALENDAR_NUMBERS.get(word, ())]
    usable = [each for each in _NUMBERS if shape.type == "number" or type(each) is int]
    return list(dict.fromkeys(map(shape.range.nearest, [0, *own, *calendar, *usable, *ends])))
