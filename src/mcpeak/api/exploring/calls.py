"""One use of an item: its request, its outcome, and the case or mock response that it makes."""

from __future__ import annotations

import asyncio
import time
from typing import Literal

from msgspec import Struct

from mcpeak.api.exploring import forms
from mcpeak.api.exploring.display import Block, Display, Trouble
from mcpeak.api.exploring.items import Item
from mcpeak.errors import UsageError
from mcpeak.formats.catalog import objects
from mcpeak.generate.cases import slug
from mcpeak.schema.ranges import is_number
from mcpeak.suite.parts import part_of
from mcpeak.values import Json, JsonObject, as_text, compact, encode
from mcpeak.wire.messages import Reply

Status = Literal["running", "answered", "refused", "cancelled", "failed"]


class CallSummary(Struct, omit_defaults=True):
    """`progress` is the fraction done, and `saying` what the server said of it."""

    number: int
    key: str
    input: str
    status: Status
    milliseconds: float = 0
    progress: float | None = None
    saying: str = ""


class Outcome(Struct):
    summary: CallSummary
    blocks: list[Block]
    raw: str
    size: int
    trouble: Trouble | None


class Call:
    task: asyncio.Task[None]

    def __init__(self, number: int, item: Item, values: JsonObject, display: Display) -> None:
        self.item, self.values, self._display = item, values, display
        shown = display.line(compact(display.masker.value(values)))
        self.summary = CallSummary(number, item.key, shown, "running")
        self.reply: Reply | None = None
        self.trouble: Trouble | None = None
        self.answers: dict[str, list[JsonObject]] = {}
        self._start = time.perf_counter()
        if item.kind == "request" and not as_text(values.get("method")).strip():
            raise UsageError("Name a method, such as tools/list.")

    @property
    def uri(self) -> str:
        item = self.item
        return forms.template_uri(item.name, self.values) if item.kind == "template" else item.name

    def request(self) -> tuple[str, Json]:
        """The method and params of anything but a tool call."""
        if self.item.kind == "request":
            return self.values["method"].strip(), self.values.get("params")
        if self.item.kind == "prompt":
            return "prompts/get", {"name": self.item.name, "arguments": self.values}
        return "resources/read", {"uri": self.uri}

    def advance(self, params: JsonObject) -> None:
        """Takes a progress notification."""
        done, total = params.get("progress", 0), params.get("total", 0)
        if is_number(done) and is_number(total) and 0 <= done <= total > 0:
            self.summary.progress = done / total
        self.summary.saying = self._display.line(as_text(params.get("message")))

    def end(self, status: Status) -> None:
        self.summary.status = status
        self.summary.milliseconds = round((time.perf_counter() - self._start) * 1000, 1)

    def outcome(self) -> Outcome:
        display, reply = self._display, self.reply
        if reply is None:
            return Outcome(self.summary, [], "", 0, self.trouble)
        raw = display.json(display.masker.message(reply.message))
        return Outcome(self.summary, display.blocks(reply), raw, reply.size, None)

    def _replied(self) -> Reply:
        if self.reply is None:
            raise UsageError("Only a call that got a reply can be saved.")
        return self.reply

    def as_case(self, *, exact: bool) -> JsonObject:
        """It expects the same kind of reply, or with `exact` the same content too."""
        reply, operation = self._replied(), self._operation()
        assertions: list[JsonObject] = []
        if reply.error is not None:
            has_code = type(reply.code) is int
            by_code = {"type": "errorCode", "expected": reply.code}
            assertions.append(by_code if has_code else {"type": "rejected", "expected": True})
        elif self.item.kind == "tool":
            assertions.append({"type": "isError", "expected": reply.is_error})
        else:
            assertions.append({"type": "rejected", "expected": False})
        if exact:
            part = "text" if reply.structured is None else "structuredContent"
            value = part_of(reply, operation["type"], part)
            assertions.append({"type": "jsonPath", "in": part, "path": "$", "equals": value})
        name = operation.get("method") or self.item.name
        case = {
            "id": slug(name, self.item.kind),
            "name": f"{name} {'refuses' if reply.refused else 'answers'}",
            "operation": operation,
            "assertions": assertions,
        }
        return case | ({"answers": self.answers} if self.answers else {})

    def _operation(self) -> JsonObject:
        kind, name = self.item.kind, self.item.name
        if kind == "tool":
            return {"type": "callTool", "tool": name, "input": self.values}
        if kind == "prompt":
            return {"type": "getPrompt", "prompt": name, "input": self.values}
        if kind == "request":
            method, params = self.request()
            given = {} if params is None else {"params": params}
            return {"type": "request", "method": method, **given}
        return {"type": "readResource", "uri": self.uri}

    def as_response(self) -> JsonObject:
        reply = self._replied()
        if self.item.kind != "tool":
            raise UsageError("Only a tool's reply can be a mock response.")
        response: JsonObject = {"tool": self.item.name, "args": self.values}
        if (error := reply.error) is not None:
            return response | {"error": {k: error[k] for k in ("code", "message") if k in error}}
        content = objects(reply.result.get("content"))
        is_plain = [block.keys() for block in content] == [{"type", "text"}]
        response |= {"text": content[0]["text"]} if is_plain else {"content": content}
        if reply.structured is not None:
            response["structured"] = reply.structured
        return response | ({"isError": True} if reply.is_error else {})


def save_case(call: Call, path: str, display: Display, *, exact: bool) -> str:
    """Returns a sentence for the user."""
    from mcpeak.formats.suite.writing import append_cases

    case, warning = _without_secrets(call.as_case(exact=exact), display)
    if not (added := append_cases(path, [case])):
        return f"{path} already has this case."
    return f'Saved the case "{added[0]["id"]}" in {path}.{warning}'


def save_response(call: Call, path: str, display: Display) -> str:
    from mcpeak.formats.mock_editing import append_responses

    response, warning = _without_secrets(call.as_response(), display)
    append_responses(path, [response], tools=[display.masker.strings(call.item.definition)])
    return f"Saved the response in {path}.{warning}"


def _without_secrets(value: JsonObject, display: Display) -> tuple[JsonObject, str]:
    masked = display.masker.value(value)
    changed = encode(masked) != encode(value)
    return masked, " A secret in it was masked, so edit it before use." * changed
