"""Progress and cancellation."""

from __future__ import annotations

import asyncio

from mcpeak.conform.calls import repeatable, start_call
from mcpeak.conform.requirement import Fault, NotApplicable, Stage, Untested, rule, shown
from mcpeak.conform.seen import Progress, Seen, is_id
from mcpeak.conform.session import INVENTED, Session
from mcpeak.wire import messages
from mcpeak.wire.messages import PROGRESS

_CANCELLED = "notifications/cancelled"
_NO_PROGRESS = "no call that may be made reported progress"
# A call that is slow enough to cancel, and quick enough to wait for.
_CANCELLABLE_SECONDS = (0.2, 1.5)


def _followed(seen: Seen) -> Progress:
    if progress := seen.observer.progress_of(seen.params.get("progressToken")):
        return progress
    raise Untested


@rule(
    "progress-token",
    "MUST",
    "A-E",
    "progress#behavior-requirements",
    on=PROGRESS,
    quiet=_NO_PROGRESS,
)
def progress_token(seen: Seen) -> None:
    """Progress is reported only with a token that a request gave.

    Copy _meta.progressToken from the request, and report nothing where it has none.
    """
    token = seen.params.get("progressToken")
    if is_id(token) and not seen.watch.disturbed and not seen.observer.progress_of(token):
        raise seen.fault("Progress came with a token that no request gave.")


@rule(
    "progress-increases", "MUST", "A-E", "progress#progress-flow", on=PROGRESS, quiet=_NO_PROGRESS
)
def progress_increases(seen: Seen) -> None:
    """Each progress value is greater than the one before.

    Skip a notification whose value has not grown.
    """
    progress, value = _followed(seen), seen.params.get("progress")
    if not isinstance(value, int | float) or progress.answered:
        raise Untested
    before, progress.value = progress.value, value
    if before is not None and value <= before:
        raise seen.fault(f"Progress went from {before} to {value}.", cause=progress.request)


@rule(
    "progress-stops",
    "MUST",
    "A-E",
    "progress#implementation-notes",
    on=PROGRESS,
    quiet=_NO_PROGRESS,
)
def progress_stops(seen: Seen) -> None:
    """No progress follows a request's response.

    Send the last notification before you return the result.
    """
    progress = _followed(seen)
    # Messages on different streams may overtake each other.
    if progress.answered and progress.answered_on is seen.exchange:
        raise seen.fault("Progress came after the response.", cause=progress.request)


def _needs_notifications(session: Session) -> None:
    if session.stateless and session.kind == "http":
        raise NotApplicable("closing the stream is what cancels here")


@rule("cancel-invalid", "SHOULD", "A-E", "cancellation#error-handling", stage=Stage.BROKEN_FRAMES)
async def cancel_invalid(session: Session) -> None:
    """A cancellation that is malformed, or names an unknown or finished request, is ignored.

    Pass over it without a reply.
    """
    _needs_notifications(session)
    finished = session.valid()
    await session.provoke(finished)
    for params in ({"requestId": INVENTED}, {"requestId": finished["id"]}, {}):
        for outcome in await session.post(messages.notification(_CANCELLED, params)):
            if outcome.reply.message and outcome.status < 400:
                other = await session.post(messages.notification(f"notifications/{INVENTED}"))
                if other[0].reply.message:
                    raise Untested("the server answers every notification")
                raise outcome.fault("An invalid cancellation got a response.")


@rule(
    "cancel-silence", "SHOULD", "A-E", "cancellation#behavior-requirements", stage=Stage.AFTER_CALLS
)
async def cancel_silence(session: Session) -> None:
    """A request that was cancelled gets no response. On stdio in 2026-07-28 this is a MUST.

    Stop the work when notifications/cancelled names it, and drop its result.
    """
    _needs_notifications(session)
    if session.kind == "http" and session.http.session_id is None:
        raise NotApplicable("without sessions, a cancellation cannot name its request")
    least, most = _CANCELLABLE_SECONDS
    trial = next((t for t in await repeatable(session) if least <= t.seconds <= most), None)
    if trial is None:
        raise Untested("no call that may be made is slow enough to cancel")
    call = start_call(session, trial.tool, trial.params)
    await session.barrier()
    if call.reply.done():
        raise Untested("the server handles one request at a time")
    session.client.notify(_CANCELLED, {"requestId": call.id})
    await session.barrier()
    # Whatever was already on its way has raced the cancellation, which is legal.
    await asyncio.wait([call.reply], timeout=trial.seconds / 4)
    raced = call.reply.done()
    await asyncio.wait([call.reply], timeout=trial.seconds)
    session.client.connection.forget(call)
    session.client.transport.abandon(call.id)
    if not raced and not call.reply.exception():
        severity = "high" if session.stateless and session.kind == "stdio" else None
        evidence = shown(call.reply.result().message)
        message = "A call was answered well after the server had read its cancellation."
        raise Fault(message, evidence, tool=trial.name, input=trial.arguments, severity=severity)


@rule("server-cancel", "MUST", "A-E", "cancellation#behavior-requirements", on="message")
def server_cancel(seen: Seen) -> None:
    """A server cancels only its own requests, or in 2026-07-28 only a subscription.

    To give up on a client's request, answer it with an error.
    """
    if seen.method == _CANCELLED and is_id(request_id := seen.params.get("requestId")):
        observer = seen.observer
        if request_id not in (
            observer.subscriptions if seen.watch.stateless else observer.server_ids
        ):
            fault = seen.fault("The server cancelled a request that is not its own to cancel.")
            fault.fields["evidence"] = f"{_CANCELLED} came from the server"
            raise fault
