"""Opening a target with everything that the settings put around it."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from mcpeak.conform.passive import watcher
from mcpeak.errors import McpeakError, WireError
from mcpeak.masking import Masker
from mcpeak.options.record import RecordOptions
from mcpeak.options.settings import Settings
from mcpeak.report.ledger import Ledger
from mcpeak.report.trimming import stderr_tail
from mcpeak.wire.process import Process
from mcpeak.wire.server import Server
from mcpeak.wire.target import PORT_PLACEHOLDER, Target


@asynccontextmanager
async def open_server(target: Target, settings: Settings, ledger: Ledger) -> AsyncIterator[Server]:
    """A server that is not started yet. Errors that leave the block are free of its secrets."""
    server = Server(target, timeout=settings.call_timeout)

    def hide_ports(_: Process) -> None:
        for instance in server.instances:
            if instance.port:
                ledger.masker.alias(f":{instance.port}", f":{PORT_PLACEHOLDER}")

    server.on_process.append(hide_ports)
    server.watchers.append(watcher(ledger))
    if target.sign_in:
        from mcpeak.api.authorization import authorizer_for

        server.authorizer = authorizer_for(target, ledger.masker)
    try:
        async with AsyncExitStack() as stack:
            if settings.sandbox and not target.tools_file:
                from mcpeak.api.isolation import isolate

                await stack.enter_async_context(isolate(server, settings, ledger))
            if settings.of(RecordOptions).active:
                from mcpeak.api.recording import outbound

                await stack.enter_async_context(outbound(server, settings, ledger))
            yield await stack.enter_async_context(server)
    except McpeakError as error:
        mask_error(error, ledger.masker, settings)
        raise


def mask_error(error: McpeakError, masker: Masker, settings: Settings) -> None:
    error.message = masker.text(error.message)
    error.args = (error.message,)
    if isinstance(error, WireError):
        error.stderr = stderr_tail(masker.text(error.stderr), settings.stderr_lines)
