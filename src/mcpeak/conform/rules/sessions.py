"""Sessions and the version header, in the HTTP revisions that have a handshake."""

from __future__ import annotations

from itertools import pairwise, zip_longest

from mcpeak.conform.opening import another
from mcpeak.conform.requirement import HTTP, Fault, NotApplicable, Untested, rule
from mcpeak.conform.session import INVENTED_VERSION, Session, streamable
from mcpeak.wire.headers import SESSION, VERSION

_SESSIONS = "transports#session-management"
_VERSIONS = "transports#protocol-version-header"


def _session_id(session: Session) -> str:
    if session.http.session_id is None:
        raise NotApplicable("the server issues no session id")
    return session.http.session_id


@rule("session-ascii", "MUST", "B-D", _SESSIONS, over=HTTP)
async def session_ascii(session: Session) -> None:
    """A session id has only visible ASCII characters.

    Use a UUID, or Base64 without spaces.
    """
    if odd := [char for char in _session_id(session) if not "!" <= char <= "~"]:
        raise Fault("The session id is not visible ASCII.", f"it holds U+{ord(odd[0]):04X}")


@rule("session-random", "SHOULD", "B-D", _SESSIONS, over=HTTP)
async def session_random(session: Session) -> None:
    """Session ids are unique and cannot be guessed.

    Take each id from a secure random source.
    """
    ids = [_session_id(session)]
    ids += [streamable(await another(session)).session_id or "" for _ in range(2)]
    for one, other in pairwise(ids):
        if sum(ours != theirs for ours, theirs in zip_longest(one, other)) < 5:
            evidence = "two ids differ in fewer than 5 characters"
            raise Fault("Session ids repeat, or follow a sequence.", evidence)


@rule("session-missing", "SHOULD", "B-D", _SESSIONS, over=HTTP)
async def session_missing(session: Session) -> None:
    """A server that needs a session id answers a request without one with status 400.

    Return 400 Bad Request.
    """
    _session_id(session)
    outcome = await session.provoke(session.valid(), {SESSION: None})
    if outcome.status != 400:
        raise outcome.fault(f"A request without the session id got HTTP {outcome.status}, not 400.")


@rule("session-ended", "MUST", "B-D", _SESSIONS, over=HTTP)
async def session_ended(session: Session) -> None:
    """A session that has ended gets status 404, which tells the client to start a new one.

    Answer an unknown or deleted session id with 404 Not Found.
    """
    own = _session_id(session)
    client = await another(session)
    if streamable(client).session_id == own:
        raise Untested("the server gives every client the same session id")
    (await session.provoke(session.valid(client), client=client)).control("a live session")
    if not 200 <= (await session.opened(streamable(client).delete())).status < 300:
        raise NotApplicable("the server does not let clients end a session")
    outcome = await session.provoke(session.valid(client), client=client)
    if outcome.status != 404:
        message = f"A request in a deleted session got HTTP {outcome.status}; expected 404."
        evidence = outcome.evidence.replace(streamable(client).session_id or own, "{session}")
        raise Fault(message, evidence)


@rule("version-header-bad", "MUST", "C-D", _VERSIONS, over=HTTP)
async def version_header_bad(session: Session) -> None:
    """An unsupported `MCP-Protocol-Version` header gets status 400.

    Check the header of each request against the versions that you speak.
    """
    (await session.refusal(session.plainest)).control("a request with the right header")
    outcome = await session.provoke(session.valid(), {VERSION: INVENTED_VERSION})
    if outcome.status != 400:
        raise outcome.fault(f"An invented version header got HTTP {outcome.status}; expected 400.")


@rule("version-header-absent", "SHOULD", "C-D", _VERSIONS, over=HTTP)
async def version_header_absent(session: Session) -> None:
    """A request without `MCP-Protocol-Version` is served, as negotiated or else as 2025-03-26.

    Fall back to the session's version, since older clients do not send the header.
    """
    (await session.refusal(session.plainest)).control("a request with the header")
    outcome = await session.provoke(session.valid(), {VERSION: None})
    if not outcome.served:
        raise outcome.fault("A request without the version header was refused.")
