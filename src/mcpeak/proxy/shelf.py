"""What a lazy overlay's tools do: search, describe, and call within one kind of effect."""

from __future__ import annotations

from functools import cached_property

from mcpeak.errors import did_you_mean
from mcpeak.formats.overlay import CALLERS, DESCRIBE, SEARCH, effect_of
from mcpeak.proxy.search import Index
from mcpeak.values import Json, JsonObject, as_object, as_text, compact
from mcpeak.wire.serving.service import quoted

_SUMMARY_LENGTH = 200
_NAMES_SHOWN = 300


class Declined(Exception):
    """Its text goes to the model, as a tool's error."""


class Shelf:
    def __init__(self, tools: list[JsonObject]) -> None:
        self._tools = {tool["name"]: tool for tool in tools}

    @cached_property
    def _index(self) -> Index:
        return Index(list(self._tools.values()))

    def use(self, name: str, arguments: JsonObject) -> str | JsonObject:
        """The answer's text, or else the name and arguments to call the server with."""
        if name == SEARCH:
            return self._search(arguments.get("query"))
        tool = self._find(arguments.get("name"))
        caller = CALLERS[effect_of(tool)]
        if name == DESCRIBE:
            shown = {key: held for key, held in tool.items() if key not in ("_meta", "icons")}
            return compact(shown | {"callWith": caller})
        if name != caller:
            raise Declined(f"{quoted(tool['name'])} is a {effect_of(tool)} tool: use {caller}.")
        if type(inner := arguments.get("arguments", {})) is not dict:
            raise Declined('"arguments" must be an object.')
        return {"name": tool["name"], "arguments": inner}

    def _find(self, name: Json) -> JsonObject:
        if type(name) is not str:
            raise Declined('"name" must be the name of a tool.')
        if name not in self._tools:
            hint = did_you_mean(name, self._tools) or f"Find one with {SEARCH}."
            raise Declined(f"There is no tool {quoted(name)}. {hint}")
        return self._tools[name]

    def _search(self, query: Json) -> str:
        if type(query) is not str:
            raise Declined('"query" must be text.')
        if found := self._index.search(query):
            return compact([_summary(self._tools[name]) for name in found])
        more = " and more" * (len(self._tools) > _NAMES_SHOWN)
        return (
            f"Nothing matches. The tools are {', '.join(list(self._tools)[:_NAMES_SHOWN])}{more}."
        )


def _summary(tool: JsonObject) -> JsonObject:
    hints = as_object(tool.get("annotations"))
    return {
        "name": tool["name"],
        "description": " ".join(as_text(tool.get("description")).split())[:_SUMMARY_LENGTH],
        **({"annotations": hints} if hints else {}),
        "callWith": CALLERS[effect_of(tool)],
    }
