"""Faults of one tool's definition that any client suffers from."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from mcpeak.lint import rules
from mcpeak.lint.places import listed, pointer
from mcpeak.report.findings import Finding
from mcpeak.schema.walk import subschemas
from mcpeak.values import JsonObject, as_list, as_object, as_text, compact, shorten
from mcpeak.words import words_of

_PLACEHOLDERS = {"todo", "tbd", "description", "no description", "tool", "none", "n a"}
_OLDER_DIALECTS = [f"http://json-schema.org/draft-0{number}/schema#" for number in (7, 4)]
# Each check may compile most of the schema, so their number must not grow with it.
_DEFAULTS_CHECKED = 200
# Beside or below these, a required name may be defined in another subschema.
_COMPOSING = {"allOf", "anyOf", "oneOf", "$ref", "if", "then", "else", "not", "patternProperties"}
_BRANCHES = _COMPOSING | {"dependentSchemas", "dependencies", "$defs", "definitions"}


def quality_findings(tool: JsonObject) -> Iterator[Finding]:
    name = tool["name"]
    description = as_text(tool.get("description")).strip()
    if not description:
        yield rules.MISSING_DESCRIPTION.finding("The tool has no description.", tool=name)
    elif len(description) < 20 + len(name) and _says_nothing(description, name):
        message = "The description says no more than the name."
        yield rules.MISSING_DESCRIPTION.finding(message, tool=name, evidence=description)
    for field in ("inputSchema", "outputSchema"):
        schema = as_object(tool.get(field))
        if schema and schema != {"type": "object"}:
            yield from _schema_findings(name, field, schema)


def _says_nothing(description: str, name: str) -> bool:
    return description == name or (
        description.isascii() and " ".join(words_of(description)) in _PLACEHOLDERS
    )


def _older_dialect(schema: JsonObject) -> str:
    from mcpeak.schema.validation import SchemaError, Validator

    for dialect in () if "$schema" in schema else _OLDER_DIALECTS:
        with contextlib.suppress(SchemaError):
            Validator(schema | {"$schema": dialect})
            return dialect
    return ""


def _schema_findings(name: str, field: str, schema: JsonObject) -> Iterator[Finding]:
    from mcpeak.schema.validation import SchemaError, Validator

    try:
        validator = Validator(schema)
    except SchemaError as error:
        finding = rules.INVALID_SCHEMA.finding(
            f"The {field} cannot be used.", tool=name, evidence=error.message
        )
        # Before 2025-11-25 no dialect was the default.
        if dialect := _older_dialect(schema):
            finding.message = f"The {field} is in an older dialect, and does not say so."
            finding.severity, finding.fix = "low", f'Add "$schema": "{dialect}".'
        yield finding
        return
    parts = list(subschemas(schema))
    defaults = [
        f"{pointer(field, path)}: {shorten(compact(sub['default']), 80)}"
        for path, sub in [part for part in parts if "default" in part[1]][:_DEFAULTS_CHECKED]
        if not validator.holds(sub, sub["default"])
    ]
    undefined = []
    for path, sub in parts:
        if "required" in sub and _COMPOSING.isdisjoint(sub) and _BRANCHES.isdisjoint(path[-2:]):
            known = as_object(sub.get("properties"))
            missing = [key for key in as_list(sub["required"]) if as_text(key) not in known]
            if missing:
                undefined.append(f"{pointer(field, path)}: {shorten(compact(missing), 120)}")
    if defaults:
        message = f"A default breaks its own schema: {defaults[0]}."
        yield rules.INVALID_DEFAULT.finding(message, tool=name, evidence=listed(defaults))
    if undefined:
        message = f"A required name has no property: {undefined[0]}."
        yield rules.UNDEFINED_REQUIRED.finding(message, tool=name, evidence=listed(undefined))
