"""Everything that can be wrong with a mock definition."""

from __future__ import annotations

import binascii
from collections.abc import Collection, Iterator

from mcpeak.errors import did_you_mean
from mcpeak.formats.documents import Problem
from mcpeak.formats.mock_model import mock_schema
from mcpeak.values import Json, JsonObject, JsonPath, as_list, as_object, as_text, compact
from mcpeak.wire.revisions import REVISIONS

_SHOWN = 1000
_BODIES = ("result", "text", "content")
_ANSWERING = (*_BODIES, "structured", "error", "fault", "httpStatus")
_IDENTIFIED_BY = {"resources": "uri", "resourceTemplates": "uriTemplate", "prompts": "name"}
_BLOCK_NEEDS = {
    "text": ("text",),
    "image": ("data", "mimeType"),
    "audio": ("data", "mimeType"),
    "resource_link": ("uri", "name"),
    "resource": (),
}


def shape_problems(value: JsonObject) -> list[Problem]:
    """Slow to import, so only for a definition that is known not to fit."""
    from mcpeak.schema.validation import Validator

    schema = mock_schema()
    problems = []
    for found in Validator(schema).violations(value, _SHOWN):
        hint = ""
        if found.keyword == "additionalProperties":
            hint = did_you_mean(str(found.path[-1]), _keys_at(schema, found.path[:-1]))
        elif found.keyword == "enum" and type(found.actual) is str:
            hint = did_you_mean(found.actual, filter(None, map(as_text, found.expected)))
        problems.append(
            Problem(found.path, f"{found.message[0].upper()}{found.message[1:]}.", hint)
        )
    return problems


def _keys_at(schema: JsonObject, path: JsonPath) -> list[str]:
    part = schema
    for step in path:
        part = part["items"] if isinstance(step, int) else part["properties"][step]
        part = next((form for form in part.get("anyOf", ()) if "$ref" in form), part)
        if "$ref" in part:
            part = schema["$defs"][part["$ref"].rpartition("/")[2]]
    return list(part["properties"])


def meaning_problems(value: JsonObject, other_tools: Collection[str]) -> Iterator[Problem]:
    """What a schema cannot say. It passes over whatever has the wrong shape."""
    names = (tool.get("name") for _, tool in _objects(value, "tools"))
    tools = {name for name in names if type(name) is str}.union(other_tools)
    hints: dict[str, str] = {}
    for at, response in _objects(value, "responses"):
        if type(name := response.get("tool")) is str and name not in tools:
            if name not in hints and len(hints) < 100:
                hints[name] = did_you_mean(name, tools)
            message = f"The tool {compact(name)} is not declared."
            yield Problem((*at, "tool"), message, hints.get(name, ""))
        if "sequence" not in response:
            yield from _answer_problems(at, response)
        elif response.keys() - {"tool", "args", "sequence"}:
            yield Problem(at, 'Only "tool" and "args" may stand beside "sequence".')
        for step_at, step in _objects(response, "sequence", at):
            yield from _answer_problems(step_at, step)
    for index, name in enumerate(as_list(value.get("revisions"))):
        if type(name) is str and name not in REVISIONS:
            yield Problem(("revisions", index), f"The revisions are {', '.join(REVISIONS)}.")
    for kind, key in _IDENTIFIED_BY.items():
        seen = set()
        for at, entry in _objects(value, kind):
            if key in entry and compact(entry[key]) in seen:
                yield Problem((*at, key), f"{compact(entry[key])} is declared twice.")
            seen.add(compact(entry.get(key)))
            yield from _exclusive(at, entry, ("text", "blob", "messages"))
            yield from _base64_problems(at, entry)
            for message_at, message in _objects(entry, "messages", at):
                if type(message.get("content")) is dict:
                    yield from _block_problems((*message_at, "content"), message["content"])


def _objects(owner: JsonObject, key: str, at: JsonPath = ()) -> Iterator[tuple[JsonPath, Json]]:
    for index, item in enumerate(as_list(owner.get(key))):
        if type(item) is dict:
            yield (*at, key, index), item


def _answer_problems(at: JsonPath, answer: JsonObject) -> Iterator[Problem]:
    if answer.keys().isdisjoint(_ANSWERING):
        yield Problem(at, "This has no answer.", 'Give it a "result".')
    if "text" in answer or "content" in answer:
        yield from _exclusive(at, answer, _BODIES)
        for block_at, block in _objects(answer, "content", at):
            yield from _block_problems(block_at, block)


def _exclusive(at: JsonPath, entry: JsonObject, keys: tuple[str, ...]) -> Iterator[Problem]:
    if len(given := [compact(key) for key in keys if key in entry]) > 1:
        yield Problem(at, f"Give only one of {' and '.join(given)}.")


def _block_problems(at: JsonPath, block: JsonObject) -> Iterator[Problem]:
    kind = block.get("type")
    if type(kind) is not str or kind not in _BLOCK_NEEDS:
        yield Problem((*at, "type"), f"The type must be one of {', '.join(_BLOCK_NEEDS)}.")
        return
    needs: tuple[str, ...] = _BLOCK_NEEDS[kind]
    if kind == "resource":
        at, block = (*at, "resource"), as_object(block.get("resource"))
        needs = ("uri", "blob" if "blob" in block else "text")
    for key in needs:
        if type(block.get(key)) is not str:
            yield Problem((*at, key), f'A block of type {kind} needs "{key}", as text.')
    yield from _base64_problems(at, block)


def _base64_problems(at: JsonPath, owner: JsonObject) -> Iterator[Problem]:
    for key in ("blob", "data"):
        try:
            binascii.a2b_base64(as_text(owner.get(key)), strict_mode=True)
        except ValueError:
            yield Problem((*at, key), "This must be Base64, on one line.")
