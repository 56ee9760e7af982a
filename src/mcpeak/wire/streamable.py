"""The Streamable HTTP transport, with sessions and resumption where the server has them."""

from __future__ import annotations

import asyncio

from mcpeak.errors import SessionLost
from mcpeak.values import Json, as_object
from mcpeak.wire.endpoint import Authorizer, Endpoint
from mcpeak.wire.exchange import Exchange, HeaderChanges
from mcpeak.wire.headers import METHOD, SESSION, VERSION
from mcpeak.wire.http import POST_HEADERS, HttpTransport, failure_of
from mcpeak.wire.messages import Reply, RequestId
from mcpeak.wire.process import Process

_RESUME_MS = 250
_GOODBYE_SECONDS = 1.0


class StreamableTransport(HttpTransport):
    """Requests go round robin over `endpoints`, until one of them issues a session id."""

    kind = "http"

    def __init__(
        self, endpoints: list[Endpoint], process: Process | None, authorizer: Authorizer | None
    ) -> None:
        super().__init__(endpoints[0], process, authorizer)
        self.endpoints = endpoints
        self.session_id: str | None = None
        self.standalone: Exchange | None = None
        self._turn = 0
        self._version: str | None = None

    def send(self, raw: bytes, message: Json, headers: HeaderChanges | None) -> Exchange:
        # The answer to a server's request must go back to the instance that asked.
        if self.session_id is None and "method" in as_object(message):
            self.endpoint = self.endpoints[self._turn % len(self.endpoints)]
            self._turn += 1
        changes = POST_HEADERS | {SESSION: self.session_id} | (headers or {})
        if as_object(message).get("method") == "notifications/initialized":
            self._version = changes.get(VERSION)
        return self.exchange("POST", changes, body=raw, message=message)

    def get(self, headers: HeaderChanges | None = None, message: Json = None) -> Exchange:
        changes = {"Accept": "text/event-stream", SESSION: self.session_id, VERSION: self._version}
        return self.exchange("GET", changes | (headers or {}), message=message)

    def delete(self, headers: HeaderChanges | None = None) -> Exchange:
        changes = {SESSION: self.session_id, VERSION: self._version}
        return self.exchange("DELETE", changes | (headers or {}))

    def listen(self, headers: HeaderChanges) -> None:
        if self.standalone is None or self.standalone.ending:
            self.standalone = self.get(headers)

    def abandon(self, request_id: RequestId) -> None:
        for exchange in self._open:
            if as_object(exchange.request).get("id") == request_id:
                exchange.abandon()

    def opened(self, exchange: Exchange) -> None:
        greeted = as_object(exchange.request).get("method") == "initialize"
        if greeted and exchange.status == 200 and self.session_id is None:
            self.session_id = exchange.headers.get(SESSION.lower())

    def finished(self, exchange: Exchange) -> None:
        if (request_id := self.awaited_id(exchange)) is None:
            return
        strays = [
            message
            for message in map(as_object, exchange.messages)
            if "error" in message or "result" in message
        ]
        if exchange.status == 404 and self._in_session(exchange):
            self.connection.lose(SessionLost("The server has forgotten our session (HTTP 404)."))
        elif strays:
            # The id is missing or wrong, but over HTTP it is plain which request was answered.
            self.connection.resolve(request_id, Reply(strays[-1], len(exchange.body), exchange))
        elif exchange.last_event_id and METHOD not in exchange.request_headers:
            delay = (_RESUME_MS if exchange.retry_ms is None else exchange.retry_ms) / 1000
            self._loop.call_later(delay, self._resume, exchange)
        else:
            self.connection.fail(request_id, failure_of(exchange))

    def _in_session(self, exchange: Exchange) -> bool:
        sent = exchange.request_headers.get(SESSION)
        return sent is not None and sent == self.session_id and exchange.method == "POST"

    def _resume(self, ended: Exchange) -> None:
        if self.awaited_id(ended) is not None:
            resumed = self.get({"Last-Event-ID": ended.last_event_id}, ended.request)
            resumed.opened.add_done_callback(lambda _: self._give_up_unless_open(resumed, ended))

    def _give_up_unless_open(self, resumed: Exchange, ended: Exchange) -> None:
        if not resumed.is_stream and (request_id := self.awaited_id(ended)) is not None:
            self.connection.fail(request_id, failure_of(ended))

    async def close(self, *, patient: bool = True) -> None:
        try:
            if patient and self.session_id is not None:
                await asyncio.wait([self.delete().finished], timeout=_GOODBYE_SECONDS)
        finally:
            await super().close()
