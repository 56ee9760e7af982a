"""Fields that tell a tool how long to take. They get small values, and explain a wait."""

from __future__ import annotations

from mcpeak.schema.ranges import Range
from mcpeak.values import JsonObject, JsonPath, as_list, as_object, as_text
from mcpeak.words import words_of

_WAITS = frozenset(("delay", "sleep", "wait", "pause"))
_MILLISECONDS = frozenset(("ms", "millis", "milliseconds"))
_SPANS = _WAITS | _MILLISECONDS | {"duration", "seconds", "secs", "sec", "timeout", "interval"}
_WAITING_TOOLS = _WAITS | set("waits sleeps delays pauses slow slowly running poll blocks".split())


def asks_to_wait(path: JsonPath, number: float) -> bool:
    return number >= 1 and not _SPANS.isdisjoint(words_of(str(path[-1:])))


def waits(tool: JsonObject, seconds: float = 0.002, *, slow: bool = False) -> JsonObject:
    """For each field that sets a wait, the valid value nearest to that time.

    In a tool that has proved `slow`, any span of time may be one.
    """
    about = words_of(f"{tool['name']} {as_text(tool.get('description'))}")
    telling = _SPANS if slow or not _WAITING_TOOLS.isdisjoint(about) else _WAITS
    found = {}
    for name, field in as_object(as_object(tool.get("inputSchema")).get("properties")).items():
        parts = [as_object(part) for part in (field, *as_list(as_object(field).get("anyOf")))]
        types = [each for part in parts for each in (part.get("type"), *as_list(part.get("type")))]
        words = words_of(name)
        if telling.isdisjoint(words) or not ("integer" in types or "number" in types):
            continue
        words += words_of(as_text(parts[0].get("description")))
        wanted = seconds if _MILLISECONDS.isdisjoint(words) else seconds * 1000
        found[name] = Range(parts, integer="number" not in types).nearest(wanted)
    return found


def paced(schema: JsonObject, longest: JsonObject) -> JsonObject:
    """`schema` without the inputs that ask for more than `longest`, or leave it to a default."""
    if not longest:
        return schema
    fields = dict(schema["properties"])
    for name, most in longest.items():
        fields[name] = {"type": "number", "maximum": most, "allOf": [fields[name]]}
    required = [*dict.fromkeys([*map(as_text, as_list(schema.get("required"))), *longest])]
    return {**schema, "properties": fields, "required": required}
