"""Passing one client's frames to a connection of its own and back, byte for byte.

Every request gets one reply: the server's, or an error as soon as none can come. Only a client
whose era the server does not speak gets a bridge instead.
"""

from __future__ import annotations

import asyncio
import contextlib
from collections import deque
from collections.abc import Awaitable, Callable
from functools import partial
from math import inf

from mcpeak.errors import McpeakError, WireError
from mcpeak.proxy.upstream import Upstream
from mcpeak.values import Json, JsonObject, as_object, as_text, encode
from mcpeak.wire.client import Client
from mcpeak.wire.connection import Call
from mcpeak.wire.headers import mirrored
from mcpeak.wire.messages import (
    INTERNAL_ERROR,
    Frame,
    Reply,
    RequestId,
    answered_id,
    asked_id,
    cancelled_id,
    excerpt,
    failure,
    params_of,
    parts_of,
)
from mcpeak.wire.revisions import HANDSHAKE, STATELESS
from mcpeak.wire.serving.admission import askable, is_marked
from mcpeak.wire.serving.handler import Conversation, Outlet
from mcpeak.wire.stdio import StdioTransport

# Many servers drop the replies that they owe when their stdin closes.
_LINGER_SECONDS = 0.3


class Relay(Conversation):
    def __init__(self, upstream: Upstream, outlet: Outlet) -> None:
        super().__init__(outlet)
        self._upstream = upstream
        self._client: Client | None = None
        self._bridge: Conversation | None = None
        self._pending: dict[RequestId, JsonObject] = {}
        self._held: deque[tuple[Json, bytes]] = deque()
        self._waiting: asyncio.Task[None] | None = None
        self._greeting: tuple[RequestId, asyncio.Future[Frame]] | None = None
        self._progressed = asyncio.Event()
        self._era_settled = self._over_http = self._has_answered = self._ending = False
        self._closed = self._hung_up = False
        self._hold(self._open)

    def receive(self, message: Json, raw: bytes) -> None:
        # A server may ask something before it answers the handshake.
        if self._waiting and not (self._greeting and answered_id(message) is not None):
            self._held.append((message, raw))
        elif self._bridge:
            self._bridge.receive(message, raw)
        elif self._era_settled or not self._opens(message, raw):
            self._send(message, raw)

    def _hold(self, work: Callable[[], Awaitable[object]]) -> None:
        """Keep the client's frames back, in order, until `work` is done."""

        async def run() -> None:
            try:
                await work()
            except McpeakError as error:
                self._fail(error)
            self._waiting = None
            while self._held and not self._waiting:
                self.receive(*self._held.popleft())
            self._progressed.set()

        self._waiting = self._upstream.in_background(run())

    async def _open(self) -> None:
        client = self._client = await self._upstream.open()
        self._over_http = client.transport.kind in ("http", "sse")
        client.connection.on_message = lambda message: None
        client.connection.is_metered = False
        client.connection.taps.append(self._hear)
        client.connection.on_lost.append(self._fail)

    def _opens(self, message: Json, raw: bytes) -> bool:
        """Whether this is a request that shows the client's era, and is taken care of."""
        if asked_id(message) is None:
            return False
        if not is_marked(message):
            version = params_of(message).get("protocolVersion")
            if message["method"] != "initialize" or type(version) is not str:
                return False
            self._held.appendleft((message, raw))
            self._hold(self._shake_hands)
        elif self._upstream.stateless:
            self._era_settled = True
        elif message["method"] != "server/discover" or self._upstream.translates_discovery:
            self._held.appendleft((message, raw))
            self._hold(self._meet_stateless)
        return self._waiting is not None

    async def _meet_stateless(self) -> None:
        if self._upstream.stateless is None:
            await self._upstream.survey()
        if not self._upstream.stateless:
            await self._start_bridge(self._upstream.revision, {})

    async def _shake_hands(self) -> None:
        """A server that refuses the handshake may have none, and then we make it in its place."""
        request, raw = self._held[0]
        offered = askable(params_of(request).get("capabilities"))
        if self._upstream.revision in STATELESS:
            await self._start_bridge(self._upstream.revision, offered)
            return
        assert self._client
        answered: asyncio.Future[Frame] = asyncio.get_running_loop().create_future()
        self._greeting = request["id"], answered
        self._send(request, raw)
        frame = await answered
        reply = Reply(frame.message)
        if reply.error is None:
            self._client.speak(as_text(reply.result.get("protocolVersion")))
            self._era_settled = True
        elif (
            self._upstream.stateless is not False
            and request["params"]["protocolVersion"] in HANDSHAKE
        ):
            with contextlib.suppress(WireError):
                await self._start_bridge(STATELESS[-1], offered)
                return
        self._held.popleft()
        self.outlet.write(_one_line(frame.raw))

    async def _start_bridge(self, revision: str | None, capabilities: JsonObject) -> None:
        from mcpeak.proxy.bridge import open_bridge

        self._bridge, client = await open_bridge(
            self._upstream, revision, capabilities, self.outlet
        )
        self._release()
        self._client = client
        client.connection.on_lost.append(self._fail)

    def _send(self, message: Json, raw: bytes) -> None:
        if (client := self._client) is None:
            return
        if self._over_http:
            self._post(client, message, raw)
        else:
            client.transport.send(_one_line(raw), message, None)
        for part in parts_of(message):
            if (key := asked_id(part)) is not None:
                self._pending[key] = part
            elif (key := cancelled_id(part)) is not None and key in self._pending:
                del self._pending[key]
                self._progressed.set()

    def _post(self, client: Client, message: Json, raw: bytes) -> None:
        method = as_object(message).get("method")
        if (key := asked_id(message)) is not None:
            headers: dict[str, str | None] = {}
            if method == "tools/call" and is_marked(message):
                named = self._upstream.param_headers(as_text(params_of(message).get("name")))
                headers.update(mirrored(message, named))
            call = client.send(message, timeout=inf, headers=headers, raw=raw)
            call.reply.add_done_callback(lambda _: self._conclude(call))
            return
        key = cancelled_id(message)
        cancelled = None if key is None else client.connection.pending.get(key)
        # Over stateless HTTP, closing the request is how to cancel it.
        if cancelled and is_marked(cancelled.request) and client.transport.kind == "http":
            client.connection.forget(cancelled)
            client.transport.abandon(cancelled.id)
            return
        exchange = client.post(message, raw=raw)
        if cancelled:
            client.connection.forget(cancelled)
        if exchange and method == "notifications/initialized":
            client.listen({})
            # The next request may travel on another connection, and must not overtake this.
            self._hold(partial(asyncio.wait, [exchange.opened], timeout=client.timeout))

    def _conclude(self, call: Call) -> None:
        """An HTTP response may end without a reply, or with one that lacks the id."""
        if self._pending.get(call.id) is call.request:
            error = call.reply.exception()
            if error is None:
                message = call.reply.result().message | {"id": call.id}
            else:
                message = failure(call.id, INTERNAL_ERROR, self._upstream.explain(str(error)))
            self._hear(Frame(False, encode(message), message))

    def _hear(self, frame: Frame) -> None:
        message = frame.message
        if frame.sent or not frame.raw:
            return
        if type(message) not in (dict, list):
            self._upstream.explain(f"Not a message: {excerpt(frame.raw)}")
            return
        key = answered_id(message)
        posted = as_object(frame.exchange.request) if frame.exchange else {}
        during = asked_id(posted)
        if "method" in posted and "id" not in posted:
            # HTTP can refuse a notification, but JSON-RPC has no way to say so.
            return
        if key is not None and self._greeting and key == self._greeting[0]:
            self._greeting[1].set_result(frame)
            self._greeting = None
        elif during is None or key == during or type(message) is list:
            self.outlet.write(_one_line(frame.raw))
        elif "method" in message:
            self.outlet.write_during(during, _one_line(frame.raw))
        else:
            return
        for part in parts_of(message):
            if (key := answered_id(part)) is not None and (asked := self._pending.pop(key, None)):
                self._note(asked, part)

    def _note(self, request: JsonObject, reply: JsonObject) -> None:
        self._has_answered = True
        if request["method"] == "tools/list":
            self._upstream.learn(Reply(reply).result.get("tools"))
        elif request["method"] == "server/discover" and "capabilities" in Reply(reply).result:
            self._upstream.stateless = True
        if self._ending:
            self._progressed.set()

    def _fail(self, error: McpeakError) -> None:
        if self._closed or self._hung_up:
            self.close()
            return
        text = self._upstream.explain(error.message)
        held = [asked_id(part) for message, _ in self._held for part in parts_of(message)]
        for key in dict.fromkeys([*self._pending, *held]):
            if key is not None:
                self.outlet.write(encode(failure(key, INTERNAL_ERROR, text)))
        bridge = self._bridge
        self._bridge = None
        self.close()
        self._upstream.in_background(self._leave(bridge))

    async def _leave(self, bridge: Conversation | None) -> None:
        if bridge:
            # Its own calls have failed too, and it is about to say so.
            bridge.wind_down()
            await bridge.settled()
        self.outlet.cut()

    @property
    def busy(self) -> bool:
        owed = (request["method"] != "subscriptions/listen" for request in self._pending.values())
        return bool(self._held) or any(owed) or bool(self._bridge and self._bridge.busy)

    def wind_down(self) -> None:
        self._ending = True

    async def settled(self) -> None:
        """Wait for as long as replies keep coming. A server may take longer over its first."""
        loop, upstream = asyncio.get_running_loop(), self._upstream
        with contextlib.suppress(TimeoutError):
            while self.busy and (self._held or not self._bridge):
                self._progressed.clear()
                linger = loop.call_later(_LINGER_SECONDS, self._hang_up)
                patience = upstream.grace if self._has_answered else upstream.server.timeout
                await asyncio.wait_for(self._progressed.wait(), patience)
                linger.cancel()
            if self._bridge:
                self._bridge.wind_down()
                await asyncio.wait_for(self._bridge.settled(), upstream.grace)

    def _hang_up(self) -> None:
        transport = self._client.transport if self._client and not self._bridge else None
        if self._has_answered and isinstance(transport, StdioTransport):
            self._hung_up = not transport.pipes.unsent_bytes
            if self._hung_up:
                transport.close_stdin()

    def close(self) -> None:
        self._closed = True
        self._held.clear()
        self._pending.clear()
        self._greeting = None
        self._progressed.set()
        if self._waiting:
            self._waiting.cancel()
        if self._bridge:
            self._bridge.close()
        self._release()

    def _release(self) -> None:
        if client := self._client:
            self._client = None
            client.connection.on_lost = []
            client.connection.taps.clear()
            self._upstream.release(client)


def _one_line(raw: bytes) -> bytes:
    """JSON from HTTP may be indented, and stdio ends a message at a newline."""
    return raw.replace(b"\n", b" ").replace(b"\r", b" ") if b"\n" in raw else raw
