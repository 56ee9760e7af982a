"""Our end of a caught connection, where we play the HTTP origin."""

from __future__ import annotations

import asyncio
import ssl
import time
from urllib.parse import urlsplit

import h11

from mcpeak import limits
from mcpeak.record.connections import CHUNK_BYTES, Caught, reset_on_close
from mcpeak.record.traffic import HOP_BY_HOP, Headers, Transfer, header_in

_HEAD_BYTES = 256 * limits.KIB


class NotHttp(Exception):
    """What came is another protocol, or a request to switch to one."""

    def __init__(self, received: bytes) -> None:
        self.received = received


class _Protocol(asyncio.StreamReaderProtocol):
    def __init__(self, reader: asyncio.StreamReader, gone: asyncio.Event) -> None:
        super().__init__(reader)
        self._gone = gone

    def eof_received(self) -> bool:
        super().eof_received()
        self._gone.set()
        return False

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(None)
        self._gone.set()


class Peer:
    """`gone` is set once the server has hung up."""

    writer: asyncio.StreamWriter

    def __init__(self, caught: Caught, tls: ssl.SSLContext | None) -> None:
        self.caught = caught
        self.tls = tls
        self.gone = asyncio.Event()
        self.reader = asyncio.StreamReader()
        self._http = h11.Connection(h11.SERVER, max_incomplete_event_size=_HEAD_BYTES)
        self._may_have_body = True
        self._handshake_seconds = 0.0

    async def open(self) -> None:
        loop, protocol = asyncio.get_running_loop(), _Protocol(self.reader, self.gone)
        start = time.perf_counter()
        # The gateway closes the original.
        transport, _ = await loop.connect_accepted_socket(
            lambda: protocol, self.caught.socket.dup(), ssl=self.tls
        )
        self.writer = asyncio.StreamWriter(transport, protocol, self.reader, loop)
        self._handshake_seconds = time.perf_counter() - start

    async def request(self) -> Transfer | None:
        """The next whole request, or None once there will be no more."""
        if self._http.our_state is h11.DONE and self._http.their_state is h11.DONE:
            self._http.start_next_cycle()
        if self._http.our_state is not h11.IDLE or self.writer.is_closing():
            return None
        received = bytearray(self._http.trailing_data[0])
        try:
            head = await self._event(received)
        except h11.RemoteProtocolError:
            if self.gone.is_set():
                return None
            raise NotHttp(bytes(received)) from None
        if not isinstance(head, h11.Request):
            return None
        # The handshake was time spent waiting for the first call.
        started, self._handshake_seconds = time.perf_counter() - self._handshake_seconds, 0
        headers = [(n.decode(), v.decode("latin-1")) for n, v in head.headers.raw_items()]
        # An offer of HTTP/2 may be ignored.
        if head.method == b"CONNECT" or header_in(headers, "upgrade") not in ("", "h2c"):
            raise NotHttp(bytes(received))
        if self._http.they_are_waiting_for_100_continue:
            await self._send(h11.InformationalResponse(status_code=100, headers=[]))
        body = bytearray()
        while isinstance(event := await self._event(bytearray()), h11.Data):
            body += event.data
            if len(body) > limits.MESSAGE_BYTES:
                raise OverflowError
        self._may_have_body = head.method != b"HEAD"
        url = self._url(head.target.decode("latin-1"), header_in(headers, "host"))
        return Transfer(head.method.decode(), url, headers, bytes(body), started)

    async def _event(self, received: bytearray) -> object:
        while (event := self._http.next_event()) is h11.NEED_DATA:
            data = await self.reader.read(CHUNK_BYTES)
            received += data
            self._http.receive_data(data)
        return event

    def _url(self, target: str, host_header: str) -> str:
        scheme, default = ("https", ":443") if self.tls else ("http", ":80")
        if "://" in target.partition("?")[0][:8]:
            parts = urlsplit(target)
            target = (parts.path or "/") + f"?{parts.query}" * bool(parts.query)
        authority = self.caught.authority
        # A look-up of localhost may end at either of two addresses.
        if host_header.lower().partition(":")[0] == "localhost" and self.caught.is_loopback:
            authority = f"localhost:{self.caught.port}"
        return f"{scheme}://{authority.removesuffix(default)}/{target.removeprefix('/')}"

    async def begin(self, status: int, reason: str, headers: Headers) -> None:
        self._may_have_body &= status not in (204, 304)
        fields = [
            (name.encode("latin-1"), value.strip().encode("latin-1"))
            for name, value in headers
            if name.lower() not in HOP_BY_HOP
        ]
        await self._send(h11.Response(status_code=status, reason=reason, headers=fields))

    async def write(self, data: bytes) -> None:
        if data and self._may_have_body:
            await self._send(h11.Data(data))

    async def finish(self) -> None:
        await self._send(h11.EndOfMessage())

    async def respond(self, status: int, reason: str, headers: Headers, body: bytes) -> None:
        if self._may_have_body and status not in (204, 304):
            headers = [*without_length(headers), ("Content-Length", str(len(body)))]
        await self.begin(status, reason, headers)
        await self.write(body)
        await self.finish()

    async def _send(self, event: h11.Event) -> None:
        if self.writer.is_closing():
            raise ConnectionResetError
        self.writer.write(self._http.send(event) or b"")
        await self.writer.drain()

    def reset(self) -> None:
        reset_on_close(self.caught.socket)
        self.writer.transport.abort()


def without_length(headers: Headers) -> Headers:
    return [(name, value) for name, value in headers if name.lower() != "content-length"]
