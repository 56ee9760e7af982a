"""The stdio transport: one message a line, to and from a process of ours."""

from __future__ import annotations

import asyncio
import sys
from typing import TYPE_CHECKING

from mcpeak.errors import LimitExceeded, ServerExited
from mcpeak.values import Json
from mcpeak.wire.exchange import HeaderChanges
from mcpeak.wire.framing import LineReader
from mcpeak.wire.pipes import open_pipes
from mcpeak.wire.process import LAST_WORDS_SECONDS, STOP_GRACE_SECONDS, Process
from mcpeak.wire.transport import Transport

if TYPE_CHECKING:
    from mcpeak.wire.connection import Connection


class StdioTransport(Transport):
    kind = "stdio"
    process: Process

    def __init__(self, process: Process) -> None:
        self.process = process
        self._lines = LineReader()
        self._ended = asyncio.Event()

    async def open(self, connection: Connection) -> None:
        await super().open(connection)
        popen = self.process.child.popen
        assert popen.stdout is not None and popen.stdin is not None
        self.pipes = open_pipes(popen.stdout, popen.stdin, self._read)
        self._watcher = asyncio.create_task(self._report_exit())

    def send(self, raw: bytes, message: Json, headers: HeaderChanges | None) -> None:
        # With other calls in flight there are likely more to send, and one write serves all.
        self.pipes.write(raw + b"\n", gather=len(self.connection.pending) > 1)
        if self.pipes.is_clogged:
            self.pipes.close_input()
            self.pipes.close_output()
            self.connection.lose(LimitExceeded("The server does not read its stdin."))

    def has_unread_input(self) -> bool:
        if sys.platform != "linux":
            return False
        import fcntl
        import termios

        stdin = self.process.child.popen.stdin
        assert stdin is not None
        return not stdin.closed and any(fcntl.ioctl(stdin, termios.FIONREAD, bytes(4)))

    def close_stdin(self) -> None:
        self.process.child.remember_descendants()
        self.pipes.close_output()

    def _read(self, chunk: bytes) -> None:
        try:
            for line in self._lines.feed(chunk) if chunk else [self._lines.flush()]:
                if line and line != b"\r":
                    self.connection.receive(line)
                else:
                    self.connection.count_unsolicited(1)
        except LimitExceeded as error:
            self.pipes.close_input()
            self.connection.lose(error)
        if not chunk:
            self._ended.set()

    async def _report_exit(self) -> None:
        """Exit and end of output come in either order, and one may never follow the other."""
        signs = [asyncio.create_task(event.wait()) for event in (self._ended, self.process.exited)]
        try:
            await asyncio.wait(signs, return_when=asyncio.FIRST_COMPLETED)
            exited = self.process.status is not None
            await asyncio.wait(signs, timeout=LAST_WORDS_SECONDS if exited else 2.0)
        finally:
            for sign in signs:
                sign.cancel()
        self.connection.lose(ServerExited(self.process.status))

    async def close(self, *, patient: bool = True) -> None:
        try:
            self.close_stdin()
            if patient and await self.process.exits_within(STOP_GRACE_SECONDS):
                self.pipes.read_rest()
        finally:
            self._watcher.cancel()
            self.pipes.close_input()
            # A closed client may be kept for long, and its unfinished line may be huge.
            self._lines = LineReader()
            await self.process.stop(patient=patient)
