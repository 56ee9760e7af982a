"""Faults that an SDK commits for every server that is built on it."""

from __future__ import annotations

from mcpeak.options.settings import Severity
from mcpeak.values import JsonObject, as_object


def undeclared_severity(declared: JsonObject) -> Severity | None:
    """For a request or notification that no capability allows. None leaves the rule's severity.

    The helpers of the Python SDK and FastMCP send without regard to either side's capabilities.
    We know both by the set that they declare for every server.
    """
    changes = as_object(declared.get("prompts")).get("listChanged")
    fixed = declared.get("resources") == {"listChanged": changes, "subscribe": False}
    fastmcp = "experimental" in declared or "extensions" in declared
    return "low" if fixed and (not changes or fastmcp) else None
