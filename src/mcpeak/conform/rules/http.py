"""Streamable HTTP: statuses and streams."""

from __future__ import annotations

import asyncio

from mcpeak.conform.outcome import Outcome
from mcpeak.conform.requirement import (
    HTTP,
    Fault,
    NotApplicable,
    Stage,
    Untested,
    rule,
    shown,
)
from mcpeak.conform.seen import Seen, is_message
from mcpeak.conform.session import Session, once
from mcpeak.values import as_object, shorten
from mcpeak.wire.exchange import Exchange
from mcpeak.wire.headers import VERSION
from mcpeak.wire.messages import excerpt

_SENDING = "transports#sending-messages-to-the-server"
_LISTENING = "transports#listening-for-messages-from-the-server"
_RESUMING = "transports#resumability-and-redelivery"
_NO_STREAM = "the server answered with JSON, and opened no stream"


def _ended(seen: Seen, method: str = "POST") -> Exchange:
    """An exchange that the server itself ended, and whose request was well formed."""
    exchange = seen.exchange
    if not exchange or exchange.method != method or exchange.ending != "closed":
        raise Untested
    if method == "POST" and (seen.cause.get("jsonrpc") != "2.0" or not seen.asked):
        raise Untested
    return exchange


def _head(exchange: Exchange) -> str:
    body = shorten(excerpt(exchange.body))
    return f"HTTP {exchange.status}, Content-Type: {exchange.content_type or 'none'} {body}".strip()


def _has_response(exchange: Exchange) -> bool:
    return any(is_message(each) and "method" not in each for each in exchange.messages)


@rule("notification-202", "MUST", "B-E", "http#sending-messages", over=HTTP, on="exchange")
def notification_202(seen: Seen) -> None:
    """A notification that is accepted gets status 202 and no body.

    Return 202 Accepted with an empty body, or an error status.
    """
    exchange = _ended(seen)
    if "id" in seen.cause:
        raise Untested
    if exchange.status < 300 and (exchange.status != 202 or exchange.body.strip()):
        covers = ("conform/notification-silence",)
        evidence = Outcome.of(exchange).evidence
        raise Fault("A notification did not get an empty 202.", evidence, covers=covers)


@rule("content-type", "MUST", "B-E", "http#sending-messages", over=HTTP, on="exchange junk")
def content_type(seen: Seen) -> None:
    """A request is answered as `application/json`, or as `text/event-stream` of messages.

    Set one of these as the Content-Type, and send only JSON-RPC messages in it.
    """
    if seen.frame.raw:
        if seen.exchange and (seen.exchange.is_stream or "id" in seen.cause):
            text = shorten(excerpt(seen.frame.raw))
            raise Fault("A response holds something that is no JSON-RPC message.", text)
        raise Untested
    exchange = _ended(seen)
    if "id" not in seen.cause or exchange.status != 200:
        raise Untested
    if not exchange.is_stream and exchange.content_type != "application/json":
        evidence = f"Content-Type: {shorten(exchange.content_type) or 'none'}"
        raise Fault("A request was answered with another content type.", evidence)


@once
async def _side_by_side(session: Session) -> list[Outcome]:
    return await asyncio.gather(*(session.refusal(session.plainest) for _ in range(3)))


async def _streams(session: Session) -> list[Exchange]:
    """The event streams that have answered requests so far."""
    await _side_by_side(session)
    carriers = {f.exchange: None for f in session.frames if f.exchange and f.request}
    streams = [each for each in carriers if each.is_stream and each.method == "POST"]
    if not streams:
        raise NotApplicable(_NO_STREAM)
    return streams


@rule("stream-answers", "SHOULD", "B-D", _SENDING, over=HTTP, stage=Stage.AFTER_CALLS)
async def stream_answers(session: Session) -> None:
    """Requests that are in flight together each get their response on their own POST.

    Keep a stream for each request, and write its response there.
    """
    (await session.refusal(session.plainest)).control("a single request")
    for outcome in await _side_by_side(session):
        carrier = outcome.reply.exchange
        resumed = carrier is not None and "Last-Event-ID" in carrier.request_headers
        if not outcome.served or not (carrier is outcome.exchange or resumed):
            raise outcome.fault("One of three concurrent requests got no response on its stream.")


@rule("stream-ends", "SHOULD", "B-E", "http#receiving-messages", over=HTTP, stage=Stage.AFTER_CALLS)
async def stream_ends(session: Session) -> None:
    """A request's stream ends after its response.

    Close the stream once the response is written, or each request holds a connection.
    """
    for stream in await _streams(session):
        if not await session.arrives(stream.finished) or stream.ending == "lingered":
            raise Fault("A stream stays open after its response.", _head(stream))


@rule(
    "stream-related",
    "SHOULD",
    "B-E",
    "http#receiving-messages",
    over=HTTP,
    must_from="E",
    on="streamed",
    quiet=_NO_STREAM,
)
def stream_related(seen: Seen) -> None:
    """What comes on a request's stream concerns that request.

    Send a request's progress on its own stream, and list changes on the listening stream.
    """
    if not seen.exchange or seen.exchange.method != "POST":
        raise Untested
    own = as_object(seen.exchange.request)
    if seen.method == "notifications/progress":
        other = seen.observer.progress_of(seen.params.get("progressToken"))
        if other and other.request is not own and not other.answered:
            raise seen.fault("A request's stream carries the progress of another.")
    # A call may well be what changed the list.
    may_announce = seen.asked in ("subscriptions/listen", "tools/call")
    if seen.method.endswith("/list_changed") and not may_announce:
        raise seen.fault(f"The stream of {seen.asked} carries {seen.method}.")


