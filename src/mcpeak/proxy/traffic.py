"""Watching a conversation. Frames are read in batches, later, so that no call waits for that."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence
from time import perf_counter

from msgspec import Struct

from mcpeak import limits
from mcpeak.proxy.stage import Stage
from mcpeak.values import Json, JsonObject
from mcpeak.wire.messages import RequestId, answered_id, asked_id, cancelled_id, parts_of
from mcpeak.wire.room import Room
from mcpeak.wire.serving.handler import Handler, Outlet, value_of

_DELAY_SECONDS = 0.05
_BATCH_BYTES = 4 * limits.MIB
_OPEN_QUESTIONS = 10_000


class Passage(Struct, gc=False):
    """A request with its reply, or a notification. A cancelled request has no reply."""

    from_client: bool
    message: JsonObject
    reply: JsonObject | None = None
    seconds: float = 0.0


Listener = Callable[[list[Passage]], None]


class Watched(Stage):
    def __init__(self, listeners: Sequence[Listener], inner: Handler, outlet: Outlet) -> None:
        super().__init__(outlet)
        self._listeners = listeners
        self._frames: list[tuple[bool, float, bytes]] = []
        self._size = 0
        self._open: dict[tuple[bool, RequestId], tuple[JsonObject, float]] = {}
        self._questions = Room(_OPEN_QUESTIONS)
        self._loop = asyncio.get_running_loop()
        self.inner = inner(self)

    def receive(self, message: Json, raw: bytes) -> None:
        self._keep(True, raw)
        self.inner.receive(message, raw)

    def write(self, raw: bytes) -> None:
        self.outlet.write(raw)
        self._keep(False, raw)

    def write_during(self, request_id: RequestId, raw: bytes) -> None:
        self.outlet.write_during(request_id, raw)
        self._keep(False, raw)

    def _keep(self, from_client: bool, raw: bytes) -> None:
        if not self._frames:
            self._loop.call_later(_DELAY_SECONDS, self._read)
        self._frames.append((from_client, perf_counter(), raw))
        self._size += len(raw)
        if self._size > _BATCH_BYTES:
            self._read()

    def _read(self) -> None:
        frames, self._frames, self._size = self._frames, [], 0
        passages = []
        for from_client, time, raw in frames:
            for message in parts_of(value_of(raw)):
                if (key := asked_id(message)) is not None:
                    if from_client or self._has_room_for_question(len(raw)):
                        self._open[from_client, key] = message, time
                elif (key := answered_id(message)) is not None:
                    if asked := self._open.pop((not from_client, key), None):
                        passages.append(
                            Passage(not from_client, asked[0], message, time - asked[1])
                        )
                elif type(message) is dict and "method" in message:
                    key = cancelled_id(message)
                    if key is not None and (asked := self._open.pop((from_client, key), None)):
                        passages.append(Passage(from_client, asked[0], None, time - asked[1]))
                    passages.append(Passage(from_client, message))
        for listener in self._listeners if passages else ():
            listener(passages)

    def _has_room_for_question(self, size: int) -> bool:
        """A server may send any number of requests that the client never answers."""
        if not self._open:
            self._questions = Room(_OPEN_QUESTIONS)
        return self._questions.takes(size)

    def close(self) -> None:
        self.inner.close()
        self._read()
