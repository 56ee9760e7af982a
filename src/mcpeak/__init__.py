"""Tells the author of an MCP server whether it can be trusted."""

from mcpeak.version import __version__

__all__ = ["__version__"]