@once
async def listening(session: Session) -> Outcome:
    """The stream for messages that belong to no request."""
    session.client.listen({})
    assert session.http.standalone
    return await session.opened(session.http.standalone)


@rule("get-stream", "MUST", "B-D", _LISTENING, over=HTTP)
async def get_stream(session: Session) -> None:
    """A GET of the endpoint opens an event stream, or gets status 405.

    If you offer no such stream, answer GET with 405 Method Not Allowed.
    """
    outcome = await listening(session)
    assert outcome.exchange
    if outcome.status != 405 and not (outcome.status == 200 and outcome.exchange.is_stream):
        raise Fault("A GET got neither an event stream nor 405.", _head(outcome.exchange))


@rule("get-no-response", "MUST", "B-D", _LISTENING, over=HTTP, stage=Stage.LAST)
async def get_no_response(session: Session) -> None:
    """A GET stream carries no responses, unless it resumes an earlier stream.

    Write each response to the stream of its own POST.
    """
    stream = (await listening(session)).exchange
    if not stream or not stream.is_stream:
        raise NotApplicable("the server offers no GET stream")


@get_no_response.watches("streamed")
def _no_response_on_get(seen: Seen) -> None:
    stream = seen.exchange
    if not stream or stream.method != "GET" or "Last-Event-ID" in stream.request_headers:
        raise Untested
    if not seen.method and not seen.repeated:
        raise Fault("A response came on the GET stream.", shown(seen.message))


@rule(
    "no-broadcast",
    "MUST",
    "B-D",
    "transports#multiple-connections",
    over=HTTP,
    on="streamed",
    quiet=_NO_STREAM,
)
def no_broadcast(seen: Seen) -> None:
    """Each message is sent on one stream only.

    Choose one of a client's streams for a message, rather than writing it to all.
    """
    if seen.repeated:
        raise Fault("One message came on two streams.", shown(seen.message))


@rule("event-ids", "MUST", "B-D", _RESUMING, over=HTTP, on="exchange", quiet="no event had an id")
def event_ids(seen: Seen) -> None:
    """An event's id is unique among all the streams of a session.

    Put the stream's own identifier in each event id.
    """
    stream = seen.exchange
    if not stream or "Last-Event-ID" in stream.request_headers:
        raise Untested
    if not (ids := [event.id for event in stream.events if event.id]):
        raise Untested
    for event_id in ids:
        if event_id in seen.observer.event_ids:
            raise Fault("Two events have the same id.", "an id came twice in one session")
        seen.observer.event_ids.add(event_id)


@rule("replay-scope", "MUST", "B-D", _RESUMING, over=HTTP, stage=Stage.REOPENING)
async def replay_scope(session: Session) -> None:
    """A resumed stream replays its own messages, and none of another stream.

    Store events by stream, and replay only the one that Last-Event-ID belongs to.
    """
    first, second = [await session.refusal(session.plainest) for _ in range(2)]
    ids = [event.id for event in first.exchange.events if event.id] if first.exchange else []
    if not ids:
        raise NotApplicable("the server gives its events no ids")
    if second.exchange and any(event.id in ids for event in second.exchange.events):
        raise Untested("the server's event ids are not unique")
    resumed = session.http.get({"Last-Event-ID": ids[0]})
    await session.opened(resumed)
    await session.barrier()
    await session.barrier()
    resumed.abandon()
    if not resumed.is_stream:
        raise NotApplicable("the server does not resume streams")
    if second.reply.message in resumed.messages:
        raise Fault("A resumed stream replays another stream's response.", second.evidence)


@rule("priming-event", "SHOULD", "D", _SENDING, over=HTTP, stage=Stage.AFTER_CALLS)
async def priming_event(session: Session) -> None:
    """A request's stream opens with an event that has an id and no data, so it can be resumed.

    Send that event first. The official SDKs do once they are given an event store.
    """
    for stream in await _streams(session):
        asked_for = stream.request_headers.get(VERSION) == session.revision
        if (
            asked_for
            and stream.events
            and (not stream.events[0].id or stream.events[0].data.strip())
        ):
            raise Fault("A stream opens without a priming event.", "its first event is a message")


@rule(
    "retry-field",
    "SHOULD",
    "D",
    _SENDING,
    over=HTTP,
    on="exchange",
    quiet="the server closed no stream early",
)
def retry_field(seen: Seen) -> None:
    """A server that closes a stream before the response first sends a `retry` field.

    Tell the client how many milliseconds to wait before it reconnects.
    """
    stream = _ended(seen)
    if "id" not in seen.cause or not stream.last_event_id or _has_response(stream):
        raise Untested
    if stream.retry_ms is None:
        raise Fault("A stream was closed before its response, with no retry field.", _head(stream))


@rule("no-buffering", "SHOULD", "E", "http#receiving-messages", over=HTTP, stage=Stage.AFTER_CALLS)
async def no_buffering(session: Session) -> None:
    """An event stream carries `X-Accel-Buffering: no`, or a reverse proxy may hold its events back.

    Add that header to each text/event-stream response.
    """
    streams = [f.exchange for f in session.frames if f.exchange and f.exchange.is_stream]
    if not streams:
        raise NotApplicable(_NO_STREAM)
    for stream in streams:
        if stream.headers.get("x-accel-buffering", "").lower() != "no":
            raise Fault("An event stream lacks X-Accel-Buffering: no.", _head(stream))
