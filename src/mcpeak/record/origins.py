"""Passing a caught call on to its real origin."""

from __future__ import annotations

import asyncio
import contextlib
import os
import ssl
import time
from functools import cached_property
from typing import TYPE_CHECKING

from mcpeak import limits
from mcpeak.record.authority import TRUST_VARIABLES
from mcpeak.record.connections import CHUNK_BYTES, Caught, first_of, peek
from mcpeak.record.peer import Peer, without_length
from mcpeak.record.traffic import HOP_BY_HOP, Answer, Transfer, header_in
from mcpeak.wire.target import Target

if TYPE_CHECKING:
    import aiohttp

# We must be able to read a body to mask it.
_ENCODINGS = ("gzip", "deflate")


class Origins:
    """An origin's certificate is checked against the system's and those given to the server."""

    def __init__(self, target: Target) -> None:
        self._target = target

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        context = ssl.create_default_context()
        for name in TRUST_VARIABLES:
            if path := self._target.env.get(name):
                with contextlib.suppress(OSError):
                    context.load_verify_locations(os.path.join(self._target.cwd or "", path))
        return context

    @cached_property
    def session(self) -> aiohttp.ClientSession:
        from mcpeak.wire.endpoint import client_session

        return client_session(tls=self._tls)

    async def close(self) -> None:
        if "session" in vars(self):
            await self.session.close()

    async def forward(self, transfer: Transfer, peer: Peer) -> str | None:
        """Stream the answer to `peer`, and into `transfer`. Gives the reason if none came."""
        import aiohttp
        from yarl import URL

        ours = (*HOP_BY_HOP, "content-length", "accept-encoding")
        headers = [(name, value) for name, value in transfer.headers if name.lower() not in ours]
        encodings = [name for name in _ENCODINGS if name in transfer.header("accept-encoding")]
        headers.append(("Accept-Encoding", ", ".join(encodings) or "identity"))
        try:
            response = await self.session.request(
                transfer.method,
                URL(transfer.url, encoded=True),
                headers=headers,
                data=transfer.body or None,
                allow_redirects=False,
                skip_auto_headers=("Accept", "User-Agent", "Content-Type"),
            )
        except (aiohttp.ClientError, OSError, ValueError) as error:
            transfer.unreachable = True
            peer.reset()
            untrusted = isinstance(error, aiohttp.ClientConnectorCertificateError)
            return "its certificate is not trusted" if untrusted else "no answer came"
        async with response:
            headers = [(n.decode("latin-1"), v.decode("latin-1")) for n, v in response.raw_headers]
            if header_in(headers, "content-encoding").lower() in _ENCODINGS:
                headers = [h for h in without_length(headers) if h[0].lower() != "content-encoding"]
            reason = "".join(each for each in response.reason or "" if " " <= each <= "~")
            answer = transfer.answer = Answer(response.status, reason, headers, bytearray())
            if response.content.at_eof():
                _complete(transfer, answer)
            await peer.begin(answer.status, reason, headers)
            try:
                while not response.content.at_eof():
                    data = await response.content.readany()
                    if len(answer.body) <= limits.MESSAGE_BYTES:
                        answer.body += data
                    # The server may hang up as soon as it has the last byte.
                    if response.content.at_eof():
                        _complete(transfer, answer)
                    await peer.write(data)
            except aiohttp.ClientError:
                answer.end = "cut"
                peer.writer.close()
                return None
            _complete(transfer, answer)
            await peer.finish()
        return None

    async def tunnel(self, peer: Peer, received: bytes) -> None:
        """Join a connection that turned out not to be HTTP to its origin."""
        tls = self._tls if peer.tls else None
        reader, writer = await asyncio.open_connection(peer.caught.host, peer.caught.port, ssl=tls)

        async def pump(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
            while data := await source.read(CHUNK_BYTES):
                sink.write(data)
                await sink.drain()

        with contextlib.closing(writer):
            writer.write(received)
            await first_of(pump(peer.reader, writer), pump(reader, peer.writer))


def _complete(transfer: Transfer, answer: Answer) -> None:
    answer.end, transfer.ended = "complete", transfer.ended or time.perf_counter()


async def origin_speaks_first(caught: Caught) -> bool:
    """Whether a silent client waits for a greeting, as those of MySQL and SMTP do."""
    reader, writer = await asyncio.open_connection(caught.host, caught.port)
    with contextlib.closing(writer):
        return await first_of(peek(caught.socket), reader.read(1)) == 1
