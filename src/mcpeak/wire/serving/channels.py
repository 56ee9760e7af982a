"""Streamable HTTP's many POSTs, joined into one conversation such as a stdio server has."""

from __future__ import annotations

import asyncio
import contextlib
from collections import deque
from collections.abc import Callable, Iterator
from itertools import count

from msgspec import Struct

from mcpeak import limits
from mcpeak.values import Json, JsonObject, as_object, encode
from mcpeak.wire import messages
from mcpeak.wire.messages import (
    META_LOG_LEVEL,
    META_SUBSCRIPTION,
    RequestId,
    answered_id,
    asked_id,
    cancelled_id,
    id_of,
    meta_of,
    params_of,
    parts_of,
)
from mcpeak.wire.serving.handler import Handler, Outlet, value_of

_BACKLOG = 1000
_BACKLOG_MESSAGE_BYTES = 64 * limits.KIB
# Many clients leave without a DELETE. One that has let its stream close has most likely gone.
_IDLE_SECONDS = 3600.0
_IDLE_AFTER_STREAM_SECONDS = 60.0
_STATUSES = {messages.METHOD_NOT_FOUND: 404, **dict.fromkeys(messages.STATELESS_ERRORS, 400)}


class Post(Struct):
    """A POST that awaits its reply. `message` is a request or a batch."""

    outlet: Outlet
    message: Json
    done: asyncio.Event
    connected: bool = True

    def answer(self, raw: bytes, status: int = 200) -> None:
        self.outlet.reply(raw, status)
        self.done.set()


class Channel(Outlet):
    """`posts` are by the ids that the conversation sees."""

    def __init__(self, handler: Handler, on_end: Callable[[], object]) -> None:
        self.posts: dict[RequestId, Post] = {}
        self._on_end = on_end
        self.conversation = handler(self)

    def cut(self) -> None:
        self._on_end()
        self.conversation.close()
        while self.posts:
            post = self.posts.popitem()[1]
            ended = messages.failure(id_of(post.message), messages.INTERNAL_ERROR, "Session ended.")
            post.answer(encode(ended))


class Session(Channel):
    """One client of a revision with a handshake. Nothing in its messages is changed."""

    def __init__(self, handler: Handler, on_end: Callable[[], object]) -> None:
        self._streams: list[Outlet] = []
        self._backlog: deque[bytes] = deque(maxlen=_BACKLOG)
        self._expiry: asyncio.TimerHandle | None = None
        super().__init__(handler, on_end)

    def _expire_in(self, seconds: float | None) -> None:
        if self._expiry:
            self._expiry.cancel()
        if seconds:
            self._expiry = asyncio.get_running_loop().call_later(seconds, self._expire)

    def _expire(self) -> None:
        if self.idle:
            self.cut()
        else:
            self._expire_in(_IDLE_SECONDS)

    @property
    def idle(self) -> bool:
        return not (self._streams or any(post.connected for post in self.posts.values()))

    def take(self, post: Post, raw: bytes) -> None:
        self._expire_in(_IDLE_SECONDS)
        ids = [each for each in map(asked_id, parts_of(post.message)) if each is not None]
        if ids and ids[0] in self.posts:
            post.outlet.refuse(ids[0], messages.INVALID_REQUEST, "This id is in use.")
            post.done.set()
            return
        if ids:
            self.posts[ids[0]] = post
        else:
            post.done.set()
        self.conversation.receive(post.message, raw)
        if (target := cancelled_id(post.message)) is not None and target in self.posts:
            self.posts.pop(target).done.set()

    def write(self, raw: bytes) -> None:
        message = value_of(raw)
        for part in parts_of(message):
            if (key := answered_id(part)) is not None and (post := self.posts.pop(key, None)):
                if "error" in part:
                    post.outlet.session = None
                post.answer(raw)
                if as_object(post.message).get("method") == "initialize" and "error" in part:
                    self.cut()
                return
        if "method" in as_object(message):
            self._announce(raw, message)

    def write_during(self, request_id: RequestId, raw: bytes) -> None:
        post = self.posts.get(request_id)
        (post.outlet if post and post.connected else self).write(raw)

    def _announce(self, raw: bytes, message: JsonObject) -> None:
        """Stdio does not say which request a message is about. Any open POST keeps the order."""
        related = not str(message["method"]).endswith(("/list_changed", "/resources/updated"))
        posts = [post for post in self.posts.values() if post.connected and related]
        token = params_of(message).get("progressToken")
        own = [post for post in posts if meta_of(post.message).get("progressToken", ()) == token]
        if outlets := [*(post.outlet for post in own or posts), *self._streams]:
            outlets[0].write(raw)
        elif len(raw) <= _BACKLOG_MESSAGE_BYTES:
            self._backlog.append(raw)

    @contextlib.contextmanager
    def streaming_to(self, stream: Outlet) -> Iterator[None]:
        self._streams.insert(0, stream)
        while self._backlog:
            stream.write(self._backlog.popleft())
        try:
            yield
        finally:
            self._streams.remove(stream)
            self._expire_in(_IDLE_AFTER_STREAM_SECONDS)

    def cut(self) -> None:
        self._expire_in(None)
        super().cut()
        for stream in self._streams:
            stream.cut()


