"""The stdio transport, and the HTTP+SSE transport of the first revision."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING, cast

from mcpeak.conform.requirement import SSE, STDIO, Fault, Stage, Untested, rule
from mcpeak.conform.seen import Seen, is_message
from mcpeak.conform.session import Session
from mcpeak.values import as_list, parse_or_none, shorten
from mcpeak.wire.messages import excerpt

if TYPE_CHECKING:
    from mcpeak.wire.sse import SseTransport
    from mcpeak.wire.stdio import StdioTransport

_EXIT_SECONDS = 2.0
# A server that is still using the processor is slow to exit, rather than staying.
_BUSY_EXIT_SECONDS = 10.0


def _text(raw: bytes) -> str:
    return shorten(excerpt(raw))


def _is_misframed(seen: Seen) -> bool:
    raw = seen.frame.raw
    glued = raw.startswith(b"{") and raw.count(b'"jsonrpc"') > 1
    return not seen.message and (glued or is_message(seen.frame.message))


@rule("stdout-clean", "MUST", "A-E", "stdio", over=STDIO, on="junk message")
def stdout_clean(seen: Seen) -> None:
    """A server writes nothing to stdout but messages. A banner or a log line breaks clients.

    Write logs to stderr, also those of your dependencies.
    """
    if not seen.message and not _is_misframed(seen):
        raise Fault("The server wrote a line to stdout that is no message.", _text(seen.frame.raw))


@rule("one-line", "MUST", "A-E", "stdio", over=STDIO, on="junk message")
def one_line(seen: Seen) -> None:
    """Each message is one line, and each line one message.

    Serialise without indentation, and end each message with a newline.
    """
    if _is_misframed(seen):
        raise Fault("A message does not have one line to itself.", _text(seen.frame.raw))


async def exits_at_end_of_input(session: Session) -> None:
    if session.borrowed:
        raise Untested("the server cannot run twice at once")
    transport = cast("StdioTransport", session.client.transport)
    for subscription in list(session.client.connection.pending.values()):
        session.client.cancel(subscription)
    await session.barrier()
    transport.close_stdin()
    clock = asyncio.get_running_loop().time
    began = clock()
    while not await transport.process.exits_within(0.1):
        waited = clock() - began
        busy = any(map(_is_running, transport.process.child.tree()))
        if waited > (_BUSY_EXIT_SECONDS if busy else _EXIT_SECONDS):
            raise Fault(
                "The server keeps running after its stdin is closed.", "it had to be killed"
            )
    transport.pipes.read_rest()


def _is_running(pid: int) -> bool:
    try:
        with open(f"/proc/{pid}/stat", "rb") as stat:
            return stat.read().rpartition(b") ")[2].startswith((b"R", b"D"))
    except OSError:
        return False


@rule("exit-on-eof", "SHOULD", "E", "stdio#shutdown", over=STDIO, stage=Stage.LAST)
async def exit_on_eof(session: Session) -> None:
    """A server exits promptly when its stdin is closed.

    At the end of input, stop your timers and threads, and exit.
    """
    await exits_at_end_of_input(session)


@rule("sse-endpoint", "MUST", "A-D", "../2024-11-05/basic/transports#http-with-sse", over=SSE)
async def sse_endpoint(session: Session) -> None:
    """The event stream begins with an `endpoint` event, whose URI accepts messages by POST.

    Send that event first, with a path on the same origin as its data.
    """
    outcome = await session.refusal(session.plainest)
    if (
        outcome.exchange
        and await session.arrives(outcome.exchange.opened)
        and outcome.status >= 300
    ):
        raise outcome.fault("The announced endpoint refuses a message.")


@rule(
    "sse-message",
    "MUST",
    "A-D",
    "../2024-11-05/basic/transports#http-with-sse",
    over=SSE,
    stage=Stage.LAST,
)
async def sse_message(session: Session) -> None:
    """Messages come as JSON in events named `message`.

    Write `event: message`, and one JSON-RPC message as the data.
    """
    for event in cast("SseTransport", session.client.transport).stream.events:
        value = parse_or_none(event.data)
        holds_message = all(map(is_message, as_list(value) or [value]))
        if event.name == "message" and event.data.strip() and not holds_message:
            raise Fault("A message event holds no JSON-RPC message.", _text(event.data))
        if event.name != "message" and holds_message:
            raise Fault(
                f'A message came in an event named "{shorten(event.name)}".', _text(event.data)
            )
