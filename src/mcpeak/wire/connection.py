"""JSON-RPC over a transport: matches replies to requests. It knows nothing of MCP.

Every pending request ends, with a reply or a `WireError`: by its deadline, or at once when the
transport is lost. Whatever is not a usable message goes to the taps and is otherwise passed over.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from math import inf

from msgspec import Struct

from mcpeak import limits
from mcpeak.errors import CallCancelled, CallTimeout, ConnectionLost, Flooded, WireError
from mcpeak.values import Json, JsonObject, encode
from mcpeak.wire.exchange import Exchange, HeaderChanges
from mcpeak.wire.messages import Frame, Reply, RequestId, parse
from mcpeak.wire.transport import Transport

Tap = Callable[[Frame], None]

_CLOSING_SECONDS = 1.0
_ABANDONED_KEPT = 256
# The timer comes this often, and its lateness shows when work of ours has held up the loop.
_TICK_SECONDS = 0.25
_LATE_SECONDS = 0.1


class Call(Struct):
    """A request in flight. Await `reply`. `excused` is how far its deadline has been put off."""

    id: RequestId
    request: JsonObject
    reply: asyncio.Future[Reply]
    timeout: float
    deadline: float
    exchange: Exchange | None = None
    excused: float = 0.0


class Connection:
    def __init__(self, transport: Transport) -> None:
        self.transport = transport
        self.taps: list[Tap] = []
        self.pending: dict[RequestId, Call] = {}
        self.lost: WireError | None = None
        self.closed = False
        # Off for a relay, to which every message comes unasked.
        self.is_metered = True
        self.on_message: Callable[[JsonObject], None] = lambda message: None
        self.on_timeout: Callable[[Call], None] = lambda call: None
        self.on_lost: list[Callable[[WireError], None]] = []
        self._loop = asyncio.get_running_loop()
        self._abandoned: dict[RequestId, JsonObject] = {}
        self._unsolicited = self._unsolicited_bytes = 0
        self._counted_since = 0.0
        # One timer serves all requests: a timer each costs more than the rest of a call.
        self._timer: asyncio.TimerHandle | None = None
        self._timer_due = inf

    def start(
        self,
        request: JsonObject,
        timeout: float,
        headers: HeaderChanges | None = None,
        raw: bytes | None = None,
    ) -> Call:
        """Send `request`, or `raw` in its place, and expect a reply with its id."""
        deadline = self._loop.time() + timeout
        call = Call(request["id"], request, self._loop.create_future(), timeout, deadline)
        if self.lost:
            self._end(call, self.lost)
            return call
        self.pending[call.id] = call
        if deadline < self._timer_due:
            self._arm(deadline)
        call.exchange = self.send(request, headers, raw)
        return call

    def send(
        self, message: Json, headers: HeaderChanges | None = None, raw: bytes | None = None
    ) -> Exchange | None:
        """Send any value, or any bytes as `raw`, and expect nothing."""
        if self.lost:
            return None
        if raw is None:
            raw = encode(message)
        exchange = self.transport.send(raw, message, headers)
        if self.taps:
            self.show(Frame(True, raw, message, exchange=exchange))
        return exchange

    def show(self, frame: Frame) -> None:
        for tap in self.taps:
            tap(frame)

    def receive(self, raw: bytes, exchange: Exchange | None = None) -> Json:
        """Take one frame from the transport. Raises LimitExceeded."""
        value, problem = parse(raw)
        if type(value) is list and value:
            self.show(Frame(False, raw, value, problem, exchange=exchange))
            for message in value:
                self._dispatch(message, len(raw) // len(value), exchange)
            return value
        if self.taps:
            self.show(Frame(False, raw, value, problem, self._request_of(value), exchange))
        self._dispatch(value, len(raw), exchange)
        return value

    def _request_of(self, message: Json) -> JsonObject | None:
        if (request_id := _answered_id(message)) is None:
            return None
        call = self.pending.get(request_id)
        return call.request if call else self._abandoned.get(request_id)

    def _dispatch(self, message: Json, size: int, exchange: Exchange | None) -> None:
        request_id = _answered_id(message)
        if request_id is not None and self.resolve(request_id, Reply(message, size, exchange)):
            return
        self.count_unsolicited(size)
        if type(message) is dict and isinstance(message.get("method"), str):
            self.on_message(message)

    def count_unsolicited(self, size: int, lines: int = 1) -> None:
        if not self.is_metered:
            return
        now = self._loop.time()
        if not self._unsolicited or now > self._counted_since + limits.UNSOLICITED_SECONDS:
            self._counted_since, self._unsolicited, self._unsolicited_bytes = now, 0, 0
        self._unsolicited += lines
        self._unsolicited_bytes += size
        if self._unsolicited > limits.UNSOLICITED_MESSAGES:
            amount = f"{limits.UNSOLICITED_MESSAGES:,} lines or messages"
        elif self._unsolicited_bytes > limits.UNSOLICITED_BYTES:
            amount = f"{limits.UNSOLICITED_BYTES // limits.MIB} MiB"
        else:
            return
        raise Flooded(f"The server sent over {amount} without a reply.")

    def resolve(self, request_id: RequestId, reply: Reply) -> bool:
        call = self.pending.pop(request_id, None)
        if call is None:
            return False
        self._unsolicited = 0
        if not call.reply.done():
            call.reply.set_result(reply)
        return True

    def fail(self, request_id: RequestId, error: WireError) -> None:
        if call := self.pending.pop(request_id, None):
            self._abandoned[request_id] = call.request
            if len(self._abandoned) > _ABANDONED_KEPT:
                del self._abandoned[next(iter(self._abandoned))]
            self._end(call, error)

    def forget(self, call: Call) -> None:
        """Stop waiting for a reply, without telling the server."""
        self.fail(call.id, CallCancelled("The request was cancelled."))

    def _end(self, call: Call, error: WireError) -> None:
        if self.transport.process:
            error.stderr = self.transport.process.stderr
        if not call.reply.done():
            call.reply.set_exception(error.with_traceback(None))
            # A probe may never await its reply, and asyncio would log that as a fault.
            call.reply.exception()

    def lose(self, error: WireError) -> None:
        if self.lost:
            return
        # The traceback would keep whatever was being read.
        self.lost = error.with_traceback(None)
        if self.transport.process:
            error.stderr = self.transport.process.stderr
        if self._timer:
            self._timer.cancel()
        for request_id in list(self.pending):
            self.fail(request_id, error)
        for listener in self.on_lost:
            listener(error)

    def _arm(self, deadline: float) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer_due = min(deadline, self._loop.time() + _TICK_SECONDS)
        self._timer = self._loop.call_at(self._timer_due, self._expire)

    def _excuse(self, seconds: float, now: float) -> None:
        """Time in which we could neither write nor read is not the server's."""
        for call in self.pending.values():
            if call.deadline < inf:
                waited = now - (call.deadline - call.timeout)
                more = min(seconds, waited, limits.EXCUSED_SECONDS - call.excused)
                call.deadline += more
                call.excused += more

    def _expire(self) -> None:
        now = max(self._loop.time(), self._timer_due)
        if (late := now - self._timer_due) > _LATE_SECONDS:
            self._excuse(late, now)
        for call in [call for call in self.pending.values() if call.deadline <= now]:
            waited = f"No reply to {call.request.get('method')} within {call.timeout:g} s."
            self.fail(call.id, CallTimeout(waited))
            self.on_timeout(call)
        self._timer_due = inf
        if (deadline := min((call.deadline for call in self.pending.values()), default=inf)) < inf:
            self._arm(deadline)

    async def close(self, *, patient: bool = True) -> None:
        """Some servers drop the replies that they owe when stdin closes, so wait for those."""
        if self.closed:
            return
        self.closed = True
        try:
            owed = [c.reply for c in self.pending.values() if c.deadline < inf]
            if patient and owed:
                await asyncio.wait(owed, timeout=_CLOSING_SECONDS)
        finally:
            self.on_lost.clear()
            self.lose(ConnectionLost("The connection is closed."))
            await self.transport.close(patient=patient)


def _answered_id(message: Json) -> RequestId | None:
    if type(message) is not dict or "method" in message:
        return None
    request_id = message.get("id")
    return request_id if type(request_id) in (int, str, float) else None
