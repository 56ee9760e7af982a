"""The JSON Schema of a suite, for editors. `docs/schemas/suite.schema.json` is its output."""

from __future__ import annotations

from mcpeak.formats.suite import grammar
from mcpeak.formats.suite.grammar import Shape
from mcpeak.formats.suite.variables import NAME
from mcpeak.values import JsonObject


def _ref(kind: str) -> JsonObject:
    return {"$ref": f"#/$defs/{kind}"}


def _list(kind: str) -> JsonObject:
    return {"type": "array", "minItems": 1, "items": _ref(kind)}


def _object(shape: Shape) -> JsonObject:
    return {
        "type": "object",
        "properties": {name: _ref(kind) for name, kind in shape.fields.items()},
        "required": [name for name in shape.fields if name in shape.required],
        "additionalProperties": False,
    }


def _typed(shapes: dict[str, Shape]) -> JsonObject:
    branches = [
        {"if": {"properties": {"type": {"const": name}}}, "then": _object(shape)}
        for name, shape in shapes.items()
    ]
    head = {"type": "object", "properties": {"type": {"enum": list(shapes)}}, "required": ["type"]}
    return {**head, "allOf": branches}


def _named(schema: JsonObject) -> JsonObject:
    names = {"pattern": f"^{NAME}$"}
    return {"type": "object", "propertyNames": names, "additionalProperties": schema}


def _subset() -> JsonObject:
    keywords = Shape({name: kind for name, (kind, _) in grammar.SUBSET.items()}, frozenset())
    needs = {
        name: {"required": ["type"], "properties": {"type": {"enum": list(types)}}}
        for name, (_, types) in grammar.SUBSET.items()
        if types
    }
    return {**_object(keywords), "minProperties": 1, "dependencies": needs}


def suite_schema() -> JsonObject:
    kinds: JsonObject = {
        "any": {},
        "text": {"type": "string", "pattern": r"\S"},
        **{name: {"type": name} for name in ("boolean", "number", "integer")},
        **{kind: {"enum": list(names)} for kind, names in grammar.CHOICES.items()},
        "fault": {"enum": [*grammar.CHOICES["fault"], 502]},
        "version": {"const": 1},
        "count": {"type": "integer", "minimum": 0},
        "times": {"type": "integer", "minimum": 1, "maximum": grammar.MAX_AT_ONCE},
        "timeout": {"type": "integer", "minimum": 1, "maximum": grammar.MAX_TIMEOUT_MS},
        "input": {"type": "object"},
        "skip": {"anyOf": [_ref("boolean"), _ref("text")]},
        "texts": _list("text"),
        "values": _list("any"),
        "approval": _object(grammar.APPROVAL),
        "fingerprint": {"type": "string", "pattern": "^[0-9a-f]{64}$"},
        "approvedCases": {"type": "array", "items": _object(grammar.APPROVED_CASE)},
        "answers": _object(grammar.ANSWERS),
        "turns": {"anyOf": [_ref("input"), _list("input")]},
        "variables": _named({}),
        "captures": _named({"anyOf": [_ref("jsonPath"), _object(grammar.CAPTURE)]}),
        "cases": _list("case"),
        "case": _object(grammar.CASE),
        "operation": _typed(grammar.OPERATIONS),
        "operations": _list("operation"),
        "assertion": _typed(grammar.ASSERTIONS),
        "assertions": _list("assertion"),
        "subset": _subset(),
        "subsets": {"type": "object", "minProperties": 1, "additionalProperties": _ref("subset")},
        "subsetOrBoolean": {"anyOf": [_ref("boolean"), _ref("subset")]},
        "jsonSchema": {"type": ["object", "boolean"]},
        "jsonPath": {"type": "string", "pattern": r"^\$"},
        "jsonPaths": _list("jsonPath"),
        "pattern": _ref("text"),
    }
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "mcpeak suite",
        **_object(grammar.SUITE),
        "$defs": kinds,
    }
