"""How a failed case is at odds with what the server declares. It changes no verdict."""

from __future__ import annotations

from collections.abc import Iterator

from mcpeak.formats.suite.grammar import JSON_TYPES
from mcpeak.schema.shallow import bounds_of, has_branches
from mcpeak.suite.results import SpecFinding
from mcpeak.suite.subset import has_type
from mcpeak.suite.verdicts import expects_refusal
from mcpeak.values import Json, JsonObject, JsonPath, as_list, as_object, equal, format_path

# Each code's meaning. The first five are blocking.
MEANINGS = {
    "TOOL_NOT_DECLARED": "the server does not list this tool",
    "REQUIRED_MISSING": "the tool requires this field",
    "UNDECLARED_FIELD": "the tool does not take this field",
    "TYPE_MISMATCH": "the tool declares another type",
    "ENUM_MISMATCH": "the tool does not list this value",
    "RANGE_MISMATCH": "this is outside the range that the tool declares",
    "SCHEMA_NOT_ANALYZABLE": "it was not compared with the tool's schema, which has branches",
    "REJECTION_WITHOUT_VIOLATION": "no top-level field breaks the tool's schema",
    "VACUOUS_MIN_LENGTH": "a minimum of 0 checks nothing",
    "VACUOUS_MIN_ITEMS": "a minimum of 0 checks nothing",
}
_BLOCKING = list(MEANINGS)[:5]
_INPUT = ("operation", "input")


def findings_for(case: JsonObject, tools: dict[str, JsonObject] | None) -> list[SpecFinding]:
    """`tools` is None where the server's list could not be read."""
    found: list[tuple[str, JsonPath]] = []
    if tools is not None and case["operation"]["type"] == "callTool":
        found += _against_tool(case, tools.get(case["operation"]["tool"]))
    for index, spec in enumerate(case["assertions"]):
        if spec["type"] in ("bodyMatchesSchema", "structuredContentMatchesSchema"):
            found += _vacuous(spec["schema"], ("assertions", index, "schema"))
    return [
        SpecFinding(
            code, "blocking" if code in _BLOCKING else "advisory", case["id"], format_path(at, "")
        )
        for code, at in found
    ]


def _against_tool(case: JsonObject, tool: JsonObject | None) -> list[tuple[str, JsonPath]]:
    if tool is None:
        return [("TOOL_NOT_DECLARED", ("operation", "tool"))]
    schema = as_object(tool.get("inputSchema"))
    if has_branches(schema):
        return [("SCHEMA_NOT_ANALYZABLE", _INPUT)]
    breaches = list(_breaches(schema, case["operation"]["input"]))
    if not expects_refusal(case["assertions"]):
        return breaches
    return [] if breaches else [("REJECTION_WITHOUT_VIOLATION", _INPUT)]


def _breaches(schema: JsonObject, given: JsonObject) -> Iterator[tuple[str, JsonPath]]:
    properties = as_object(schema.get("properties"))
    for name in as_list(schema.get("required")):
        if type(name) is str and name not in given:
            yield "REQUIRED_MISSING", (*_INPUT, name)
    for name, value in given.items():
        if name not in properties and schema.get("additionalProperties") is False:
            yield "UNDECLARED_FIELD", (*_INPUT, name)
        elif code := _breach(as_object(properties.get(name)), value):
            yield code, (*_INPUT, name)


def _breach(schema: JsonObject, value: Json) -> str | None:
    if has_branches(schema):
        return None
    if schema.get("type") in JSON_TYPES and not has_type(value, schema["type"]):
        return "TYPE_MISMATCH"
    if "enum" in schema and not any(equal(value, option) for option in as_list(schema["enum"])):
        return "ENUM_MISMATCH"
    if not (bounds := bounds_of(schema)):
        return None
    from mcpeak.schema.validation import Validator

    return None if Validator(bounds).is_valid(value) else "RANGE_MISMATCH"


def _vacuous(schema: JsonObject, at: JsonPath) -> Iterator[tuple[str, JsonPath]]:
    for keyword, code in (("minLength", "VACUOUS_MIN_LENGTH"), ("minItems", "VACUOUS_MIN_ITEMS")):
        if schema.get(keyword) == 0:
            yield code, (*at, keyword)
    for name, inner in schema.get("properties", {}).items():
        yield from _vacuous(inner, (*at, "properties", name))
    for keyword in ("items", "additionalProperties"):
        if type(schema.get(keyword)) is dict:
            yield from _vacuous(schema[keyword], (*at, keyword))
