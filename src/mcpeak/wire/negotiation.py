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
from mcpeak.values import JsonObject, as_list, as_object, as_text, shorten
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

Connect = Callable[[], Awaitable[Client]]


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


async def detect_era(connect: Connect, timeout: float) -> Client:
    """A client in the newest revision that the server speaks. The caller closes any others."""
    client = await connect()
    meta = client.meta_for(STATELESS[-1])
    probe = client.start("server/discover", {"_meta": meta}, timeout=timeout)
    handshakes: dict[Client, Call] = {}
    if winner := await _outrace_silence(client, probe, handshakes, connect, timeout):
        client.connection.forget(probe)
        winner.discover_fate = "ignored"
        await finish_handshake(winner, await handshakes[winner].reply, HANDSHAKE[-1])
        return winner
    own = handshakes.get(client)
    if await _accept_discovery(client, probe):
        if own:
            await asyncio.wait([own.reply], timeout=client.timeout)
        if own and not (_answered(own) and not _succeeded(own)):
            # It was only slow, and the handshake that we added may have changed its era.
            return await greet_stateless(await connect(), STATELESS[-1], timeout)
        return client
    died = not client.alive
    if not died:
        try:
            reply = await (own or start_initialize(client, HANDSHAKE[-1], timeout)).reply
            await finish_handshake(client, reply, HANDSHAKE[-1])
            return client
        except (ConnectionLost, UnsupportedRevision) as error:
            # The probe may have killed the process just after its refusal, or fixed its era.
            if client.transport.kind != "stdio":
                raise
            died = isinstance(error, ConnectionLost)
    fresh = await handshake(await connect(), HANDSHAKE[-1], timeout)
    fresh.discover_fate = "fatal" if died else None
    return fresh


def _answered(call: Call) -> bool:
    return call.reply.done() and not call.reply.exception()


def _succeeded(call: Call) -> bool:
    return _answered(call) and call.reply.result().error is None


async def _outrace_silence(
    client: Client, probe: Call, handshakes: dict[Client, Call], connect: Connect, timeout: float
) -> Client | None:
    """The client whose handshake succeeds while `probe` stays unanswered, if there is one.

    Silence alone proves nothing, since the server may be starting up. A later request that
    overtakes the probe does. It goes to the running process first, and then to a new one too,
    in case the probe has left the first stuck.
    """

    async def wait(seconds: float | None) -> Client | None:
        calls = [probe, *handshakes.values()]
        if not probe.reply.done() and not any(map(_succeeded, handshakes.values())):
            waiting = [call.reply for call in calls if not call.reply.done()]
            await asyncio.wait(waiting, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        return next((other for other, call in handshakes.items() if _succeeded(call)), None)

    while client.transport.has_unread_input() and not probe.reply.done():
        await wait(0.05)
    winner = await wait(_PATIENCE_SECONDS)
    if not probe.reply.done() and client.transport.kind != "http":
        handshakes[client] = start_initialize(client, HANDSHAKE[-1], timeout)
        winner = await wait(_CATCH_UP_SECONDS)
    if not probe.reply.done() and not winner:
        second = await connect()
        handshakes[second] = start_initialize(second, HANDSHAKE[-1], timeout)
    while not probe.reply.done() and not winner:
        winner = await wait(None)
    if not probe.reply.done():
        await asyncio.wait([probe.reply], timeout=_CATCH_UP_SECONDS)
    return None if probe.reply.done() else winner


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
