"""The content of each file, by its path in the project."""

from __future__ import annotations

import re
from collections.abc import Sequence
from importlib import metadata, resources
from pathlib import Path

from mcpeak.values import JsonObject, as_object, compact, parse_or_none

EXPECTED_FAILURES = "expected-failures.yaml"

_NEW = {
    "README.md": "README.md",
    ".gitignore": "gitignore",
    "pyproject.toml": "pyproject.toml",
    "app/notes.py": "notes.py",
    "app/server.py": "server.py",
    "tests/unit/test_notes.py": "test_notes.py",
    "tests/unit/notes.suite.yaml": "notes.suite.yaml",
    "tests/properties/test_properties.py": "test_properties.py",
}
_GATE = {
    "mcpeak.toml": "mcpeak.toml",
    EXPECTED_FAILURES: EXPECTED_FAILURES,
    "tests/conformance/test_mcp_gate.py": "test_gate.py",
    "tests/security/test_mcp_security.py": "test_security.py",
    ".github/workflows/mcp.yml": "workflow.yml",
    ".github/pull_request_template.md": "pull_request_template.md",
}
# The first file that a project has says how CI installs it.
_INSTALLERS = {
    "package-lock.json": "npm ci && npm run build --if-present",
    "package.json": "npm install && npm run build --if-present",
    "requirements.txt": "pip install -r requirements.txt",
    "pyproject.toml": "pip install -e .",
}


def project_name(folder: Path) -> str:
    return re.sub("[^a-z0-9]+", "-", folder.resolve().name.lower()).strip("-") or "server"


def new_project(name: str, revisions: Sequence[str]) -> dict[str, str]:
    values = _values(name, {"command": ["{python}", "-m", "app.server"]}, revisions) | {
        "SUITES": '\n[test]\nsuites = ["tests"]\n',
        "INSTALL": _INSTALLERS["pyproject.toml"],
        "TESTS": "tests",
    }
    files = {"app/__init__.py": ""} | _render(_NEW | _GATE, values)
    return files | _render({EXPECTED_FAILURES: "sdk-failures.yaml"}, values)


def gate_for(folder: Path, server: JsonObject, revisions: Sequence[str]) -> dict[str, str]:
    """`server` is its table in mcpeak.toml."""
    found = (command for file, command in _INSTALLERS.items() if (folder / file).exists())
    values = _values(project_name(folder), server, revisions) | {
        "SUITES": "\n[test]\n# For check and CI to run; mcpeak generate writes one.\nsuites = []\n",
        "INSTALL": next(found, "# Install the server's own dependencies here."),
        "TESTS": "tests/conformance tests/security",
    }
    return _render(_GATE, values)


def _values(name: str, server: JsonObject, revisions: Sequence[str]) -> dict[str, str]:
    # JSON's strings, numbers and arrays are TOML's too.
    table = "\n".join(f"{key} = {_spaced(value)}" for key, value in server.items())
    return {
        "NAME": name,
        "SERVER": table,
        "SOURCE": _own_source(),
        "REVISIONS": _spaced([*revisions]),
    }


def _spaced(value: object) -> str:
    return f"[{', '.join(map(compact, value))}]" if isinstance(value, list) else compact(value)


def _render(files: dict[str, str], values: dict[str, str]) -> dict[str, str]:
    templates = resources.files("mcpeak.scaffold") / "templates"
    return {
        path: re.sub(
            "@([A-Z]+)@",
            lambda match: values[match[1]],
            (templates / f"{template}.tmpl").read_text(encoding="utf-8"),
        )
        for path, template in files.items()
    }


def _own_source() -> str:
    """The git URL that this mcpeak came from, if CI could use it: public, and with no login."""
    origin = as_object(
        parse_or_none(metadata.distribution("mcpeak").read_text("direct_url.json") or "")
    )
    commit = as_object(origin.get("vcs_info")).get("commit_id")
    usable = commit and re.fullmatch(r"https://[\w./-]+", origin.get("url", ""))
    return f"git+{origin['url']}@{commit}" if usable else ""
