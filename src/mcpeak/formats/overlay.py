"""The overlay: tool definitions that the proxy lists in place of a server's own."""

from __future__ import annotations

from typing import Literal

import msgspec
from msgspec import Struct

from mcpeak.errors import FileError
from mcpeak.formats.documents import load_document
from mcpeak.formats.files import PathLike
from mcpeak.formats.stored import read_stored
from mcpeak.formats.suite.fingerprint import fingerprint
from mcpeak.values import Json, JsonObject, as_object, convert

# What a model or a host's approval depends on. The rest may differ from revision to revision.
PINNED = ("title", "description", "inputSchema", "outputSchema", "annotations")

Level = Literal["lossless", "lean", "lazy"]
Effect = Literal["read-only", "writing", "destructive"]

SEARCH, DESCRIBE = "search_tools", "describe_tool"
CALLERS: dict[Effect, str] = {
    "read-only": "call_read_tool",
    "writing": "call_write_tool",
    "destructive": "call_destructive_tool",
}
_REMAKE = "Write it again with mcpeak optimize."


class Change(Struct, omit_defaults=True):
    """`path` leads from the tool to what changed. Without `after`, that was removed."""

    rules: list[str]
    path: str
    before: Json = None
    after: Json = None


class ToolDiff(Struct, omit_defaults=True):
    """`before` and `after` are tokens. `kept` says why a cut was not made."""

    name: str
    before: int
    after: int
    changes: list[Change]
    kept: str = ""


class Tokens(Struct):
    before: int
    after: int
    encoding: str
    estimated: bool

    @property
    def saving(self) -> float:
        return 1 - self.after / self.before if self.before else 0.0


class Accuracy(Struct):
    cases: int
    before: float
    after: float


class Source(Struct):
    """`tools` has the digests of each tool's `PINNED` fields, by name."""

    name: str
    version: str
    tools: dict[str, dict[str, str] | None]


class Overlay(Struct, kw_only=True, rename="camel", omit_defaults=True):
    """`deferred` holds the tools that a lazy overlay's `tools` stand in for.

    One of the TypeScript MCPeak has `instructions`, and neither digests nor `tokens`.
    """

    overlay_version: Literal[1]
    level: Level
    tokens: Tokens | None = None
    accuracy: Accuracy | None = None
    tools: list[JsonObject]
    deferred: list[JsonObject] = []
    instructions: str = ""
    source: Source
    diff: list[ToolDiff] = []

    @property
    def definitions(self) -> list[JsonObject]:
        """What stands for each of the server's tools."""
        return self.deferred if self.level == "lazy" else self.tools


class _TypeScriptOverlay(Struct, rename="camel"):
    schema_version: Literal[1]
    source: JsonObject
    tools: list[JsonObject]
    instructions: str | None = None


def digests(tool: JsonObject) -> dict[str, str]:
    present = (field for field in PINNED if tool.get(field))
    return {field: fingerprint({"value": tool[field]})[:32] for field in present}


def effect_of(tool: JsonObject) -> Effect:
    """The protocol's defaults: a tool that says nothing may destroy."""
    hints = as_object(tool.get("annotations"))
    if hints.get("readOnlyHint") is True and hints.get("destructiveHint") is not True:
        return "read-only"
    return "writing" if hints.get("destructiveHint") is False else "destructive"


def load_overlay(path: PathLike) -> Overlay:
    document = load_document(path)
    try:
        overlay = _from_typescript(convert(document.value, _TypeScriptOverlay))
    except msgspec.ValidationError:
        overlay = read_stored(document, Overlay, "an overlay", "overlayVersion")
    for tool in (*overlay.tools, *overlay.deferred):
        if type(tool.get("name")) is not str:
            raise FileError(f"{document.name} has a tool without a name.", hint=_REMAKE)
    if any(tool["name"] not in overlay.source.tools for tool in overlay.definitions):
        raise FileError(f"{document.name} lists a tool that its source lacks.", hint=_REMAKE)
    return overlay


def _from_typescript(old: _TypeScriptOverlay) -> Overlay:
    names = convert(old.source.get("toolNames"), list[str])
    return Overlay(
        overlay_version=1,
        level="lean",
        tools=[{key: tool[key] for key in ("name", *PINNED) if key in tool} for tool in old.tools],
        instructions=old.instructions or "",
        source=Source("", "", dict.fromkeys(names)),
    )
