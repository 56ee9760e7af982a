"""A tool's cases, from its schemas alone. The same tool gives the same cases."""

from __future__ import annotations

import hashlib
import re
import unicodedata
from collections import Counter
from functools import lru_cache

from msgspec import Struct

from mcpeak.probing.pacing import waits
from mcpeak.probing.subject import input_schema
from mcpeak.schema.validation import SchemaError, Validator
from mcpeak.schema.variations import Case, invalid_cases, valid_cases
from mcpeak.values import Json, JsonObject, as_object, compact, format_path, parse_or_none

# The axis of a case that a model wrote.
PROPOSED = "proposed"

# For each axis: its part of a case's id, and of its name.
_VALID = {
    "success": ("success", "succeeds"),
    "optional": ("branch-with", "accepts {field}"),
    "branch": ("branch", "accepts {field} as {detail}"),
    "enum": ("branch-enum", "accepts {field} = {detail}"),
    "boolean": ("branch-{detail}", "accepts {field} = {detail}"),
    "bound-lower": ("bound-lower", "accepts {field} at its lower bound"),
    "bound-upper": ("bound-upper", "accepts {field} at its upper bound"),
}
_INVALID = {
    "missing": ("missing", "refuses a missing {field}"),
    "type": ("type", "refuses {field} of the wrong type"),
    "enum": ("enum", "refuses {field} outside its enum"),
    "range-lower": ("range-lower", "refuses {field} below its lower bound"),
    "range-upper": ("range-upper", "refuses {field} above its upper bound"),
    "undeclared": ("undeclared", "refuses an undeclared key in {field}"),
}


class Generated(Struct):
    """`case` is as it stands in a suite."""

    tool: str
    axis: str
    valid: bool
    case: JsonObject
    coercible: bool = False


class Ids:
    """Hands out ids that are unique within one suite."""

    def __init__(self) -> None:
        self._taken: Counter[str] = Counter()

    def take(self, stem: str) -> str:
        while True:
            self._taken[stem] += 1
            number = self._taken[stem]
            name = stem + f"-{number}" * (number > 1)
            if number == 1:
                return name
            if name not in self._taken:
                self._taken[name] = 1
                return name


def slug(name: str, kind: str) -> str:
    letters = "".join(
        c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c)
    )
    text = re.sub("[^a-z0-9]+", "-", letters.lower()).strip("-")[:80].rstrip("-")
    return text or f"{kind}-{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:8]}"


def cases_for(tool: JsonObject, stem: str, base: JsonObject | None) -> list[Generated]:
    """`base` holds values that are known to work. Raises SchemaError."""
    schema, ids = input_schema(tool), Ids()
    # A tool that waits as long as it is told would run into the timeout, through no fault.
    short = {name: wait for name, wait in waits(tool).items() if name not in (base or {})}
    base = short | (base or {}) or None
    brief = (case for case in valid_cases(schema, base) if not _varies_any(case, short))
    varied = [(True, case) for case in brief]
    varied += [(False, case) for case in invalid_cases(schema, base)]
    generated = []
    for valid, case in varied:
        suffix, name = _names(case, valid)
        written = suite_case(tool, ids.take(f"{stem}-{suffix}"), name, case.value, valid=valid)
        generated.append(Generated(tool["name"], case.axis, valid, written, case.coercible))
    return generated


def _varies_any(case: Case, fields: JsonObject) -> bool:
    return bool(case.path) and case.path[0] in fields


def suite_case(
    tool: JsonObject, case_id: str, name: str, value: Json, *, valid: bool
) -> JsonObject:
    return {
        "id": case_id,
        "name": f"{tool['name']} {name}",
        "operation": {"type": "callTool", "tool": tool["name"], "input": value},
        "assertions": _success_assertions(tool) if valid else [{"type": "rejected"}],
    }


def listed_case(tool: JsonObject, stem: str) -> Generated:
    """All that can be said of a tool whose schema yields no input."""
    case = {
        "id": f"{stem}-listed",
        "name": f"{tool['name']} is listed",
        "operation": {"type": "listTools"},
        "assertions": [{"type": "toolExists", "tool": tool["name"]}],
    }
    return Generated(tool["name"], "listed", True, case)


def needs_task(tool: JsonObject) -> bool:
    return as_object(tool.get("execution")).get("taskSupport") == "required"


def _names(case: Case, valid: bool) -> tuple[str, str]:
    other = (case.axis, f"refuses {{field}} that breaks its {case.axis} rule")
    suffix, name = (_VALID if valid else _INVALID).get(case.axis, other)
    path = case.path[:-1] if case.axis == "undeclared" else case.path
    steps = [slug(str(step), "field") for step in path]
    field = format_path(path, root="") or "the input"
    return (
        "-".join([suffix.format(detail=case.detail), *steps]),
        name.format(field=field, detail=case.detail),
    )


def _success_assertions(tool: JsonObject) -> list[JsonObject]:
    assertions: list[JsonObject] = [{"type": "isError", "expected": False}]
    schema = as_object(tool.get("outputSchema"))
    if schema and _is_usable(compact(schema)):
        assertions.append(
            {"type": "matchesJsonSchema", "in": "structuredContent", "schema": schema}
        )
    return assertions


@lru_cache(maxsize=16)
def _is_usable(schema: str) -> bool:
    try:
        Validator(parse_or_none(schema))
    except SchemaError:
        return False
    return True
