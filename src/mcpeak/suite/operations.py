"""Turning a case's operation into requests, and telling whether a reply is usable."""

from __future__ import annotations

from collections.abc import Mapping

from mcpeak.formats.suite.grammar import LISTINGS
from mcpeak.formats.suite.variables import fill_fields
from mcpeak.suite.results import Diagnostic
from mcpeak.values import Json, JsonObject, as_object
from mcpeak.wire.client import Client
from mcpeak.wire.messages import LISTS, Reply

_METHODS = {
    "callTool": "tools/call",
    "readResource": "resources/read",
    "getPrompt": "prompts/get",
    "complete": "completion/complete",
}
_PARAMS = {"tool": "name", "prompt": "name", "input": "arguments"}


class EndlessList(Exception):
    pass


def steps_of(operation: JsonObject, variables: Mapping[str, Json]) -> list[JsonObject]:
    """The single operations to send at once, with their variables filled in."""
    if operation["type"] != "concurrent":
        return [fill_fields(operation, variables) if variables else operation]
    return [
        fill_fields(step, {**variables, "index": index})
        for index in range(int(operation.get("times", 1)))
        for step in operation["operations"]
    ]


def request_of(step: JsonObject, meta: JsonObject) -> tuple[str, Json]:
    """The method and its params."""
    kind = step["type"]
    if kind == "request":
        method, params = step["method"], step.get("params")
    elif kind in LISTINGS:
        method, params = LISTS[LISTINGS[kind]][0], None
    else:
        method = _METHODS[kind]
        params = {_PARAMS.get(key, key): value for key, value in step.items() if key != "type"}
    if meta and (params is None or type(params) is dict):
        params = {**(params or {}), "_meta": meta | as_object((params or {}).get("_meta"))}
    return method, params


async def perform(client: Client, step: JsonObject, meta: JsonObject, seconds: float) -> Reply:
    """A list comes back as one reply that holds all its pages. Raises EndlessList."""
    if step["type"] not in LISTINGS:
        return await client.request(*request_of(step, meta), timeout=seconds)
    kind = LISTINGS[step["type"]]
    listing = await client.list(kind, timeout=seconds)
    if listing.endless:
        raise EndlessList
    last = listing.pages[-1]
    if type(last.result.get(kind)) is not list:
        return last
    return Reply({"result": last.result | {kind: listing.items}})


def flaw_of(reply: Reply, operation: str, takes_errors: bool) -> Diagnostic | None:
    """Why the assertions cannot be judged on this reply."""
    result = reply.message.get("result")
    hint = "Fix the server; `mcpeak conform` says more."
    if reply.message.get("error") is not None:
        if takes_errors:
            return None
        message = "The server answered with a JSON-RPC error."
        hint = "Correct the case or the server. To expect this, assert `rejected` or `errorCode`."
    elif type(result) is not dict:
        message = "The reply has no result object."
    elif operation == "request":
        return None
    elif result.get("resultType") == "input_required":
        message = "The server asks for input that the case does not give."
        hint = "Add `answers` to the case."
    elif operation in LISTINGS and type(result.get(LISTINGS[operation])) is not list:
        message = f'The result has no "{LISTINGS[operation]}" list.'
    elif type(result.get("isError", False)) is not bool:
        message = "The result's isError is not true or false."
    elif operation == "callTool" and type(result.get("content", [])) is not list:
        message = "The result's content is not a list."
    else:
        return None
    return Diagnostic("OPERATION_FAILED", message, hint)
