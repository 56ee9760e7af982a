"""Mock definitions: ours, which have a `mockVersion`, and the TypeScript MCPeak's."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from mcpeak.formats.documents import Document, Problem, parse_document, version_problems
from mcpeak.formats.mock_checks import meaning_problems, shape_problems
from mcpeak.formats.mock_model import (
    FORMAT_VERSION,
    Argument,
    Behavior,
    MockFile,
    Prompt,
    Resource,
    Response,
    Template,
)
from mcpeak.values import Json, JsonObject, as_list, as_object, as_text, convert, pretty
from mcpeak.wire.messages import LISTS

if TYPE_CHECKING:
    from mcpeak.formats.catalog import Catalog

# What a definition without a version means, in the words of one that has it.
UNVERSIONED = {"mockVersion": FORMAT_VERSION, "validation": "shallow", "unknownTool": "result"}
UNVERSIONED_RESPONSE = frozenset(("tool", "args", "result", "isError"))
_UNVERSIONED_TOP = frozenset(("tools", "responses", "unknownTool"))
_UNLISTED = {*Behavior.__struct_encode_fields__, "text", "blob", "messages", "completions"}


class Definition(Struct):
    """`lists` holds what each list method returns. `ignored` are our keys without a version."""

    file: MockFile
    lists: dict[str, list[JsonObject]]
    ignored: list[str] = []


def document_of(value: Json, name: str = "The definition") -> Document:
    """For a definition that a program made, so that its problems can be shown like a file's."""
    return parse_document(name, pretty(value).decode())


def read_mock(document: Document, other_tools: Collection[str] = ()) -> Definition:
    """Responses may also be for `other_tools`. Raises InvalidFile with every problem."""
    value, ignored = document.value, list[str]()
    if type(value) is not dict:
        raise document.invalid([Problem((), 'A mock definition is an object with "tools".')])
    problems = []
    if "mockVersion" not in value:
        if "tools" not in value and not other_tools:
            problems.append(Problem((), 'This has neither "tools" nor a "mockVersion".'))
        value, ignored = _from_unversioned(value)
    elif unreadable := version_problems(value["mockVersion"], ("mockVersion",)):
        raise document.invalid(unreadable)
    problems += meaning_problems(value, other_tools)
    try:
        file = convert(value, MockFile)
    except msgspec.ValidationError as error:
        problems += shape_problems(value) or [Problem((), f"{error}.")]
    if problems:
        invalid = document.invalid(sorted(problems, key=lambda p: document.place(p.path).line))
        invalid.hint = version_hint(ignored) if ignored else ""
        raise invalid
    lists = {kind: [_listed(entry) for entry in value.get(kind, ())] for kind in LISTS}
    return Definition(file, lists | {"tools": list(value.get("tools", ()))}, ignored)


def version_hint(ignored: list[str]) -> str:
    return f'Add "mockVersion": {FORMAT_VERSION} for {", ".join(ignored)} to take effect.'


def _from_unversioned(value: JsonObject) -> tuple[JsonObject, list[str]]:
    """That format tolerates any other key, so none may change what it does."""
    kept = UNVERSIONED | {key: value[key] for key in value.keys() & _UNVERSIONED_TOP}
    ignored = (value.keys() - _UNVERSIONED_TOP - {"$schema", "name", "version"}).intersection(
        MockFile.__struct_encode_fields__
    )
    if responses := as_list(value.get("responses")):
        kept["responses"] = trimmed = list(responses)
        for index, response in enumerate(responses):
            if extra := as_object(response).keys() - UNVERSIONED_RESPONSE:
                ignored |= extra.intersection(Response.__struct_encode_fields__)
                trimmed[index] = {key: held for key, held in response.items() if key not in extra}
    return kept, sorted(ignored)


def _listed(entry: JsonObject) -> JsonObject:
    return {key: held for key, held in entry.items() if key not in _UNLISTED}


def with_catalog(catalog: Catalog, document: Document | None = None) -> Definition:
    """A definition that also offers all of `catalog`, and makes up the answers that it lacks."""
    names = [tool["name"] for tool in catalog.tools]
    document = document or document_of({"mockVersion": FORMAT_VERSION})
    definition = read_mock(document, names)
    file, lists, given = definition.file, definition.lists, document.value
    file.unmatched = given.get("unmatched", "example")
    if "name" not in given:
        file.name, file.version = catalog.name or file.name, catalog.version or file.version
    file.instructions = file.instructions or catalog.instructions

    def adopt(kind: str, entries: list[JsonObject], key: str) -> list[JsonObject]:
        own = {"", *(entry[key] for entry in lists[kind])}
        new = [entry for entry in entries if as_text(entry.get(key)) not in own]
        lists[kind] += new
        return new

    adopt("tools", catalog.tools, "name")
    for entry in adopt("resources", catalog.resources, "uri"):
        file.resources.append(Resource(name=as_text(entry.get("name")), uri=entry["uri"]))
    for entry in adopt("resourceTemplates", catalog.resource_templates, "uriTemplate"):
        template = Template(name=as_text(entry.get("name")), uri_template=entry["uriTemplate"])
        file.resource_templates.append(template)
    for entry in adopt("prompts", catalog.prompts, "name"):
        arguments = [
            Argument(name=as_text(argument.get("name")), required=argument.get("required") is True)
            for argument in map(as_object, as_list(entry.get("arguments")))
        ]
        file.prompts.append(Prompt(name=entry["name"], arguments=arguments))
    return definition
