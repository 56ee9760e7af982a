"""MCP over a connection, the same in both eras."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Coroutine
from itertools import count
from math import inf
from typing import Any, Literal

from msgspec import Struct

from mcpeak import limits
from mcpeak.errors import LimitExceeded
from mcpeak.values import Json, JsonObject, as_list, as_object, as_text
from mcpeak.version import __version__
from mcpeak.wire import messages
from mcpeak.wire.answers import Answers, ScriptedAnswers
from mcpeak.wire.connection import Call, Connection
from mcpeak.wire.exchange import Exchange, HeaderChanges
from mcpeak.wire.headers import VERSION, ParamHeaders, encode_value, mirrored, param_headers
from mcpeak.wire.messages import Reply
from mcpeak.wire.revisions import Revision, rules_of

CLIENT_INFO = {"name": "mcpeak", "version": __version__}
_ANSWERS_AT_ONCE = 100


class Listing(Struct):
    """A whole list. `endless` is set where a cursor repeated or a limit ended the reading."""

    items: list[Json] = []
    pages: list[Reply] = []
    endless: bool = False

    @property
    def refusal(self) -> Reply | None:
        return self.pages[-1] if self.pages and self.pages[-1].error is not None else None


class Client:
    """Errors that a server sends come back as a `Reply`. Only the lack of one raises.

    `revision` is empty until `negotiation` has settled it. `greeting` is the reply to
    `initialize` or `server/discover`, and `discover_fate` tells how a server that has a
    handshake failed to refuse the latter.
    """

    def __init__(self, connection: Connection, timeout: float, answers: Answers | None) -> None:
        self.connection = connection
        self.transport = connection.transport
        self.timeout = timeout
        self.answers = answers or ScriptedAnswers({})
        self.revision = ""
        self.stateless = False
        self.greeting = Reply({})
        self.discover_fate: Literal["ignored", "fatal"] | None = None
        self.on_notification: list[Callable[[JsonObject], None]] = []
        self.meta: JsonObject = {}
        self._ids = count(1)
        self._param_headers: dict[str, ParamHeaders] | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        connection.on_message = self._handle
        connection.on_timeout = self.cancel

    def speak(self, revision: str) -> None:
        """Use `revision` for all later requests."""
        self.revision = revision
        self.stateless = rules_of(revision).stateless
        self.meta = self.meta_for(revision) if self.stateless else {}

    def meta_for(self, revision: str) -> JsonObject:
        return {
            messages.META_VERSION: revision,
            messages.META_CAPABILITIES: self.answers.capabilities,
            messages.META_CLIENT: CLIENT_INFO,
        }

    @property
    def rules(self) -> Revision:
        return rules_of(self.revision)

    @property
    def alive(self) -> bool:
        return self.connection.lost is None

    @property
    def info(self) -> JsonObject:
        result = self.greeting.result
        stateless_info = as_object(result.get("_meta")).get(messages.META_SERVER)
        return as_object(stateless_info or result.get("serverInfo"))

    @property
    def capabilities(self) -> JsonObject:
        return as_object(self.greeting.result.get("capabilities"))

    @property
    def instructions(self) -> str:
        return as_text(self.greeting.result.get("instructions"))

    @property
    def stderr(self) -> str:
        return self.transport.process.stderr if self.transport.process else ""

    def build(self, method: str, params: Json = None) -> JsonObject:
        """A valid request with a new id, for a probe to spoil and pass to `send`."""
        if self.meta and (params is None or type(params) is dict):
            own = params.get("_meta") if params else None
            params = {**(params or {}), "_meta": self.meta | as_object(own) if own else self.meta}
        return messages.request(next(self._ids), method, params)

    def headers_for(self, message: Json) -> HeaderChanges:
        """The protocol's own headers for a message over HTTP."""
        headers: HeaderChanges = {VERSION: encode_value(self.revision)} if self.revision else {}
        body = as_object(as_object(message).get("params"))
        if self.stateless or messages.META_VERSION in as_object(body.get("_meta")):
            is_call = as_object(message).get("method") == "tools/call"
            params = (self._param_headers or {}).get(as_text(body.get("name"))) if is_call else None
            headers.update(mirrored(as_object(message), params))
        return headers

    def send(
        self,
        request: JsonObject,
        *,
        timeout: float | None = None,
        headers: HeaderChanges | None = None,
        raw: bytes | None = None,
    ) -> Call:
        """Send `request` as it is, or `raw` in its place, and expect a reply with its id."""
        if self.transport.kind == "http":
            headers = self.headers_for(request) | (headers or {})
        return self.connection.start(request, timeout or self.timeout, headers, raw)

    def post(
        self, message: Json, *, headers: HeaderChanges | None = None, raw: bytes | None = None
    ) -> Exchange | None:
        """Send any value or bytes and expect no reply. One that comes anyway reaches the taps."""
        if self.transport.kind == "http":
            headers = self.headers_for(message) | (headers or {})
        return self.connection.send(message, headers, raw)

    def start(self, method: str, params: Json = None, *, timeout: float | None = None) -> Call:
        """One round trip, not awaited, for callers that pipeline or cancel."""
        return self.send(self.build(method, params), timeout=timeout)

    def notify(self, method: str, params: Json = None) -> Exchange | None:
        return self.post(messages.notification(method, params))

    def cancel(self, call: Call) -> None:
        self.connection.forget(call)
        closing_says_it = self.stateless and self.transport.kind == "http"
        if self.revision and not closing_says_it:
            self.notify("notifications/cancelled", {"requestId": call.id})
        self.transport.abandon(call.id)

    async def request(
        self, method: str, params: Json = None, *, timeout: float | None = None
    ) -> Reply:
        """The final reply, after any rounds of input. Cancelling the task cancels the request."""
        retry = params
        for _ in range(limits.INPUT_ROUNDS):
            call = self.start(method, retry, timeout=timeout)
            try:
                reply = await call.reply
            except asyncio.CancelledError:
                self.cancel(call)
                raise
            if not (self.stateless and reply.needs_input):
                break
            if (given := await self._gather_input(reply.result)) is None:
                break
            retry = as_object(params) | given
        return reply

    async def _gather_input(self, result: JsonObject) -> JsonObject | None:
        given = {key: result[key] for key in ("requestState",) if key in result}
        for key, asked in as_object(result.get("inputRequests")).items():
            method, params = as_object(asked).get("method"), as_object(asked).get("params")
            answer = await self.answers.answer(as_text(method), as_object(params))
            if answer is None:
                return None
            given.setdefault("inputResponses", {})[key] = answer
        return given

    async def call_tool(
        self,
        name: str,
        arguments: Json,
        *,
        timeout: float | None = None,
        progress_token: str | int | None = None,
    ) -> Reply:
        if self._param_headers is None and self.stateless and self.transport.kind == "http":
            await self.list("tools")
        params = {"name": name, "arguments": arguments}
        if progress_token is not None:
            params["_meta"] = {"progressToken": progress_token}
        return await self.request("tools/call", params, timeout=timeout)

    async def list(self, kind: str, *, timeout: float | None = None) -> Listing:
        """All pages of "tools", "resources", "resourceTemplates" or "prompts"."""
        listing = Listing()
        cursors: set[str] = set()
        params: JsonObject | None = None
        size, clock = 0, asyncio.get_running_loop().time
        deadline = clock() + limits.LIST_TIMEOUTS * (timeout or self.timeout)
        while True:
            page = await self.request(messages.LISTS[kind][0], params, timeout=timeout)
            cursor = page.result.get("nextCursor")
            repeated = isinstance(cursor, str) and cursor in cursors
            if not (repeated and page.result == listing.pages[-1].result):
                listing.items += as_list(page.result.get(kind))
            listing.pages.append(page)
            size += page.size
            if len(listing.items) > limits.LIST_ITEMS:
                raise LimitExceeded(f"The server lists more than {limits.LIST_ITEMS:,} {kind}.")
            # Only the stateless revisions say that an empty cursor is a cursor.
            if not isinstance(cursor, str) or not (cursor or self.stateless):
                break
            too_many = len(listing.pages) >= limits.LIST_PAGES or size > limits.LIST_BYTES
            if repeated or too_many or clock() > deadline:
                listing.endless = True
                break
            cursors.add(cursor)
            params = {"cursor": cursor}
        if kind == "tools" and self.stateless and self.transport.kind == "http":
            self._param_headers = {
                as_text(tool.get("name")): param_headers(tool.get("inputSchema"))
                for tool in map(as_object, listing.items)
            }
        return listing

    def listen(self, notifications: JsonObject) -> Call | None:
        """Receive list changes and resource updates; `cancel` the call to stop.

        Before the stateless revisions there is no filter and no call, and a resource also needs
        `resources/subscribe`.
        """
        if self.stateless:
            return self.start("subscriptions/listen", {"notifications": notifications}, timeout=inf)
        self.transport.listen(self.headers_for(None))
        return None

    def _handle(self, message: JsonObject) -> None:
        if "id" not in message:
            for listener in self.on_notification:
                listener(message)
        elif not self.stateless and len(self._tasks) < _ANSWERS_AT_ONCE:
            self._in_background(self._answer(message))

    async def _answer(self, request: JsonObject) -> None:
        method, params = request["method"], as_object(request.get("params"))
        result = {} if method == "ping" else await self.answers.answer(method, params)
        if result is None:
            refusal = "This client does not offer that method."
            answer = messages.failure(request["id"], messages.METHOD_NOT_FOUND, refusal)
        else:
            answer = messages.success(request["id"], result)
        if exchange := self.post(answer):
            # Each takes a socket, so it counts among the answers under way until it is over.
            await asyncio.wait([exchange.finished], timeout=self.timeout)
            exchange.abandon()

    def _in_background(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def close(self, *, patient: bool = True) -> None:
        """Without patience, a process is killed at once: for one that hangs or was only probed."""
        for task in self._tasks:
            task.cancel()
        await self.connection.close(patient=patient)
