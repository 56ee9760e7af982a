"""Adding to a mock definition file without losing anything that it holds."""

from __future__ import annotations

import os
import re
import textwrap
from collections.abc import Iterable

from mcpeak.errors import FileError
from mcpeak.formats.documents import BadSyntax, Document, load_document, parse_document
from mcpeak.formats.files import PathLike, write_file
from mcpeak.formats.mock import UNVERSIONED, UNVERSIONED_RESPONSE, read_mock
from mcpeak.formats.mock_model import FORMAT_VERSION
from mcpeak.values import JsonObject, equal, pretty


def append_responses(
    path: PathLike, responses: Iterable[JsonObject], *, tools: Iterable[JsonObject] = ()
) -> None:
    """Nothing is written unless the whole file is valid afterwards.

    A file without a version gets one only if a response needs it, and behaves as it did.
    """
    name, added = os.fspath(path), list(responses)
    old = load_document(name) if os.path.exists(name) else None
    declared = {tool.name for tool in read_mock(old).file.tools} if old else set()
    value: JsonObject = dict(old.value) if old else {"mockVersion": FORMAT_VERSION}
    if "mockVersion" not in value and any(each.keys() - UNVERSIONED_RESPONSE for each in added):
        value = UNVERSIONED | value
    new_tools = [tool for tool in tools if tool.get("name") not in declared]
    for key, items in (("tools", new_tools), ("responses", added)):
        if items:
            value[key] = [*value.get(key, ()), *items]
    is_yaml = name.lower().endswith((".yaml", ".yml"))
    text = _as_yaml(value, old) if is_yaml else pretty(value).decode()
    read_mock(parse_document(name, text))
    write_file(name, text)


def _as_yaml(value: JsonObject, old: Document | None) -> str:
    from mcpeak.formats.yaml import dump_yaml

    if old is None:
        return dump_yaml(value)
    text = _spliced(value, old)
    try:
        if equal(parse_document(old.name, text).value, value):
            return text
    except BadSyntax:
        pass
    if re.search(r"(?m)(^|\s)#", old.text):
        hint = "Write its tools and responses as block lists, with a dash before each entry."
        raise FileError(f"Cannot add to {old.name} without losing its comments.", hint=hint)
    return dump_yaml(value)


def _spliced(value: JsonObject, old: Document) -> str:
    """The old text with the new entries after the last of their lists, and new keys at the end."""
    from mcpeak.formats.yaml import dump_yaml

    lines = re.split("\r\n?|\n", old.text.removesuffix("\n").removesuffix("\r"))
    starts = sorted((old.place((key,)).line - 1, key) for key in old.value)
    end = len(lines)
    if fresh := {key: held for key, held in value.items() if key not in old.value}:
        lines.append(dump_yaml(fresh).removesuffix("\n"))
    for start, key in reversed(starts):
        if key in ("tools", "responses") and (items := value[key][len(old.value[key]) :]):
            lines[start] = re.sub(r":\s*\[\s*\]", ":", lines[start], count=1)
            dash = re.search(r"(?m)^( *)-(\s|$)", "\n".join(lines[start:end]))
            while lines[end - 1].startswith("#"):
                end -= 1
            block = textwrap.indent(dump_yaml(items), dash[1] if dash else "")
            lines.insert(end, block.removesuffix("\n"))
        end = start
    text = "\n".join([*lines, ""])
    return text.replace("\n", "\r\n") if "\r\n" in old.text else text
