"""The digests in a baseline of the TypeScript MCPeak."""

from __future__ import annotations

import re
from hashlib import sha256

from mcpeak.formats.suite.fingerprint import as_javascript_sorts, object_of
from mcpeak.values import Json, JsonObject

FIELDS = ("title", "description", "inputSchema", "outputSchema", "annotations")
# What JavaScript counts as white space.
_SPACE = "[\t-\r \xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff]+"


def digests_of(tool: JsonObject) -> tuple[str, dict[str, str]]:
    """The tool's hash, and one for each field, which is empty for an absent one."""
    texts = {
        field: as_javascript_sorts(_collapsed(field, tool.get(field)))
        for field in ("name", *FIELDS)
    }
    fields = {field: sha256(texts[field]).hexdigest() if field in tool else "" for field in FIELDS}
    return sha256(object_of(texts)).hexdigest(), fields


def _collapsed(field: str, value: Json) -> Json:
    is_prose = field in ("title", "description") and type(value) is str
    return re.sub(_SPACE, " ", value).strip(" ") if is_prose else value
