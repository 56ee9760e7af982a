"""Opening a conversation, and finding out which era a server belongs to."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable

from mcpeak.errors import (
    CallTimeout,
    ConnectionLost,
    HttpFailure,
    LaunchFailed,
    LimitExceeded,
    Unauthorized,
    UnsupportedRevision,
    WireError,
)
from mcpeak.values import Json, JsonObject, as_list, as_object, as_text, shorten
from mcpeak.wire import messages
from mcpeak.wire.client import CLIENT_INFO, Client
from mcpeak.wire.connection import Call
from mcpeak.wire.messages import Reply
from mcpeak.wire.revisions import HANDSHAKE, STATELESS

# How long a server that has read `server/discover` may be silent before we also try a handshake.
_PATIENCE_SECONDS = 0.3
# How long the older request then has to catch up, since replies may come in any order.
_CATCH_UP_SECONDS = 0.15
_GATEWAY_STATUSES = (502, 503, 504)


def initialize_params(client: Client, revision: str) -> JsonObject:
    return {
        "protocolVersion": revision,
        "capabilities": client.answers.capabilities,
        "clientInfo": CLIENT_INFO,
    }


def start_initialize(client: Client, revision: str, timeout: float) -> Call:
    return client.start("initialize", initialize_params(client, revision), timeout=timeout)


async def finish_handshake(client: Client, reply: Reply, asked: str) -> None:
    """Accept whatever revision the reply to `initialize` names."""
    if reply.error is not None:
        raise UnsupportedRevision(
            f"The server refused initialize with {shorten(reply.describe())}", _offered(reply)
        )
    client.greeting = reply
    client.speak(as_text(reply.result.get("protocolVersion")) or asked)
    client.stateless, client.meta = False, {}
    if exchange := client.notify("notifications/initialized"):
        # The next request may travel on another connection, and must not overtake this.
        await asyncio.wait([exchange.opened], timeout=client.timeout)


async def handshake(client: Client, revision: str, timeout: float) -> Client:
    await finish_handshake(
        client, await start_initialize(client, revision, timeout).reply, revision
    )
    return client


async def detect_era(connect: Callable[[], Awaitable[Client]], timeout: float) -> Client:
    """A client in the newest revision that the server speaks. The caller closes any others."""
    client = await connect()
    probe = client.start(
        "server/discover", {"_meta": client.meta_for(STATELESS[-1])}, timeout=timeout
    )
    fallback = None
    try:
        if await _stays_silent(client, probe):
            fallback = asyncio.create_task(_handshake_despite_silence(client, connect, timeout))
            racers: list[asyncio.Future[Json]] = [probe.reply, fallback]
            await asyncio.wait(racers, return_when=asyncio.FIRST_COMPLETED)
            if not probe.reply.done() and not fallback.exception():
                await asyncio.wait([probe.reply], timeout=_CATCH_UP_SECONDS)
                if not probe.reply.done():
                    client.connection.forget(probe)
                    winner, reply = fallback.result()
                    winner.discover_fate = "ignored"
                    await finish_handshake(winner, reply, HANDSHAKE[-1])
                    return winner
        if await _accept_discovery(client, probe):
            return client
        if not client.alive:
            client = await handshake(await connect(), HANDSHAKE[-1], timeout)
            client.discover_fate = "fatal"
            return client
        if fallback and not (fallback.done() and fallback.exception()):
            client, reply = await fallback
            await finish_handshake(client, reply, HANDSHAKE[-1])
            return client
        return await _handshake_after_refusal(client, connect, timeout)
    finally:
        if fallback:
            fallback.cancel()
            fallback.add_done_callback(lambda task: task.cancelled() or task.exception())


async def _stays_silent(client: Client, probe: Call) -> bool:
    """Silence counts only from when the server has read the request: it may be starting up."""
    while client.transport.has_unread_input() and not probe.reply.done():
        await asyncio.wait([probe.reply], timeout=0.05)
    await asyncio.wait([probe.reply], timeout=_PATIENCE_SECONDS)
    return not probe.reply.done()


async def _handshake_despite_silence(
    silent: Client, connect: Callable[[], Awaitable[Client]], timeout: float
) -> tuple[Client, Reply]:
    """Try the running process, and a new one too in case the probe has left it stuck."""
    attempts: dict[asyncio.Future[Reply], tuple[Client, Call]] = {}

    def attempt(client: Client) -> None:
        call = start_initialize(client, HANDSHAKE[-1], timeout)
        attempts[call.reply] = client, call

    try:
        if silent.transport.kind != "http":
            attempt(silent)
            await asyncio.wait(attempts, timeout=_CATCH_UP_SECONDS)
        if not any(reply.done() for reply in attempts):
            attempt(await connect())
        while True:
            done, _ = await asyncio.wait(attempts, return_when=asyncio.FIRST_COMPLETED)
            for reply in [reply for reply in attempts if reply in done]:
                client, _call = attempts.pop(reply)
                if not reply.exception() and reply.result().error is None:
                    return client, reply.result()
            if not attempts:
                raise LaunchFailed("The server accepted no handshake.")
    finally:
        for client, call in attempts.values():
            client.connection.forget(call)


async def _accept_discovery(client: Client, probe: Call) -> bool:
    """Whether the probe's outcome shows a stateless server that we can speak to."""
    try:
        reply = await probe.reply
    except (Unauthorized, CallTimeout, LimitExceeded, LaunchFailed):
        raise
    except WireError as error:
        if isinstance(error, HttpFailure) and error.status in _GATEWAY_STATUSES:
            raise
        return False
    # Some older servers answer any unknown method with an empty result.
    result = reply.result
    discovered = "supportedVersions" in result or "capabilities" in result
    offered = _offered(reply)
    if not discovered or (
        offered and STATELESS[-1] not in offered and set(offered) & set(HANDSHAKE)
    ):
        return False
    client.greeting = reply
    client.speak(STATELESS[-1])
    return True


async def _handshake_after_refusal(
    client: Client, connect: Callable[[], Awaitable[Client]], timeout: float
) -> Client:
    try:
        return await handshake(client, HANDSHAKE[-1], timeout)
    except (ConnectionLost, UnsupportedRevision) as error:
        if client.transport.kind != "stdio":
            raise
        # The probe may have killed the process just after its refusal, or fixed its era.
        fresh = await handshake(await connect(), HANDSHAKE[-1], timeout)
        if isinstance(error, ConnectionLost):
            fresh.discover_fate = "fatal"
        return fresh


def _offered(reply: Reply) -> list[str]:
    data = as_object((reply.error or {}).get("data"))
    versions = data.get("supported") if reply.error else reply.result.get("supportedVersions")
    return [name for name in as_list(versions) if isinstance(name, str)]


async def greet_stateless(client: Client, revision: str, timeout: float) -> Client:
    """For a server known to speak `revision`. One without `server/discover` is still usable."""
    client.speak(revision)
    client.greeting = await client.request("server/discover", timeout=timeout)
    if client.greeting.code == messages.UNSUPPORTED_VERSION:
        raise UnsupportedRevision(f"The server refused {revision}.", _offered(client.greeting))
    return client
