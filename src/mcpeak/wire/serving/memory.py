"""A transport to a handler in this process: `server.transport = lambda: MemoryTransport(h)`."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

from mcpeak.errors import ConnectionLost, LimitExceeded
from mcpeak.values import Json
from mcpeak.wire.exchange import HeaderChanges
from mcpeak.wire.serving.handler import Handler, Outlet
from mcpeak.wire.transport import Transport

if TYPE_CHECKING:
    from mcpeak.wire.connection import Connection


class MemoryTransport(Transport, Outlet):
    """Frames cross as bytes and in a later turn of the loop, as they would on a pipe."""

    kind = "memory"

    def __init__(self, handler: Handler) -> None:
        self._handler = handler

    async def open(self, connection: Connection) -> None:
        await super().open(connection)
        self._soon = asyncio.get_running_loop().call_soon
        self._conversation = self._handler(self)

    def send(self, raw: bytes, message: Json, headers: HeaderChanges | None) -> None:
        self._soon(self._conversation.feed, raw)

    def write(self, raw: bytes) -> None:
        self._soon(self._deliver, raw)

    def _deliver(self, raw: bytes) -> None:
        try:
            if not self.connection.lost:
                self.connection.receive(raw)
        except LimitExceeded as error:
            self.connection.lose(error)

    def cut(self) -> None:
        self._conversation.close()
        self._soon(self.connection.lose, ConnectionLost("The server broke off the connection."))

    async def close(self, *, patient: bool = True) -> None:
        # Frames that were sent are still on their way.
        await asyncio.sleep(0)
        self._conversation.close()
