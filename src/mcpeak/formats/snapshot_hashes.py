"""The digests in a baseline of the TypeScript MCPeak."""

from __future__ import annotations

import re
from hashlib import sha256

from mcpeak.formats.suite.fingerprint import canonical
from mcpeak.values import Json, JsonObject, encode

FIELDS = ("title", "description", "inputSchema", "outputSchema", "annotations")
# What JavaScript counts as white space.
_SPACE = "[\t-\r \xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff]+"


def digests_of(tool: JsonObject) -> tuple[str, dict[str, str]]:
    """The tool's hash, and one for each field, which is empty for an absent one."""
    texts = {field: _serialized(_collapsed(field, tool.get(field))) for field in ("name", *FIELDS)}
    fields = {field: sha256(texts[field]).hexdigest() if field in tool else "" for field in FIELDS}
    return sha256(_object(texts)).hexdigest(), fields


def _collapsed(field: str, value: Json) -> Json:
    is_prose = field in ("title", "description") and type(value) is str
    return re.sub(_SPACE, " ", value).strip(" ") if is_prose else value


def _serialized(value: Json) -> bytes:
    if type(value) is list:
        return b"[%b]" % b",".join(map(_serialized, value))
    if type(value) is dict:
        return _object({key: _serialized(value[key]) for key in sorted(value, key=_key_order)})
    return canonical(value)


def _object(members: dict[str, bytes]) -> bytes:
    return b"{%b}" % b",".join(encode(key) + b":" + text for key, text in members.items())


def _key_order(key: str) -> tuple[int, int, bytes]:
    """JavaScript puts keys that are array indices first."""
    if re.fullmatch(r"0|[1-9][0-9]{0,9}", key) and int(key) < 2**32 - 1:
        return 0, int(key), b""
    return 1, 0, key.encode("utf-16-be", "surrogatepass")
