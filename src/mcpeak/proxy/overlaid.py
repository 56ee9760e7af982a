"""Serving an overlay in one conversation, for as long as it matches the server's own list.

That list is read again for each `tools/list`, and before the first call after a change.
"""

from __future__ import annotations

import asyncio
import contextlib
import os
from collections.abc import Callable
from functools import partial
from itertools import count

from mcpeak import limits
from mcpeak.errors import McpeakError
from mcpeak.formats.catalog import named
from mcpeak.proxy.matching import Match, Matcher
from mcpeak.proxy.shelf import Declined, Shelf
from mcpeak.proxy.stage import ENVELOPE, Stage
from mcpeak.proxy.upstream import Upstream
from mcpeak.values import Json, JsonObject, as_object, as_text, encode
from mcpeak.wire import messages
from mcpeak.wire.messages import (
    INTERNAL_ERROR,
    INVALID_PARAMS,
    INVALID_REQUEST,
    Reply,
    RequestId,
    answered_id,
    asked_id,
    cancelled_id,
    id_of,
    meta_of,
    params_of,
)
from mcpeak.wire.revisions import Revision, rules_of
from mcpeak.wire.serving.admission import is_marked
from mcpeak.wire.serving.handler import Handler, Outlet, value_of
from mcpeak.wire.serving.results import shape
from mcpeak.wire.serving.service import Refusal

_GREETINGS = ("initialize", "server/discover")
_OVERLAID = ("tools/list", "tools/call")
_REMAKE = "Run mcpeak optimize again, and restart the proxy."