class Shared(Channel):
    """All stateless clients. Each request gets an id and a progress token of ours on its way in."""

    def __init__(self, handler: Handler, on_end: Callable[[], object]) -> None:
        self._ids = count(1)
        super().__init__(handler, on_end)

    def take(self, post: Post) -> Callable[[], None]:
        """Returns the way to cancel the request."""
        key, params = next(self._ids), params_of(post.message)
        if id_of(meta_of(post.message), "progressToken") is not None:
            params = params | {"_meta": params["_meta"] | {"progressToken": key}}
        self.posts[key] = post
        self._send(post.message | {"id": key, "params": params})

        def cancel() -> None:
            if self.posts.pop(key, None):
                self._send(messages.notification("notifications/cancelled", {"requestId": key}))

        return cancel

    def _send(self, message: JsonObject) -> None:
        self.conversation.receive(message, encode(message))

    def write(self, raw: bytes) -> None:
        self._route(as_object(value_of(raw)), None)

    def write_during(self, request_id: RequestId, raw: bytes) -> None:
        self._route(as_object(value_of(raw)), request_id)

    def _route(self, message: JsonObject, during: RequestId | None) -> None:
        if (key := answered_id(message)) is not None:
            if post := self.posts.pop(key, None):
                _restore_subscription(as_object(message.get("result")), post)
                code = id_of(message.get("error"), "code")
                status = _STATUSES.get(code, 200) if type(code) is int else 200
                post.answer(encode(message | {"id": post.message["id"]}), status)
        elif "id" not in message and (post := self._owner(message, during)):
            params = params_of(message)
            _restore_subscription(params, post)
            if "progressToken" in params:
                params["progressToken"] = meta_of(post.message).get("progressToken")
            if cancelled_id(message) is None:
                post.outlet.write(encode(message))
            else:
                post.done.set()

    def _owner(self, message: JsonObject, during: RequestId | None) -> Post | None:
        """What cannot be traced to one request reaches nobody, since it may be another's."""
        params = params_of(message)
        tagged = id_of(params.get("_meta"), META_SUBSCRIPTION)
        for key in (during, tagged, id_of(params, "progressToken"), cancelled_id(message)):
            if key is not None:
                return self.posts.get(key)
        calls = [p for p in self.posts.values() if p.message["method"] != "subscriptions/listen"]
        is_log = message.get("method") == "notifications/message"
        if is_log and len(calls) == 1 and META_LOG_LEVEL in meta_of(calls[0].message):
            return calls[0]
        return None


def _restore_subscription(body: JsonObject, post: Post) -> None:
    if META_SUBSCRIPTION in as_object(body.get("_meta")):
        body["_meta"][META_SUBSCRIPTION] = post.message["id"]
