"""What a suite may hold, as tables. Validation and the editors' JSON Schema both read them."""

from __future__ import annotations

from typing import get_args

from msgspec import Struct

from mcpeak.options.record import Fault

MAX_TIMEOUT_MS = 2**31 - 1
MAX_AT_ONCE = 1000
JSON_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")
CHOICES = {
    "part": ("body", "structuredContent", "result", "error", "text"),
    "fault": get_args(Fault),
    "approvalStatus": ("passed", "serverDefect"),
    "jsonType": JSON_TYPES,
}


class Shape(Struct, frozen=True):
    """An object: the kind of each field, and the fields that must be there."""

    fields: dict[str, str]
    required: frozenset[str]


def _shape(text: str) -> Shape:
    """From `name:kind` words, where `name?` is optional."""
    pairs = [word.split(":") for word in text.split()]
    fields = {name.rstrip("?"): kind for name, kind in pairs}
    return Shape(fields, frozenset(name for name, _ in pairs if not name.endswith("?")))


def _typed(shapes: dict[str, str]) -> dict[str, Shape]:
    return {name: _shape(f"type:any {text}") for name, text in shapes.items()}


SUITE = _shape(
    "$schema?:text schemaVersion:version id:text name:text defaultTimeoutMs?:timeout "
    "approval?:approval variables?:variables answers?:answers cases:cases"
)
CASE = _shape(
    "id:text name:text timeoutMs?:timeout operation:operation assertions:assertions skip?:skip "
    "capture?:captures after?:texts answers?:answers cancelAfterMs?:timeout fault?:fault "
    "sandboxed?:boolean"
)
APPROVAL = _shape("fingerprint:fingerprint cases?:approvedCases")
APPROVED_CASE = _shape("id:text status:approvalStatus")
ANSWERS = _shape("sampling?:turns elicitation?:turns roots?:turns")
CAPTURE = _shape("path:jsonPath in?:part")

OPERATIONS = _typed(
    {
        "listTools": "",
        "callTool": "tool:text input:input",
        "listResources": "",
        "listResourceTemplates": "",
        "readResource": "uri:text",
        "listPrompts": "",
        "getPrompt": "prompt:text input?:input",
        "complete": "ref:input argument:input context?:input",
        "request": "method:text params?:any",
        "concurrent": "operations:operations times?:times",
    }
)
# The list that each of these operations reads.
LISTINGS = {
    "listTools": "tools",
    "listResources": "resources",
    "listResourceTemplates": "resourceTemplates",
    "listPrompts": "prompts",
}
ASSERTIONS = _typed(
    {
        "toolExists": "tool:text",
        "resourceExists": "uri:text",
        "promptExists": "prompt:text",
        "isError": "expected:boolean",
        "rejected": "expected?:boolean",
        "errorCode": "expected:integer",
        "replied": "",
        "bodyMatchesSchema": "schema:subset",
        "structuredContentMatchesSchema": "schema:subset",
        "matchesJsonSchema": "schema:jsonSchema in?:part",
        "jsonPath": "path:jsonPath equals?:any matches?:pattern count?:count in?:part",
        "textContains": "text:text",
        "textNotContains": "text:text",
        "textMatches": "pattern:pattern",
        "snapshot": "in?:part ignore?:jsonPaths",
        "maxSize": "bytes:count",
        "notified": "method:text params?:input min?:count max?:count withinMs?:timeout",
        "logContains": "file:text pattern:pattern withinMs?:timeout",
        "logLacks": "file:text pattern:pattern withinMs?:timeout",
        "cancelled": "quietMs?:timeout",
    }
)
# The operation that an assertion is for. The others fit any.
ONLY_FOR = {
    "toolExists": "listTools",
    "resourceExists": "listResources",
    "promptExists": "listPrompts",
    "isError": "callTool",
    "bodyMatchesSchema": "callTool",
    "structuredContentMatchesSchema": "callTool",
}
# A cancelled call has no reply, so only what happens beside one can be asserted.
WITHOUT_REPLY = ("cancelled", "notified", "logContains", "logLacks")

# The schema subset: each keyword's kind, and the `type` that must stand beside it.
SUBSET: dict[str, tuple[str, tuple[str, ...]]] = {
    "type": ("jsonType", ()),
    "const": ("any", ()),
    "enum": ("values", ()),
    "required": ("texts", ("object",)),
    "properties": ("subsets", ("object",)),
    "additionalProperties": ("subsetOrBoolean", ("object",)),
    "items": ("subset", ("array",)),
    "minItems": ("count", ("array",)),
    "minLength": ("count", ("string",)),
    "maxLength": ("count", ("string",)),
    "stringContains": ("text", ("string",)),
    "minimum": ("number", ("number", "integer")),
    "maximum": ("number", ("number", "integer")),
}
