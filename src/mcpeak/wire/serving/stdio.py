"""The stdio front: one conversation on this process's own stdin and stdout."""

from __future__ import annotations

import asyncio
import os
from typing import IO

from mcpeak import limits
from mcpeak.errors import FileError, LimitExceeded
from mcpeak.wire.framing import LineReader
from mcpeak.wire.messages import INVALID_REQUEST
from mcpeak.wire.pipes import open_pipes
from mcpeak.wire.serving.handler import Handler, Outlet, leading_id

_DRAIN_POLL_SECONDS = 0.002


async def serve_stdio(handler: Handler) -> bool:
    """Serve until the input ends and every reply is written. False if the handler cuts first."""
    with open(0, "rb", closefd=False) as source:
        return await _StdioFront(handler, source, open(os.dup(1), "wb")).run()


class _StdioFront(Outlet):
    def __init__(self, handler: Handler, source: IO[bytes], sink: IO[bytes]) -> None:
        self._lines = LineReader()
        self._skipping = self._gather = self._is_cut = False
        self._ended = asyncio.Event()
        self._pipes = open_pipes(source, sink, self._read)
        self._conversation = handler(self)

    def write(self, raw: bytes) -> None:
        if not self._is_cut:
            self._pipes.write(raw + b"\n", gather=self._gather)
            if self._pipes.is_clogged:
                self._is_cut = True
                self._pipes.close_output()
                # The conversation is in the middle of this write.
                asyncio.get_running_loop().call_soon(self.cut)

    def cut(self) -> None:
        self._is_cut = True
        self._pipes.close_input()
        self._conversation.close()
        self._ended.set()

    def _read(self, chunk: bytes) -> None:
        lines = self._split(chunk) if chunk else [self._lines.flush()]
        self._gather = len(lines) > 1
        for line in lines:
            if line and not line.isspace() and not self._is_cut:
                self._conversation.feed(line)
        if not chunk:
            self._ended.set()

    def _split(self, chunk: bytes) -> list[bytes]:
        """A line past the limit is refused once, and skipped to its end."""
        if self._skipping:
            _, newline, chunk = chunk.partition(b"\n")
            self._skipping = not newline
        try:
            return self._lines.feed(chunk)
        except LimitExceeded as error:
            self.refuse(leading_id(self._lines.flush()), INVALID_REQUEST, error.message)
            self._skipping = True
            return self._split(chunk)

    async def _drain(self) -> None:
        """For as long as the client keeps reading."""
        clock, left, deadline = asyncio.get_running_loop().time, 0, 0.0
        while unsent := self._pipes.unsent_bytes:
            if unsent != left:
                left, deadline = unsent, clock() + limits.CALL_SECONDS
            elif clock() > deadline:
                self._is_cut = True
                break
            await asyncio.sleep(_DRAIN_POLL_SECONDS)

    async def run(self) -> bool:
        try:
            await self._ended.wait()
            self._conversation.wind_down()
            await self._conversation.settled()
            # Or a server that never stops writing would keep the rest from running out.
            self._conversation.close()
            await self._drain()
            if error := self._pipes.write_error:
                raise FileError(f"Cannot write the output: {error.strerror}.")
            return not self._is_cut
        finally:
            self._conversation.close()
            self._pipes.close_input()
            self._pipes.close_output()
