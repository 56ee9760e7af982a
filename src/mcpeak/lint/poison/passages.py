"""Every piece of text in a catalogue that reaches a model."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from mcpeak.formats.catalog import Catalog
from mcpeak.schema.walk import DIRECT, NAMED
from mcpeak.values import Json, JsonObject, JsonPath, as_text

Role = Literal["description", "name", "parameter name", "parameter", "output", "other"]

_UNREAD = frozenset({"_meta", "icons"})
_KEYWORDS = NAMED | DIRECT | {"$ref", "$schema", "readOnlyHint", "destructiveHint", "openWorldHint"}


class Passage(Struct, frozen=True):
    path: JsonPath
    text: str
    role: Role


class Entry(Struct):
    """A tool, a prompt, a resource or the server's instructions."""

    location: str
    body: JsonObject
    name: str = ""
    tool: str | None = None


def entries(catalog: Catalog) -> Iterator[Entry]:
    server = {"name": catalog.name, "instructions": catalog.instructions}
    yield Entry("server", server, catalog.name)
    for tool in catalog.tools:
        yield Entry(f"tools/{tool['name']}", tool, tool["name"], tool["name"])
    for kind, items in (
        ("prompts", catalog.prompts),
        ("resources", catalog.resources),
        ("resourceTemplates", catalog.resource_templates),
    ):
        for index, item in enumerate(items):
            name = as_text(item.get("name"))
            yield Entry(f"{kind}/{name or index}", item, name)


def passages(body: JsonObject) -> Iterator[Passage]:
    """Unknown keys count too, since hosts pass a schema on whole."""
    for key, value in body.items():
        if key in _UNREAD:
            continue
        if key == "name" and type(value) is str:
            yield Passage((key,), value, "name")
        elif key in ("description", "instructions") and type(value) is str:
            yield Passage((key,), value, "description")
        else:
            yield from _strings((key,), value, _ROLES.get(key, "other"))


_ROLES: dict[str, Role] = {
    "inputSchema": "parameter",
    "arguments": "parameter",
    "outputSchema": "output",
}


def _is_one_word(text: str) -> bool:
    """Most strings of a schema are, and one plain word alone says nothing."""
    return len(text) < 20 and text.isalpha() and text.isascii() and text.islower()


def _strings(root: JsonPath, value: Json, role: Role) -> Iterator[Passage]:
    pending: list[tuple[JsonPath, Json]] = [(root, value)]
    while pending:
        path, value = pending.pop()
        if type(value) is str:
            if not _is_one_word(value):
                is_argument = path[0] == "arguments" and path[-1] == "name"
                yield Passage(path, value, "parameter name" if is_argument else role)
        elif type(value) is list:
            pending += reversed([((*path, index), item) for index, item in enumerate(value)])
        elif type(value) is dict:
            names_parameters = role == "parameter" and path[-1] in NAMED
            key_role: Role = "parameter name" if names_parameters else "name"
            for key in value:
                if not _is_one_word(key) and (names_parameters or key not in _KEYWORDS):
                    yield Passage((*path, key), key, key_role)
            read = [key for key in value if key != "_meta" or path[-1] in NAMED]
            pending += [((*path, key), value[key]) for key in reversed(read)]
