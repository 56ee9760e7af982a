"""Opening a session. Launches cost most, so the probes of the opening ride on this one.

They leave their outcomes in `session.opening`: `cold` is a list that was asked for before any
greeting, `offer` and `future` are first requests in an invented revision, one for each era, and
`echo` is a plain `initialize`.
"""

from __future__ import annotations

import asyncio

from mcpeak.conform.outcome import Outcome
from mcpeak.conform.session import FUTURE_VERSION, GRACE_SECONDS, INVENTED_VERSION, Session, settled
from mcpeak.errors import CallTimeout, UnsupportedRevision, WireError
from mcpeak.probing.listing import catalog_of, read_listings
from mcpeak.values import as_text, shorten
from mcpeak.wire import negotiation
from mcpeak.wire.answers import Answers
from mcpeak.wire.client import Client
from mcpeak.wire.connection import Call
from mcpeak.wire.messages import META_VERSION, Frame
from mcpeak.wire.revisions import HANDSHAKE, rules_of
from mcpeak.wire.room import Opening


class ServerGone(Exception):
    """A server that a probe ended could not be reached or started again, or keeps hanging."""


async def open_session(session: Session, *, exact: bool) -> None:
    """Unless `exact`, the session takes the handshake revision that the server offers."""
    if session.stateless:
        await _open_stateless(session)
    elif not await _open_by_bargaining(session):
        await _open_plainly(session, exact=exact)
    if not session.stateless and not session.client.alive:
        # Some servers end over a ping that comes before `initialized`.
        session.pings_early = False
        await _open_plainly(session, exact=exact)
    await read_lists(session)


async def read_lists(session: Session) -> None:
    session.listings = await read_listings(session.client)
    session.catalog = catalog_of(session.client, session.listings)


async def borrow(session: Session) -> None:
    """For a server that cannot run twice, as it holds a lock or a port."""
    session.borrowed = True
    _adopt(session, await session.subject.client(), [])


async def restart(session: Session) -> None:
    session.restarted = True
    await session.client.close(patient=False)
    try:
        if session.borrowed:
            await borrow(session)
        elif session.stateless:
            await _open_stateless(session)
        else:
            await _open_plainly(session, exact=False)
        if session.stateless and session.kind == "http":
            await session.client.list("tools")
    except WireError as error:
        raise ServerGone(f"the server did not come back: {error.message}") from error


async def another(session: Session, answers: Answers | None = None) -> Client:
    """A second conversation in the session's revision, which no rule watches."""
    client = await session.fresh(answers)
    greet = negotiation.greet_stateless if session.stateless else negotiation.handshake
    return await greet(client, session.revision, session.subject.target.startup_timeout)


async def initialize(session: Session, version: str, client: Client | None = None) -> Outcome:
    """The reply to `initialize`, on a fresh connection unless one is given."""
    client = client or await session.fresh()
    timeout = session.subject.target.startup_timeout
    call = negotiation.start_initialize(client, version, timeout)
    return await _first_reply(session, client, call)


async def _first_reply(session: Session, client: Client, call: Call) -> Outcome:
    """A server may be silent in an era that it lacks, and the startup timeout is long."""
    expected = session.newest and session.stateless == (call.request["method"] != "initialize")
    if not expected and not await _answered_once_read(client, call, client.timeout):
        raise CallTimeout(f"No reply to {call.request['method']}.")
    return await settled(call)


async def list_before_handshake(client: Client, timeout: float) -> Outcome | None:
    call = client.start("tools/list", timeout=timeout)
    if await _answered_once_read(client, call, GRACE_SECONDS):
        return await settled(call)
    client.connection.forget(call)
    return None


async def _answered_once_read(client: Client, call: Call, seconds: float) -> bool:
    while client.transport.has_unread_input() and not call.reply.done():
        await asyncio.wait([call.reply], timeout=0.05)
    await asyncio.wait([call.reply], timeout=seconds)
    return call.reply.done()


async def _start(session: Session) -> tuple[Client, list[Frame]]:
    client, opening = await session.fresh(), Opening()
    client.connection.taps.append(opening.tap)
    return client, opening.frames


def _adopt(session: Session, client: Client, frames: list[Frame]) -> None:
    if frames:
        # The tap of `_start` is the last that was added.
        client.connection.taps.pop()
    session.client = client
    session.watch = session.watch_client(client, frames)
    client.connection.taps.append(session.keep)


async def _open_stateless(session: Session) -> None:
    client, frames = await _start(session)
    if client.transport.kind == "sse":
        raise UnsupportedRevision("The HTTP+SSE transport has no stateless revision.")
    client.speak(session.revision)
    timeout = session.subject.target.startup_timeout
    future = client.start(
        "server/discover", {"_meta": {META_VERSION: FUTURE_VERSION}}, timeout=timeout
    )
    cold = await _first_reply(session, client, client.start("tools/list", timeout=timeout))
    await asyncio.wait([future.reply], timeout=GRACE_SECONDS)
    if future.reply.done():
        session.opening["future"] = await settled(future)
    client.connection.forget(future)
    session.opening["cold"] = cold
    greeting = await settled(client.start("server/discover"))
    client.greeting = greeting.reply
    found = greeting.result
    if not ("supportedVersions" in found or "capabilities" in found or "resultType" in cold.result):
        raise UnsupportedRevision(greeting.evidence)
    if not greeting.served:
        session.plainest = "tools/list"
    _adopt(session, client, frames)


async def _open_by_bargaining(session: Session) -> bool:
    """Whether the server's counteroffer to an invented revision was the one that we want."""
    if not session.subject.target.is_stdio or not session.bargains:
        return False
    client, frames = await _start(session)
    try:
        if cold := await list_before_handshake(client, session.subject.target.startup_timeout):
            session.opening["cold"] = cold
        offer = await initialize(session, INVENTED_VERSION, client)
    except WireError:
        # A request before the handshake is the client's fault, and a server may end over it.
        await client.close(patient=False)
        return False
    session.opening["offer"] = offer
    if offer.result.get("protocolVersion") != session.revision:
        await client.close(patient=False)
        return False
    before = [frame for frame in frames if (frame.request or {}).get("method") == "tools/list"]
    frames[:] = [frame for frame in frames if frame not in before]
    await _finish(session, client, frames, offer)
    return True


async def _open_plainly(session: Session, *, exact: bool) -> None:
    client, frames = await _start(session)
    greeting = session.opening["echo"] = await initialize(session, session.revision, client)
    offered = as_text(greeting.result.get("protocolVersion")) or session.revision
    if not greeting.served or (exact and offered in HANDSHAKE and offered != session.revision):
        raise UnsupportedRevision(shorten(greeting.evidence))
    if offered in HANDSHAKE or not exact:
        session.revision = offered if offered in HANDSHAKE else rules_of("").name
    elif session.revision != HANDSHAKE[-1]:
        raise UnsupportedRevision(shorten(greeting.evidence))
    await _finish(session, client, frames, greeting)


async def _finish(session: Session, client: Client, frames: list[Frame], greeting: Outcome) -> None:
    """A ping before `initialized` gives the server time to send what it should hold back."""
    client.speak(session.revision)
    if session.pings_early:
        ping = client.start("ping")
        await asyncio.wait([ping.reply], timeout=GRACE_SECONDS)
        client.connection.forget(ping)
        if ping.reply.exception() or ping.reply.result().error is not None:
            # Other probes need a request that is served, and the rule on pings will try again.
            session.plainest = "tools/list"
    session.early = [frame.message for frame in frames if not frame.sent]
    await negotiation.finish_handshake(client, greeting.reply, session.revision)
    _adopt(session, client, frames)
