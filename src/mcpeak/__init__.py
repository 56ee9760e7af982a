"""Tells the author of an MCP server whether it can be trusted.

These names and the groups in `mcpeak.options` are the public API. Each loads on first use, so
that importing the package, as pytest does for its plugin, costs nothing.
"""

from mcpeak.version import __version__

TYPE_CHECKING = False
if TYPE_CHECKING:
    from mcpeak.api.mock import Mock as Mock
    from mcpeak.api.running import arguments as arguments
    from mcpeak.api.running import run as run
    from mcpeak.api.running import run_async as run_async
    from mcpeak.api.session import AsyncSession as AsyncSession
    from mcpeak.api.session import Session as Session
    from mcpeak.api.session import connect as connect
    from mcpeak.errors import McpeakError as McpeakError
    from mcpeak.options.settings import Settings as Settings
    from mcpeak.pytest_plugin.checks import check_tests as check_tests
    from mcpeak.report.findings import Finding as Finding
    from mcpeak.report.findings import Report as Report
    from mcpeak.wire.messages import Reply as Reply
    from mcpeak.wire.target import Target as Target

_HOMES = {
    "AsyncSession": "api.session",
    "Finding": "report.findings",
    "McpeakError": "errors",
    "Mock": "api.mock",
    "Reply": "wire.messages",
    "Report": "report.findings",
    "Session": "api.session",
    "Settings": "options.settings",
    "Target": "wire.target",
    "arguments": "api.running",
    "check_tests": "pytest_plugin.checks",
    "connect": "api.session",
    "run": "api.running",
    "run_async": "api.running",
}
__all__ = ["__version__"]
__all__ += _HOMES


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'mcpeak' has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(f"mcpeak.{_HOMES[name]}"), name)
