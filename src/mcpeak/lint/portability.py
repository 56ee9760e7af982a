"""Shapes and names that are legal in MCP, and that a well-known client refuses."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import get_args

from msgspec import Struct

from mcpeak.lint import rules
from mcpeak.lint.places import listed, pointer
from mcpeak.options.lint import ClientName
from mcpeak.report.findings import Finding, Rule
from mcpeak.schema.walk import subschemas
from mcpeak.values import JsonObject, as_list, as_object, as_text, compact, shorten

_ALL: tuple[ClientName, ...] = get_args(ClientName)
_TITLES = {"openai": "OpenAI", "anthropic": "Anthropic", "gemini": "Gemini", "cursor": "Cursor"}
_NAME_LENGTHS: dict[ClientName, int] = {"openai": 64, "anthropic": 64, "gemini": 64, "cursor": 60}
_PLAIN_NAME = re.compile(r"[\w-]+", re.ASCII)
_NAME_FORMS: dict[ClientName, re.Pattern[str]] = {
    "openai": _PLAIN_NAME,
    "anthropic": _PLAIN_NAME,
    "gemini": re.compile(r"[A-Za-z_][\w.:-]*", re.ASCII),
}
_ANTHROPIC_PARAMETER = re.compile(r"[\w.-]{1,64}", re.ASCII)
_OPENAI_TOOLS = 128


class Portability(Struct, frozen=True):
    """`prefix` is the name under which a host knows the server."""

    binding: tuple[ClientName, ...]
    prefix: str

    def of_list(self, tools: list[JsonObject]) -> Iterator[Finding]:
        if len(tools) > _OPENAI_TOOLS:
            fault = f"There are {len(tools):,} tools, over the limit of {_OPENAI_TOOLS}"
            yield self._refused(rules.TOOL_COUNT, ["openai"], fault, None)

    def of_tool(self, tool: JsonObject) -> Iterator[Finding]:
        yield from self._names(tool)
        yield from self._roots(tool)
        yield from self._shapes(tool["name"], as_object(tool.get("inputSchema")))

    def _refused(
        self, rule: Rule, clients: list[ClientName], fault: str, tool: str | None, found: str = ""
    ) -> Finding:
        binds = rule.severity == "low" and any(client in self.binding for client in clients)
        message = f"{fault} (refused by {', '.join(_TITLES[client] for client in clients)})."
        severity = "medium" if binds else rule.severity
        return rule.finding(message, tool=tool, evidence=found, severity=severity)

    def _names(self, tool: JsonObject) -> Iterator[Finding]:
        name = tool["name"]
        full = f"{self.prefix}_{name}" if self.prefix else name
        if clients := [client for client, most in _NAME_LENGTHS.items() if len(full) > most]:
            counted = " with the server's in front" * bool(self.prefix)
            fault = f"The name has {len(full):,} characters{counted}"
            yield self._refused(rules.NAME_LENGTH, clients, fault, name, shorten(full))
        if clients := [client for client, form in _NAME_FORMS.items() if not form.fullmatch(name)]:
            fault = "The name has an unportable character"
            yield self._refused(rules.NAME_CHARACTERS, clients, fault, name, shorten(name))
        parameters = as_object(as_object(tool.get("inputSchema")).get("properties"))
        if odd := [shorten(key) for key in parameters if not _ANTHROPIC_PARAMETER.fullmatch(key)]:
            fault = f"The parameter name {compact(odd[0])} is unportable"
            yield self._refused(rules.NAME_CHARACTERS, ["anthropic"], fault, name, listed(odd))

    def _roots(self, tool: JsonObject) -> Iterator[Finding]:
        name, schema, output = tool["name"], tool.get("inputSchema"), tool.get("outputSchema")
        if as_object(schema).get("type") != "object":
            fault = 'The inputSchema lacks "type": "object"'
            yield self._refused(rules.ROOT_TYPE, [*_ALL], fault, name, "/inputSchema/type")
        if output is not None and as_object(output).get("type") != "object":
            yield rules.ROOT_TYPE.finding(
                'The outputSchema lacks "type": "object", which clients before 2026-07-28 demand.',
                tool=name,
                evidence="/outputSchema/type",
            )
        if found := [key for key in ("anyOf", "oneOf", "allOf") if key in as_object(schema)]:
            fault = f"The inputSchema has {found[0]} at its root"
            at = pointer("inputSchema", (found[0],))
            yield self._refused(rules.ROOT_COMBINATOR, ["openai", "anthropic"], fault, name, at)
        dialect = as_text(as_object(output).get("$schema"))
        if dialect and "2020-12" not in dialect:
            message = "Clients that validate only 2020-12 refuse this outputSchema's dialect."
            yield rules.OUTPUT_DIALECT.finding(message, tool=name, evidence=shorten(dialect))

    def _shapes(self, name: str, schema: JsonObject) -> Iterator[Finding]:
        arrays, references, shapes = [], [], []
        for path, sub in subschemas(schema):
            kind = sub.get("type")
            if "items" not in sub and (kind == "array" or "array" in as_list(kind)):
                arrays.append(pointer("inputSchema", path))
            if as_text(sub.get("$ref")).startswith(("#/$defs/", "#/definitions/")):
                references.append(pointer("inputSchema", path))
            if "gemini" in self.binding and (shape := _gemini_fault(sub)):
                shapes.append(f"{shape} at {pointer('inputSchema', path)}")
        if arrays:
            fault = f'The array at {arrays[0]} has no "items"'
            clients: list[ClientName] = ["openai", "gemini"]
            yield self._refused(rules.ARRAY_ITEMS, clients, fault, name, listed(arrays))
        if references:
            message = "The inputSchema needs its $defs, which some clients drop."
            yield rules.REFERENCES.finding(message, tool=name, evidence=listed(references))
        if shapes:
            fault = f"There is {shapes[0]}"
            yield self._refused(rules.GEMINI_SHAPE, ["gemini"], fault, name, listed(shapes))


def _gemini_fault(schema: JsonObject) -> str:
    if type(schema.get("type")) is list:
        return "a list of types"
    if "const" in schema:
        return "a const"
    if any(type(value) is not str for value in as_list(schema.get("enum"))):
        return "an enum of non-strings"
    return ""
