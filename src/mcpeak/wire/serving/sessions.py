"""Streamable HTTP in both eras, for a handler that knows only whole conversations."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable, Mapping

from mcpeak.values import Json, as_object
from mcpeak.wire.headers import SESSION, VERSION, ParamHeaders
from mcpeak.wire.messages import (
    INTERNAL_ERROR,
    INVALID_REQUEST,
    META_CAPABILITIES,
    METHOD_NOT_FOUND,
    asked_id,
    id_of,
    meta_of,
    parts_of,
)
from mcpeak.wire.revisions import REVISIONS, STATELESS
from mcpeak.wire.serving.admission import Admission, askable, is_marked
from mcpeak.wire.serving.channels import Post, Session, Shared
from mcpeak.wire.serving.handler import Conversation, Handler, Outlet
from mcpeak.wire.serving.service import Refusal

MOST_SESSIONS = 32


class Sessions:
    """A `Handler`. Each handshake gets a conversation of `handler`; stateless clients share one.

    Where stateless clients are `translated`, a server cannot ask them anything. One that offers
    to be asked gets the answer to `server/discover` that makes it shake hands instead.
    """

    def __init__(
        self, handler: Handler, param_headers: Callable[[str], ParamHeaders], *, translated: bool
    ) -> None:
        self._handler = handler
        self._admission = Admission(param_headers, tuple(REVISIONS))
        self._translated = translated
        # The least recently used comes first.
        self._sessions: dict[str, Session] = {}
        self._shared: list[Shared] = []

    def __call__(self, outlet: Outlet) -> Conversation:
        return self._handler(outlet) if outlet.headers is None else _Visit(outlet, self._take)

    def find(self, key: str) -> Session | None:
        if session := self._sessions.pop(key, None):
            self._sessions[key] = session
        return session

    def close(self) -> None:
        for channel in (*self._sessions.values(), *self._shared):
            channel.cut()

    def _take(self, post: Post, raw: bytes) -> Callable[[], None] | None:
        """Returns what to do when the POST closes. Raises Refusal."""
        message, headers = post.message, post.outlet.headers or {}
        if not (parts_of(message) and all(map(_is_well_formed, parts_of(message)))):
            raise Refusal(INVALID_REQUEST, "Invalid request: this is not JSON-RPC 2.0.", status=400)
        if is_marked(message) or (headers.get(VERSION) in STATELESS and not _greets(message)):
            return self._take_stateless(post, headers)
        if _greets(message) and SESSION not in headers:
            self._start(post.outlet).take(post, raw)
            return None
        revision = self._admission.settled(headers, None)
        if SESSION not in headers:
            raise Refusal(INVALID_REQUEST, f"Send initialize, then its {SESSION}.", status=400)
        if (session := self.find(headers[SESSION])) is None:
            raise Refusal(INVALID_REQUEST, "There is no such session.", status=404)
        if type(message) is list and not (revision and revision.batches):
            raise Refusal(INVALID_REQUEST, "This revision has no batches.", status=400)
        session.take(post, raw)
        return None

    def _take_stateless(self, post: Post, headers: Mapping[str, str]) -> Callable[[], None] | None:
        if type(post.message) is list:
            raise Refusal(INVALID_REQUEST, "This revision has no batches.", status=400)
        if asked_id(post.message) is None:
            # An id in a notification could name any client's request.
            post.done.set()
            return None
        offered = askable(meta_of(post.message).get(META_CAPABILITIES))
        if post.message["method"] == "server/discover" and self._translated and offered:
            raise Refusal(METHOD_NOT_FOUND, "Send initialize first.", status=400)
        self._admission.revision_of(post.message, headers, None)
        if not self._shared:
            self._shared.append(Shared(self._handler, self._shared.clear))
        return self._shared[0].take(post)

    def _start(self, outlet: Outlet) -> Session:
        if len(self._sessions) >= MOST_SESSIONS:
            if (idle := next((s for s in self._sessions.values() if s.idle), None)) is None:
                busy = f"All {MOST_SESSIONS} sessions are in use."
                raise Refusal(INTERNAL_ERROR, busy, status=503)
            idle.cut()
        key = outlet.session = os.urandom(16).hex()
        self._sessions[key] = Session(self._handler, lambda: self._sessions.pop(key, None))
        return self._sessions[key]


def _greets(message: Json) -> bool:
    return asked_id(message) is not None and message["method"] == "initialize"


def _is_well_formed(message: Json) -> bool:
    fields = as_object(message)
    if "method" not in fields:
        return "result" in fields or "error" in fields
    named = type(fields["method"]) is str and fields.get("jsonrpc") == "2.0"
    return named and ("id" not in fields or id_of(fields) is not None)


class _Visit(Conversation):
    """One POST."""

    def __init__(
        self, outlet: Outlet, take: Callable[[Post, bytes], Callable[[], None] | None]
    ) -> None:
        super().__init__(outlet)
        self._take = take
        self._post: Post | None = None
        self._on_close: Callable[[], None] | None = None

    def receive(self, message: Json, raw: bytes) -> None:
        self._post = Post(self.outlet, message, asyncio.Event())
        try:
            self._on_close = self._take(self._post, raw)
        except Refusal as refusal:
            self._post.answer(refusal.frame(id_of(message)), refusal.status)

    @property
    def busy(self) -> bool:
        return self._post is not None and not self._post.done.is_set()

    async def settled(self) -> None:
        if self._post:
            await self._post.done.wait()

    def wind_down(self) -> None:
        """`Sessions.close` answers whatever still waits."""

    def close(self) -> None:
        if self._post:
            self._post.connected = False
        if self._on_close:
            self._on_close()
