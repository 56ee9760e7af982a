"""HTTP requests and their streams: what the two HTTP transports share."""

from __future__ import annotations

import asyncio
from http import HTTPStatus

import aiohttp
from yarl import URL

from mcpeak import limits
from mcpeak.errors import (
    ConnectionLost,
    HttpFailure,
    LaunchFailed,
    LimitExceeded,
    Unauthorized,
    WireError,
)
from mcpeak.values import Json, as_object, parse_or_none, shorten
from mcpeak.wire.endpoint import Authorizer, Endpoint
from mcpeak.wire.exchange import Exchange, HeaderChanges
from mcpeak.wire.framing import Event, EventReader, check_size
from mcpeak.wire.messages import Frame, RequestId, excerpt
from mcpeak.wire.process import Process
from mcpeak.wire.room import Room
from mcpeak.wire.transport import Transport

POST_HEADERS: HeaderChanges = {
    "Content-Type": "application/json",
    "Accept": "application/json, text/event-stream",
}
_REDIRECTS = 3
_KEPT_PER_STREAM = 1000
_CHUNK_BYTES = 32 * limits.KIB


class HttpTransport(Transport):
    def __init__(
        self, endpoint: Endpoint, process: Process | None, authorizer: Authorizer | None
    ) -> None:
        self.endpoint = endpoint
        self.process = process
        self._authorizer = authorizer
        # The oldest comes first.
        self._open: dict[Exchange, None] = {}
        self._loop = asyncio.get_running_loop()

    def exchange(
        self,
        method: str,
        headers: HeaderChanges,
        *,
        body: bytes | None = None,
        message: Json = None,
        url: URL | None = None,
    ) -> Exchange:
        """Start any request. Messages in its response go to the connection."""
        endpoint = self.endpoint
        changes = {name.lower(): (name, value) for name, value in headers.items()}
        base = {name.lower(): (name, value) for name, value in endpoint.headers.items()}
        sent = {name: value for name, value in (base | changes).values() if value is not None}
        url = url or endpoint.url
        exchange = Exchange(method, str(url), sent, message, self._loop)
        # A probe that sets or removes the credentials must get the server's own answer.
        authorizer = None if "authorization" in changes else self._authorizer
        exchange.task = self._loop.create_task(self._run(exchange, endpoint, url, body, authorizer))
        exchange.task.add_done_callback(lambda _: self._finish(exchange))
        self._open[exchange] = None
        if len(self._open) > len(self.connection.pending) + limits.LINGERING_RESPONSES:
            self._shed_lingering()
        return exchange

    def _shed_lingering(self) -> None:
        """A server that never ends its responses would use up our sockets, and its own."""
        posts = [each for each in self._open if each.method == "POST" and each.status]
        lingering = [each for each in posts if self.awaited_id(each) is None]
        for exchange in lingering[: -limits.LINGERING_RESPONSES // 2]:
            exchange.ending = "lingered"
            exchange.abandon()

    async def _run(
        self,
        exchange: Exchange,
        endpoint: Endpoint,
        url: URL,
        body: bytes | None,
        authorizer: Authorizer | None,
    ) -> None:
        try:
            response = await self._respond(exchange, endpoint, url, body, authorizer)
            if authorizer and response.status in (401, 403):
                response.close()
                if await authorizer.recover(exchange):
                    response = await self._respond(exchange, endpoint, url, body, authorizer)
            async with response:
                self.opened(exchange)
                if not exchange.opened.done():
                    exchange.opened.set_result(None)
                if not response.closed or response.content.is_eof():
                    await self._read(exchange, response)
            exchange.ending = exchange.ending or "closed"
        except LimitExceeded as error:
            exchange.ending, exchange.error = "cut", error
            self.connection.lose(error)
        except WireError as error:
            exchange.ending, exchange.error = "cut", error
        except (aiohttp.ClientError, OSError, ValueError) as error:
            exchange.ending, exchange.error = "cut", _translate(error, endpoint, exchange)
            if self.process:
                # A server of ours that has died explains itself better than its socket does.
                await self.process.exits_within(0.25)

    async def _respond(
        self,
        exchange: Exchange,
        endpoint: Endpoint,
        url: URL,
        body: bytes | None,
        authorizer: Authorizer | None,
    ) -> aiohttp.ClientResponse:
        if authorizer:
            exchange.request_headers |= await authorizer.headers(str(url))
        while True:
            response = await endpoint.session.request(
                exchange.method,
                url,
                data=body,
                headers=exchange.request_headers,
                allow_redirects=False,
                skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type"),
            )
            exchange.status = response.status
            exchange.headers = {
                name.lower(): ", ".join(response.headers.getall(name)) for name in response.headers
            }
            if response.status not in (307, 308) or len(exchange.redirects) == _REDIRECTS:
                return response
            moved = url.join(URL(exchange.headers.get("location", "")))
            # Credentials go to the origin that the user named, and to no other.
            if moved.origin() != url.origin():
                return response
            response.release()
            exchange.redirects.append(response.status)
            url = moved

    async def _read(self, exchange: Exchange, response: aiohttp.ClientResponse) -> None:
        if exchange.is_stream:
            await self._read_events(exchange, response)
            return
        body = bytearray()
        async for chunk in response.content.iter_any():
            body += chunk
            check_size(len(body))
        exchange.body = bytes(body)
        if self.carries_message(exchange):
            exchange.messages.append(self.connection.receive(exchange.body, exchange))
        exchange.body = exchange.body[: limits.MIB]

    async def _read_events(self, exchange: Exchange, response: aiohttp.ClientResponse) -> None:
        events, room = EventReader(), Room(_KEPT_PER_STREAM, limits.MIB)
        size_after_reply = 0
        async for chunk in response.content.iter_chunked(_CHUNK_BYTES):
            # Each new reply would otherwise excuse the floods on all earlier streams.
            size_after_reply += len(chunk) * exchange.answered
            if size_after_reply > limits.LINGERING_BYTES:
                exchange.ending = "lingered"
                return
            for event in events.feed(chunk):
                self._take_event(exchange, event, room)
            if idle := events.idle_lines:
                events.idle_lines = 0
                self.connection.count_unsolicited(0, idle)
            # A flood never leaves the buffer empty, and would starve the timers.
            if len(chunk) > _CHUNK_BYTES // 2:
                await asyncio.sleep(0)

    def _take_event(self, exchange: Exchange, event: Event, room: Room) -> None:
        kept = room.takes(len(event.data) + len(event.name) + len(event.id or ""))
        if kept:
            exchange.events.append(event)
        if event.id is not None:
            exchange.last_event_id = event.id
        if event.retry is not None:
            exchange.retry_ms = event.retry
        if event.name == "message" and event.data.strip():
            awaited = len(self.connection.pending)
            message = self.connection.receive(event.data, exchange)
            if len(self.connection.pending) < awaited:
                exchange.answered = exchange.method == "POST" and self.awaited_id(exchange) is None
                if not kept:
                    # A reply is kept, whatever came before it.
                    kept = True
                    exchange.events.append(event)
            if kept:
                exchange.messages.append(message)
        else:
            self.connection.count_unsolicited(len(event.data))
            self.other_event(exchange, event)

    def carries_message(self, exchange: Exchange) -> bool:
        """Whether a body is the protocol's, rather than an error page or an acknowledgment."""
        if exchange.status in (401, 403):
            return False
        if exchange.status == 200 and exchange.content_type == "application/json":
            return exchange.method == "POST" and bool(exchange.body.strip())
        return "jsonrpc" in as_object(parse_or_none(exchange.body))

    def _finish(self, exchange: Exchange) -> None:
        del self._open[exchange]
        exchange.ending = exchange.ending or "abandoned"
        for stage in (exchange.opened, exchange.finished):
            if not stage.done():
                stage.set_result(None)
        if not exchange.task.cancelled() and (error := exchange.task.exception()):
            exchange.error = ConnectionLost(f"The HTTP request failed: {error}")
        self.connection.show(Frame(False, b"", exchange=exchange))
        self.finished(exchange)

    def opened(self, exchange: Exchange) -> None:
        """The status and headers have arrived."""

    def other_event(self, exchange: Exchange, event: Event) -> None:
        """An event that is no message has arrived."""

    def finished(self, exchange: Exchange) -> None:
        """The response has ended, in whatever way."""

    def awaited_id(self, exchange: Exchange) -> RequestId | None:
        """The id of the request in `exchange`, if it still lacks its reply."""
        request_id = as_object(exchange.request).get("id")
        call = (
            self.connection.pending.get(request_id) if isinstance(request_id, int | str) else None
        )
        return call.id if call and call.request is exchange.request else None

    async def close(self, *, patient: bool = True) -> None:
        if tasks := [exchange.task for exchange in self._open]:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)


