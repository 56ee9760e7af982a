"""A schema as the generators see it: a lazy graph of nodes, each a choice between shapes.

A Node is a position that a value can fill. A Shape is one way to fill it: a single type with its
constraints merged. Nodes are shared, so a recursive schema is a finite graph.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

from mcpeak.schema.branches import SIZES, TYPES, Brancher, Parts, item_schemas, items_of, types_of
from mcpeak.schema.editing import identity
from mcpeak.schema.harmless import NO_PROCESS, is_harmless, names_outside
from mcpeak.schema.kinds import GUARDED, NETWORK, Kind, kind_of
from mcpeak.schema.ranges import Range, is_number
from mcpeak.schema.validation import Validator, pattern_matches
from mcpeak.values import Json, JsonObject, as_list, as_object, as_text, type_name

_IMPLIED_TYPES = {
    keyword: type_
    for type_, keywords in {
        "object": "properties required additionalProperties patternProperties minProperties",
        "array": "items prefixItems contains minItems maxItems uniqueItems",
        "string": "pattern format minLength maxLength",
        "number": "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf",
    }.items()
    for keyword in keywords.split()
}
# Keywords that a value can break although it was built to its shape.
_INEXACT = frozenset(
    {"not", "oneOf", "if", "contains", "propertyNames", "unevaluatedItems", "unevaluatedProperties"}
)
_STRING = {"type": "string"}
UNBOUNDED = 2**63


class Space:
    """All the values of one schema. With `harmless`, only those that are safe to send."""

    def __init__(self, schema: Json, *, harmless: bool = True) -> None:
        self.validator = Validator(schema)
        self.harmless = harmless
        self.brancher = Brancher(schema)
        self._nodes: dict[tuple[object, ...], Node] = {}
        self.root = self.node([schema], "")

    def node(self, schemas: list[Json], name: str, kind: Kind = Kind.TEXT) -> Node:
        key = (name, kind, *map(id, schemas))
        if key not in self._nodes:
            self._nodes[key] = Node(self, tuple(schemas), name, kind)
        return self._nodes[key]


class Node:
    """`name` is the field's, and `kind` what the array or map around it says that it holds."""

    def __init__(self, space: Space, schemas: tuple[Json, ...], name: str, kind: Kind) -> None:
        self.space = space
        self.schemas = schemas
        self.name = name
        self.kind = kind

    @cached_property
    def shapes(self) -> list[Shape]:
        """Null comes last, as the least telling value."""
        found = [
            Shape(self, parts, type_, values)
            for parts in self.space.brancher.all_of(self.schemas)
            for type_, values in _types(parts)
        ]
        return sorted(found, key=lambda shape: shape.type == "null")

    @cached_property
    def must_send(self) -> bool:
        """Whether leaving this field out, or null, would let a default name an outside host."""
        return self.space.harmless and self._defaults_outside(4)

    def _defaults_outside(self, depth: int) -> bool:
        for shape in self.shapes:
            for default in shape.keyword("default"):
                # A word such as "auto" names no host, whatever the field is called.
                is_word = isinstance(default, str) and default.isalpha() and default != "localhost"
                if not is_word and names_outside(shape.kind, default):
                    return True
                if depth and isinstance(default, dict):
                    fields = [shape.field(name) for name in shape.names]
                    if any(field._defaults_outside(depth - 1) for field in fields):
                        return True
        return False

    def accepts(self, value: Json) -> bool:
        """Whether `value` is valid here, formats included."""
        holds = self.space.validator.holds
        return all(holds(schema, value) for schema in self.schemas)

    def shape_of(self, value: Json) -> Shape | None:
        """The shape that `value` was most likely built to."""
        found = type_name(value)
        types = ("integer", "number") if found in ("integer", "number") else (found,)
        typed = [shape for shape in self.shapes if shape.type in types]
        if len(typed) < 2:
            return typed[0] if typed else None
        return next((shape for shape in typed if shape.fits(value)), typed[0])


