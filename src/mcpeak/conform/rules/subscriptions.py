"""Subscriptions, by which a stateless server announces changes."""

from __future__ import annotations

import asyncio
from math import inf

from mcpeak.conform.requirement import Fault, NotApplicable, Stage, Untested, rule, shown
from mcpeak.conform.rules.http import listening
from mcpeak.conform.seen import Seen, is_id
from mcpeak.conform.session import Session, once
from mcpeak.errors import HttpFailure
from mcpeak.values import Json, JsonObject, as_object
from mcpeak.wire.connection import Call
from mcpeak.wire.messages import (
    ACKNOWLEDGED,
    LIST_FILTERS,
    META_SUBSCRIPTION,
    RESOURCE_UPDATED,
    meta_of,
)

_SUBSCRIBED = " ".join((ACKNOWLEDGED, RESOURCE_UPDATED, *LIST_FILTERS))
_NO_SUBSCRIPTION = "the server accepted no subscription"


@once
async def _listen(session: Session) -> list[tuple[Call, bool]]:
    """One subscription to every list and one to none, each with whether it was acknowledged."""
    found = []
    for name, wanted in (("all", dict.fromkeys(LIST_FILTERS.values(), True)), ("none", {})):
        heard: asyncio.Future[None] = asyncio.get_running_loop().create_future()

        def hear(event: object, heard: asyncio.Future[None] = heard) -> None:
            ended = isinstance(event, asyncio.Future)
            if not heard.done() and (ended or as_object(event).get("method") == ACKNOWLEDGED):
                heard.set_result(None)

        session.client.on_notification.append(hear)
        request = session.client.build("subscriptions/listen", {"notifications": wanted})
        call = session.client.send(request | {"id": f"mcpeak-listen-{name}"}, timeout=inf)
        call.reply.add_done_callback(hear)
        start = len(session.frames)
        await session.arrives(heard)
        found.append((call, any(m.get("method") == ACKNOWLEDGED for m in session.messages(start))))
        if not found[-1][1]:
            break
    return found


async def subscribed(session: Session) -> bool:
    """Opens the way for list changes, and says whether there is one."""
    if session.stateless:
        return (await _listen(session))[0][1]
    if session.kind == "http":
        stream = (await listening(session)).exchange
        return stream is not None and stream.is_stream
    return True


def _subscription_of(seen: Seen) -> Json:
    on_its_stream = seen.asked == "subscriptions/listen"
    return seen.cause["id"] if on_its_stream else meta_of(seen.message).get(META_SUBSCRIPTION)


@rule("listen-ack", "MUST", "E", "subscriptions#acknowledgment")
async def listen_ack(session: Session) -> None:
    """A subscription's first message is its acknowledgment.

    Send notifications/subscriptions/acknowledged as soon as subscriptions/listen arrives.
    """
    call, acknowledged = (await _listen(session))[0]
    if acknowledged:
        return
    if not call.reply.done():
        raise Fault("A subscription was not acknowledged.", "later requests were answered")
    if call.reply.exception() or call.reply.result().error is not None:
        raise NotApplicable(_NO_SUBSCRIPTION)
    raise Fault(
        "A subscription ended without an acknowledgment.", shown(call.reply.result().message)
    )


@listen_ack.watches(_SUBSCRIBED)
def _acknowledged_first(seen: Seen) -> None:
    subscription = _subscription_of(seen)
    if not is_id(subscription) or subscription not in seen.observer.subscriptions:
        raise Untested
    if seen.method == ACKNOWLEDGED:
        seen.observer.acknowledged.add(subscription)
    elif subscription not in seen.observer.acknowledged:
        raise seen.fault("A notification came before its subscription's acknowledgment.")


@rule("listen-id", "MUST", "E", "base#_meta", on=_SUBSCRIBED, quiet=_NO_SUBSCRIPTION)
def listen_id(seen: Seen) -> None:
    """A subscription's notifications carry the id of its `subscriptions/listen` request.

    Put that id in _meta, as io.modelcontextprotocol/subscriptionId.
    """
    given = meta_of(seen.message).get(META_SUBSCRIPTION)
    if not seen.observer.subscriptions or (seen.exchange and seen.asked != "subscriptions/listen"):
        raise Untested
    if (
        not is_id(given)
        or given not in seen.observer.subscriptions
        or given != _subscription_of(seen)
    ):
        raise seen.fault("A notification does not carry its subscription's id.")


@rule(
    "listen-filter",
    "MUST",
    "E",
    "subscriptions#opening-a-stream",
    on=" ".join((RESOURCE_UPDATED, *LIST_FILTERS)),
    quiet="no call that may be made drew a notification",
)
def listen_filter(seen: Seen) -> None:
    """A server sends only the kinds of notification that a subscription asked for.

    Keep each subscription's filter, and check it before you notify.
    """
    subscriptions, subscription = seen.observer.subscriptions, _subscription_of(seen)
    if subscriptions and not (is_id(subscription) and subscription in subscriptions):
        raise Untested
    wanted: JsonObject = subscriptions[subscription] if subscriptions else {}
    if not wanted.get(LIST_FILTERS.get(seen.method, "resourceSubscriptions")):
        raise seen.fault(f"{seen.method} came though it was not asked for.")


@rule("listen-close", "SHOULD", "E", "subscriptions#graceful-closure", stage=Stage.REOPENING)
async def listen_close(session: Session) -> None:
    """A server that ends a subscription answers its request, so that the client knows why.

    Send the result of subscriptions/listen before you close the stream.
    """
    ended = [call for call, accepted in await _listen(session) if accepted and call.reply.done()]
    cancelled = any(m.get("method") == "notifications/cancelled" for m in session.messages())
    for call in ended:
        if isinstance(error := call.reply.exception(), HttpFailure) and not cancelled:
            raise Fault("A subscription's stream was closed without a result.", error.message)
    if not cancelled and all(call.reply.exception() for call in ended):
        raise Untested("the server ended no subscription")
