"""Faults that break no rule of the protocol, but hurt real clients."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Iterator

from mcpeak.conform import instances
from mcpeak.conform.asking import asking_trials
from mcpeak.conform.calls import trials
from mcpeak.conform.opening import list_before_handshake
from mcpeak.conform.requirement import (
    HTTP,
    NETWORK,
    STDIO,
    Fault,
    NotApplicable,
    Stage,
    Untested,
    raise_all,
    rule,
    shown,
)
from mcpeak.conform.rules.lifecycle import second_initialize
from mcpeak.conform.rules.lists import after_calls
from mcpeak.conform.rules.stdio import exits_at_end_of_input
from mcpeak.conform.seen import Seen
from mcpeak.conform.session import Session
from mcpeak.errors import WireError
from mcpeak.limits import MIB
from mcpeak.values import as_list, compact, encode, shorten
from mcpeak.wire.client import Listing
from mcpeak.wire.messages import LISTS
from mcpeak.wire.revisions import REVISIONS

_NOT_ASCII = "Ðé漢"
_LONGEST_TTL_MS = 1000
_LARGE_MIB = 11


@rule("compat/named-revision", "MUST", "A-E", "changelog")
async def named_revision(session: Session) -> None:
    """The server speaks each revision that `--spec-version` names.

    Add the revision to the server, or leave it out of --spec-version.
    """


@rule("compat/unknown-revision", "advice", "A-E", "changelog")
async def unknown_revision(session: Session) -> None:
    """The server announces a revision that this release does not know, and so cannot test.

    Upgrade mcpeak, or correct the version if it is a mistake.
    """
    listed = as_list(session.client.greeting.result.get("supportedVersions"))
    for name in (session.client.revision, *listed):
        if isinstance(name, str) and name not in REVISIONS:
            raise Fault("The server announces a revision that mcpeak does not know.", shown(name))


@rule("compat/crash", "MUST", "A-E", "tools#error-handling", stage=Stage.REOPENING)
async def crash(session: Session) -> None:
    """No valid call or read ends the server, or its connection.

    Catch the tool's exception, and return it as a result with "isError": true.
    """
    await trials(session)
    with contextlib.suppress(Untested):
        await asking_trials(session)


@rule("compat/discover-unanswered", "SHOULD", "A-D", "../2026-07-28/basic/transports/stdio")
async def discover_unanswered(session: Session) -> None:
    """An older server refuses `server/discover`, which newer clients send before anything else.

    Answer an unknown method with error -32601, also before the handshake.
    """
    if session.subject.settings.spec_version and session.subject.server.newest_revision is None:
        raise Untested("discovery is sent only without --spec-version")
    if session.discover_fate:
        how = "ignores" if session.discover_fate == "ignored" else "exits on"
        raise Fault(f"The server {how} server/discover.", "it was sent as the first request")


@rule("compat/before-handshake", "SHOULD", "A-D", "lifecycle#initialization")
async def before_handshake(session: Session) -> None:
    """A server refuses work before the handshake, when no version or capability is agreed yet.

    Answer such a request with an error, so that a broken client shows itself.
    """
    if session.kind == "http" and session.http.session_id is None:
        raise NotApplicable("without sessions, a server cannot know of the handshake")
    outcome = session.opening.get("cold")
    if session.kind != "stdio":
        outcome = await list_before_handshake(await session.fresh(), session.client.timeout)
    if outcome is None:
        raise Untested("no request before the handshake was answered")
    if outcome.served:
        raise Fault("tools/list is served before initialize.", "it returned a result")


@rule(
    "compat/second-initialize",
    "advice",
    "A-D",
    "lifecycle#initialization",
    over=STDIO,
    stage=Stage.REOPENING,
)
async def repeated_handshake(session: Session) -> None:
    """A server refuses a second `initialize`, which could change what was agreed.

    Answer it with error -32600.
    """
    if (await second_initialize(session)).served:
        raise Fault("A second initialize is accepted.", "it returned a result")


@rule("compat/outlives-stdin", "SHOULD", "A-D", "lifecycle#shutdown", over=STDIO, stage=Stage.LAST)
async def outlives_stdin(session: Session) -> None:
    """A server exits when its stdin is closed. One that stays piles up as orphaned processes.

    At the end of input, stop your timers and threads, and exit.
    """
    try:
        await exits_at_end_of_input(session)
    except Fault as fault:
        fault.fields["covers"] = ("conform/exit-on-eof",)
        raise


@rule("compat/endless-pages", "SHOULD", "A-E", "pagination", severity="medium")
async def endless_pages(session: Session) -> None:
    """A list has a last page. A client that follows the cursors would otherwise never finish.

    Leave nextCursor out of the last page.
    """
    raise_all(endless_lists(session.listings))


def endless_lists(listings: dict[str, Listing]) -> Iterator[Fault]:
    for kind, listing in listings.items():
        if listing.endless:
            evidence = f"page {len(listing.pages)} still has a nextCursor"
            yield Fault(f"{LISTS[kind][0]} never ends.", evidence, location=kind)


@rule("compat/post-redirect", "SHOULD", "A-E", "http#sending-messages", over=NETWORK, on="exchange")
def post_redirect(seen: Seen) -> None:
    """A POST is not redirected. Many clients do not follow, or drop their credentials.

    Serve the endpoint with and without a trailing slash, or publish the final URL.
    """
    if seen.exchange and seen.exchange.method == "POST" and seen.exchange.redirects:
        raise Fault("A POST is redirected.", f"HTTP {seen.exchange.redirects[0]}")


@rule(
    "compat/buffered-stream",
    "SHOULD",
    "A-E",
    "http#receiving-messages",
    over=NETWORK,
    stage=Stage.CALLS,
)
async def buffered_stream(session: Session) -> None:
    """Progress reaches the client while a call runs, and not all at once with its result.

    Flush each event, and turn off buffering and compression for event streams.
    """
    slow = [t for t in await trials(session) if len(t.progress) > 2 and t.seconds > 0.3]
    if not slow:
        raise Untested("no call that may be made is slow and reports progress")
    raise_all(
        Fault("All progress came together with the result.", "nothing came before", tool=each.name)
        for each in slow
        if each.progress[0] > 0.95 * each.seconds
    )


@rule("compat/stale-list", "SHOULD", "E", "caching", stage=Stage.AFTER_CALLS)
async def stale_list(session: Session) -> None:
    """A list shows an announced change once its `ttlMs` has passed.

    Clear your own cache of the list when it changes.
    """
    announced = {
        kind: each for kind, (each, heard) in (await after_calls(session)).items() if heard
    }
    if not announced:
        raise Untested("no call that may be made announced a change")
    for kind, listing in announced.items():
        before = session.listings[kind]
        ttl = before.pages[0].result.get("ttlMs")
        if listing.items != before.items:
            continue
        if type(ttl) is not int or ttl > _LONGEST_TTL_MS:
            raise Untested("the list's ttlMs is too long to wait for")
        await asyncio.sleep(ttl / 1000)
        if (await session.client.list(kind)).items == before.items:
            evidence = f"it is the same after its ttlMs of {ttl}"
            raise Fault(f"A change of the {kind} was announced, but does not show.", evidence)


@rule(
    "compat/raw-utf8",
    "SHOULD",
    "A-E",
    "../2025-11-25/basic/transports",
    severity="medium",
    stage=Stage.BROKEN_FRAMES,
)
async def raw_utf8(session: Session) -> None:
    """Text in raw UTF-8 arrives intact. Most clients send it so, rather than as escapes.

    Read the input as UTF-8, whatever the platform's code page is.
    """
    session.watch.disturbed = True
    request = session.valid() | {"id": _NOT_ASCII}
    escaped = encode(request).replace(_NOT_ASCII.encode(), rb"\u00d0\u00e9\u6f22")
    if (await session.provoke(request, raw=escaped)).reply.message.get("id") != _NOT_ASCII:
        raise Untested("the valid control, the same text as escapes, did not come back")
    start = len(session.frames)
    if (await session.provoke(request)).reply.message.get("id") != _NOT_ASCII:
        came = [each.get("id") for each in session.messages(start) if type(each.get("id")) is str]
        evidence = f"it came back as {shorten(compact(came[0]))}" if came else "it got no reply"
        raise Fault(f'The id "{_NOT_ASCII}" was corrupted.', evidence)


@rule("compat/dropped-request", "SHOULD", "A-E", "base#messages", stage=Stage.BROKEN_FRAMES)
async def dropped_request(session: Session) -> None:
    """A request with an id gets some answer, however odd its params are, or its caller hangs.

    Where a request cannot be read, answer with an error.
    """
    session.watch.disturbed = True
    marked = session.client.build(session.plainest, {"odd": "?"}) | {"id": "mcpeak-odd"}
    for what, raw in (
        ("params that are a string", encode(marked | {"params": "x"})),
        ("an escaped lone surrogate", encode(marked).replace(b'"?"', rb'"\ud800"')),
        ("arrays nested 300 deep", encode(marked).replace(b'"?"', b"[" * 300 + b"]" * 300)),
    ):
        if (outcome := (await session.post(marked, raw))[0]).silent:
            raise outcome.fault(f"A request with {what} got no reply.")


@rule("compat/large-message", "SHOULD", "A-E", "base#messages", over=STDIO, stage=Stage.REOPENING)
async def large_message(session: Session) -> None:
    """A very large request is served or refused, and does not end the server.

    Answer a message that is over your limit with an error, and read on.
    """
    if not session.thorough:
        raise Untested("it costs a restart; add --spec-version all, or name it with --rule")
    session.watch.disturbed = True
    try:
        await session.post(session.client.build(session.plainest, {"pad": "a" * _LARGE_MIB * MIB}))
    except WireError as error:
        raise Fault(f"A request of {_LARGE_MIB} MiB ends the server.", error.message) from None


@rule(
    "compat/instances-differ",
    "MUST",
    "B-D",
    "transports#session-management",
    over=HTTP,
    stage=Stage.REOPENING,
)
async def instances_differ(session: Session) -> None:
    """The instances of a server that issues no session id give the same answers.

    Keep no state in the process, or issue a session id so that a balancer can pin each client.
    """
    if session.http.session_id is not None:
        raise NotApplicable("a session keeps to one instance")
    if not instances.are_several(session):
        raise Untested("it needs several instances; add --instances 2, or a second --url")
    try:
        await instances.agree(session)
    except Fault as fault:
        fault.fields["covers"] = ("conform/stateless",)
        raise
