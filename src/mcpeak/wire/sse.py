"""The HTTP+SSE transport of 2024-11-05: one event stream in, and POSTs out to where it says."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

from yarl import URL

from mcpeak.errors import ConnectionLost, LaunchFailed
from mcpeak.values import Json
from mcpeak.wire.exchange import Exchange, HeaderChanges
from mcpeak.wire.framing import Event
from mcpeak.wire.http import POST_HEADERS, HttpTransport, failure_of

if TYPE_CHECKING:
    from mcpeak.wire.connection import Connection

_ENDPOINT_SECONDS = 5.0


class NoEndpointEvent(LaunchFailed):
    """The URL serves an event stream that does not say where to post."""


class SseTransport(HttpTransport):
    kind = "sse"
    stream: Exchange
    post_url: URL

    async def open(self, connection: Connection) -> None:
        await super().open(connection)
        self._announced: asyncio.Future[bytes] = self._loop.create_future()
        self.stream = self.exchange("GET", {"Accept": "text/event-stream"})
        signs: list[asyncio.Future[Json]] = [self._announced, self.stream.finished]
        await asyncio.wait(signs, timeout=_ENDPOINT_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        if not self._announced.done():
            if self.stream.ending and not self.stream.is_stream:
                raise failure_of(self.stream)
            raise NoEndpointEvent("The event stream sent no endpoint event.")
        try:
            announced = URL(self._announced.result().decode().strip())
            self.post_url = self.endpoint.url.join(announced)
            same_origin = self.post_url.origin() == self.endpoint.url.origin()
        except ValueError as error:
            raise NoEndpointEvent("The endpoint event holds no valid URL.") from error
        if not same_origin:
            raise NoEndpointEvent("The endpoint event names another origin, which is not followed.")

    def send(self, raw: bytes, message: Json, headers: HeaderChanges | None) -> Exchange:
        changes = POST_HEADERS | (headers or {})
        return self.exchange("POST", changes, body=raw, message=message, url=self.post_url)

    def other_event(self, exchange: Exchange, event: Event) -> None:
        if event.name == "endpoint" and exchange is self.stream and not self._announced.done():
            self._announced.set_result(event.data)

    def finished(self, exchange: Exchange) -> None:
        if exchange is self.stream:
            self.connection.lose(ConnectionLost("The server's event stream was cut."))
        elif not 200 <= exchange.status < 300 and (id := self.awaited_id(exchange)) is not None:
            self.connection.fail(id, failure_of(exchange))
