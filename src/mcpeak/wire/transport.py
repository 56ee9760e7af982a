"""What a connection needs from a transport, and what a transport tells it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Literal

from mcpeak.values import Json
from mcpeak.wire.exchange import Exchange, HeaderChanges
from mcpeak.wire.messages import RequestId

if TYPE_CHECKING:
    from mcpeak.wire.connection import Connection
    from mcpeak.wire.process import Process


class Transport(ABC):
    """Hands what arrives to `connection.receive`, and its own end to `connection.lose`."""

    kind: Literal["stdio", "http", "sse", "memory"]
    process: Process | None = None
    connection: Connection

    async def open(self, connection: Connection) -> None:
        self.connection = connection

    @abstractmethod
    def send(self, raw: bytes, message: Json, headers: HeaderChanges | None) -> Exchange | None:
        """Send one frame without waiting. `message` is its value, where it has one."""

    def abandon(self, request_id: RequestId) -> None:  # noqa: B027 (few transports need it)
        """Release what is held for a request whose reply nobody awaits any more."""

    def listen(self, headers: HeaderChanges) -> None:  # noqa: B027
        """Open the way for messages that belong to no request, where there is none yet."""

    def has_unread_input(self) -> bool:
        """Whether the server is known not to have read what we sent."""
        return False

    @abstractmethod
    async def close(self, *, patient: bool = True) -> None: ...