class Shape:
    def __init__(self, node: Node, parts: Parts, type_: str, values: list[Json] | None) -> None:
        self.node = node
        self.parts = parts
        self.type = type_
        self.enum = values
        self._fields: dict[str, Node] = {}
        self._items: dict[int, Node] = {}
        size = SIZES.get(type_, "")
        self.min_size = int(max([0, *filter(is_number, self.keyword(f"min{size}"))]))
        self.max_size = int(min([UNBOUNDED, *filter(is_number, self.keyword(f"max{size}"))]))

    def keyword(self, name: str) -> list[Json]:
        return [part[name] for part in self.parts if name in part]

    def fits(self, value: Json) -> bool:
        holds = self.node.space.validator.holds
        return all(holds(part, value) for part in self.parts)

    @cached_property
    def inexact(self) -> bool:
        return any(not _INEXACT.isdisjoint(part) for part in self.parts)

    @cached_property
    def kind(self) -> Kind:
        declared = {"format": self.format}
        kinds = [kind_of(self.node.name, part | declared) for part in self.parts or ({},)]
        if not self.format or kinds[0] is Kind.TEXT:
            kinds.append(self.node.kind)
        return min(kinds, key=lambda kind: (kind not in GUARDED, kind is Kind.TEXT))

    @cached_property
    def guarded(self) -> bool:
        return self.node.space.harmless and self.kind in GUARDED

    @cached_property
    def is_process(self) -> bool:
        return self.guarded and self.kind is Kind.PROCESS

    def permits(self, value: Json) -> bool:
        """Whether a value that we made up, or found in the schema, is safe to send here."""
        if not self.node.space.harmless:
            return True
        if self.node.must_send and value in (None, "", [], {}):
            return False
        if isinstance(value, str):
            return is_harmless(self.kind, value)
        if self.is_process and is_number(value):
            return bool(NO_PROCESS["minimum"] <= value <= NO_PROCESS["maximum"])
        if isinstance(value, list):
            return all(_permits(self.item(at), item) for at, item in enumerate(value))
        if isinstance(value, dict):
            return all(name in value for name in self.always) and all(
                _permits(self.field(name), held) for name, held in value.items()
            )
        return True

    @cached_property
    def options(self) -> list[Json]:
        """The members of `enum` that are valid and name no outside host."""
        values = self.enum or []
        if self.node.space.harmless:
            dotted = self.kind if self.kind in NETWORK else Kind.TEXT
            values = [
                value
                for value in values
                if not names_outside(dotted if "." in as_text(value) else Kind.TEXT, value)
                and not (value is None and self.node.must_send)
                and not (self.kind is Kind.PATH and not self.permits(value))
            ]
        return [value for value in values if self.node.accepts(value)]

    @cached_property
    def samples(self) -> list[Json]:
        """The schema's own default and examples, where they are valid and harmless."""
        examples = [each for listed in self.keyword("examples") for each in as_list(listed)[:20]]
        return [
            value
            for value in (*self.keyword("default"), *examples)
            if self.node.shape_of(value) is self
            and self.node.accepts(value)
            and (value in self.options if self.enum else self.permits(value))
            # An author's sample path may well be a real file.
            and not (self.guarded and self.kind not in NETWORK and value and not self.enum)
        ]

    @cached_property
    def range(self) -> Range:
        parts = [*self.parts, NO_PROCESS] if self.is_process else self.parts
        return Range(parts, integer=self.type == "integer")

    @cached_property
    def format(self) -> str:
        return as_text(next(iter(self.keyword("format")), ""))

    @cached_property
    def patterns(self) -> list[str]:
        return [pattern for pattern in self.keyword("pattern") if isinstance(pattern, str)]

    @cached_property
    def unique(self) -> bool:
        return True in self.keyword("uniqueItems")

    @cached_property
    def prefix(self) -> int:
        """How many leading items have a schema of their own."""
        return max((len(items_of(part)[0]) for part in self.parts), default=0)

    def item(self, index: int) -> Node:
        index = min(index, self.prefix)
        if index not in self._items:
            schemas = item_schemas(self.parts, index)
            self._items[index] = self._inner(schemas or self.keyword("unevaluatedItems"))
        return self._items[index]

    def contained(self, index: int, wanted: Json) -> Node:
        """The item at `index`, when it has to satisfy `contains` as well."""
        return self._inner([*self.item(index).schemas, wanted])

    def _inner(self, schemas: list[Json]) -> Node:
        return self.node.space.node(schemas, self.node.name, self.kind)

    @cached_property
    def required(self) -> list[str]:
        names = [name for listed in self.keyword("required") for name in as_list(listed)]
        return self.with_dependents([name for name in names if isinstance(name, str)])

    @cached_property
    def names(self) -> dict[str, None]:
        """Every field that the schema names, in its order."""
        declared = [name for fields in self.keyword("properties") for name in as_object(fields)]
        return dict.fromkeys([*declared, *self.required])

    @cached_property
    def always(self) -> list[str]:
        """The fields that no input may go without, valid or not."""
        declared = self.names if self.type == "object" else ()
        return [name for name in declared if self.field(name).must_send]

    @cached_property
    def needed(self) -> dict[str, None]:
        """The fields that every valid input carries."""
        return dict.fromkeys(self.with_dependents([*self.required, *self.always]))

    @cached_property
    def dependents(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for table in (*self.keyword("dependentRequired"), *self.keyword("dependencies")):
            for name, needs in as_object(table).items():
                found.setdefault(name, []).extend(map(as_text, as_list(needs)))
        return found

    def with_dependents(self, names: list[str]) -> list[str]:
        closure = list(dict.fromkeys(names))
        seen = set(closure)
        for name in closure:
            fresh = [other for other in self.dependents.get(name, ()) if other not in seen]
            seen.update(fresh)
            closure.extend(fresh)
        return closure

    def field(self, name: str) -> Node:
        if name in self._fields:
            return self._fields[name]
        schemas = [schema for part in self.parts for schema in _field_schemas(part, name)]
        schemas = schemas or self.keyword("unevaluatedProperties")
        if name in self.names:
            return self._fields.setdefault(name, self.node.space.node(schemas, name))
        return self._inner(schemas)

    @cached_property
    def key(self) -> Node:
        """The names of undeclared fields."""
        return self.node.space.node([_STRING, *self.keyword("propertyNames")], "")

    @cached_property
    def key_patterns(self) -> list[str]:
        return [each for table in self.keyword("patternProperties") for each in as_object(table)]

    @cached_property
    def is_map(self) -> bool:
        """Whether the keys are the caller's to choose."""
        extra = any(as_object(schema) for schema in self.keyword("additionalProperties"))
        free = not self.names and self.node is not self.node.space.root
        return self.type == "object" and (extra or free or bool(self.key_patterns))


def _permits(node: Node, value: Json) -> bool:
    shape = node.shape_of(value)
    return shape.permits(value) if shape else not names_outside(Kind.TEXT, value)


def _types(parts: Parts) -> Iterator[tuple[str, list[Json] | None]]:
    """Each type that all of `parts` permit, with the `enum` members of that type if any."""
    declared = [types_of(part) for part in parts if "type" in part]
    permitted = [
        name for name in (declared or [list(TYPES)])[0] if all(name in d for d in declared)
    ]
    listed = [[part["const"]] for part in parts if "const" in part]
    listed += [as_list(part["enum"]) for part in parts if "enum" in part]
    if listed:
        others = [set(map(identity, values)) for values in listed[1:]]
        by_type: dict[str, list[Json]] = {}
        for value in listed[0]:
            if all(identity(value) in other for other in others):
                by_type.setdefault(type_name(value), []).append(value)
        yield from by_type.items()
        return
    implied = [_IMPLIED_TYPES[key] for part in parts for key in part if key in _IMPLIED_TYPES]
    if implied and not declared:
        permitted = implied
    for name in dict.fromkeys(permitted):
        if name != "integer" or "number" not in permitted:
            yield name, None


def _field_schemas(part: JsonObject, name: str) -> list[Json]:
    by_pattern = as_object(part.get("patternProperties")).items()
    found = [schema for pattern, schema in by_pattern if pattern_matches(pattern, name)]
    if name in as_object(part.get("properties")):
        found.insert(0, part["properties"][name])
    return found or ([part["additionalProperties"]] if "additionalProperties" in part else [])
