"""Adding to a mock definition file without losing anything that it holds."""

from __future__ import annotations

import os
from collections.abc import Iterable

from mcpeak.formats.documents import document_text, load_document, parse_document
from mcpeak.formats.editing import edited_text
from mcpeak.formats.files import PathLike, write_file
from mcpeak.formats.mock import UNVERSIONED, UNVERSIONED_RESPONSE, read_mock
from mcpeak.formats.mock_model import FORMAT_VERSION
from mcpeak.values import JsonObject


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
    text = edited_text(old, value) if old else document_text(name, value)
    read_mock(parse_document(name, text))
    write_file(name, text)
