"""Recorded traffic as the cases of a suite. They assert outcomes and shapes, which last."""

from __future__ import annotations

from mcpeak.formats.suite.grammar import LISTINGS
from mcpeak.masking import MASK
from mcpeak.proxy.recorded import Recorded
from mcpeak.schema.editing import leaves
from mcpeak.values import Json, JsonObject, as_object, compact, parse_or_none, type_name
from mcpeak.wire.messages import LISTS, Reply

_LISTS = {LISTS[kind][0]: operation for operation, kind in LISTINGS.items() if kind != "tools"}
# Shorter values turn up in two places by chance.
_SHORTEST_HANDLE = 6
_MASKED = "a secret in it was masked; put a test value in its place"


def cases_of(recorded: list[Recorded], tools: list[JsonObject]) -> list[JsonObject]:
    cases: list[JsonObject] = []
    if exists := [{"type": "toolExists", "tool": tool["name"]} for tool in tools]:
        listing = {"type": "listTools"}
        cases.append({"id": "tools", "name": "tools", "operation": listing, "assertions": exists})
    handles = _Handles()
    for number, each in enumerate(recorded, 1):
        if (operation := _operation(each)) is None:
            continue
        name = f"{each.method} {each.params.get('name') or each.params.get('uri') or ''}".strip()
        case: JsonObject = {"id": f"step-{number}", "name": name, "operation": operation}
        case["assertions"] = _assertions(each)
        if each.answers:
            case["answers"] = each.answers
        if MASK in compact([operation, each.answers]):
            case["skip"] = _MASKED
        elif each.method == "tools/call":
            operation["input"] = handles.referring(operation["input"])
            handles.offer(case, each.reply)
        cases.append(case)
    return cases


def _operation(recorded: Recorded) -> JsonObject | None:
    params, given = recorded.params, as_object(recorded.params.get("arguments"))
    match recorded.method:
        case "tools/call":
            return {"type": "callTool", "tool": params["name"], "input": given}
        case "prompts/get":
            return {"type": "getPrompt", "prompt": params["name"], "input": given}
        case "resources/read":
            return {"type": "readResource", "uri": params["uri"]}
    first_page = recorded.method in _LISTS and "cursor" not in params
    return {"type": _LISTS[recorded.method]} if first_page and not recorded.reply.refused else None


def _assertions(recorded: Recorded) -> list[JsonObject]:
    reply = recorded.reply
    if reply.error is not None:
        # The code for a missing resource depends on the revision, which a run picks itself.
        by_code = recorded.method != "resources/read" and type(reply.code) is int
        return [{"type": "errorCode", "expected": reply.code} if by_code else {"type": "rejected"}]
    if recorded.method != "tools/call":
        return [{"type": "rejected", "expected": False}]
    assertions: list[JsonObject] = [{"type": "isError", "expected": reply.is_error}]
    place, value = _value_of(reply)
    if type(value) in (dict, list) and not reply.is_error:
        schema: JsonObject = {"type": type_name(value)}
        # Keys that are not plain words are data, such as ids.
        if keys := [key for key in as_object(value) if key.replace("_", "").isalpha()]:
            schema["required"] = keys
        assertions.append({"type": "matchesJsonSchema", "in": place, "schema": schema})
    return assertions


def _value_of(reply: Reply) -> tuple[str, Json]:
    if reply.structured is not None:
        return "structuredContent", reply.structured
    blocks = reply.result.get("content")
    return "body", parse_or_none(reply.text) if type(blocks) is list and len(blocks) == 1 else None


class _Handles:
    """A value that the server made up, and a later call sends back, differs in every run."""

    def __init__(self) -> None:
        self._sources: dict[str, tuple[JsonObject, JsonObject]] = {}
        self._sent: set[str] = set()
        self._names: dict[str, str] = {}

    def offer(self, case: JsonObject, reply: Reply) -> None:
        place, value = _value_of(reply)
        for path, text in leaves(value):
            if type(text) is not str:
                continue
            looks_made_up = len(text) >= _SHORTEST_HANDLE and not text.isalpha() and " " not in text
            if path and looks_made_up and text not in self._sent:
                query = "$" + "".join(f"[{compact(step)}]" for step in path)
                self._sources.setdefault(text, (case, {"path": query, "in": place}))

    def referring(self, value: Json) -> Json:
        if type(value) is dict:
            return {key: self.referring(item) for key, item in value.items()}
        if type(value) is list:
            return [self.referring(item) for item in value]
        if type(value) is not str:
            return value
        if value not in self._sources:
            self._sent.add(value)
            return value
        case, capture = self._sources[value]
        if value not in self._names:
            from hashlib import sha256

            # Named by the value, so that recordings can share a file.
            self._names[value] = f"value_{sha256(compact(value).encode()).hexdigest()[:8]}"
            case.setdefault("capture", {})[self._names[value]] = capture
        return f"${{{self._names[value]}}}"
