"""mcpeak.fixtures.json: argument values that get a tool past its first checks."""

from __future__ import annotations

import os

from mcpeak.formats.documents import Problem, load_document, unknown_keys, version_problems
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
    problems = unknown_keys(root, _KEYS)
    problems += version_problems(root.get("schemaVersion"), ("schemaVersion",))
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
