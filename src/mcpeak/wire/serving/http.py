"""The HTTP fronts: Streamable HTTP at /mcp, and the older HTTP+SSE at /sse."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import os
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from functools import partial

from aiohttp import web
from yarl import URL

from mcpeak import limits
from mcpeak.errors import LimitExceeded, UsageError
from mcpeak.wire.framing import check_size, encode_event
from mcpeak.wire.headers import SESSION, VERSION
from mcpeak.wire.loopback import is_loopback
from mcpeak.wire.messages import INVALID_REQUEST, PARSE_ERROR
from mcpeak.wire.revisions import HANDSHAKE, STATELESS
from mcpeak.wire.serving.handler import Conversation, Handler, Outlet
from mcpeak.wire.serving.sessions import Sessions

LOOPBACK = "127.0.0.1"

_Respond = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]

_STREAM_HEADERS = {
    "Content-Type": "text/event-stream",
    "Cache-Control": "no-cache",
    "X-Accel-Buffering": "no",
}
# Older clients choke on an event without data, and the stateless revisions have no event ids.
_PRIMED = tuple(name for name in HANDSHAKE if name >= "2025-11-25")
_KEEP_ALIVE_SECONDS = 15.0
_SHUTDOWN_SECONDS = 0.5


@contextlib.asynccontextmanager
async def serve_http(
    handler: Handler | Sessions, *, host: str = LOOPBACK, port: int = 0, origins: Iterable[str] = ()
) -> AsyncIterator[str]:
    """Serve for the length of the block, which gets the URL of /mcp.

    A browser's request is refused unless its page is on loopback or one of `origins`. Only
    `Sessions` gives /mcp its GET stream and DELETE.
    """
    front = _HttpFront(handler, host, origins)
    # A client's malformed request is answered with 400, and is no reason to print a traceback.
    silent = logging.Logger("mcpeak.serving", logging.CRITICAL)
    server = web.Server(front.route, handler_cancellation=True, access_log=None, logger=silent)
    runner = web.ServerRunner(server, shutdown_timeout=_SHUTDOWN_SECONDS)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            hint = "--port 0 picks a free port."
            raise UsageError(f"Cannot listen on {host}:{port}: {reason}.", hint=hint) from error
        address, bound = runner.addresses[0][:2]
        yield f"http://{f'[{address}]' if ':' in address else address}:{bound}/mcp"
    finally:
        front.wind_down()
        await runner.cleanup()


def _is_local_url(url: str) -> bool:
    try:
        return is_loopback(URL(url).host)
    except ValueError:
        return False


class _Response(Outlet):
    """Frames on their way into one HTTP response. It is JSON unless something precedes a reply."""

    def __init__(self, request: web.BaseRequest) -> None:
        self._request = request
        self._frames: deque[bytes] = deque()
        self._changed = asyncio.Event()
        self._status: int | None = None
        self._is_cut = False
        self._unsent = 0
        self.ended = False

    def write(self, raw: bytes) -> None:
        if self._unsent > limits.UNSENT_BYTES:
            # The client has stopped reading.
            self._frames.clear()
            self._unsent = 0
            self.cut()
        elif not self.ended:
            self._frames.append(raw)
            self._unsent += len(raw)
            self._changed.set()

    def cut(self) -> None:
        self._is_cut = True
        self.end()

    def end(self, *_: object) -> None:
        self.ended = True
        self._changed.set()

    @property
    def _announcement(self) -> dict[str, str]:
        return {SESSION: self.session} if self.session else {}

    async def stream(self, opening: bytes) -> web.StreamResponse:
        response = web.StreamResponse(headers=_STREAM_HEADERS | self._announcement)
        with contextlib.suppress(ConnectionError):
            await response.prepare(self._request)
            await response.write(opening)
            while self._frames or not self.ended:
                await response.write(await self._next_event())
        if self._is_cut and self._request.transport:
            self._request.transport.close()
        return response

    async def _next_event(self) -> bytes:
        if not self._frames:
            self._changed.clear()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_KEEP_ALIVE_SECONDS):
                    await self._changed.wait()
        if not self._frames:
            return b":\n\n"
        self._unsent -= len(self._frames[0])
        return encode_event(self._frames.popleft())


class _Post(_Response):
    def __init__(self, request: web.BaseRequest) -> None:
        super().__init__(request)
        self.headers = request.headers

    def reply(self, raw: bytes, status: int = 200) -> None:
        self._status = status
        self.write(raw)
        self.end()

    async def respond(self, conversation: Conversation) -> web.StreamResponse:
        if not (conversation.busy or self._changed.is_set()):
            return web.Response(status=202)
        if self.ended:
            return await self._deliver()
        settling = asyncio.create_task(conversation.settled())
        settling.add_done_callback(self.end)
        try:
            await self._changed.wait()
            return await self._deliver()
        finally:
            settling.cancel()

    async def _deliver(self) -> web.StreamResponse:
        if self._status and len(self._frames) == 1:
            body = self._frames[0]
            kind = "application/json" if body else None
            return web.Response(
                status=self._status, body=body, content_type=kind, headers=self._announcement
            )
        primed = self._request.headers.get(VERSION) in _PRIMED
        priming = f"id: {os.urandom(12).hex()}\nretry: 1000\ndata:\n\n" if primed else ""
        return await self.stream(priming.encode())


class _HttpFront:
    def __init__(self, handler: Handler, host: str, origins: Iterable[str]) -> None:
        self._handler = handler
        self._is_local = is_loopback(host)
        self._origins = {origin.rstrip("/").lower() for origin in origins}
        self._open: set[Conversation] = set()
        self._streams: dict[str, tuple[_Response, Conversation]] = {}
        self._routes: dict[str, dict[str, _Respond]] = {
            "/mcp": {"POST": self._post},
            "/sse": {"GET": self._open_stream},
            "/messages": {"POST": self._post_to_stream},
        }
        if isinstance(handler, Sessions):
            self._routes["/mcp"] |= dict.fromkeys(("GET", "DELETE"), partial(self._visit, handler))

    async def route(self, request: web.BaseRequest) -> web.StreamResponse:
        origin = request.headers.get("Origin")
        if not (origin is None or origin.lower() in self._origins or _is_local_url(origin)):
            return web.Response(status=403, text="This Origin is not allowed.")
        # A page that has rebound its name to loopback sends no Origin with a GET.
        if self._is_local and not _is_local_url(f"http://{request.headers.get('Host', LOOPBACK)}"):
            return web.Response(status=403, text="This Host is not allowed.")
        if (route := self._routes.get(request.path.removesuffix("/"))) is None:
            return web.Response(status=404, text="MCP is served at /mcp.")
        if request.method not in route:
            return web.Response(status=405, headers={"Allow": ", ".join(route)})
        return await route[request.method](request)

    async def _visit(self, sessions: Sessions, request: web.BaseRequest) -> web.StreamResponse:
        """A GET for a session's own stream, or the DELETE that ends it."""
        if SESSION not in request.headers or request.headers.get(VERSION) in STATELESS:
            return web.Response(status=405, headers={"Allow": "POST"})
        if (session := sessions.find(request.headers[SESSION])) is None:
            return web.Response(status=404, text="There is no such session.")
        if request.method == "DELETE":
            session.cut()
            return web.Response()
        response = _Response(request)
        with session.streaming_to(response):
            return await response.stream(b":\n\n")

    @contextlib.contextmanager
    def _conversation(self, outlet: Outlet) -> Iterator[Conversation]:
        conversation = self._handler(outlet)
        self._open.add(conversation)
        try:
            yield conversation
        finally:
            self._open.discard(conversation)
            conversation.close()

    async def _post(self, request: web.BaseRequest) -> web.StreamResponse:
        post = _Post(request)
        with self._conversation(post) as conversation:
            await _feed(request, conversation)
            return await post.respond(conversation)

    async def _open_stream(self, request: web.BaseRequest) -> web.StreamResponse:
        key, response = os.urandom(16).hex(), _Response(request)
        with self._conversation(response) as conversation:
            self._streams[key] = response, conversation
            try:
                endpoint = f"/messages?sessionId={key}".encode()
                return await response.stream(encode_event(endpoint, "endpoint"))
            finally:
                del self._streams[key]

    async def _post_to_stream(self, request: web.BaseRequest) -> web.StreamResponse:
        if (found := self._streams.get(request.query.get("sessionId", ""))) is None:
            return web.Response(status=404, text="There is no such event stream.")
        await _feed(request, found[1])
        return web.Response(status=202)

    def wind_down(self) -> None:
        for conversation in list(self._open):
            conversation.wind_down()
        for response, _ in self._streams.values():
            response.end()
        if isinstance(self._handler, Sessions):
            self._handler.close()


async def _feed(request: web.BaseRequest, conversation: Conversation) -> None:
    if request.headers.get("Expect", "").lower() == "100-continue" and request.transport:
        request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
    body = bytearray()
    try:
        check_size(request.content_length or 0)
        while chunk := await request.content.read(limits.MIB):
            body += chunk
            check_size(len(body))
    except LimitExceeded as error:
        conversation.outlet.refuse(None, INVALID_REQUEST, error.message)
    except web.RequestPayloadError:
        conversation.outlet.refuse(None, PARSE_ERROR, "Parse error: the body cannot be decoded.")
    else:
        conversation.feed(bytes(body))