class Overlaid(Stage):
    def __init__(self, matcher: Matcher, upstream: Upstream, inner: Handler, outlet: Outlet):
        super().__init__(outlet)
        self._matcher, self._overlay, self._upstream = matcher, matcher.overlay, upstream
        lazy = self._overlay.level == "lazy"
        self._stand_ins = {tool["name"] for tool in self._overlay.tools if lazy}
        self._shelf = Shelf([])
        self._revision = rules_of("")
        self._declared: JsonObject = {}
        # The list is known to match while these two are equal.
        self._changes, self._checked = 0, -1
        self._checking = asyncio.Lock()
        self._own_id = f"mcpeak-{os.urandom(6).hex()}"
        self._ids = count(1)
        self._listening = False
        self._awaited: dict[RequestId, Callable[[JsonObject], None]] = {}
        self._held: dict[RequestId, asyncio.Task[None]] = {}
        self._batches = _Batches(outlet)
        self.inner = inner(self)

    def receive(self, message: Json, raw: bytes) -> None:
        key = asked_id(message)
        if type(message) is list:
            self._receive_batch(message, raw)
        elif key is not None and message["method"] in _OVERLAID:
            is_known = self._checked == self._changes and not self._held
            if message["method"] == "tools/call" and is_known:
                self._call(message, raw)
            else:
                self._held[key] = self._upstream.in_background(self._serve(message, raw))
        elif (target := cancelled_id(message)) is not None and target in self._held:
            self._held.pop(target).cancel()
        else:
            if key is not None and message["method"] in _GREETINGS:
                self._awaited[key] = partial(self._greeted, message)
            self.inner.receive(message, raw)

    def _receive_batch(self, batch: list[Json], raw: bytes) -> None:
        if not any(as_object(part).get("method") in _OVERLAID for part in batch):
            self.inner.receive(batch, raw)
        elif not self._revision.batches:
            self.outlet.refuse(None, INVALID_REQUEST, "This revision has no batches.")
        else:
            self._batches.expect({key for key in map(asked_id, batch) if key is not None})
            for part in filter(as_object, batch):
                self.receive(part, encode(part))

    def write(self, raw: bytes) -> None:
        if not self._takes(raw):
            self._batches.write(raw)

    def write_during(self, request_id: RequestId, raw: bytes) -> None:
        if not self._takes(raw):
            self.outlet.write_during(request_id, raw)

    def _takes(self, raw: bytes) -> bool:
        """Whether a frame is meant for us. Most need not be parsed to tell."""
        if not (self._awaited or b"list_changed" in raw or b"mcpeak-" in raw):
            return False
        message = as_object(value_of(raw))
        if message.get("method") == "notifications/tools/list_changed":
            self._changes += 1
        key = answered_id(message)
        if key is not None and key in self._awaited:
            self._awaited.pop(key)(message)
            return True
        about = (key, meta_of(message).get(messages.META_SUBSCRIPTION), cancelled_id(message))
        return any(as_text(each).startswith(self._own_id) for each in about)

    def _greeted(self, request: JsonObject, reply: JsonObject) -> None:
        if result := Reply(reply).result:
            if request["method"] == "initialize":
                self._revision = rules_of(as_text(result.get("protocolVersion")))
                self._declared = as_object(params_of(request).get("capabilities"))
            if self._overlay.instructions:
                result["instructions"] = self._overlay.instructions
        self._batches.write(encode(reply))

    async def _serve(self, request: JsonObject, raw: bytes) -> None:
        key, lists = request["id"], request["method"] == "tools/list"
        try:
            if lists and params_of(request).get("cursor"):
                raise Refusal(INVALID_PARAMS, "Invalid cursor.")
            async with self._checking:
                if lists or self._checked != self._changes:
                    listing = await self._check(request)
            if lists:
                self._batches.write(encode(messages.success(key, listing)))
            else:
                self._call(request, raw)
        except Refusal as refusal:
            self._batches.write(refusal.frame(key))
        finally:
            self._held.pop(key, None)

    async def _check(self, request: JsonObject) -> JsonObject:
        """The result of `tools/list`. Raises Refusal."""
        envelope = {key: held for key, held in meta_of(request).items() if key in ENVELOPE}
        changes = self._changes
        result, live = await self._read_list({"_meta": envelope} if envelope else {})
        if envelope and not self._listening:
            # A stateless server announces a change only to those who listen.
            self._listening = True
            wish = {"_meta": envelope, "notifications": {"toolsListChanged": True}}
            self._send(messages.request(self._own_id, "subscriptions/listen", wish))
        match = self._matcher.match(live, self._revision_of(request))
        declared = as_object(envelope.get(messages.META_CAPABILITIES)) or self._declared
        if match.complaint and not await self._only_conditional(match, declared):
            self._checked = -1
            raise Refusal(INTERNAL_ERROR, self._upstream.explain(f"{match.complaint} {_REMAKE}"))
        self._checked = changes
        tools = [*match.tools, *match.added]
        if self._stand_ins:
            self._shelf, tools = Shelf(match.tools), [*self._overlay.tools, *match.added]
        return {key: held for key, held in result.items() if key != "nextCursor"} | {"tools": tools}

    async def _only_conditional(self, match: Match, capabilities: JsonObject) -> bool:
        """Some servers show more tools to a client that has more capabilities."""
        if match.changes or not capabilities:
            return False
        try:
            conditional = await self._upstream.conditional_tools(capabilities)
        except McpeakError:
            return False
        return all(tool["name"] in conditional for tool in match.added)

    async def _read_list(self, params: JsonObject) -> tuple[JsonObject, list[JsonObject]]:
        tools: list[JsonObject] = []
        for _ in range(limits.LIST_PAGES):
            key = f"{self._own_id}-{next(self._ids)}"
            replies: asyncio.Queue[JsonObject] = asyncio.Queue()
            self._awaited[key] = replies.put_nowait
            self._send(messages.request(key, "tools/list", params))
            page = Reply(await replies.get())
            if page.error is not None:
                code = id_of(page.error, "code")
                known = code if type(code) is int else INTERNAL_ERROR
                raise Refusal(known, page.text, page.error.get("data"))
            tools += named(page.result.get("tools"))
            if not (cursor := as_text(page.result.get("nextCursor"))):
                return page.result, tools
            params = params | {"cursor": cursor}
        raise Refusal(INTERNAL_ERROR, "The server's list of tools never ends.")

    def _send(self, message: JsonObject) -> None:
        self.inner.receive(message, encode(message))

    def _revision_of(self, request: JsonObject) -> Revision:
        if is_marked(request):
            return rules_of(as_text(meta_of(request).get(messages.META_VERSION)))
        return self._revision

    def _call(self, request: JsonObject, raw: bytes) -> None:
        params = params_of(request)
        if (name := as_text(params.get("name"))) not in self._stand_ins:
            self.inner.receive(request, raw)
            return
        marks: JsonObject = {}
        try:
            outcome = self._shelf.use(name, as_object(params.get("arguments")))
        except Declined as declined:
            outcome, marks = str(declined), {"isError": True}
        if isinstance(outcome, dict):
            self._send(request | {"params": params | outcome})
            return
        result = {"content": [{"type": "text", "text": outcome}], **marks}
        info = {"name": self._upstream.catalog.name, "version": self._upstream.catalog.version}
        shaped = shape(result, "tools/call", self._revision_of(request), info)
        self._batches.write(encode(messages.success(request["id"], shaped)))

    @property
    def busy(self) -> bool:
        return bool(self._held) or self.inner.busy

    async def settled(self) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(self._upstream.server.timeout):
                while self._held:
                    await asyncio.wait(self._held.values())
        self.inner.wind_down()
        await self.inner.settled()

    def cut(self) -> None:
        for key in self._held:
            self._batches.write(Refusal(INTERNAL_ERROR, "The server has gone.").frame(key))
        self.outlet.cut()

    def close(self) -> None:
        while self._held:
            self._held.popitem()[1].cancel()
        self.inner.close()


class _Batches:
    """Puts the replies to a batch that was taken apart together again."""

    def __init__(self, outlet: Outlet) -> None:
        self._outlet = outlet
        self._open: dict[RequestId, tuple[set[RequestId], list[bytes]]] = {}

    def expect(self, ids: set[RequestId]) -> None:
        self._open |= dict.fromkeys(ids, (ids, list[bytes]()))

    def write(self, raw: bytes) -> None:
        key = answered_id(value_of(raw)) if self._open else None
        if key is None or key not in self._open:
            self._outlet.write(raw)
            return
        missing, replies = self._open.pop(key)
        missing.discard(key)
        replies.append(raw)
        if not missing:
            self._outlet.write(b"[%b]" % b",".join(replies))
