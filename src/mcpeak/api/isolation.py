"""Putting a server in a sandbox."""

from __future__ import annotations

import os
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import TYPE_CHECKING

from mcpeak.errors import UsageError
from mcpeak.options.settings import Settings
from mcpeak.report.ledger import Ledger
from mcpeak.wire.spawn import Launch, launch_of
from mcpeak.wire.target import Target

if TYPE_CHECKING:
    from mcpeak.sandbox.base import Sandbox
    from mcpeak.wire.server import Server

_sandboxes: dict[Server, Sandbox] = {}


def sandbox_of(server: Server) -> Sandbox | None:
    return _sandboxes.get(server)


def why_unavailable(target: Target) -> str | None:
    """Why `check` cannot take up the sandbox by itself. A container has to be asked for."""
    if not target.command or target.transport:
        return "only a server that mcpeak starts can be isolated; give its command after --"
    if sys.platform != "linux":
        return "install Docker or Podman, and add --sandbox"
    from mcpeak.sandbox.bubblewrap import bubblewrap_problem

    return bubblewrap_problem()


@asynccontextmanager
async def isolate(server: Server, settings: Settings, ledger: Ledger) -> AsyncIterator[Sandbox]:
    """Every process that `server` starts in this block runs in one new sandbox, and ends with it.

    A `wrap` that the server already has sees each launch first.
    """
    from mcpeak.sandbox.base import SandboxUnavailable

    for folder in settings.sandbox_mount:
        if not os.path.exists(folder):
            raise UsageError(f"--sandbox-mount names {folder}, which does not exist.")
    if problem := why_unavailable(server.target):
        raise SandboxUnavailable(f"Cannot isolate the server: {problem}.")
    async with AsyncExitStack() as stack:
        sandbox = await _bubblewrap(stack, server, settings, ledger)
        earlier = server.wrap

        async def wrap(launch: Launch) -> Launch:
            return await sandbox.wrap(await earlier(launch) if earlier else launch)

        def note(limit: str) -> None:
            ledger.notes.append(f"The sandbox stopped the server at its limit of {limit}.")

        sandbox.on_limit.append(note)
        server.wrap = wrap
        server.on_process.append(sandbox.adopt)
        _sandboxes[server] = sandbox
        stack.callback(_sandboxes.pop, server)
        await stack.enter_async_context(server)
        yield sandbox


async def _bubblewrap(
    stack: AsyncExitStack, server: Server, settings: Settings, ledger: Ledger
) -> Sandbox:
    import asyncio

    from mcpeak.record.gateway import IsolationFailed, gateway_for, namespace_problem
    from mcpeak.sandbox.bubblewrap import Bubblewrap
    from mcpeak.sandbox.cell import open_cell
    from mcpeak.sandbox.runtimes import view_of

    gateway = await stack.enter_async_context(gateway_for(server))
    gateway.allowed = settings.allow_host
    view = view_of(launch_of(server.target), settings.sandbox_mount)
    view.show(gateway.folder)
    cell, problem = await asyncio.gather(
        stack.enter_async_context(open_cell(view)), namespace_problem()
    )
    if problem and (server.target.urls or settings.allow_host):
        raise IsolationFailed(problem)
    for folder in (cell.folder, gateway.folder):
        ledger.masker.alias(folder, "{sandbox}")
    sandbox = Bubblewrap(view, cell, None if problem else gateway)
    stack.callback(sandbox.close)
    return sandbox
