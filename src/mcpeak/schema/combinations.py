"""Edge values of objects and arrays: what goes wrong only when several values meet."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import combinations, islice, zip_longest
from typing import TypeVar

from mcpeak.schema.edges import scalar_edges
from mcpeak.schema.editing import nested, value_at, without
from mcpeak.schema.examples import NOTHING, Examples
from mcpeak.schema.shapes import Shape
from mcpeak.schema.slots import Slot
from mcpeak.schema.variations import sized
from mcpeak.values import Json, JsonObject

Item = TypeVar("Item")

_DEEP = 40
_FIELDS = 12
_NUMERIC = ("integer", "number")


def in_turn(*sources: Iterable[Item]) -> Iterator[Item]:
    """The first of each, then the second of each, and so on."""
    rounds = zip_longest(*sources, fillvalue=NOTHING)
    return (item for items in rounds for item in items if item is not NOTHING)


def array_edges(examples: Examples, slot: Slot) -> Iterator[Json]:
    shape = slot.shape
    yield sized(examples, slot, 0)
    yield sized(examples, slot, 2)
    varied = examples.array(shape, max(shape.min_size, min(4, shape.max_size)), distinct=True)
    yield varied
    for size in (max(1, shape.min_size), shape.max_size, 3):
        yield sized(examples, slot, size)
    if varied is not NOTHING:
        yield varied[::-1]
    if slot.value and not shape.prefix:
        first = slot.value[0]
        inner = shape.item(0).shape_of(first)
        # A bad item after a good one finds work that is left half done.
        for odd in _first_edges(inner, first) if inner else ():
            yield [*slot.value, odd]
        if inner and inner.type in _NUMERIC and inner.enum is None and inner.permits(-first):
            yield [-first, first]
    yield sized(examples, slot, 1000)


def _first_edges(shape: Shape, value: Json) -> Iterator[Json]:
    if not isinstance(value, dict) or shape.enum is not None:
        yield from _plainest_edges(shape)
        return
    for name, inner in islice(_shapes_in(shape, value).items(), 4):
        yield from ({**value, name: edge} for edge in _plainest_edges(inner))


def _plainest_edges(shape: Shape) -> list[Json]:
    if shape.type == "array":
        return [[]] if shape.permits([]) else []
    return scalar_edges(shape)[: 3 if shape.type in _NUMERIC else 2 if shape.enum else 1]


def _shapes_in(shape: Shape, fields: JsonObject) -> dict[str, Shape]:
    found = ((name, shape.field(name).shape_of(held)) for name, held in fields.items())
    return dict(islice(((name, inner) for name, inner in found if inner), _FIELDS))


def object_edges(examples: Examples, shape: Shape, fields: JsonObject) -> Iterator[Json]:
    full = examples.filled(shape, fields)
    shapes = _shapes_in(shape, full)
    yield full
    if shape.is_map and not shape.guarded:
        yield from ({**fields, key: held} for key in ("__proto__", "") for held in full.values())
        yield {**fields, "a": nested(_DEEP)}
    yield from in_turn(
        _equal_and_swapped(shapes, fields, full),
        _corners(shapes, full),
        _present_and_absent(shape, fields, full),
        islice(_switched(shapes, fields), 80),
    )


def _equal_and_swapped(shapes: dict[str, Shape], fields: Json, full: Json) -> Iterator[Json]:
    for left, right in combinations(shapes, 2):
        ours, theirs = full[left], full[right]
        alike = shapes[left].type == shapes[right].type and shapes[left].kind is shapes[right].kind
        if alike and shapes[right].permits(ours) and shapes[left].permits(theirs):
            yield {**fields, left: ours, right: ours}
            yield {**fields, left: theirs, right: ours}


def _corners(shapes: dict[str, Shape], full: Json) -> Iterator[Json]:
    """Every field at an edge at once, then the edges of each pair of numbers."""
    edges = {name: found for name, each in shapes.items() if (found := _plainest_edges(each))}
    yield full | {name: found[0] for name, found in edges.items()}
    numbers = [name for name in edges if shapes[name].type in _NUMERIC and not shapes[name].enum]
    yield full | {name: max(edges[name]) for name in numbers}
    for left, right in islice(combinations(numbers, 2), 6):
        yield full | {left: min(edges[left]), right: max(edges[right])}
        yield full | {left: max(edges[left]), right: min(edges[right])}


def _present_and_absent(shape: Shape, fields: Json, full: Json) -> Iterator[Json]:
    nullable = [
        name
        for name in full
        if any(each.type == "null" and each.permits(None) for each in shape.field(name).shapes)
    ]
    optional = [name for name in full if name not in shape.needed]
    yield full | dict.fromkeys(nullable)
    yield from in_turn(
        ({**full, name: None} for name in nullable),
        (without(full, name) for name in optional),
        ({**fields, a: full[a], b: full[b]} for a, b in islice(combinations(optional, 2), 15)),
    )


def _switched(shapes: dict[str, Shape], fields: Json) -> Iterator[Json]:
    """An enum or a flag chooses a path through the code, so each meets the others' edges."""
    edges = {name: _plainest_edges(shape) for name, shape in shapes.items()}
    settings = [
        (name, option)
        for name, shape in shapes.items()
        if shape.enum is not None or shape.type == "boolean"
        for option in scalar_edges(shape)[:8]
    ]
    switches = {name for name, _ in settings}
    pairs = (
        {**fields, name: option, other: choice}
        for (name, option), (other, choice) in combinations(settings, 2)
        if name != other
    )
    edged = (
        {**fields, name: option, other: found[rank]}
        for rank in range(3)
        for name, option in settings
        for other, found in edges.items()
        if other not in switches and rank < len(found)
    )
    return in_turn(edged, pairs)


def deepened(outer: Slot, inner: Slot) -> Json:
    """The value of `outer` nested in itself many times, where `inner` is a recursion of it."""
    value = inner.value
    for _ in range(min(_DEEP, 2 * _DEEP // (len(inner.path) - len(outer.path)))):
        value = value_at(inner.place(value), outer.path)
    return value
