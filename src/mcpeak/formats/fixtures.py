"""mcpeak.fixtures.json: argument values that get a tool past its first checks."""

from __future__ import annotations

import os

from mcpeak.errors import did_you_mean
from mcpeak.formats.documents import Problem, load_document
from mcpeak.options.settings import DEFAULT_FILES
from mcpeak.values import JsonObject, as_object

DEFAULT_FILE = DEFAULT_FILES["fixtures"]
_KEYS = ("$schema", "schemaVersion", "tools", "notes")

# Tool name to the values of its top-level fields.
Fixtures = dict[str, JsonObject]


def load_fixtures(path: str | None) -> Fixtures:
    if path is None and not os.path.isfile(DEFAULT_FILE):
        return {}
    document = load_document(path or DEFAULT_FILE)
    root = as_object(document.value)
    problems = [
        Problem((key,), "Unknown key.", did_you_mean(key, _KEYS))
        for key in root
        if key not in _KEYS
    ]
    if root.get("schemaVersion") != 1:
        problems.append(Problem(("schemaVersion",), "It must be 1."))
    tools = root.get("tools", {})
    if not isinstance(tools, dict):
        problems.append(Problem(("tools",), "It must be an object, with a key for each tool."))
    problems += [
        Problem(("tools", name), "It must be an object, with a key for each field.")
        for name, fields in as_object(tools).items()
        if not isinstance(fields, dict)
    ]
    if problems:
        raise document.invalid(problems)
    return as_object(tools)
