"""JSON-RPC messages and MCP's names for things. No I/O; shared by the client and server ends."""

from __future__ import annotations

import msgspec
from msgspec import Struct

from mcpeak import limits
from mcpeak.errors import LimitExceeded
from mcpeak.values import (
    Json,
    JsonObject,
    as_list,
    as_object,
    as_text,
    compact,
    has_too_many_values,
    nests_too_deep,
)
from mcpeak.wire.exchange import Exchange

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
HEADER_MISMATCH = -32020
MISSING_CAPABILITY = -32021
UNSUPPORTED_VERSION = -32022
STATELESS_ERRORS = (HEADER_MISMATCH, MISSING_CAPABILITY, UNSUPPORTED_VERSION)

META_VERSION = "io.modelcontextprotocol/protocolVersion"
META_CAPABILITIES = "io.modelcontextprotocol/clientCapabilities"
META_CLIENT = "io.modelcontextprotocol/clientInfo"
META_SERVER = "io.modelcontextprotocol/serverInfo"
META_LOG_LEVEL = "io.modelcontextprotocol/logLevel"
META_SUBSCRIPTION = "io.modelcontextprotocol/subscriptionId"

PROGRESS = "notifications/progress"
RESOURCE_UPDATED = "notifications/resources/updated"
ACKNOWLEDGED = "notifications/subscriptions/acknowledged"
CHANGING_LISTS = ("tools", "prompts", "resources")
# A notification, and the key by which a subscription asks for it.
LIST_FILTERS = {f"notifications/{k}/list_changed": f"{k}ListChanged" for k in CHANGING_LISTS}

# The key of each list's result, with its method and the capability that declares it.
LISTS = {
    "tools": ("tools/list", "tools"),
    "resources": ("resources/list", "resources"),
    "resourceTemplates": ("resources/templates/list", "resources"),
    "prompts": ("prompts/list", "prompts"),
}
CACHEABLE = ("server/discover", "resources/read", *(method for method, _ in LISTS.values()))
LOG_LEVELS = ("debug", "info", "notice", "warning", "error", "critical", "alert", "emergency")

RequestId = str | int

_decode = msgspec.json.Decoder().decode


def request(request_id: Json, method: str, params: Json = None) -> JsonObject:
    if params is None:
        return {"jsonrpc": "2.0", "id": request_id, "method": method}
    return {"jsonrpc": "2.0", "id": request_id, "method": method, "params": params}


def notification(method: str, params: Json = None) -> JsonObject:
    if params is None:
        return {"jsonrpc": "2.0", "method": method}
    return {"jsonrpc": "2.0", "method": method, "params": params}


def success(request_id: Json, result: Json) -> JsonObject:
    return {"jsonrpc": "2.0", "id": request_id, "result": result}


def failure(request_id: Json, code: int, message: str, data: Json = None) -> JsonObject:
    error: JsonObject = {"code": code, "message": message}
    if data is not None:
        error["data"] = data
    return {"jsonrpc": "2.0", "id": request_id, "error": error}


def id_of(message: Json, key: str = "id") -> RequestId | None:
    request_id = message.get(key) if type(message) is dict else None
    return request_id if type(request_id) in (int, str) else None


def asked_id(message: Json) -> RequestId | None:
    """The id of a request."""
    return id_of(message) if type(message) is dict and "method" in message else None


def answered_id(message: Json) -> RequestId | None:
    """The id of a response."""
    return id_of(message) if type(message) is dict and "method" not in message else None


def cancelled_id(message: Json) -> RequestId | None:
    cancels = type(message) is dict and message.get("method") == "notifications/cancelled"
    return id_of(message.get("params"), "requestId") if cancels else None


def params_of(message: Json) -> JsonObject:
    return as_object(as_object(message).get("params"))


def meta_of(message: Json) -> JsonObject:
    return as_object(params_of(message).get("_meta"))


def parts_of(message: Json) -> list[Json]:
    """The members of a batch, or else the message alone."""
    return message if type(message) is list else [message]


def excerpt(raw: bytes) -> str:
    """The start of what a peer sent, as text for a message or evidence."""
    return raw[:2000].decode(errors="replace").strip()


def parse(raw: bytes, max_depth: int = limits.MESSAGE_DEPTH) -> tuple[Json, str | None]:
    """The value in `raw` and what is wrong with it: None, "not-utf8" or "not-json".

    A message that is broken but readable, by bad bytes or a NaN, comes back with its problem,
    so that its request gets an answer rather than a timeout.
    """
    problem, is_long = None, len(raw) > 2 * max_depth
    if is_long and has_too_many_values(raw):
        raise LimitExceeded(f"A message holds more than {limits.MESSAGE_VALUES:,} values.")
    try:
        try:
            value = _decode(raw)
        except (msgspec.DecodeError, UnicodeDecodeError):
            value, problem = _parse_leniently(raw)
        too_deep = is_long and nests_too_deep(raw, value, max_depth)
    except RecursionError:
        too_deep = True
    if too_deep:
        raise LimitExceeded(f"A message is nested more than {max_depth} levels deep.")
    return value, problem


def _parse_leniently(raw: bytes) -> tuple[Json, str | None]:
    import json

    text = raw.decode(errors="replace")
    problems = [] if text.encode() == raw else ["not-utf8"]
    if not text.lstrip().startswith(("{", "[", '"')):
        return None, next(iter(problems), "not-json")
    try:
        value = json.loads(text, parse_constant=lambda _: problems.append("not-json"))
    except ValueError:
        return None, next(iter(problems), "not-json")
    # An escaped lone surrogate is valid JSON, but nothing downstream could print it.
    printable = json.dumps(value, ensure_ascii=False).encode(errors="replace")
    return json.loads(printable), next(iter(problems), None)


class Frame(Struct, gc=False):
    """One thing that crossed the wire, as a tap sees it.

    `message` is None where `raw` is not JSON. `request` is the request of ours that a response
    answers, also when it comes late. Over HTTP, one more frame with an empty `raw` follows the
    end of each `exchange`.
    """

    sent: bool
    raw: bytes
    message: Json = None
    problem: str | None = None
    request: JsonObject | None = None
    exchange: Exchange | None = None


class Reply(Struct, gc=False):
    """A response, whatever its shape. The accessors never raise."""

    message: JsonObject
    size: int = 0
    exchange: Exchange | None = None

    @property
    def result(self) -> JsonObject:
        return as_object(self.message.get("result"))

    @property
    def error(self) -> JsonObject | None:
        error = self.message.get("error")
        if error is None or type(error) is dict:
            return error
        return {"message": error}

    @property
    def code(self) -> Json:
        return (self.error or {}).get("code")

    @property
    def is_error(self) -> bool:
        """Whether this is a tool's own error result."""
        return self.result.get("isError") is True

    @property
    def refused(self) -> bool:
        """Whether this is either form of refusal: a JSON-RPC error or an error result."""
        return self.message.get("error") is not None or self.is_error

    @property
    def structured(self) -> Json:
        return self.result.get("structuredContent")

    @property
    def needs_input(self) -> bool:
        return self.result.get("resultType") == "input_required"

    @property
    def text(self) -> str:
        """What a model would read: the error's message, or the result's text blocks."""
        if (error := self.error) is not None:
            return as_text(error.get("message")) or compact(error)
        blocks = map(as_object, as_list(self.result.get("content")))
        return "\n".join(as_text(block["text"]) for block in blocks if "text" in block)

    def describe(self) -> str:
        if self.error is not None:
            return f"JSON-RPC error {compact(self.code)}: {self.text}"
        return self.text or compact(self.message.get("result"))
