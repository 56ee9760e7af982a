"""Putting a server in a sandbox."""

from __future__ import annotations

import os
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import TYPE_CHECKING

from msgspec.structs import replace

from mcpeak.errors import UsageError
from mcpeak.options.record import RecordOptions
from mcpeak.options.settings import Settings
from mcpeak.report.ledger import Ledger
from mcpeak.wire.spawn import Launch, launch_of
from mcpeak.wire.target import Target

if TYPE_CHECKING:
    from mcpeak.sandbox.base import Sandbox
    from mcpeak.wire.server import Server

_ALIAS = "{sandbox}"
_FETCH_SECONDS = 300
_sandboxes: dict[Server, Sandbox] = {}


def sandbox_of(server: Server) -> Sandbox | None:
    return _sandboxes.get(server)


def why_unavailable(target: Target) -> str | None:
    """Why `check` cannot take up the sandbox by itself. A container has to be asked for."""
    if not target.command or target.transport:
        return "only a server that mcpeak starts can be isolated; give its command after --"
    if sys.platform == "win32":
        return "run mcpeak in WSL 2, with bubblewrap and strace installed"
    if sys.platform != "linux":
        return "start Docker or Podman, and give --sandbox"
    from mcpeak.sandbox.bubblewrap import bubblewrap_problem

    return bubblewrap_problem()


@asynccontextmanager
async def isolate(server: Server, settings: Settings, ledger: Ledger) -> AsyncIterator[Sandbox]:
    """Every process that `server` starts in this block runs in one new sandbox, and ends with it.

    A `wrap` that the server already has sees each launch first.
    """
    for folder in settings.sandbox_mount:
        if not os.path.exists(folder):
            raise UsageError(f"--sandbox-mount names {folder}, which does not exist.")
    async with AsyncExitStack() as stack:
        sandbox = await _open_sandbox(stack, server, settings, ledger)
        ledger.masker.alias(sandbox.scratch, _ALIAS)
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


async def _open_sandbox(
    stack: AsyncExitStack, server: Server, settings: Settings, ledger: Ledger
) -> Sandbox:
    from mcpeak.sandbox.base import SandboxUnavailable

    target = server.target
    launch = replace(launch_of(target), url=next(iter(target.urls), None))
    inputs = (launch, settings.sandbox_mount, max(target.startup_timeout, _FETCH_SECONDS))
    problem = why_unavailable(target)
    if problem is None:
        from mcpeak.record.gateway import gateway_for
        from mcpeak.sandbox.bubblewrap import open_bubblewrap

        gateway = await stack.enter_async_context(gateway_for(server))
        gateway.allowed = settings.allow_host
        ledger.masker.alias(gateway.folder, _ALIAS)
        return await stack.enter_async_context(open_bubblewrap(gateway, *inputs))
    from mcpeak.sandbox.container import open_container, running_engine

    if not target.command or sys.platform == "win32" or not (engine := running_engine()):
        raise SandboxUnavailable(f"Cannot isolate the server: {problem}.")
    if settings.allow_host or settings.of(RecordOptions).active:
        raise SandboxUnavailable(
            "In a container the server has no network: no --allow-host, recording or faults.",
            hint="Use Linux, with bubblewrap and strace.",
        )
    return await stack.enter_async_context(open_container(engine, *inputs))
