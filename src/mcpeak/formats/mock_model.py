"""The shape of a mock definition. Both the loader and the published JSON Schema come from it."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType, field

from mcpeak.values import JsonObject

FORMAT_VERSION = 1

Name = Annotated[str, Meta(min_length=1)]
Uri = Annotated[str, Meta(pattern=r"^[A-Za-z][A-Za-z0-9+.-]*:[-\w.~:/?#\[\]@!$&'()*+,;=%]*$")]
Fault = Literal["hang", "crash", "junk", "brokenJson", "cut"]


class Closed(Struct, kw_only=True, rename="camel", forbid_unknown_fields=True, gc=False):
    pass


class RpcError(Closed, kw_only=True):
    """A JSON-RPC error."""

    code: int
    message: str
    data: Any = None


class Behavior(Closed, kw_only=True):
    """How an answer arrives, or fails to."""

    delay_ms: Annotated[float, Meta(ge=0, le=86_400_000)] = 0
    progress: Annotated[int, Meta(ge=0, le=10_000, description="Steps to report.")] = 0
    error: RpcError | None = None
    fault: Fault | None = None
    http_status: Annotated[int, Meta(ge=400, le=599)] | None = None


class Answer(Behavior, kw_only=True):
    """One answer of a tool."""

    result: Annotated[Any, Meta(description="Sent as compact JSON in one text block.")] = UNSET
    text: Annotated[str, Meta(description="Sent as it is in one text block.")] | UnsetType = UNSET
    structured: Annotated[Any, Meta(description="Sent as structuredContent.")] = UNSET
    content: Annotated[list[JsonObject], Meta(description="Content blocks.")] | UnsetType = UNSET
    is_error: bool = False


class Response(Answer, kw_only=True):
    """What a tool answers to `args`, or without them to any valid call."""

    tool: str
    args: Any = UNSET
    sequence: Annotated[list[Answer], Meta(min_length=1)] | UnsetType = UNSET


class Tool(Struct, rename="camel"):
    """A tool, listed exactly as it is written."""

    name: Name
    input_schema: JsonObject
    description: str = ""


class Entry(Behavior, kw_only=True):
    name: Name
    title: str = ""
    description: str = ""
    icons: list[JsonObject] = []
    meta: JsonObject = field(default_factory=dict, name="_meta")
    text: str | None = None


class Readable(Entry, kw_only=True):
    mime_type: str = ""
    annotations: JsonObject = {}
    blob: str | None = None


class Resource(Readable, kw_only=True):
    """A resource, with its `text` or its Base64 `blob`."""

    uri: Uri
    size: int = 0


class Template(Readable, kw_only=True):
    """Resources under one URI template. `{{name}}` in `text` stands for a variable."""

    uri_template: Name
    completions: dict[str, list[str]] = {}


class Argument(Closed, kw_only=True):
    """An argument of a prompt."""

    name: Name
    title: str = ""
    description: str = ""
    required: bool = False


class Message(Closed, kw_only=True):
    """A message of a prompt: text, or one content block."""

    role: Literal["user", "assistant"] = "user"
    content: str | JsonObject


class Prompt(Entry, kw_only=True):
    """A prompt. `{{name}}` in its `text` or `messages` stands for an argument."""

    arguments: list[Argument] = []
    messages: list[Message] = []
    completions: dict[str, list[str]] = {}


class MockFile(Closed, kw_only=True):
    """A stand-in MCP server."""

    mock_version: Literal[1]
    schema: str = field(default="", name="$schema")
    name: Name = "mcpeak-mock"
    version: Name = "1.0.0"
    instructions: str = ""
    revisions: list[str] = []
    page_size: Annotated[int, Meta(ge=1)] | None = None
    validation: Literal["full", "shallow", "none"] = "full"
    unknown_tool: Literal["error", "result"] = "error"
    unmatched: Literal["error", "example"] = "error"
    tools: list[Tool] = []
    responses: list[Response] = []
    resources: list[Resource] = []
    resource_templates: list[Template] = []
    prompts: list[Prompt] = []


def mock_schema() -> JsonObject:
    """The JSON Schema of a definition that has a `mockVersion`."""
    definitions = msgspec.json.schema(MockFile)["$defs"]
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **definitions.pop(MockFile.__name__),
        "title": "mcpeak mock definition",
        "$defs": definitions,
    }
