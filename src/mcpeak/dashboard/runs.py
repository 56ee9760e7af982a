"""A run in progress, and the worker process that makes it."""

from __future__ import annotations

import asyncio
import contextlib
import pickle
import signal
import sys
from asyncio.subprocess import PIPE, Process
from collections.abc import Callable

import msgspec
from msgspec import Struct

from mcpeak import limits
from mcpeak.api.exploring.display import Display
from mcpeak.cli.parser import Arguments
from mcpeak.formats.history import Result
from mcpeak.report.events import Event, Progress

_LINES_KEPT = 50
_EVENT = b'{"type":'
# The first interrupt cancels the run, and the second breaks into code that does not yield.
_STOPPING = ((signal.SIGINT, 1.5), (signal.SIGINT, 5.0))


class Live(Struct):
    """`found` has the last findings, as severity, rule, message and place, out of `count`."""

    command: str
    server: str
    stopping: bool = False
    progress: Progress | None = None
    stages: list[str] = []
    count: int = 0
    found: list[tuple[str, str, str, str]] = []
    log: list[str] = []


class Run:
    def __init__(self, live: Live, display: Display, on_change: Callable[[], None]) -> None:
        self.live, self._display, self._on_change = live, display, on_change
        self.stop_wanted = asyncio.Event()

    def stop(self) -> None:
        self.live.stopping = True
        self.stop_wanted.set()
        self._on_change()

    def see(self, event: Event) -> None:
        live, line = self.live, self._display.line
        if isinstance(event, Progress):
            live.progress = Progress(line(event.stage), event.done, event.total, line(event.label))
            if live.progress.stage not in live.stages:
                live.stages = [*live.stages[1 - _LINES_KEPT :], live.progress.stage]
        else:
            finding = event.finding
            live.count += 1
            live.found.append(
                (
                    finding.severity,
                    finding.rule_id,
                    line(finding.message),
                    line(finding.location, 30),
                )
            )
            del live.found[:-_LINES_KEPT]
        self._on_change()

    async def in_worker(self, arguments: Arguments) -> Result:
        worker = await asyncio.create_subprocess_exec(
            # -P keeps the project's own modules from shadowing ours.
            *(sys.executable, "-P", "-m", "mcpeak.dashboard.worker"),
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
            start_new_session=True,
            limit=limits.FILE_BYTES,
        )
        assert worker.stdin and worker.stdout and worker.stderr
        worker.stdin.write(pickle.dumps((self.live.command, arguments)))
        worker.stdin.close()
        stopper = asyncio.create_task(self._stop_on_demand(worker))
        last, _ = await asyncio.gather(self._events(worker.stdout), self._log(worker.stderr))
        await worker.wait()
        stopper.cancel()
        if self.live.stopping and not last:
            return Result()
        if last:
            result = await asyncio.to_thread(msgspec.json.decode, last, type=Result)
        else:
            message = f"The run ended with status {worker.returncode}, and no result."
            result = Result(error={"message": message})
        result.log = self.live.log
        return result

    async def _events(self, stream: asyncio.StreamReader) -> bytes:
        """Returns the line that is no event."""
        decode, last = msgspec.json.Decoder(Event).decode, b""
        while (line := await stream.readline()).endswith(b"\n"):
            if line.startswith(_EVENT):
                self.see(decode(line))
            else:
                last = line
        return last

    async def _log(self, stream: asyncio.StreamReader) -> None:
        async for line in stream:
            self.live.log.append(self._display.text(line.decode(errors="replace").rstrip(), 4000))
            del self.live.log[:-_LINES_KEPT]
            self._on_change()

    async def _stop_on_demand(self, worker: Process) -> None:
        await self.stop_wanted.wait()
        with contextlib.suppress(ProcessLookupError):
            for number, seconds in _STOPPING if sys.platform != "win32" else ():
                worker.send_signal(number)
                await asyncio.sleep(seconds)
            worker.kill()
