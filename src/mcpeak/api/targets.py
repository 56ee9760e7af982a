"""A `Target` from whatever a Python program has at hand."""

from __future__ import annotations

import os
import sys

from mcpeak.errors import UsageError
from mcpeak.wire.commands import split_command
from mcpeak.wire.target import Target

_SERVER_MARKS = ("_lowlevel_server", "_mcp_server", "create_initialization_options")


def as_target(server: object) -> Target:
    """From a URL, a command as a list or a line, a script's path, a `Mock` or a server object."""
    if isinstance(server, Target):
        return server
    if isinstance(server, os.PathLike):
        server = [os.fspath(server)]
    if isinstance(server, str):
        if server.startswith(("http://", "https://")):
            return Target(urls=(server,))
        server = split_command(server, "The server's command")
    if isinstance(server, list | tuple) and server:
        words = tuple(map(str, server))
        return Target(command=(sys.executable, *words) if words[0].endswith(".py") else words)
    if any(hasattr(server, mark) for mark in _SERVER_MARKS):
        from mcpeak.wire.inprocess import InProcessTransport

        return Target(transport=lambda: InProcessTransport(server))
    from mcpeak.api.mock import Mock
    from mcpeak.wire.serving.memory import MemoryTransport

    if isinstance(server, Mock):
        return Target(transport=lambda: MemoryTransport(server.handler))
    hint = "Give a command, a URL, a Target, a Mock, or a server of the mcp or fastmcp package."
    raise UsageError(f"A {type(server).__name__} does not name a server.", hint=hint)
