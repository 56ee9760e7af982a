"""Reduces a failing input until no single step makes it smaller and still failing."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterator

from mcpeak.schema.editing import replaced, without
from mcpeak.schema.harmless import PLAIN
from mcpeak.schema.shapes import Node, Space
from mcpeak.values import Json, JsonPath, encode


async def shrink(
    schema: Json,
    value: Json,
    still_fails: Callable[[Json], Awaitable[bool]],
    *,
    valid: bool = True,
    budget: int = 300,
) -> Json:
    """Candidates stay harmless, and valid or invalid as `valid` says. `budget` counts calls."""
    space = Space(schema)
    tried: set[int] = set()
    while True:
        for path, smaller in _steps(space.root, value, ()):
            candidate = replaced(value, path, smaller)
            if space.validator.is_valid(candidate) != valid:
                continue
            if (key := hash(encode(candidate))) in tried:
                continue
            if len(tried) >= budget:
                return value
            tried.add(key)
            if await still_fails(candidate):
                value = candidate
                break
        else:
            return value


def _steps(node: Node, value: Json, path: JsonPath) -> Iterator[tuple[JsonPath, Json]]:
    shape = node.shape_of(value)
    if isinstance(value, dict):
        kept = shape.always if shape else ()
        yield from ((path, without(value, name)) for name in value if name not in kept)
        for name, held in value.items():
            inner = shape.field(name) if shape else node.space.node([], name, node.kind)
            if shape or not node.must_send:
                yield from _steps(inner, held, (*path, name))
    elif isinstance(value, list):
        yield from ((path, cut) for cut in _cuts(value) if cut or not node.must_send)
        for at, item in enumerate(value):
            yield from _steps(shape.item(at) if shape else node, item, (*path, at))
    elif isinstance(value, str):
        if shape and shape.guarded:
            # Cutting a host or a path could turn it into a real one.
            if shape.enum is None:
                yield path, PLAIN[shape.kind][0]
        elif not any(each.guarded for each in node.shapes):
            yield from ((path, cut) for cut in _cuts(value) if not shape or shape.permits(cut))
    elif value is True:
        yield path, False
    elif type(value) in (int, float) and value and abs(value) < float("inf"):
        yield from ((path, number) for number in _lesser(value))


def _cuts(items: Json) -> Iterator[Json]:
    size = len(items)
    while size:
        for start in range(0, len(items), size)[: 32 if len(items) <= 32 else 2]:
            yield items[:start] + items[start + size :]
        size //= 2


def _lesser(number: float) -> Iterator[float]:
    sign, whole = (1 if number > 0 else -1), int(abs(number))
    yield from (sign * each for each in (0, 1, 2**8, 2**16, 2**32, 2**64) if each < abs(number))
    if sign < 0:
        yield -number
    if whole != abs(number):
        yield sign * whole
    gap = whole // 2
    while gap:
        yield sign * (whole - gap)
        gap //= 2
