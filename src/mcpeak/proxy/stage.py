"""A step on the way from a client to the server: a conversation, and the next one's outlet."""

from __future__ import annotations

from mcpeak.values import Json
from mcpeak.wire.messages import META_CAPABILITIES, META_CLIENT, META_VERSION, RequestId
from mcpeak.wire.serving.handler import Conversation, Outlet

# What a stateless client says of itself in the `_meta` of every request.
ENVELOPE = (META_VERSION, META_CAPABILITIES, META_CLIENT)


class Stage(Conversation, Outlet):
    """Passes everything on. `receive` is the way to the server, and `write` the way back."""

    inner: Conversation

    def receive(self, message: Json, raw: bytes) -> None:
        self.inner.receive(message, raw)

    def write(self, raw: bytes) -> None:
        self.outlet.write(raw)

    def write_during(self, request_id: RequestId, raw: bytes) -> None:
        self.outlet.write_during(request_id, raw)

    def cut(self) -> None:
        self.outlet.cut()

    @property
    def busy(self) -> bool:
        return self.inner.busy

    async def settled(self) -> None:
        await self.inner.settled()

    def wind_down(self) -> None:
        self.inner.wind_down()

    def close(self) -> None:
        self.inner.close()
