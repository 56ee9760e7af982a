"""Matching a value against the suite format's own subset of JSON Schema."""

from __future__ import annotations

from collections.abc import Callable

from msgspec import UNSET

from mcpeak.formats.suite.validation import is_whole
from mcpeak.suite.violations import Violations
from mcpeak.values import Json, JsonObject, JsonPath, equal, type_name

# Each bound's code, wording, and the test that a value breaks it.
_BOUNDS: dict[str, tuple[str, str, Callable[[Json, Json], bool]]] = {
    "minItems": ("MIN_ITEMS", "at least {expected} items, found {size}", lambda v, n: len(v) < n),
    "minLength": (
        "MIN_LENGTH",
        "at least {expected} characters, found {size}: {found}",
        lambda v, n: len(v) < n,
    ),
    "maxLength": (
        "MAX_LENGTH",
        "at most {expected} characters, found {size}: {found}",
        lambda v, n: len(v) > n,
    ),
    "stringContains": (
        "STRING_CONTAINS",
        "it to contain {expected}, found {found}",
        lambda v, text: text not in v,
    ),
    "minimum": ("MINIMUM", "at least {expected}, found {found}", lambda v, n: v < n),
    "maximum": ("MAXIMUM", "at most {expected}, found {found}", lambda v, n: v > n),
}


def has_type(value: Json, name: str) -> bool:
    if name == "integer":
        return is_whole(value)
    return type_name(value) == name or (name == "number" and type(value) is int)


def match(schema: JsonObject, value: Json, at: JsonPath, found: Violations) -> None:
    """Validation has made sure that each keyword has its type beside it."""
    if "type" in schema and not has_type(value, schema["type"]):
        found.add("TYPE_MISMATCH", at, "expected {expected}, found {found}", schema["type"], value)
    elif "const" in schema and not equal(value, schema["const"]):
        found.add("CONST_MISMATCH", at, "expected {typed}, found {found}", schema["const"], value)
    elif "enum" in schema and not any(equal(value, option) for option in schema["enum"]):
        wording = "expected one of {expected}, found {found}"
        found.add("ENUM_MISMATCH", at, wording, schema["enum"], value)
    elif type(value) is dict:
        _match_object(schema, value, at, found)
    else:
        for keyword, (code, wording, breaks) in _BOUNDS.items():
            if keyword in schema and breaks(value, schema[keyword]):
                found.add(code, at, f"expected {wording}", schema[keyword], value)
        for index, item in enumerate(value) if "items" in schema else ():
            match(schema["items"], item, (*at, index), found)


def _match_object(schema: JsonObject, value: JsonObject, at: JsonPath, found: Violations) -> None:
    for key in schema.get("required", ()):
        if key not in value:
            found.missing(at, key, value)
    properties = schema.get("properties", {})
    for key, inner in properties.items():
        if key in value:
            match(inner, value[key], (*at, key), found)
    others = schema.get("additionalProperties", True)
    for key in sorted(value.keys() - properties.keys()) if others is not True else ():
        if others:
            match(others, value[key], (*at, key), found)
        else:
            wording = "expected no such field, found {found}"
            found.add("ADDITIONAL_PROPERTY", (*at, key), wording, UNSET, value[key])
