"""The server lists of MCP hosts: Claude, Cursor, VS Code and their like."""

from __future__ import annotations

import os
import re
from pathlib import Path

import pyjson5

from mcpeak.errors import FileError
from mcpeak.formats.documents import LONE_BACKSLASH, BadSyntax, Document, cause_at
from mcpeak.formats.files import read_text
from mcpeak.formats.targets import read_env_file, require_named
from mcpeak.values import Json, JsonObject, as_object, compact
from mcpeak.wire.target import Target

_URL_KEYS = ("url", "serverUrl", "httpUrl")


def host_entries(path: str) -> dict[str, JsonObject]:
    """Each server's entry as it is written, placeholders included."""
    text = read_text(path)
    if not text.strip():
        raise BadSyntax(f"{path} is empty.")
    _refuse_lone_backslashes(path, text)
    try:
        root = as_object(pyjson5.decode(text, maxdepth=100))
    except pyjson5.Json5Exception as error:
        raise _bad_syntax(path, text, str(error.args[0])) from error
    nested = as_object(root.get("mcp"))
    table = root.get("mcpServers") or root.get("servers") or nested.get("servers") or root
    entries = {
        name: entry
        for name, entry in as_object(table).items()
        if table is not root or any(key in as_object(entry) for key in ("command", *_URL_KEYS))
    }
    if not entries:
        hint = 'They belong under "mcpServers" or "servers", each with a "command" or a "url".'
        raise FileError(f"{path} names no servers.", hint=hint)
    return {name: as_object(entry) for name, entry in entries.items()}


def _bad_syntax(path: str, text: str, complaint: str) -> BadSyntax:
    """The parser gives its place only in words, and names its own grammar's parts."""
    near = re.search(r"near (\d+)", complaint)
    offset = max(int(near[1]) - 1, 0) if near else 0
    if found := re.search(r"found U\+(\w+)", complaint):
        complaint = f"{chr(int(found[1], 16))!r} may not stand here"
    elif complaint.startswith("Unclosed"):
        complaint = "what starts here is never closed"
    place = Document(path, text, None, lambda _: offset).place(())
    return BadSyntax(f"{place}: not valid JSON: {cause_at(text, offset) or complaint}.")


def _refuse_lone_backslashes(path: str, text: str) -> None:
    """JSON5 would drop them from a Windows path without a word."""
    for token in re.finditer(r'(?s)//[^\r\n]*|/\*.*?(?:\*/|\Z)|"(?:[^"\\]++|\\.)*+"?', text):
        escapes = re.findall(r"\\(.)", token[0]) if token[0][0] == '"' else []
        if not set(escapes) <= set("\"'\\/bfnrtu"):
            line = text.count("\n", 0, token.start()) + 1
            raise BadSyntax(f"{path}:{line}: not valid JSON: {LONE_BACKSLASH}.")


def load_host_targets(path: str, names: tuple[str, ...] = ()) -> list[Target]:
    entries = host_entries(path)
    for name in names:
        require_named(name, entries, path)
    chosen = names or [name for name, entry in entries.items() if entry.get("disabled") is not True]
    if not chosen:
        raise FileError(f"Every server in {path} is disabled.")
    return [_Entry(path, name, entries[name]).target() for name in chosen]


class _Entry:
    def __init__(self, path: str, name: str, entry: JsonObject) -> None:
        self._path, self._name, self._entry = path, name, entry
        self._unusable: list[str] = []
        folder = Path(path).absolute().parent
        self._workspace = folder.parent if folder.name in (".vscode", ".cursor") else folder

    def target(self) -> Target:
        entry = self._entry
        url = next((entry[key] for key in _URL_KEYS if entry.get(key)), None)
        command = entry.get("command")
        if not url and not command:
            self._unusable.append('it has neither a "command" nor a "url"')
        words = [*self._texts("command"), *self._texts("args")] if command and not url else []
        env_file = entry.get("envFile") and str(self._workspace / self._fill(entry["envFile"]))
        return Target(
            name=self._name,
            command=tuple(words),
            urls=(self._fill(url),) if url else (),
            env=self._env_file(env_file) | self._table("env"),
            cwd=str(self._workspace / self._fill(entry["cwd"])) if entry.get("cwd") else None,
            headers=self._table("headers"),
            flags=("--config", self._path, "--server", self._name),
            unusable="; ".join(dict.fromkeys(self._unusable)),
        )

    def _env_file(self, path: str | None) -> dict[str, str]:
        try:
            return read_env_file(path) if path else {}
        except FileError as error:
            self._unusable.append(error.message.rstrip("."))
            return {}

    def _texts(self, key: str) -> list[str]:
        value = self._entry.get(key) or []
        return [self._fill(item) for item in (value if isinstance(value, list) else [value])]

    def _table(self, key: str) -> dict[str, str]:
        table = as_object(self._entry.get(key))
        return {name: self._fill(value) for name, value in table.items() if value is not None}

    def _fill(self, value: Json) -> str:
        text = value if isinstance(value, str) else compact(value)
        return re.sub(r"\$\{([^{}]{1,200})\}", self._placeholder, text)

    def _placeholder(self, match: re.Match[str]) -> str:
        known = {
            "workspaceFolder": str(self._workspace),
            "workspaceFolderBasename": self._workspace.name,
            "userHome": str(Path.home()),
            "pathSeparator": os.sep,
            "/": os.sep,
        }
        name, has_default, default = match[1].removeprefix("env:").partition(":-")
        value = known.get(match[1], os.environ.get(name, default if has_default else None))
        if value is None:
            self._unusable.append(f"{match[0]} has no value")
        return match[0] if value is None else value
