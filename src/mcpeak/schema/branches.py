"""A schema's references and combinators, unfolded into a list of alternatives.

An alternative is a tuple of schemas that must all hold, read for their own keywords only. This
steers generation and decides nothing: `not` and `oneOf` are approximate, and the validator rules.
"""

from __future__ import annotations

from collections.abc import Iterator

from mcpeak.schema.ranges import is_number
from mcpeak.schema.walk import REFERENCES, resolve
from mcpeak.values import Json, JsonObject, as_list, as_object

Parts = tuple[JsonObject, ...]

TYPES = ("string", "integer", "number", "boolean", "array", "object", "null")
# What follows "min" and "max" in the keywords that bound a size.
SIZES = {"string": "Length", "array": "Items", "object": "Properties"}
_FULL_PRODUCT = 32
_MOST_ALTERNATIVES = 256
_OPPOSITES = {
    "minimum": ("exclusiveMaximum", 0, "number"),
    "maximum": ("exclusiveMinimum", 0, "number"),
    "exclusiveMinimum": ("maximum", 0, "number"),
    "exclusiveMaximum": ("minimum", 0, "number"),
    "minLength": ("maxLength", -1, "string"),
    "maxLength": ("minLength", 1, "string"),
    "minItems": ("maxItems", -1, "array"),
    "maxItems": ("minItems", 1, "array"),
    "minProperties": ("maxProperties", -1, "object"),
    "maxProperties": ("minProperties", 1, "object"),
}


def types_of(schema: JsonObject) -> list[str]:
    """The types that `type` permits, in its order; `number` brings `integer`."""
    declared = schema.get("type", list(TYPES))
    names = [declared] if isinstance(declared, str) else as_list(declared)
    return [*names, "integer"] if "number" in names else names


def items_of(schema: JsonObject) -> tuple[list[Json], Json]:
    """The schemas of an array's leading items, and that of the rest."""
    if isinstance(schema.get("items"), list):
        return schema["items"], schema.get("additionalItems")
    return as_list(schema.get("prefixItems")), schema.get("items")


def item_schemas(parts: Parts, index: int) -> list[Json]:
    found = (head[index] if index < len(head) else rest for head, rest in map(items_of, parts))
    return [schema for schema in found if schema is not None]


class Brancher:
    def __init__(self, root: Json) -> None:
        self._root = root
        # Each entry keeps its schema alive, because the key is that schema's identity.
        self._known: dict[int, tuple[Json, list[Parts]]] = {}

    def all_of(self, schemas: tuple[Json, ...]) -> list[Parts]:
        return _combine([self._alternatives(schema) for schema in schemas])

    def _alternatives(self, schema: Json) -> list[Parts]:
        if not isinstance(schema, dict):
            return [] if schema is False else [()]
        if id(schema) not in self._known:
            # A cycle that consumes no input adds no constraint.
            self._known[id(schema)] = schema, [()]
            self._known[id(schema)] = schema, _combine([[(schema,)], *self._choices(schema)])
        return self._known[id(schema)][1]

    def _any_of(self, schemas: list[Json]) -> list[Parts]:
        return [parts for schema in schemas for parts in self._alternatives(schema)]

    def _targets(self, schema: JsonObject) -> list[Json]:
        refs = [schema.get(keyword) for keyword in REFERENCES]
        return [resolve(self._root, ref) for ref in refs if isinstance(ref, str)]

    def _choices(self, schema: JsonObject) -> Iterator[list[Parts]]:
        for member in (*self._targets(schema), *as_list(schema.get("allOf"))):
            yield self._alternatives(member)
        for keyword in ("anyOf", "oneOf"):
            if keyword in schema:
                yield self._any_of(as_list(schema[keyword]))
        if "if" in schema:
            met = self.all_of((schema["if"], schema.get("then")))
            yield met + self.all_of(({"not": schema["if"]}, schema.get("else")))
        if "not" in schema:
            yield self._any_of(list(self._opposites(schema["not"], 8)))
        for keyword in ("dependentSchemas", "dependencies"):
            for name, needs in as_object(schema.get(keyword)).items():
                if not isinstance(needs, list):
                    absent = self._alternatives({"properties": {name: False}})
                    yield absent + self.all_of(({"required": [name]}, needs))

    def _opposites(self, schema: Json, depth: int) -> Iterator[Json]:
        """Schemas whose values tend to break `schema`, one for each way to break it."""
        if not isinstance(schema, dict) or not depth:
            yield schema is not True
            return
        for name in as_list(schema.get("required")):
            yield {"properties": {name: False}}
        for name, sub in as_object(schema.get("properties")).items():
            yield {"required": [name], "properties": {name: {"not": sub}}}
        for keyword, (opposite, shift, type_) in _OPPOSITES.items():
            if is_number(schema.get(keyword)):
                yield {"type": type_, opposite: schema[keyword] + shift}
        if "type" in schema:
            yield {"type": [name for name in TYPES if name not in types_of(schema)]}
        if "not" in schema:
            yield schema["not"]
        if "anyOf" in schema:
            yield {"allOf": [{"not": member} for member in as_list(schema["anyOf"])]}
        for member in (*self._targets(schema), *as_list(schema.get("allOf"))):
            yield from self._opposites(member, depth // 2)
        if schema.keys() - {"required", "properties", "type", "not", "anyOf", *_OPPOSITES}:
            yield True


def _combine(choices: list[list[Parts]]) -> list[Parts]:
    """One pick from each list: every combination while they are few, else each pick once."""
    fixed = tuple(part for options in choices if len(options) == 1 for part in options[0])
    combined = [fixed]
    for options in choices:
        if len(options) == 1:
            continue
        if len(combined) * len(options) <= _FULL_PRODUCT:
            combined = [left + right for left in combined for right in options]
        else:
            diagonal = [left + options[-1] for left in combined[-1:]]
            firsts = [left + options[0] for left in combined]
            combined = [*firsts, *(combined[0] + right for right in options[1:]), *diagonal]
        if len(combined) > _MOST_ALTERNATIVES:
            combined = combined[: _MOST_ALTERNATIVES - 1] + combined[-1:]
    return [tuple({id(part): part for part in parts}.values()) for parts in combined]
