"""Hands each frame that may be at fault to the rules that watch for its kind.

The events are `junk` (output that is no message), `message`, `streamed`, `response`,
`error`, `result`, `result:METHOD`, `input_required`, `request`, `notification`, its method, `ask`,
`ask:METHOD` (a request for input, in either era), and `exchange` (an HTTP response has ended).
"""

from __future__ import annotations

from collections import deque
from functools import cached_property
from typing import TYPE_CHECKING

from mcpeak.conform.requirement import Fault, Look, Requirement, Untested, shown
from mcpeak.conform.types import D, problem
from mcpeak.limits import JUDGED_MESSAGES
from mcpeak.values import Json, JsonObject, as_object, as_text, parse_or_none
from mcpeak.wire.answers import CAPABILITY_OF
from mcpeak.wire.exchange import Exchange
from mcpeak.wire.messages import ACKNOWLEDGED, META_CAPABILITIES, Frame, Reply, meta_of

if TYPE_CHECKING:
    from mcpeak.conform.passive import Watch

_HELD_BYTES = 1 << 20
_REMEMBERED = 10_000
_RECENT_REQUESTS = 64


def is_id(value: Json) -> bool:
    return type(value) in (int, str)


def is_message(value: Json) -> bool:
    return type(value) is dict and (
        "jsonrpc" in value or ("id" in value and ("result" in value or "error" in value))
    )


class Progress:
    def __init__(self, request: JsonObject, *, answered: bool = False) -> None:
        self.request = request
        self.value: float | None = None
        self.answered = answered
        self.answered_on: Exchange | None = None


_LONG_ANSWERED = Progress({}, answered=True)


class Seen:
    """One message. `cause` is the request of ours that it answers, or on whose stream it came."""

    def __init__(self, observer: Observer, frame: Frame, message: Json) -> None:
        self.observer = observer
        self.watch = observer.watch
        self.revision = self.watch.revision
        self.declared = self.watch.client.capabilities
        self.frame = frame
        self.exchange = frame.exchange
        self.message = as_object(message)
        self.method = as_text(self.message.get("method"))
        self.params = as_object(self.message.get("params"))
        self.result = as_object(self.message.get("result"))
        self.error = as_object(self.message.get("error"))
        carrier = frame.exchange.request if frame.exchange else None
        self.cause = as_object(frame.request or carrier)
        self.asked = as_text(self.cause.get("method"))
        self.repeated = False

    @property
    def client_capabilities(self) -> JsonObject:
        if self.watch.stateless:
            return as_object(meta_of(self.cause).get(META_CAPABILITIES))
        return self.watch.client.answers.capabilities

    @property
    def is_complete(self) -> bool:
        """Whether a result is the method's own, rather than a request for input or a task."""
        if self.watch.stateless:
            return bool(self.result.get("resultType", "complete") == "complete")
        return not (self.revision == D and "task" in self.result and "content" not in self.result)

    @cached_property
    def mistyped(self) -> str:
        types = self.watch.types
        if self.method:
            by_url = self.method == "elicitation/create" and self.params.get("mode") == "url"
            kind = types.params("elicitation/url" if by_url else self.method)
            return problem(self.message.get("params", {}), kind)
        name = self.asked
        if not self.is_complete:
            name = "task" if self.revision == D else as_text(self.result["resultType"])
        found = problem(self.message.get("result"), types.result(name))
        if not found and self.watch.stateless:
            found = problem(self.result.get("_meta", {}), types.result_meta)
        return found

    def fault(self, message: str, *, cause: JsonObject | None = None, **fields: Json) -> Fault:
        """With this message as evidence, and the tool whose call caused it."""
        cause = cause or self.cause
        params = as_object(cause.get("params"))
        name = as_text(params.get("name"))
        if cause.get("method") == "tools/call" and f"tools/{name}" in self.watch.ledger.examined:
            fields = {"tool": name, "input": params.get("arguments"), **fields}
        return Fault(message, shown(self.message), **fields)


