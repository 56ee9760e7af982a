"""Valid input for fuzzing: edge values first, then seeded ones."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from itertools import chain, islice

from mcpeak.schema.combinations import array_edges, deepened, in_turn, object_edges
from mcpeak.schema.edges import scalar_edges
from mcpeak.schema.editing import copied
from mcpeak.schema.examples import NOTHING, Examples, bounded
from mcpeak.schema.harmless import names_outside
from mcpeak.schema.kinds import Kind
from mcpeak.schema.patterns import Draw, sample, seeded_draw
from mcpeak.schema.ranges import is_number
from mcpeak.schema.shapes import Node, Shape, Space
from mcpeak.schema.slots import Slot, slots, starting_value
from mcpeak.schema.strings import suits
from mcpeak.schema.variations import Case, case_at, checked, sized
from mcpeak.values import Json

_DEPTH = 5
_KNOWN = 24
# No order of these makes a host, a path outside, or a second command in a shell.
_PIECES = (*"aaeZ019   ,-_%#{}", "é", "ß", "😀", "漢", "\u0301", "\u200b", "\t", "example")


@cache
def _filler(size: int) -> str:
    """One copy serves every tool."""
    return "x" * size


class Inputs:
    """`base` is a known-good input. `known` holds values seen for each field name.

    `start` is the plain input that edge values vary, and `full` that with its optional fields.
    """

    def __init__(
        self, schema: Json, base: Json = None, known: Mapping[str, Sequence[Json]] | None = None
    ) -> None:
        self._known = dict(known or {})
        self._pools: dict[Shape, list[Json]] = {}
        with bounded():
            self.space = Space(schema)
            self._examples = Examples(self.space)
            self._base = base if isinstance(base, dict) else {}
            self.start = self.full = self._livened(starting_value(self._examples, base))
            shape = self.space.root.shape_of(self.start)
            if shape and shape.type == "object" and shape.enum is None:
                full = self._livened(self._examples.filled(shape, self.start)) | self.start
                self.full = full if self.space.validator.is_valid(full) else self.start

    @cached_property
    def slots(self) -> list[Slot]:
        with bounded():
            return list(islice(slots(self._examples, self.start), 2000))

    def edges(self, *, together: bool = False) -> Iterator[Case]:
        """Every field gets its first edge before any gets its second.

        With `together`, an optional field takes its edges beside all the others, since one
        often counts only when another is given.
        """
        sources = [self._edges_at(slot, together) for slot in self.slots]
        # The whole input has as many combinations as several fields have edges.
        cases = in_turn(self._deep(), *sources[:1], *sources)
        return checked(self.space, cases, valid=True)

    def seeded(self, seed: int | str = 0) -> Iterator[Json]:
        """Endless, and may repeat."""
        draw = seeded_draw(seed)
        while True:
            yield self.drawn(draw)

    def drawn(self, draw: Draw) -> Json:
        for _ in range(5):
            value = self._draw(self.space.root, draw, 0)
            if value is not NOTHING and self.space.validator.is_valid(value):
                return value
        return copied(self.start)

    def huge(self, size: int) -> Iterator[Case]:
        """A string of that size in each field of free text that permits it."""
        for slot in self.slots:
            shape = slot.shape
            free = shape.enum is None and not shape.format and not shape.guarded
            if shape.type == "string" and free and size <= shape.max_size:
                case = case_at(slot, "huge", _filler(size), f"length {size}")
                if self.space.validator.is_valid(case.value):
                    yield case

    def _livened(self, start: Json) -> Json:
        """With known values, and without the zeros and twins that would hide other faults."""
        lively = self._lively(self.space.root, start, [])
        if isinstance(start, dict):
            lively |= {name: held for name, held in start.items() if name in self._base}
        return lively if self.space.validator.is_valid(lively) else start

    def _lively(self, node: Node, value: Json, taken: list[Json]) -> Json:
        shape = node.shape_of(value)
        if shape is None or isinstance(value, bool) or value is None:
            return value
        if isinstance(value, dict | list) and shape.enum is not None:
            return value
        if isinstance(value, dict):
            taken = []
            return {name: self._lively(shape.field(name), v, taken) for name, v in value.items()}
        if isinstance(value, list):
            head = [self._lively(shape.item(at), item, taken) for at, item in enumerate(value[:8])]
            return head + value[8:]
        choices = [*self._seen(shape), value]
        if is_number(value) and shape.enum is None and not (value and value in shape.samples):
            choices[-1:] = [shape.range.nearest(len(taken) + 2)]
        others = chain(choices, islice(self._examples.of_shape(shape), 4))
        taken.append(next((each for each in others if each not in taken), choices[0]))
        return taken[-1]

    def _seen(self, shape: Shape) -> list[Json]:
        return self.usable(shape, self._known.get(shape.node.name, ()))

    @staticmethod
    def usable(shape: Shape, values: Sequence[Json]) -> list[Json]:
        """Those of the values from elsewhere that are valid here, and name no host or process."""
        values = () if shape.is_process else values
        fitting = (v for v in values if shape.node.accepts(v) and not names_outside(shape.kind, v))
        return list(islice(fitting, _KNOWN))

    def _edges_at(self, slot: Slot, together: bool) -> Iterator[Case]:
        shape = slot.shape
        if slot.optional or not slot.path or not slot.primary:
            yield case_at(slot, "edge", slot.value, "plain")
        values: Iterable[Json]
        if shape.enum is None and shape.type == "array":
            values = array_edges(self._examples, slot)
        elif shape.enum is None and shape.type == "object":
            values = object_edges(self._examples, shape, slot.value)
        else:
            values = scalar_edges(shape)[:50]
            values[2:2] = self._seen(shape)
            if shape.enum is None and shape.type == "string":
                sizes = (shape.max_size, shape.min_size)
                values[3:3] = [sized(self._examples, slot, size) for size in sizes if size]
        beside = self.full if together and slot.path and slot.path[0] not in self.start else None
        for value in values:
            if value is not NOTHING:
                whole = slot.place(value)
                yield Case("edge", slot.path, beside | whole if beside else whole, "")

    def _deep(self) -> Iterator[Case]:
        """Each recursive definition, nested many times."""
        outermost: dict[tuple[int, ...], Slot] = {}
        done = set()
        for slot in self.slots:
            # A definition is reached through references, which each add a part of their own.
            key = tuple(map(id, slot.shape.keyword("properties")))
            outer = outermost.setdefault(key, slot)
            inside = slot.path[: len(outer.path)] == outer.path != slot.path
            if key and inside and key not in done and slot.shape.type == outer.shape.type:
                done.add(key)
                yield case_at(outer, "edge", deepened(outer, slot), "deeply nested")

    def _draw(self, node: Node, draw: Draw, depth: int) -> Json:
        shapes = node.shapes
        if not shapes or depth > _DEPTH:
            return copied(self._examples.first(node))
        shape = shapes[draw(0, len(shapes) - 1)] if len(shapes) > 1 else shapes[0]
        if shape.enum is None and shape.type == "object":
            fields = {}
            for name in shape.names or islice(self._examples.spare_keys(shape), shape.is_map):
                if name in self._base and not depth and draw(0, 3) < 3:
                    fields[name] = copied(self._base[name])
                elif name in shape.needed or not draw(0, 2 + depth) < 2 + depth:
                    fields[name] = self._draw(shape.field(name), draw, depth + 1)
            return NOTHING if NOTHING in fields.values() else fields
        if shape.enum is None and shape.type == "array":
            if shape.min_size > 8:
                return copied(self._examples.first(node))
            least = max(shape.min_size, node.must_send)
            size = min(shape.max_size, draw(least, least + max(1, 4 - depth)))
            items = [self._draw(shape.item(at), draw, depth + 1) for at in range(size)]
            return NOTHING if NOTHING in items else items
        return self._scalar(shape, draw)

    def _scalar(self, shape: Shape, draw: Draw) -> Json:
        pool = self._pools.get(shape)
        if pool is None:
            plain = [*self._seen(shape), *shape.samples, *islice(self._examples.of_shape(shape), 3)]
            pool = self._pools[shape] = plain * 3 + scalar_edges(shape)
        if pool and shape.enum is None:
            # In a union, a known value may be of another type.
            if shape.type in ("integer", "number") and is_number(pool[0]) and draw(0, 1):
                offset = draw(0, 200) * (1, -1)[draw(0, 1)] * shape.range.step
                return shape.range.nearest(pool[0] + offset) if abs(pool[0]) < 2**53 else pool[0]
            if shape.type == "string" and shape.patterns and draw(0, 1):
                text = sample(shape.patterns[0], draw, length=shape.min_size + draw(0, 12))
                if suits(shape, text):
                    return text
            if shape.type == "string" and shape.kind is Kind.TEXT and not draw(0, 2):
                text = "".join([_PIECES[draw(0, len(_PIECES) - 1)] for _ in range(draw(1, 5))])
                if not (shape.patterns or shape.format or shape.node.must_send):
                    return text
        return copied(pool[draw(0, len(pool) - 1)]) if pool else NOTHING
