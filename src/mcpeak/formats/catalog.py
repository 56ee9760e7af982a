"""What a server offers, and the files that stand in for a server's lists."""

from __future__ import annotations

from msgspec import Struct

from mcpeak.formats.documents import Document, Problem, load_rows
from mcpeak.formats.files import PathLike
from mcpeak.values import Json, JsonObject, JsonPath, as_list, as_object, as_text

_HINTS = {"readOnlyHint": "read-only", "destructiveHint": "destructive", "openWorldHint": "outside"}


class Catalog(Struct, kw_only=True):
    """Entries are as the server sent them. Only a tool's `name` is sure to be text."""

    name: str = ""
    version: str = ""
    instructions: str = ""
    capabilities: JsonObject = {}
    tools: list[JsonObject] = []
    resources: list[JsonObject] = []
    resource_templates: list[JsonObject] = []
    prompts: list[JsonObject] = []


def objects(items: Json) -> list[JsonObject]:
    return [item for item in as_list(items) if type(item) is dict]


def named(items: Json) -> list[JsonObject]:
    return [item for item in objects(items) if type(item.get("name")) is str]


def hint_words(tool: JsonObject) -> list[str]:
    """What its annotations declare, for a reader."""
    hints = as_object(tool.get("annotations"))
    return [word for key, word in _HINTS.items() if hints.get(key) is True]


def load_catalog(path: PathLike) -> Catalog:
    """A `tools/list` result (alone or in its response), an array of tools, or JSON Lines."""
    return read_catalog(load_rows(path))[0]


def read_catalog(document: Document) -> tuple[Catalog, JsonObject]:
    """With the object that holds the lists, if there is one."""
    root, at = document.value, tuple[str | int, ...]()
    if "result" in as_object(root):
        root, at = root["result"], ("result",)
    if "tools" in as_object(root):
        tools, at = root["tools"], (*at, "tools")
    else:
        tools = [root] if "name" in as_object(root) else root
    if problems := _problems(tools, at):
        raise document.invalid(problems)
    top = as_object(root) if tools != [root] else {}
    info = as_object(top.get("serverInfo") or top.get("server"))
    catalog = Catalog(
        name=as_text(info.get("name")),
        version=as_text(info.get("version")),
        instructions=as_text(top.get("instructions")),
        tools=tools,
        resources=objects(top.get("resources")),
        resource_templates=objects(top.get("resourceTemplates")),
        prompts=objects(top.get("prompts")),
    )
    return catalog, top


def _problems(tools: Json, at: JsonPath) -> list[Problem]:
    if not isinstance(tools, list):
        hint = "Give a tools/list result, an array of tools, or one tool a line."
        return [Problem(at, "This is not a list of tools.", hint)]
    return [
        Problem((*at, index), 'A tool must be an object with a "name".')
        for index, tool in enumerate(tools)
        if type(as_object(tool).get("name")) is not str
    ]
