"""The plain valid value of a schema, and further ones for where one is not enough."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice

from mcpeak.schema.editing import copied, identity
from mcpeak.schema.patterns import sample, seeded_draw, simplest
from mcpeak.schema.ranges import is_number
from mcpeak.schema.shapes import Node, Shape, Space
from mcpeak.schema.strings import plain_strings
from mcpeak.schema.validation import SchemaError
from mcpeak.values import Json, JsonObject

# Stands for "there is no such value", since None is one.
NOTHING: Json = object()

# A value's weight is the number of values and characters in it.
_HEAVIEST = 1_000_000
_HEAVIEST_OPTIONAL = 5_000
_MISSES = 200
_EFFORT = 50_000


def example(schema: Json, *, optional: bool = False, harmless: bool = True) -> Json:
    """With `optional`, every optional field too. `harmless=False` is for values never sent to a
    server, such as a mock's results."""
    with bounded():
        return copied(Examples(Space(schema, harmless=harmless), optional=optional).whole())


@contextmanager
def bounded() -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise SchemaError("The schema's values nest too deeply.", "catastrophic") from None


class Examples:
    """The values that it returns share their containers: copy before editing."""

    def __init__(self, space: Space, *, optional: bool = False) -> None:
        self.space = space
        self._optional = optional
        self._found: dict[Node, Json] = {}
        # A failure may be due to a cycle, so it stands only until something new is found.
        self._failed: dict[Node, int] = {}
        self._active: set[Node] = set()
        self._weights: dict[int, tuple[Json, int]] = {}
        self._too_large = False
        self._misses = 0

    def whole(self) -> Json:
        """The example of the whole schema."""
        for value in islice(self.values(self.space.root), 20):
            if self.space.validator.is_valid(value):
                return value
        if self._optional:
            return Examples(self.space).whole()
        if self._too_large:
            raise SchemaError("The smallest value of the schema is too large.", "catastrophic")
        if self.space.harmless:
            Examples(Space(self.space.validator.schema, harmless=False)).whole()
            message = (
                "The schema permits only values that could reach a real host, file or process."
            )
            raise SchemaError(message, "unsatisfiable")
        raise SchemaError("No value was found that satisfies the schema.", "unsatisfiable")

    def first(self, node: Node) -> Json:
        if node in self._found:
            return self._found[node]
        if node in self._active or self._failed.get(node) == len(self._found):
            return NOTHING
        value = next(self.values(node), NOTHING)
        if value is NOTHING:
            self._failed[node] = len(self._found)
        else:
            self._found[node] = value
        return value

    def values(self, node: Node) -> Iterator[Json]:
        """Distinct valid values, the plainest first."""
        samples = (each for shape in node.shapes for each in shape.samples if each is not None)
        filled = self._optional and any(shape.type in ("object", "array") for shape in node.shapes)
        built = chain.from_iterable(map(self.of_shape, node.shapes))
        source = chain(built, samples) if filled else chain(samples, built)
        first = self._next(node, source)
        if first is NOTHING:
            return
        yield first
        seen = {identity(first)}
        while (value := self._next(node, source)) is not NOTHING:
            if identity(value) not in seen:
                seen.add(identity(value))
                yield value

    def _next(self, node: Node, source: Iterator[Json]) -> Json:
        if node in self._active:
            return NOTHING
        self._active.add(node)
        try:
            return next(source, NOTHING)
        finally:
            self._active.discard(node)

    def of_shape(self, shape: Shape) -> Iterator[Json]:
        misses = 0
        for value in self._tries(shape):
            if self.weight(value) > _HEAVIEST:
                self._too_large = True
                return
            if not shape.inexact or shape.node.accepts(value):
                yield value
                continue
            misses += 1
            self._misses += 1
            if misses > _MISSES or self._misses > _EFFORT:
                return

    def _tries(self, shape: Shape) -> Iterator[Json]:
        if shape.enum is not None:
            yield from shape.options
        elif shape.min_size > shape.max_size:
            return
        elif shape.min_size > _HEAVIEST:
            self._too_large = True
        elif shape.type == "string":
            yield from plain_strings(shape)
        elif shape.type in ("integer", "number") and not shape.range.empty:
            if shape.inexact and shape.range.continuous:
                yield from (shape.range.plain(), shape.range.nearest(shape.range.plain() + 0.5))
            yield from shape.range.walk()
        elif shape.type == "boolean":
            yield from (True, False)
        elif shape.type == "null" and shape.permits(None):
            yield None
        elif shape.type == "array":
            yield from self._arrays(shape)
        elif shape.type == "object":
            yield from self._objects(shape)

    def weight(self, value: Json) -> int:
        if not isinstance(value, dict | list):
            return 1 + len(value) if isinstance(value, str) else 1
        if id(value) not in self._weights:
            held = value.values() if isinstance(value, dict) else value
            self._weights[id(value)] = value, 1 + sum(map(self.weight, held))
        return self._weights[id(value)][1]

    def _arrays(self, shape: Shape) -> Iterator[Json]:
        usual = min(max(1, shape.min_size, shape.prefix, len(_wanted(shape))), shape.max_size)
        lengths = [usual, shape.min_size, *range(usual + 1, min(usual + 3, shape.max_size) + 1)]
        arrays = (self.array(shape, length) for length in dict.fromkeys(lengths))
        plain = next((array for array in arrays if array is not NOTHING), NOTHING)
        if plain is NOTHING:
            return
        yield plain
        yield from (array for array in arrays if array is not NOTHING)
        if plain:
            for item in islice(self.values(shape.item(len(plain) - 1)), 1, None):
                if not shape.unique or item not in plain:
                    yield [*plain[:-1], item]

    def array(self, shape: Shape, length: int, *, distinct: bool = False) -> Json:
        """An array of that length, whatever the shape's bounds say; else NOTHING."""
        wanted = _wanted(shape)
        start = min(shape.prefix, max(0, length - len(wanted)))
        distinct = distinct or shape.unique or bool(shape.keyword("maxContains"))
        sources: dict[Node, Iterator[Json]] = {}
        items: list[Json] = []
        seen = set()
        weight = 0
        for index in range(length):
            node = shape.item(index)
            if start <= index < start + len(wanted):
                node = shape.contained(index, wanted[index - start])
            item = self.first(node)
            if distinct and item is not NOTHING:
                if identity(item) in seen:
                    source = sources.setdefault(node, self.values(node))
                    spare = NOTHING if shape.unique else item
                    item = next((each for each in source if identity(each) not in seen), spare)
                seen.add(identity(item))
            weight += self.weight(item)
            self._too_large |= weight > _HEAVIEST
            if item is NOTHING or weight > _HEAVIEST:
                return NOTHING
            items.append(item)
        return items

    def _objects(self, shape: Shape) -> Iterator[Json]:
        plain = self.with_fields(shape, {}, list(shape.needed))
        if plain is not NOTHING and len(plain) < shape.min_size:
            plain = self.grown(shape, plain, shape.min_size)
        if plain is NOTHING or not shape.min_size <= len(plain) <= shape.max_size:
            return
        if self._optional:
            yield self.filled(shape, plain)
        yield plain
        for name in chain(shape.names, islice(self.spare_keys(shape), 3)):
            larger = NOTHING if name in plain else self.with_fields(shape, plain, [name])
            if larger is not NOTHING and len(larger) <= shape.max_size:
                yield larger
        # A few values of every field come before the many values of one.
        for start, stop in ((1, 4), (4, None)):
            for name in shape.names or islice(self.spare_keys(shape), 1):
                holder = self.with_fields(shape, plain, [name])
                if holder is not NOTHING and len(holder) <= shape.max_size:
                    for value in islice(self.values(shape.field(name)), start, stop):
                        yield {**holder, name: value}

    def with_fields(self, shape: Shape, fields: JsonObject, names: list[str]) -> Json:
        """`fields`, plus `names` and the fields that they depend on; else NOTHING."""
        added = {}
        for name in shape.with_dependents(names):
            if name not in fields:
                added[name] = self.first(shape.field(name))
                if added[name] is NOTHING:
                    return NOTHING
        return fields | added

    def filled(self, shape: Shape, fields: JsonObject) -> JsonObject:
        """`fields` with as many optional ones as can stand together."""
        fields = dict(fields)
        spare = islice(self.spare_keys(shape), 1 if shape.is_map else 0)
        for name in chain(shape.names, spare):
            added = NOTHING if name in fields else self.with_fields(shape, {}, [name])
            if added is NOTHING or self.weight(added) > _HEAVIEST_OPTIONAL:
                continue
            added = {key: held for key, held in added.items() if key not in fields}
            if len(fields) + len(added) <= shape.max_size and (
                not shape.inexact or shape.node.accepts(fields | added)
            ):
                fields.update(added)
        return fields

    def grown(self, shape: Shape, fields: JsonObject, size: int) -> JsonObject:
        """`fields` with others added until there are `size` of them, or none is left."""
        fields = dict(fields)
        for name in islice(chain(shape.names, self.spare_keys(shape)), size + len(shape.names) + 9):
            if len(fields) >= size:
                break
            added = self.with_fields(shape, {}, [name])
            if added is not NOTHING:
                fields.update({key: held for key, held in added.items() if key not in fields})
        return fields

    def spare_keys(self, shape: Shape) -> Iterator[str]:
        """Names for undeclared fields."""
        draw = seeded_draw(0)
        by_pattern = (
            sample(pattern, draw if turn else simplest, length=1 + turn // 4)
            for turn in range(min(shape.min_size, 1000) * 2 + 3)
            for pattern in shape.key_patterns
        )
        for name in chain(by_pattern, self.values(shape.key)):
            if name not in shape.names:
                yield name


def _wanted(shape: Shape) -> list[Json]:
    """One schema for each item that `contains` demands."""
    wanted = []
    for part in shape.parts:
        if "contains" in part:
            least: Json = part.get("minContains")
            wanted += [part["contains"]] * (min(int(least), _HEAVIEST) if is_number(least) else 1)
    return wanted
