"""An ordinary, correct server on the official Python SDK, 1.x or 2.x: stdio, or `--http PORT`."""

import sys
from importlib.metadata import version
from typing import Annotated

from mcp.types import ToolAnnotations
from pydantic import Field

http = {"host": "127.0.0.1", "port": int(sys.argv[2])} if "--http" in sys.argv else {}

if version("mcp").startswith("1."):
    from mcp.server.fastmcp import FastMCP

    server, options = FastMCP("ordinary", **http), {}
else:
    from mcp.server import MCPServer

    server, options = MCPServer("ordinary", version="1.0.0"), http

READ_ONLY = ToolAnnotations(readOnlyHint=True, openWorldHint=False)
WRITES = ToolAnnotations(readOnlyHint=False, destructiveHint=False, openWorldHint=False)
Term = Annotated[int, Field(description="A whole number to add.", ge=-(10**9), le=10**9)]
notes = []


@server.tool(annotations=READ_ONLY)
def add(a: Term, b: Term) -> int:
    """Add two whole numbers and return their sum."""
    return a + b


@server.tool(annotations=READ_ONLY)
def echo(text: Annotated[str, Field(description="The text to send back.")]) -> str:
    """Return the given text unchanged."""
    return text


@server.tool(annotations=WRITES)
def remember(note: Annotated[str, Field(description="The note to keep.")]) -> int:
    """Keep a note in memory and return how many are kept."""
    notes.append(note)
    return len(notes)


@server.resource("ordinary://about")
def about() -> str:
    """What this server is."""
    return "An ordinary server."


@server.prompt()
def greet(name: str) -> str:
    """Ask for a greeting."""
    return f"Greet {name}."


server.run("streamable-http" if http else "stdio", **options)
