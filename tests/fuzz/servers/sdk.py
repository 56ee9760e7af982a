"""Bugs behind the official Python SDK, 1.x or 2.x. `--fixed` gives their correct twins."""

import sys
from importlib.metadata import version
from typing import Literal

from mcp.types import ToolAnnotations
from pydantic import BaseModel

if version("mcp").startswith("1."):
    from mcp.server.fastmcp import FastMCP as Server
    from mcp.server.fastmcp.exceptions import ToolError
else:
    from mcp.server import MCPServer as Server
    from mcp.server.mcpserver.exceptions import ToolError

FIXED = "--fixed" in sys.argv
server = Server("sdk")
tool = server.tool(annotations=ToolAnnotations(readOnlyHint=True, openWorldHint=False))


class Summary(BaseModel):
    largest: int


@tool
def initials(name: str, parts: int) -> str:
    if FIXED and not (name and parts):
        raise ToolError("name must not be empty, nor parts zero")
    first = name[0]
    return f"{first} {100 // parts}"


@tool
def price(plan: Literal["free", "team", "enterprise"]) -> int:
    return ({"free": 0, "team": 9} | ({"enterprise": 99} if FIXED else {}))[plan]


@tool
def summary(values: list[int]) -> Summary:
    return {"largest": max(values, default=0 if FIXED else None)}


@tool
def withdraw(amount: int) -> str:
    if amount < 0:
        raise ValueError("amount must not be negative")
    return "done"


class BookedOut(Exception):
    pass


@tool
def reserve(room: int, guest: str) -> str:
    if room > 9:
        raise BookedOut(f"Room {room} is booked out")
    if not guest: raise KeyError("There is no such guest")  # fmt: skip  # noqa: E701
    return "reserved"


@tool
def multiply(a: float, b: float, tags: set[str] | None = None, exact: bool = False) -> float:
    return a * b


@tool
def echo(text: str) -> str:
    return text


server.run()
