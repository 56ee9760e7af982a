"""What a folder already holds, and how its server is written in mcpeak.toml."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from msgspec.structs import replace

from mcpeak.formats.targets import OWN_PYTHON, without_credentials
from mcpeak.options.base import chosen
from mcpeak.options.server import ServerOptions
from mcpeak.values import JsonObject

_ENTRY_POINTS = (
    *("server.py", "src/server.py", "app/server.py", "main.py"),
    *("server.js", "server.mjs", "dist/index.js", "build/index.js", "index.js"),
)
_NO_CODE = ("readme", "license", "licence", "venv", "__pycache__")


def is_empty(folder: Path) -> bool:
    """A new repository or environment does not count as content."""
    names = [path.name.lower() for path in folder.iterdir()] if folder.exists() else []
    return all(name.startswith((".", *_NO_CODE)) for name in names)


def obvious_server(folder: Path) -> ServerOptions | None:
    for name in _ENTRY_POINTS:
        path = folder / name
        text = path.read_bytes().lower() if path.is_file() else b""
        if any(sign in text for sign in (b"mcp", b"modelcontextprotocol", b"jsonrpc")):
            return ServerOptions(command=(OWN_PYTHON if name.endswith(".py") else "node", name))
    return None


def server_table(options: ServerOptions, folder: Path) -> JsonObject:
    """Without credentials, and with paths that work in any checkout of `folder`."""
    safe = without_credentials(options)
    table: JsonObject = {}
    if safe.command:
        program, *words = safe.command
        words = words if safe.cwd else [_portable(word, folder) for word in words]
        table["command"] = [_portable_program(program, folder, safe.cwd), *words]
    for option, values in chosen(replace(safe, command=())):
        items = [_portable(value, folder) if option.is_path else value for value in values]
        table[option.key] = items if option.repeats else items[0]
    return table


def _portable(word: str, folder: Path) -> str:
    is_elsewhere = os.path.isabs(word) and not Path(word).is_relative_to(folder.absolute())
    return os.path.relpath(word, folder) if os.path.exists(word) and not is_elsewhere else word


def _portable_program(program: str, folder: Path, cwd: str | None) -> str:
    if os.path.abspath(program) == sys.executable:
        return OWN_PYTHON
    # A bare name is looked up on PATH, so a path must stay a path.
    if os.sep not in program or cwd:
        return program
    return os.path.join(".", _portable(program, folder))
