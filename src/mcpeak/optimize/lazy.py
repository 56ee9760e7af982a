"""The few tools that stand in for a whole catalogue."""

from __future__ import annotations

from collections import Counter

from mcpeak.formats.overlay import CALLERS, DESCRIBE, SEARCH, Effect, effect_of
from mcpeak.values import JsonObject, as_object
from mcpeak.words import split_words, stems

# A model searches only for what it has reason to expect, so it gets names or else topics.
_NAMED_UP_TO = 20
_TOPICS = 12
_LOCAL = {"readOnlyHint": True, "openWorldHint": False}
_TEXT = {"type": "string"}


def stand_ins(tools: list[JsonObject]) -> list[JsonObject]:
    if not tools:
        return []
    named = len(tools) <= _NAMED_UP_TO
    search = "Find tools by task" + ("" if named else f": {_topics(tools)}")
    listed = [
        _tool(SEARCH, search, _LOCAL, query=_TEXT),
        _tool(DESCRIBE, "Get a tool's schema before calling it", _LOCAL, name=_TEXT),
    ]
    for effect, name in CALLERS.items():
        if members := [tool for tool in tools if effect_of(tool) == effect]:
            names = ": " + ", ".join(tool["name"] for tool in members) if named else ""
            text, hints = f"Call a {effect} tool{names}", _hints(effect, members)
            listed.append(_tool(name, text, hints, name=_TEXT, arguments={"type": "object"}))
    return listed


def _tool(name: str, text: str, hints: JsonObject, /, **properties: JsonObject) -> JsonObject:
    schema = {"type": "object", "properties": properties, "required": list(properties)[:1]}
    return {"name": name, "description": text, "inputSchema": schema, "annotations": hints}


def _hints(effect: Effect, members: list[JsonObject]) -> JsonObject:
    """A caller promises only what all of its tools do."""
    hints = {"readOnlyHint": effect == "read-only"}
    shared = {"openWorldHint": False}
    if effect != "read-only":
        hints["destructiveHint"] = effect == "destructive"
        shared["idempotentHint"] = True
    declared = [as_object(tool.get("annotations")) for tool in members]
    if any(each.get("openWorldHint") is True for each in declared):
        hints["openWorldHint"] = True
    return hints | {k: on for k, on in shared.items() if all(d.get(k) is on for d in declared)}


def _topics(tools: list[JsonObject]) -> str:
    counts = Counter(word for tool in tools for word in split_words(tool["name"]) if stems(word))
    spellings: dict[str, str] = {}
    for word, _ in counts.most_common():
        spellings.setdefault(stems(word)[0], word)
    return ", ".join(list(spellings.values())[:_TOPICS])
