"""Every place in an input where one value can be varied while the rest stays valid."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice

import msgspec

from mcpeak.schema.examples import NOTHING, Examples
from mcpeak.schema.shapes import Node, Shape
from mcpeak.values import Json, JsonPath

# A shared or recursive definition is varied in this many of the places that use it.
_VISITS = 3
_DEEPEST = 32


class Slot(msgspec.Struct, frozen=True):
    """`place(value)` is the whole input with `value` at `path`. `value` is a valid one of `shape`.

    A node with several shapes has a slot for each; `primary` marks the one that the input had.
    """

    path: JsonPath
    shape: Shape
    value: Json
    place: Callable[[Json], Json]
    optional: bool
    primary: bool


_Pending = tuple[JsonPath, Node, Json, Callable[[Json], Json], bool]


def starting_value(examples: Examples, base: Json) -> Json:
    """`base` completed to a valid input, or the plain example where there is no such base."""
    if base is None:
        return examples.whole()
    root = examples.space.root
    if isinstance(base, dict):
        for shape in (shape for shape in root.shapes if shape.type == "object"):
            completed = _completed(examples, shape, base)
            if completed is not NOTHING and examples.space.validator.is_valid(completed):
                return completed
    return base if examples.space.validator.is_valid(base) else examples.whole()


def _completed(examples: Examples, shape: Shape, fields: Json) -> Json:
    fields = dict(fields)
    for name, held in fields.items():
        inner = shape.field(name).shape_of(held) if isinstance(held, dict) else None
        if inner and (completed := _completed(examples, inner, held)) is not NOTHING:
            fields[name] = completed
    return examples.with_fields(shape, fields, [*shape.needed, *fields])


def slots(examples: Examples, start: Json) -> Iterator[Slot]:
    """Shallow ones first, in the schema's order."""
    visits: Counter[Node] = Counter()
    seen: set[tuple[JsonPath, Node]] = set()
    pending: deque[_Pending] = deque([((), examples.space.root, start, lambda value: value, False)])
    while pending:
        path, node, current, place, optional = pending.popleft()
        if (path, node) in seen or len(path) > _DEEPEST:
            continue
        seen.add((path, node))
        visits[node] += 1
        if visits[node] > _VISITS:
            continue
        own = node.shape_of(current)
        for shape in sorted(node.shapes, key=lambda shape: shape is not own):
            value = current if shape is own else _instead(examples, shape, current)
            if value is not NOTHING:
                slot = Slot(path, shape, value, place, optional, shape is own)
                yield slot
                # A schema that says nothing has no inside worth visiting.
                if shape.enum is None and any(shape.parts):
                    pending.extend(_inside(examples, slot))


def _instead(examples: Examples, shape: Shape, current: Json) -> Json:
    """A value of another branch, keeping those fields of `current` that it has in common."""
    value = next(examples.of_shape(shape), NOTHING)
    if isinstance(current, dict) and shape.type == "object" and shape.enum is None:
        shared = {
            name: held
            for name, held in current.items()
            if name in shape.needed and shape.field(name).accepts(held)
        }
        merged = examples.with_fields(shape, shared, list(shape.needed))
        if merged is not NOTHING and shape.node.accepts(merged):
            return merged
    return value


def _inside(examples: Examples, slot: Slot) -> Iterator[_Pending]:
    shape = slot.shape
    if shape.type == "object":
        spare = islice(examples.spare_keys(shape), 1 if shape.is_map else 0)
        for name in dict.fromkeys([*shape.names, *spare]):
            added = {} if name in slot.value else examples.with_fields(shape, {}, [name])
            if added is not NOTHING:
                current = slot.value[name] if name in slot.value else added[name]
                place = partial(_place_field, slot, added, name)
                yield (*slot.path, name), shape.field(name), current, place, name not in slot.value
    elif shape.type == "array":
        for index in range(min(shape.prefix + 1, shape.max_size)):
            items = slot.value if index < len(slot.value) else examples.array(shape, index + 1)
            if items is not NOTHING and (
                index < shape.prefix or not index or shape.item(index).schemas
            ):
                place = partial(_place_item, slot, items, index)
                yield (*slot.path, index), shape.item(index), items[index], place, False


def _place_field(slot: Slot, added: Json, name: str, value: Json) -> Json:
    return slot.place({**slot.value, **added, **slot.value, name: value})


def _place_item(slot: Slot, items: list[Json], index: int, value: Json) -> Json:
    return slot.place([*items[:index], value, *items[index + 1 :]])
