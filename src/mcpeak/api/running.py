"""Any command that judges, by name, for Python programs."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Literal, get_args

from mcpeak.api.blocking import wait_for
from mcpeak.api.targets import as_target
from mcpeak.errors import UsageError, did_you_mean
from mcpeak.options.settings import Settings
from mcpeak.report.events import Emit
from mcpeak.report.findings import Report
from mcpeak.values import JsonObject

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

Command = Literal["check", "conform", "fuzz", "lint", "audit", "smoke"]


async def run_async(
    command: Command, server: object, settings: Settings | None = None, *, emit: Emit | None = None
) -> Report:
    """The report that `mcpeak COMMAND --json` prints. `server` is as for `connect`."""
    if command not in get_args(Command):
        hint = did_you_mean(command, get_args(Command))
        raise UsageError(f'"{command}" is not a command that judges a server.', hint=hint)
    judge = getattr(import_module(f"mcpeak.api.{command}"), command)
    report: Report = await judge(as_target(server), settings or Settings(), emit=emit)
    return report


def run(
    command: Command, server: object, settings: Settings | None = None, *, emit: Emit | None = None
) -> Report:
    """`run_async`, for code that blocks."""
    return wait_for(run_async(command, server, settings, emit=emit))


def arguments(tool: JsonObject) -> SearchStrategy[JsonObject]:
    """A Hypothesis strategy for a tool's valid, harmless arguments."""
    from mcpeak.probing.subject import input_schema
    from mcpeak.schema.strategies import from_schema

    return from_schema(input_schema(tool))
