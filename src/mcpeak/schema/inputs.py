"""Valid input for fuzzing: edge values first, then seeded ones."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, permutations, zip_longest

from mcpeak.schema.edges import scalar_edges
from mcpeak.schema.editing import copied, nested
from mcpeak.schema.examples import NOTHING, Examples, bounded
from mcpeak.schema.harmless import names_outside
from mcpeak.schema.patterns import Draw, sample, seeded_draw
from mcpeak.schema.shapes import Node, Shape, Space
from mcpeak.schema.slots import Slot, slots, starting_value
from mcpeak.schema.strings import of_length, suits
from mcpeak.schema.variations import Case, case_at, checked, sized
from mcpeak.values import Json

_HUGE = (1_000_000, 10_000_000)
_DEPTH = 5


class Inputs:
    """`base` is a known-good input. `known` holds values seen for each field name."""

    def __init__(
        self, schema: Json, base: Json = None, known: Mapping[str, Sequence[Json]] | None = None
    ) -> None:
        self._known = dict(known or {})
        self._pools: dict[Shape, list[Json]] = {}
        with bounded():
            self._space = Space(schema)
            self._examples = Examples(self._space)
            self._base = base if isinstance(base, dict) else {}
            self._start = starting_value(self._examples, base)
            self._start = self._livened(self._start)
            self._slots = list(islice(slots(self._examples, self._start), 2000))

    def edges(self) -> Iterator[Case]:
        """Every field gets its first edge before any gets its second."""
        rounds = zip_longest(*map(self._edges_at, self._slots))
        cases = (case for cases in rounds for case in cases if case)
        return checked(self._space, cases, valid=True)

    def seeded(self, seed: int | str = 0) -> Iterator[Json]:
        """Endless, and may repeat."""
        draw = seeded_draw(seed)
        while True:
            yield self.drawn(draw)

    def drawn(self, draw: Draw) -> Json:
        for _ in range(5):
            value = self._draw(self._space.root, draw, 0)
            if value is not NOTHING and self._space.validator.is_valid(value):
                return value
        return copied(self._start)

    def huge(self) -> Iterator[Case]:
        """Strings of 1 MB, then 10 MB, in each field that permits them."""
        cases = (
            case_at(slot, "huge", text, f"length {size}")
            for size in _HUGE
            for slot in self._slots
            if slot.shape.type == "string" and slot.shape.enum is None and not slot.shape.format
            for text in islice(of_length(slot.shape, size), 1)
        )
        return checked(self._space, cases, valid=True)

    def _livened(self, start: Json) -> Json:
        """With known values, and without the zeros that would hide every other fault."""
        shape = self._space.root.shape_of(start)
        if shape is None or shape.type != "object":
            return start
        fields = dict(start)
        for at, (name, held) in enumerate(start.items()):
            inner = shape.field(name).shape_of(held)
            if inner and name not in self._base:
                lively = [inner.range.nearest(at + 2)] if type(held) is int and not held else []
                fields[name] = [*self._seen(inner), *lively, held][0]
        return fields if self._space.validator.is_valid(fields) else start

    def _seen(self, shape: Shape) -> list[Json]:
        node = shape.node
        values = self._known.get(node.name, ())[:20]
        return [v for v in values if node.accepts(v) and not names_outside(shape.kind, v)]

    def _edges_at(self, slot: Slot) -> Iterator[Case]:
        if slot.optional or not slot.path or not slot.primary:
            yield case_at(slot, "edge", slot.value)
        values = [*scalar_edges(slot.shape)[:50], *self._seen(slot.shape)[:3]]
        if slot.shape.enum is None and slot.shape.type == "array":
            values = [sized(self._examples, slot, size) for size in (0, 2, 3, 1000)]
            values.insert(2, self._examples.array(slot.shape, 4, distinct=True))
        elif slot.shape.enum is None and slot.shape.type == "object":
            values = list(self._combinations(slot.shape, slot.value))
        if slot.shape.enum is None and slot.shape.type in ("string", "array"):
            for size in (slot.shape.max_size, max(1, slot.shape.min_size)):
                values.insert(3, sized(self._examples, slot, size))
        yield from (case_at(slot, "edge", value) for value in values if value is not NOTHING)

    def _combinations(self, shape: Shape, fields: Json) -> Iterator[Json]:
        full = self._examples.filled(shape, fields)
        yield full
        if shape.is_map and not shape.guarded:
            yield from ({**fields, key: v} for key in ("__proto__", "") for v in full.values())
            yield {**fields, "a": nested(40)}
        for name in full:
            if any(each.type == "null" and each.permits(None) for each in shape.field(name).shapes):
                yield {**full, name: None}
        for left, right in islice(permutations(full, 2), 60):
            target = shape.field(right).shape_of(full[left])
            if target and type(full[left]) is type(full[right]) and target.permits(full[left]):
                yield {**fields, left: full[left], right: full[left]}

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
            if shape.type in ("integer", "number") and draw(0, 1):
                offset = draw(0, 200) * (1, -1)[draw(0, 1)] * shape.range.step
                return shape.range.nearest(pool[0] + offset) if abs(pool[0]) < 2**53 else pool[0]
            if shape.type == "string" and shape.patterns and draw(0, 1):
                text = sample(shape.patterns[0], draw, length=shape.min_size + draw(0, 12))
                if suits(shape, text):
                    return text
        return copied(pool[draw(0, len(pool) - 1)]) if pool else NOTHING