def failure_of(exchange: Exchange) -> WireError:
    """Why an exchange that has ended holds no reply."""
    if exchange.error:
        return exchange.error
    status = exchange.status
    name = f"HTTP {status} {next((s.phrase for s in HTTPStatus if s == status), '')}".strip()
    if status in (401, 403):
        hint = "Sign in with --oauth, or pass a credential with --header-env HEADER=VARIABLE."
        return Unauthorized(f"The server refused the request with {name}.", status, hint=hint)
    if status in (502, 503, 504):
        hint = "A gateway or proxy answered in place of the server. Check that the server is up."
        return HttpFailure(f"The request ended in {name}.", status, hint=hint)
    if 300 <= status < 400:
        location = exchange.headers.get("location", "").partition("?")[0]
        hint = "Give the final URL: only a 307 or 308 within one origin is followed."
        return HttpFailure(f"{name} redirects to {shorten(location)}.", status, hint=hint)
    if status < 300 and exchange.is_stream:
        return HttpFailure("The event stream ended before the reply.", status)
    body = shorten(" ".join(excerpt(exchange.body).split()))
    return HttpFailure(f"{name} holds no JSON-RPC reply{f': {body}' if body else '.'}", status)


def _translate(error: Exception, endpoint: Endpoint, exchange: Exchange) -> WireError:
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        reason = getattr(error.certificate_error, "verify_message", error.certificate_error)
        return LaunchFailed(
            f"The certificate of {endpoint} is not trusted: {reason}.",
            hint="Name its authority with --ca-cert FILE.",
        )
    if isinstance(error, aiohttp.ClientConnectorError):
        refused = isinstance(error.os_error, ConnectionRefusedError)
        reason = "connection refused" if refused else error.strerror or error.os_error
        return LaunchFailed(
            f"Cannot connect to {endpoint}: {reason}.",
            hint="Check the URL, and that the server is running.",
        )
    if exchange.status:
        return ConnectionLost("The response stream was cut before the reply.")
    if isinstance(error, aiohttp.ClientResponseError):
        return ConnectionLost(f"The response is not valid HTTP: {shorten(error.message)}")
    if isinstance(error, ValueError):
        return ConnectionLost(f"The request cannot be sent: {error}")
    return ConnectionLost("The connection was cut before the response began.")
