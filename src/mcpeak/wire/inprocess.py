"""A transport to a server object of the official Python SDK (1.x or 2.x) or of fastmcp.

Neither has a public way to serve on given streams, so the private names are all in `_serve`.
"""

from __future__ import annotations

import asyncio
import contextlib
from math import inf
from typing import TYPE_CHECKING, Any

import anyio
from mcp import types
from mcp.shared.message import SessionMessage
from pydantic import TypeAdapter

from mcpeak.errors import ConnectionLost, LimitExceeded
from mcpeak.values import Json
from mcpeak.wire.exchange import HeaderChanges
from mcpeak.wire.process import STOP_GRACE_SECONDS
from mcpeak.wire.transport import Transport

if TYPE_CHECKING:
    from mcpeak.wire.connection import Connection

_MESSAGE: TypeAdapter[Any] = TypeAdapter(types.JSONRPCMessage)


class InProcessTransport(Transport):
    """Messages cross as JSON, so that the server sees what it would on stdio."""

    kind = "memory"

    def __init__(self, server: Any) -> None:
        self._server = server

    async def open(self, connection: Connection) -> None:
        await super().open(connection)
        self._requests, inbox = anyio.create_memory_object_stream[Any](inf)
        outbox, replies = anyio.create_memory_object_stream[Any](inf)
        self._serving = asyncio.create_task(self._serve(inbox, outbox))
        self._relaying = asyncio.create_task(self._relay(replies))

    def send(self, raw: bytes, message: Json, headers: HeaderChanges | None) -> None:
        try:
            item: object = SessionMessage(_MESSAGE.validate_json(raw))
        except ValueError as error:
            item = error
        with contextlib.suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
            self._requests.send_nowait(item)

    async def _serve(self, inbox: Any, outbox: Any) -> None:
        server = self._server
        core = getattr(server, "_lowlevel_server", None) or getattr(server, "_mcp_server", server)
        lifespan = getattr(server, "_lifespan_manager", contextlib.nullcontext)
        try:
            async with inbox, outbox, lifespan():
                await core.run(inbox, outbox, core.create_initialization_options())
        except (Exception, SystemExit) as error:
            self.connection.lose(ConnectionLost(f"The server raised {error!r}."))

    async def _relay(self, replies: Any) -> None:
        try:
            async with replies:
                async for reply in replies:
                    raw = _MESSAGE.dump_json(reply.message, by_alias=True, exclude_unset=True)
                    self.connection.receive(raw)
            await asyncio.wait([self._serving])
            self.connection.lose(ConnectionLost("The server stopped."))
        except LimitExceeded as error:
            self.connection.lose(error)
        except ValueError as error:
            self.connection.lose(ConnectionLost(f"The server's reply has no JSON form: {error}"))

    async def close(self, *, patient: bool = True) -> None:
        self._requests.close()
        tasks = [self._serving, self._relaying]
        await asyncio.wait(tasks, timeout=STOP_GRACE_SECONDS if patient else 0)
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks, timeout=STOP_GRACE_SECONDS)
