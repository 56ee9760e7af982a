"""Asks a server what `mcpeak inspect` was told to, and shows the answer."""

from __future__ import annotations

import sys

from mcpeak.api.inspect import connect, describe
from mcpeak.cli import output
from mcpeak.cli.parser import Arguments
from mcpeak.errors import UsageError, did_you_mean
from mcpeak.formats.catalog import hint_words, load_catalog, named, objects
from mcpeak.formats.documents import parse_document
from mcpeak.formats.targets import masker_for
from mcpeak.options.settings import Settings
from mcpeak.report.ledger import Ledger
from mcpeak.report.terminal import inert
from mcpeak.values import (
    Json,
    JsonObject,
    as_list,
    as_object,
    as_text,
    compact,
    parse_or_none,
    pretty,
)
from mcpeak.wire.client import Client
from mcpeak.wire.messages import LISTS, Frame, Reply
from mcpeak.wire.target import Target

_LISTS_OF = {
    "tools": ["tools"],
    "resources": ["resources", "resourceTemplates"],
    "prompts": ["prompts"],
}


class Inspection:
    def __init__(self, target: Target, settings: Settings, arguments: Arguments) -> None:
        self._target, self._settings, self._arguments = target, settings, arguments
        self._masker = masker_for(target)
        self._style = output.style_for(sys.stdout)

    async def run(self) -> int:
        action = self._arguments.action
        if self._target.tools_file and action == "tools":
            self._show_lists({"tools": load_catalog(self._target.tools_file).tools})
            return 0
        given, pairs = self._given()
        tap = self._trace if self._arguments.trace else None
        ledger = Ledger(self._settings, self._masker)
        async with connect(self._target, self._settings, tap=tap, ledger=ledger) as client:
            if action == "info":
                self._show_info(describe(client))
                status = 0
            elif action in _LISTS_OF:
                status = await self._list(client, _LISTS_OF[action])
            else:
                status = self._show_reply(await self._ask(client, given, pairs))
        for finding in ledger.report("inspect").findings:
            if finding.severity in ("high", "medium"):
                output.warn(inert(f"warning: {finding.rule_id}: {finding.message}"))
        return status

    def _given(self) -> tuple[Json, dict[str, str]]:
        """The arguments as one JSON value, and those given as KEY=VALUE."""
        words, text = self._arguments.words[1:], self._arguments.input
        if words and text is None and words[0].lstrip()[:1] in ("{", "["):
            text, *words = words
        if loose := next((word for word in words if "=" not in word), None):
            hint = "A server's command goes after --."
            raise UsageError(f'"{loose}" is neither a JSON object nor KEY=VALUE.', hint=hint)
        value = None if text is None else parse_document("the arguments", text).value
        return value, dict(word.split("=", 1) for word in words)

    async def _ask(self, client: Client, given: Json, pairs: dict[str, str]) -> Reply:
        action, name = self._arguments.action, self._arguments.words[0]
        if action == "read":
            return await client.request("resources/read", {"uri": name})
        if action == "prompt":
            params = {"name": name, "arguments": as_object(given) | pairs}
            return await client.request("prompts/get", params)
        if action == "raw":
            params = as_object(given) | _typed(pairs, {}) if pairs else given
            return await client.request(name, params)
        tools = {tool["name"]: tool for tool in named((await client.list("tools")).items)}
        if name not in tools:
            output.warn(inert(f'warning: no tool "{name}" is listed. {did_you_mean(name, tools)}'))
        schema = as_object(as_object(tools.get(name)).get("inputSchema"))
        typed = _typed(pairs, as_object(schema.get("properties")))
        return await client.call_tool(
            name, as_object(given) | typed if pairs or not given else given
        )

    async def _list(self, client: Client, kinds: list[str]) -> int:
        lists, status = {}, 0
        for kind in kinds:
            listing = await client.list(kind)
            if listing.refusal and kind == kinds[0] and LISTS[kind][1] in client.capabilities:
                return self._show_reply(listing.refusal)
            if listing.endless:
                output.warn(f"warning: the pages of {kind} never end; these are the first ones.")
                status = 1
            lists[kind] = listing.items
        self._show_lists(lists)
        return status

    def _show_lists(self, lists: dict[str, list[Json]]) -> None:
        lists = self._masker.strings(lists)
        if self._arguments.json:
            output.write_json(lists)
            return
        kind = next(iter(lists))
        columns, row = _TABLES[kind]
        rows = [row(item) for items in lists.values() for item in objects(items)]
        output.write_lines(self._style.table(columns, rows) if rows else [f"No {kind}."])

    def _show_info(self, info: JsonObject) -> None:
        info = self._masker.strings(info)
        if self._arguments.json:
            output.write_json(info)
            return
        server = info["serverInfo"]
        rows = [
            ("name", as_text(server.get("name"))),
            ("version", as_text(server.get("version"))),
            ("revision", info["protocolVersion"]),
            ("transport", info["transport"]),
            ("offers", ", ".join(info["capabilities"])),
            ("says", info["instructions"]),
        ]
        output.write_lines(self._style.fields(rows, indent=0))

    def _show_reply(self, reply: Reply) -> int:
        message = self._masker.message(reply.message)
        masked = Reply(message)
        if self._arguments.json:
            output.write_json({"error": masked.error} if masked.error else message.get("result"))
        elif masked.error is not None:
            output.warn(inert(masked.describe()))
        else:
            parts = [] if self._arguments.action == "raw" else _readable(masked.result)
            parts = parts or [pretty(message.get("result")).decode().rstrip()]
            if reply.is_error:
                output.warn("The tool reported an error:")
            output.write_lines([inert(part) for part in parts])
        return int(reply.refused or reply.needs_input)

    def _trace(self, frame: Frame) -> None:
        if frame.raw:
            text = (
                self._masker.text(frame.raw.decode(errors="replace"))
                if frame.message is None
                else compact(self._masker.message(frame.message))
            )
            output.warn(inert(f"{'->' if frame.sent else '<-'} {text}"))
        elif frame.exchange and frame.exchange.status >= 300:
            output.warn(f"<- HTTP {frame.exchange.status}")


