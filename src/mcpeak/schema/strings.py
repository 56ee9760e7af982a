"""The plain strings of a shape: valid, harmless, and always in the same order."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count, cycle, product
from string import ascii_lowercase, digits

from mcpeak.schema.harmless import HOST, MARK, PLAIN, framed
from mcpeak.schema.kinds import GUARDED, Kind
from mcpeak.schema.patterns import sample, seeded_draw, simplest
from mcpeak.schema.shapes import Shape

_FORMATS = {
    "duration": "P1D",
    "json-pointer": "/example",
    "relative-json-pointer": "0",
    "byte": "ZXhhbXBsZQ==",
    "base64": "ZXhhbXBsZQ==",
    "json": "{}",
    "application/json": "{}",
}
_NUMBERED = {
    Kind.IP: "127.0.{1}.{2}",
    Kind.DATE: "2{0:03}-01-01",
    Kind.DATE_TIME: "2{0:03}-01-01T00:00:00Z",
    Kind.TIME: "00:{1:02}:{2:02}Z",
    Kind.UUID: "00000000-0000-4000-8000-{0:012}",
}
_MISSES = 150


def suits(shape: Shape, text: str) -> bool:
    if not shape.min_size <= len(text) <= shape.max_size or not shape.permits(text):
        return False
    return not (shape.patterns or shape.format or shape.inexact) or shape.node.accepts(text)


def plain_strings(shape: Shape) -> Iterator[str]:
    """Ends once too many tries in a row have failed."""
    seen: set[str] = set()
    misses = 0
    for text in _tries(shape):
        if text not in seen and suits(shape, text):
            seen.add(text)
            misses = 0
            yield text
        elif (misses := misses + 1 + len(text) // 1000) > _MISSES:
            return


def of_length(shape: Shape, length: int) -> Iterator[str]:
    """Harmless strings of exactly that length, those most like a valid value first."""
    tries = [sample(pattern, simplest, length=length) for pattern in shape.patterns]
    tries.append(_padded(shape.kind, length))
    tries.append("x" * length)
    return (text for text in tries if len(text) == length and shape.permits(text))


def _padded(kind: Kind, length: int) -> str:
    if kind not in GUARDED:
        return PLAIN[kind][0].ljust(length, "x")[:length]
    return framed(kind, "x" * (length - len(framed(kind, ""))))


def _tries(shape: Shape) -> Iterator[str]:
    kind, least, most = shape.kind, shape.min_size, shape.max_size
    for label in (
        shape.format,
        *shape.keyword("contentEncoding"),
        *shape.keyword("contentMediaType"),
    ):
        if isinstance(label, str) and label in _FORMATS:
            yield _FORMATS[label]
    yield from PLAIN[kind]
    yield _padded(kind, min(max(least, len(PLAIN[kind][0])), most))
    for pattern in shape.patterns:
        for word in (f"{HOST}/{MARK}", HOST, MARK, "invalid") if kind in GUARDED else ():
            yield sample(pattern, simplest, word=word)
        for length in (max(least, 1), least):
            yield sample(pattern, simplest, length=length).ljust(least, "x")
    if len(shape.patterns) > 1:
        pieces = [sample(pattern, simplest) for pattern in shape.patterns]
        yield from ("".join(order).ljust(least, "x") for order in (pieces, pieces[::-1]))
    if not shape.patterns:
        yield from _numbered(shape)
    draw = seeded_draw(0)
    for pattern in cycle(shape.patterns):
        yield sample(pattern, draw, length=draw(least, max(least, min(most, least + 16))))


def _numbered(shape: Shape) -> Iterator[str]:
    kind, least, most = shape.kind, shape.min_size, shape.max_size
    if most < 12:
        for length in range(max(least, 1), most + 1):
            yield from map("".join, product(ascii_lowercase + digits, repeat=length))
        yield ""
    for number in count(2):
        if shape.format == "duration":
            yield f"P{number}D"
        elif shape.format == "ipv6":
            yield "::1"
        elif kind in _NUMBERED and (shape.format or least < 9):
            yield _NUMBERED[kind].format(number, *divmod(number, 60))
        else:
            yield framed(kind, f"example{number}".ljust(least - len(framed(kind, "")), "x"))