class Observer:
    """What the rules remember about one client's traffic."""

    def __init__(self, watch: Watch, watching: list[Requirement]) -> None:
        self.watch = watch
        self.progress: dict[Json, Progress] = {}
        self.subscriptions: dict[Json, JsonObject] = {}
        self.acknowledged: set[Json] = set()
        self.server_ids: set[Json] = set()
        self.event_ids: set[str] = set()
        self._streams: dict[bytes, Exchange] = {}
        self._recent: deque[tuple[Json, Progress]] = deque()
        self._held: list[bytes] = []
        self._held_bytes = 0
        self._said: set[tuple[str, Json]] = set()
        self._looks: dict[str, list[tuple[Requirement, Look]]] = {}
        for requirement in watching:
            if requirement.applies(watch.revision, watch.client.transport.kind):
                for event, look in requirement.looks:
                    self._looks.setdefault(event, []).append((requirement, look))

    def follow(self, request: JsonObject) -> None:
        self.watch.followed[request["id"]] = request
        if is_id(token := meta_of(request).get("progressToken")):
            self.progress[token] = Progress(request)
        if request["method"] == "subscriptions/listen":
            wanted = as_object(request.get("params")).get("notifications")
            self.subscriptions[request["id"]] = as_object(wanted)

    def progress_of(self, token: Json) -> Progress | None:
        return self.progress.get(token) if is_id(token) else None

    def judge(self, frame: Frame) -> None:
        value = frame.message
        if frame.exchange and not frame.raw:
            self._tell(Seen(self, frame, None), "exchange")
        elif type(value) is list and value and all(map(is_message, value)):
            for message in value:
                self._judge_message(Seen(self, frame, message))
        elif is_message(value):
            self._release_held()
            # Judging all of a flood would slow us so much that it never reached its limit.
            watch = self.watch
            watch.since_reply = watch.since_reply + 1 if "method" in value else 0
            if watch.since_reply <= JUDGED_MESSAGES or value["method"] == ACKNOWLEDGED:
                self._judge_message(Seen(self, frame, value))
        elif frame.exchange or not (self._held or frame.raw.lstrip().startswith(b"{")):
            self._tell(Seen(self, frame, None), "junk")
        else:
            self._hold(frame.raw)

    def _hold(self, line: bytes) -> None:
        """A line that opens an object may be the start of a message that spans several."""
        self._held.append(line)
        self._held_bytes += len(line)
        self.watch.every_frame = True
        closes = len(self._held) == 1 or line.startswith(b"}")
        if self._held_bytes > _HELD_BYTES or (closes and line.rstrip().endswith(b"}")):
            self._release_held()

    def _release_held(self) -> None:
        if not self._held:
            return
        raw = b"\n".join(self._held)
        self._held, self._held_bytes = [], 0
        self.watch.every_frame = self.watch.on_pass is not None
        value = parse_or_none(raw)
        self._tell(Seen(self, Frame(False, raw, value), None), "junk")
        if self.watch.on_pass and is_message(value) and is_id(value.get("id")):
            # The probe that awaits this reply must not report the same fault as silence.
            self.watch.client.connection.resolve(value["id"], Reply(value))

    def _judge_message(self, seen: Seen) -> None:
        message, exchange = seen.message, seen.exchange
        if exchange and exchange.is_stream:
            seen.repeated = self._came_on_another_stream(seen, exchange)
            self._tell(seen, "streamed")
            if seen.repeated:
                return
        self._tell(seen, "message")
        if not seen.method:
            self._judge_response(seen)
        elif "id" not in message or seen.method.startswith("notifications/"):
            self._tell(seen, "notification", seen.method)
        else:
            self._tell(seen, "request")
            if seen.method in CAPABILITY_OF and not self.watch.stateless:
                self._tell(seen, "ask", f"ask:{seen.method}")

    def _came_on_another_stream(self, seen: Seen, exchange: Exchange) -> bool:
        unique = seen.message.get("id") is not None or seen.method == "notifications/progress"
        if not unique or "Last-Event-ID" in exchange.request_headers or len(seen.frame.raw) > 4096:
            return False
        if len(self._streams) > _REMEMBERED:
            self._streams.clear()
        first = self._streams.setdefault(seen.frame.raw, exchange)
        # A token that we reuse, or a server without sessions, repeats itself on later POSTs.
        return first is not exchange and "GET" in (first.method, exchange.method)

    def _judge_response(self, seen: Seen) -> None:
        self._tell(seen, "response")
        if seen.message.get("error") is not None:
            self._tell(seen, "error")
        elif "result" in seen.message and seen.asked and "id" in seen.cause:
            self._tell(seen, "result", *[f"result:{seen.asked}"] * seen.is_complete)
            if self.watch.stateless and seen.result.get("resultType") == "input_required":
                self._tell(seen, "input_required")
                for asked in as_object(seen.result.get("inputRequests")).values():
                    if (inner := Seen(self, seen.frame, asked)).method in CAPABILITY_OF:
                        self._tell(inner, "ask", f"ask:{inner.method}")
        if is_id(request_id := seen.message.get("id")):
            self.watch.unanswered.discard(request_id)
            token = meta_of(self.watch.followed.pop(request_id, None)).get("progressToken")
            if is_id(token) and seen.is_complete:
                self._note_answer(token, request_id, seen.exchange)

    def _note_answer(self, token: Json, request_id: Json, exchange: Exchange | None) -> None:
        """Each token stays known, but only a recent request is worth its memory."""
        progress = self.progress[token]
        # A later request may have taken the token over.
        if progress.request.get("id") != request_id:
            return
        progress.answered, progress.answered_on = True, exchange
        self._recent.append((token, progress))
        if len(self._recent) > _RECENT_REQUESTS:
            token, old = self._recent.popleft()
            if self.progress[token] is old:
                self.progress[token] = _LONG_ANSWERED

    def _tell(self, seen: Seen, *events: str) -> None:
        for event in events:
            for requirement, look in self._looks.get(event, ()):
                try:
                    look(seen)
                except Untested:
                    continue
                except Fault as fault:
                    self._report(requirement, fault, seen)
                else:
                    if self.watch.on_pass:
                        self.watch.on_pass(requirement.id)

    def _report(self, requirement: Requirement, fault: Fault, seen: Seen) -> None:
        # What is wrong with the greeting too is the server's fault, and not each tool's.
        said = requirement.id, fault.fields["message"]
        if said in self._said:
            return
        if seen.asked in ("initialize", "server/discover") or not seen.message:
            self._said.add(said)
        for finding in requirement.findings(fault, self.watch.revision, self.watch.repeat):
            self.watch.ledger.add(finding)