def _typed(pairs: dict[str, str], properties: JsonObject) -> JsonObject:
    """A value is JSON where it can be, unless the schema wants text."""
    typed = {}
    for key, text in pairs.items():
        schema = as_object(properties.get(key))
        kinds = [
            as_object(branch).get("type") for branch in [schema, *as_list(schema.get("anyOf"))]
        ]
        is_text = any(kind == "string" or "string" in as_list(kind) for kind in kinds)
        value = parse_or_none(text)
        typed[key] = text if is_text or (value is None and text != "null") else value
    return typed


def _readable(result: JsonObject) -> list[str]:
    parts = [_block(block) for block in objects(result.get("content") or result.get("contents"))]
    parts += [
        f"{message.get('role')}: {_block(as_object(message.get('content')))}"
        for message in objects(result.get("messages"))
    ]
    if not parts and "structuredContent" in result:
        parts.append(pretty(result["structuredContent"]).decode().rstrip())
    return parts


def _block(block: JsonObject) -> str:
    inner = as_object(block.get("resource")) or block
    if isinstance(text := inner.get("text"), str):
        return text
    data = as_text(inner.get("data") or inner.get("blob"))
    size = f"{len(data.rstrip('=')) * 3 // 4:,} bytes" if data else None
    facts = [block.get("type", "blob"), inner.get("mimeType"), inner.get("uri"), size]
    return f"[{', '.join(str(fact) for fact in facts if fact)}]"


def _tool_row(tool: JsonObject) -> list[Json]:
    schema = as_object(tool.get("inputSchema"))
    required = as_list(schema.get("required"))
    names = [name + "?" * (name not in required) for name in as_object(schema.get("properties"))]
    return [
        tool.get("name"),
        ", ".join(names),
        ", ".join(hint_words(tool)),
        tool.get("description"),
    ]


def _resource_row(resource: JsonObject) -> list[Json]:
    uri = resource.get("uri") or resource.get("uriTemplate")
    return [uri, resource.get("name"), resource.get("mimeType"), resource.get("description")]


def _prompt_row(prompt: JsonObject) -> list[Json]:
    names = [
        f"{argument.get('name')}{'?' * (not argument.get('required'))}"
        for argument in objects(prompt.get("arguments"))
    ]
    return [prompt.get("name"), ", ".join(names), prompt.get("description")]


_TABLES = {
    "tools": (["tool", "arguments", "hints", "description"], _tool_row),
    "resources": (["uri", "name", "type", "description"], _resource_row),
    "prompts": (["prompt", "arguments", "description"], _prompt_row),
}
