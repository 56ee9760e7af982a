"""Checking a call's arguments against its tool's input schema."""

from __future__ import annotations

from collections.abc import Callable

from mcpeak.schema.shallow import bounds_of, has_branches
from mcpeak.values import Json, JsonObject, as_list, as_object

# What is wrong with some arguments, or "".
Check = Callable[[JsonObject], str]

_TYPES = ("string", "number", "integer", "boolean", "object", "array", "null")


def input_check(schema: Json, validation: str) -> Check:
    """A schema that cannot be used refuses nothing."""
    if validation == "shallow":
        schema = _shallow(as_object(schema))
    if validation == "none" or not as_object(schema).keys() - {"type"}:
        return _accept
    from mcpeak.schema.validation import SchemaError, Validator

    try:
        validator = Validator(schema)
    except SchemaError:
        return _accept
    return lambda arguments: "; ".join(map(str, validator.violations(arguments)))


def _accept(arguments: JsonObject) -> str:
    return ""


def _shallow(schema: JsonObject) -> JsonObject:
    """The part of a schema that the TypeScript MCPeak's mock enforces."""
    if has_branches(schema):
        return {}
    required = {name for name in as_list(schema.get("required")) if type(name) is str}
    fields = {
        name: _field(as_object(held)) for name, held in as_object(schema.get("properties")).items()
    }
    kept = {"required": sorted(required), "properties": fields}
    return {keyword: held for keyword, held in kept.items() if held}


def _field(schema: JsonObject) -> JsonObject:
    if has_branches(schema):
        return {}
    kept = bounds_of(schema)
    if schema.get("type") in _TYPES:
        kept["type"] = schema["type"]
    choices = as_list(schema.get("enum"))
    if choices and not any(isinstance(choice, dict | list) for choice in choices):
        kept["enum"] = choices
    return kept
