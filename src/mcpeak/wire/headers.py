"""The HTTP headers in which stateless revisions repeat parts of a request's body."""

from __future__ import annotations

import binascii
import re

from mcpeak.values import Json, JsonObject, as_object, compact
from mcpeak.wire.messages import META_VERSION

VERSION = "MCP-Protocol-Version"
SESSION = "Mcp-Session-Id"
METHOD = "Mcp-Method"
NAME = "Mcp-Name"
PARAM = "Mcp-Param-"

NAMED_BY = {"tools/call": "name", "prompts/get": "name", "resources/read": "uri"}
TOKEN = r"[-!#$%&'*+.^_`|~0-9A-Za-z]+"

# Header name to the path of the argument that it repeats.
ParamHeaders = dict[str, tuple[str, ...]]


def _is_wrapped(text: str) -> bool:
    return text.startswith("=?base64?") and text.endswith("?=")


def wrap_value(text: str) -> str:
    data = binascii.b2a_base64(text.encode(errors="replace"), newline=False)
    return f"=?base64?{data.decode()}?="


def encode_value(value: Json) -> str:
    text = value if isinstance(value, str) else compact(value)
    plain = text.isascii() and text.isprintable() and text == text.strip()
    return text if plain and not _is_wrapped(text) else wrap_value(text)


def decode_value(text: str) -> str:
    """Raises ValueError for a malformed Base64 form."""
    return binascii.a2b_base64(text[9:-2], strict_mode=True).decode() if _is_wrapped(text) else text


def param_headers(schema: Json, path: tuple[str, ...] = ()) -> ParamHeaders:
    """The usable `x-mcp-header` annotations of an input schema."""
    found: ParamHeaders = {}
    for key, child in as_object(as_object(schema).get("properties")).items():
        name = as_object(child).get("x-mcp-header")
        if isinstance(name, str) and re.fullmatch(TOKEN, name):
            found[PARAM + name] = (*path, key)
        found |= param_headers(child, (*path, key))
    return found


def argument_at(arguments: Json, path: tuple[str, ...]) -> Json:
    for key in path:
        arguments = as_object(arguments).get(key)
    return arguments


def mirrored(message: JsonObject, params: ParamHeaders | None = None) -> dict[str, str]:
    """The headers that a stateless request must carry."""
    method = message.get("method")
    if not isinstance(method, str):
        return {}
    body = as_object(message.get("params"))
    headers = {METHOD: encode_value(method)}
    if isinstance(version := as_object(body.get("_meta")).get(META_VERSION), str):
        headers[VERSION] = encode_value(version)
    if method in NAMED_BY and isinstance(name := body.get(NAMED_BY[method]), str):
        headers[NAME] = encode_value(name)
    for header, path in (params or {}).items():
        value = argument_at(body.get("arguments"), path)
        if isinstance(value, str | int | float):
            headers[header] = encode_value(value)
    return headers
