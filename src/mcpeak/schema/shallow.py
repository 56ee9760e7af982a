"""The plain top-level fields of a schema: all that the TypeScript MCPeak reads of one."""

from __future__ import annotations

from mcpeak.values import JsonObject

_BRANCHING = frozenset(("anyOf", "oneOf", "allOf", "not", "$ref", "if"))
_LIMITS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
_SIZES = ("minLength", "maxLength", "minItems", "maxItems")


def has_branches(schema: JsonObject) -> bool:
    return type(schema.get("type")) is list or not _BRANCHING.isdisjoint(schema)


def bounds_of(schema: JsonObject) -> JsonObject:
    """Its limits on a number or a size. Malformed ones are left out, so these always compile."""
    limits = {key: schema[key] for key in _LIMITS if type(schema.get(key)) in (int, float)}
    return limits | {key: n for key in _SIZES if type(n := schema.get(key)) is int and n >= 0}
