"""What becomes of each HTTP call that the gateway catches: broken, replayed or passed on."""

from __future__ import annotations

import asyncio
import contextlib
import re
import time
from collections.abc import Awaitable, Callable

import h11

from mcpeak import limits
from mcpeak.options.record import Fault
from mcpeak.record import rules
from mcpeak.record.authority import Authority
from mcpeak.record.connections import Caught, first_of, is_tls, peek
from mcpeak.record.gateway import Gateway
from mcpeak.record.origins import Origins, origin_speaks_first
from mcpeak.record.peer import NotHttp, Peer
from mcpeak.record.replay import Miss, Player
from mcpeak.record.traffic import Transfer
from mcpeak.report.findings import Rule
from mcpeak.wire.target import Target

_GREETING_SECONDS = 0.25
_REQUEST_LINE = rb"[A-Z-]+(?: \S+(?: HTTP/1|\Z)| ?\Z)"
_LARGE = f"a body is over {limits.MESSAGE_BYTES // limits.MIB} MiB"
_BAD_GATEWAY = b"<html><body><h1>502 Bad Gateway</h1></body></html>\n"
_HALF_A_BODY = b'{"data": [{"id": 1, "na'


class Interceptor:
    """With a `player`, nothing leaves. While `fault` names one, it meets every call.

    `on_transfer` hears of each call as it starts, with the fault that it meets. `on_trouble`
    hears a rule, the request or address that breaks it, and the details.
    """

    def __init__(self, gateway: Gateway, target: Target, player: Player | None) -> None:
        self.gateway = gateway
        self.player = player
        self.authority = Authority(gateway.folder)
        self.origins = Origins(target)
        self.fault: Callable[[], Fault | None] = lambda: None
        self.on_transfer: list[Callable[[Transfer, Fault | None], None]] = []
        self.on_trouble: Callable[[Rule, str, str], None] = lambda *_: None
        # By address, whether any TLS handshake succeeded: a cancelled call also breaks one off.
        self.handshakes: dict[str, bool] = {}
        self._stalled: set[Peer] = set()

    def end_delays(self) -> None:
        for peer in self._stalled:
            peer.reset()

    async def take(self, caught: Caught) -> bool:
        """False leaves the connection to the gateway, which passes it through or refuses it."""
        if not (self.player or self.fault() or self.gateway.allows(caught.host, caught.port)):
            return False
        opening = await peek(caught.socket, _GREETING_SECONDS)
        if opening is None and not (self.player or self.fault()):
            with contextlib.suppress(OSError):
                if await origin_speaks_first(caught):
                    return self._not_http(caught)
        opening = opening or await peek(caught.socket)
        if not opening:
            return True
        only_http2 = b"\x02h2" in opening and b"\x08http/1.1" not in opening
        if only_http2 if is_tls(opening) else not re.match(_REQUEST_LINE, opening):
            return self._not_http(caught)
        peer = Peer(caught, self.authority.context_for(caught.host) if is_tls(opening) else None)
        try:
            await peer.open()
        except OSError:
            self.handshakes.setdefault(caught.authority, False)
            raise
        self.handshakes[caught.authority] = True
        with contextlib.closing(peer.writer), contextlib.suppress(h11.ProtocolError):
            await self._converse(peer)
        return True

    def _not_http(self, caught: Caught) -> bool:
        if self.player:
            self.on_trouble(rules.MISS, caught.authority, "It is not HTTP/1.1, so it was refused.")
        elif not self.fault():
            self.on_trouble(rules.UNRECORDABLE, caught.authority, "it is not HTTP/1.1")
            return False
        raise ConnectionRefusedError

    async def _converse(self, peer: Peer) -> None:
        try:
            while transfer := await peer.request():
                try:
                    await self._answer(transfer, peer)
                finally:
                    transfer.ended = transfer.ended or time.perf_counter()
        except OverflowError:
            self.on_trouble(rules.UNRECORDABLE, peer.caught.authority, _LARGE)
        except NotHttp as other:
            self._not_http(peer.caught)
            if self.gateway.allows(peer.caught.host, peer.caught.port):
                await self.origins.tunnel(peer, other.received)

    async def _answer(self, transfer: Transfer, peer: Peer) -> None:
        fault = self.fault()
        for listener in self.on_transfer:
            listener(transfer, fault)
        self.gateway.log(peer.caught, transfer.as_sent())
        if fault:
            await self._break(fault, peer)
        elif self.player:
            found = self.player.find(transfer)
            if isinstance(found, Miss):
                sent = f"{found.request.method} {found.request.url}"
                self.on_trouble(rules.MISS, sent, found.explanation)
                peer.reset()
            else:
                await self.player.play(found, peer)
        elif self.gateway.allows(peer.caught.host, peer.caught.port):
            await first_of(self._forward(transfer, peer), _soon_after(peer.gone.wait()))
        else:
            transfer.unreachable = True
            peer.reset()

    async def _forward(self, transfer: Transfer, peer: Peer) -> None:
        if reason := await self.origins.forward(transfer, peer):
            self.on_trouble(rules.UNREACHABLE, peer.caught.authority, reason)
        elif transfer.answer and len(transfer.answer.body) > limits.MESSAGE_BYTES:
            transfer.answer.body, transfer.answer.end = bytearray(), "cut"
            self.on_trouble(rules.UNRECORDABLE, peer.caught.authority, _LARGE)

    async def _break(self, fault: Fault, peer: Peer) -> None:
        """The origin never hears of a broken call."""
        if fault == "502":
            await peer.respond(502, "Bad Gateway", [("Content-Type", "text/html")], _BAD_GATEWAY)
        elif fault == "cut":
            length = str(2 * len(_HALF_A_BODY))
            headers = [("Content-Type", "application/json"), ("Content-Length", length)]
            await peer.begin(200, "OK", headers)
            await peer.write(_HALF_A_BODY)
        elif fault == "delay":
            self._stalled.add(peer)
            try:
                await peer.gone.wait()
            finally:
                self._stalled.discard(peer)
        else:
            peer.reset()


async def _soon_after(leaving: Awaitable[object]) -> None:
    """A client that wants only the status hangs up while the rest is on its way."""
    await leaving
    await asyncio.sleep(0.05)
