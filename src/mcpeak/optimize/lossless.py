"""Removing from a schema what neither constrains a value nor tells a reader anything."""

from __future__ import annotations

from urllib.parse import unquote

from mcpeak.formats.overlay import Change
from mcpeak.optimize.meaning import DEFINITIONS, Meaning
from mcpeak.schema.walk import pointer_token, rewrite
from mcpeak.values import Json, JsonObject, JsonPath, format_path
from mcpeak.words import split_words

SCHEMAS = ("inputSchema", "outputSchema")
# What generators add to a function's name to make the title of its schema.
_ROOT_SUFFIXES = ("", "arguments", "args", "input", "output", "params", "request", "result")


def shrink(schema: JsonObject, tool: str, field: str) -> tuple[JsonObject, list[Change]]:
    meaning = Meaning(schema)
    changes: list[Change] = []
    schema = _without_unused(schema, meaning, field, changes)

    def reason(path: JsonPath, keyword: str, value: Json) -> str:
        if keyword == "$schema" and not meaning.needs_dialect:
            return "dialect"
        if keyword == "$comment" or (keyword == "$id" and meaning.targets is not None):
            return "comment"
        if keyword == "title" and type(value) is str and _repeats_name(value, path, tool):
            return "repeated-name"
        # Some providers refuse an object without `properties`.
        return "default-value" * (keyword != "properties" and meaning.is_idle(keyword, value))

    def prune(path: JsonPath, part: JsonObject) -> Json:
        for keyword, value in list(part.items()):
            if rule := reason(path, keyword, value):
                changes.append(Change([rule], format_path((*path, keyword), field), value))
                del part[keyword]
        return part

    return rewrite(schema, prune), changes


def _repeats_name(title: str, path: JsonPath, tool: str) -> bool:
    letters = "".join(split_words(title))
    if not path:
        return any(letters == "".join(split_words(tool)) + suffix for suffix in _ROOT_SUFFIXES)
    return bool(letters) and letters == "".join(split_words(str(path[-1])))


def _without_unused(
    schema: JsonObject, meaning: Meaning, field: str, changes: list[Change]
) -> JsonObject:
    if meaning.targets is None:
        return schema
    used = {tuple(unquote(reference).split("/")[1:3]) for reference in meaning.targets}
    kept = dict(schema)
    for keyword in DEFINITIONS:
        if type(held := schema.get(keyword)) is not dict or (keyword,) in used:
            continue
        kept[keyword] = {}
        for name, definition in held.items():
            if (keyword, pointer_token(name)) in used:
                kept[keyword][name] = definition
            else:
                changes.append(Change(["unused-definition"], format_path((keyword, name), field)))
        if not kept[keyword]:
            del kept[keyword]
    return kept
