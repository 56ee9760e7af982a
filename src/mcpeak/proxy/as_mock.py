"""Recorded traffic as the definition of a mock."""

from __future__ import annotations

from mcpeak.errors import FileError
from mcpeak.formats.catalog import Catalog, named, objects
from mcpeak.formats.mock import document_of, read_mock
from mcpeak.formats.mock_model import FORMAT_VERSION
from mcpeak.masking import MASK
from mcpeak.proxy.recorded import Recorded
from mcpeak.values import Json, JsonObject, as_object, compact, equal
from mcpeak.wire.messages import Reply

_SHOWN = ("name", "title", "description")


def definition_of(recorded: list[Recorded], catalog: Catalog) -> JsonObject:
    """Whatever a mock could not serve, such as a malformed result, is left out."""
    tools = [tool for tool in catalog.tools if _fits("tools", tool, [])]
    names = [tool["name"] for tool in tools]
    sections = {
        "responses": _responses(recorded),
        "resources": _resources(recorded),
        "prompts": _prompts(recorded),
    }
    head = {"name": catalog.name, "version": catalog.version, "instructions": catalog.instructions}
    body = {
        key: [entry for entry in entries if _fits(key, entry, names)]
        for key, entries in sections.items()
    }
    parts = {"mockVersion": FORMAT_VERSION, **head, "tools": tools, **body}
    return {key: part for key, part in parts.items() if part}


def _fits(section: str, entry: JsonObject, tools: list[str]) -> bool:
    try:
        read_mock(document_of({"mockVersion": FORMAT_VERSION, section: [entry]}), tools)
    except FileError:
        return False
    return True


def _only(value: Json, *keys: str) -> JsonObject:
    return {key: value[key] for key in keys if as_object(value).get(key) is not None}


def _responses(recorded: list[Recorded]) -> list[JsonObject]:
    from mcpeak.formats.suite.fingerprint import canonical

    calls: dict[bytes, tuple[JsonObject, list[JsonObject]]] = {}
    for each in _of(recorded, "tools/call"):
        call = {"tool": each.params["name"], "args": as_object(each.params.get("arguments"))}
        if MASK in compact(call["args"]):
            # No client will send the mask, so this answers any valid call.
            del call["args"]
        calls.setdefault(canonical(call), (call, []))[1].append(_answer(each.reply))
    return [
        call | (answers[0] if all(equal(answers[0], a) for a in answers) else {"sequence": answers})
        for call, answers in calls.values()
    ]


def _answer(reply: Reply) -> JsonObject:
    if reply.error is not None:
        return {"error": _only(reply.error, "code", "message", "data")}
    blocks = objects(reply.result.get("content"))
    plain = blocks == [{"type": "text", "text": reply.text}]
    answer: JsonObject = {"text": reply.text} if plain else {"content": blocks}
    if reply.structured is not None:
        answer["structured"] = reply.structured
    return answer | ({"isError": True} if reply.is_error else {})


def _of(recorded: list[Recorded], method: str) -> list[Recorded]:
    return [each for each in recorded if each.method == method]


def _listed(recorded: list[Recorded], kind: str, key: str) -> dict[str, JsonObject]:
    pages = (each.reply.result.get(kind) for each in _of(recorded, f"{kind}/list"))
    return {str(entry.get(key)): entry for page in pages for entry in named(page)}


def _resources(recorded: list[Recorded]) -> list[JsonObject]:
    listed, found = _listed(recorded, "resources", "uri"), {}
    for each in _of(recorded, "resources/read"):
        uri = each.params["uri"]
        for content in objects(each.reply.result.get("contents"))[:1]:
            about = {"uri": uri, "name": uri, **_only(listed.get(uri), *_SHOWN)}
            found[uri] = about | _only(content, "mimeType", "text", "blob")
    return list(found.values())


def _prompts(recorded: list[Recorded]) -> list[JsonObject]:
    listed, found = _listed(recorded, "prompts", "name"), {}
    for each in _of(recorded, "prompts/get"):
        name = each.params["name"]
        given = [{"name": key} for key in as_object(each.params.get("arguments"))]
        declared = named(listed.get(name, {}).get("arguments")) or given
        if turns := objects(each.reply.result.get("messages")):
            found[name] = {
                "name": name,
                **_only(listed.get(name), *_SHOWN),
                "arguments": [_only(argument, *_SHOWN, "required") for argument in declared],
                "messages": [_only(turn, "role", "content") for turn in turns],
            }
    return list(found.values())
