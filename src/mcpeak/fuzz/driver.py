"""Sends calls, tells what came of each, and replaces a server that has died or hangs."""

from __future__ import annotations

import asyncio
import contextlib
import re
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from math import inf

from mcpeak import limits
from mcpeak.errors import (
    CallCancelled,
    HttpFailure,
    LimitExceeded,
    McpeakError,
    WireError,
)
from mcpeak.fuzz import usage
from mcpeak.fuzz.trials import Outcome, Sent
from mcpeak.fuzz.waiting import Waiting
from mcpeak.fuzz.watching import Listener, Watchdog
from mcpeak.options.fuzz import FuzzOptions
from mcpeak.probing.subject import Subject
from mcpeak.values import Json, JsonObject, encode
from mcpeak.wire.client import Client
from mcpeak.wire.connection import Call
from mcpeak.wire.messages import INTERNAL_ERROR, Reply, failure

Denials = Callable[[], int]

_HISTORY = 2000
_RISKY_NUMBER = rb"[:,\[]-?(?:\d{4}|[\d.]+e)"
_MEMORY_GROWTH = 512 * limits.MIB
_LARGE_BLOCK = 768 * limits.MIB
_BUSY_SECONDS = 0.3
_LOG_POLLS = 100
_NO_REPLY = Reply({})


class ServerGone(McpeakError):
    """The server cannot be reached again, so nothing more can be tried."""


class Driver:
    """`unexplained` holds deaths that no single call is known to cause.

    `denials` gives the number of connections that a sandbox has refused the server so far.
    """

    listener: Listener

    def __init__(self, subject: Subject, denials: Denials) -> None:
        self.subject = subject
        self._denials = denials
        self.timeout = subject.settings.call_timeout
        self.restartable = bool(subject.target.command)
        self._history: deque[Sent] = deque(maxlen=_HISTORY)
        self.unexplained: list[Outcome] = []
        self.last_death: Outcome | None = None
        self.restarts = 0
        self.sent = 0
        self.waiting = Waiting(patient=subject.settings.of(FuzzOptions).examples is not None)
        self._client: Client | None = None
        self._mourned: Client | None = None
        self.spoilt = False
        self._spare: asyncio.Task[Client] | None = None
        self._counting = True
        self._unfilled_at_start = 0

    @contextlib.contextmanager
    def uncounted(self) -> Iterator[None]:
        """For calls whose number depends on timing, and would make two reports differ."""
        counting, self._counting = self._counting, False
        try:
            yield
        finally:
            self._counting = counting

    def count(self, calls: int) -> None:
        if self._counting and calls:
            self.subject.ledger.count("calls", calls)

    async def client(self) -> Client:
        if self._client is None:
            self._adopt(await self.subject.client())
        elif self.spoilt or not self._client.alive:
            if not self.spoilt:
                self.unexplained.append(self._death(self._client, self._client.connection.lost))
            await self._replace(self._client)
        assert self._client
        return self._client

    def spoil(self) -> None:
        """The next call gets a new process, where we can start one."""
        self.spoilt = True

    def _adopt(self, client: Client) -> None:
        self._client, self.spoilt, self.listener = client, False, Listener(client)
        self._history.clear()
        self._unfilled_at_start = _unfilled(client)

    async def _replace(self, old: Client) -> None:
        self.restarts += 1
        await old.close(patient=False)
        spare, self._spare = self._spare, None
        client = None
        if spare:
            # Some servers refuse to run twice at once.
            with contextlib.suppress(WireError):
                client = await spare
        try:
            if client and client.alive:
                await self.subject.adopt(client)
            else:
                client = await self.subject.restart()
            if client.stateless and client.transport.kind == "http":
                await client.list("tools")
        except WireError as error:
            raise ServerGone(error.message) from error
        self._adopt(client)

    def keep_spare(self) -> None:
        """Have the next process start now: more deaths are likely."""
        if self._client and self._spare is None and self.subject.target.is_stdio:
            self._spare = asyncio.create_task(self.subject.server.connect(self._client.revision))

    async def close(self, *, others_follow: bool) -> None:
        """Leave the subject with no client that we have harmed."""
        if spare := self._spare:
            if self.spoilt and others_follow:
                with contextlib.suppress(ServerGone):
                    await self.client()
            else:
                spare.cancel()
                with contextlib.suppress(WireError, asyncio.CancelledError):
                    await (await spare).close(patient=False)
        if self.spoilt and self._client:
            await self._client.close(patient=False)

    def start(self, client: Client, tool: JsonObject, value: Json) -> Call:
        self.subject.policy.spend(tool)
        self._history.append((tool, value))
        self.sent += 1
        meta = {"progressToken": self.sent}
        params = {"name": tool["name"], "arguments": value, "_meta": meta}
        return client.start("tools/call", params, timeout=inf)

    async def call(self, tool: JsonObject, value: Json, patience: float | None = None) -> Outcome:
        """A replay expects a death. One that any other call meets is kept, to be explained."""
        self.count(1)
        (outcome,) = await self.send([(tool, value)], patience)
        if outcome.fate == "died" and self._counting:
            self.unexplained.append(outcome)
        return outcome

    async def aside(
        self, tool: JsonObject, value: Json, *, suspect: bool, control: Json
    ) -> Outcome:
        """One call with the whole timeout, to a process of its own. Raises WireError.

        A process that we ended may have left a lock behind. So the `control`, an input that has
        worked, must be answered first.
        """
        assert self._client
        other = Driver(self.subject, self._denials)
        client = await self.subject.server.connect(self._client.revision)
        other._adopt(client)
        try:
            if control is not None and (await other.send([(tool, control)]))[0].fate == "silent":
                reason = "it stalled on every input once the server had been ended; a stale lock?"
                self.subject.ledger.skip(reason, tool=tool["name"])
                return Outcome(_NO_REPLY, "undelivered")
            return (await other.send([(tool, value)], suspect=suspect))[0]
        finally:
            await client.close(patient=False)

    async def send(
        self, sent: Sequence[Sent], patience: float | None = None, *, suspect: bool = False
    ) -> list[Outcome]:
        """All at once, and uncounted. Stray output goes to the first, whoever wrote it.

        A `suspect` call has stalled before, and may be a loop that fills the memory.
        """
        client = await self.client()
        patience, denials = min(patience or inf, self.timeout), self._denials()
        started = time.monotonic()
        calls = [self.start(client, tool, value) for tool, value in sent]

        def most_growth() -> int:
            if re.search(_RISKY_NUMBER, encode([value for _, value in sent])):
                return _MEMORY_GROWTH
            return 2 * _MEMORY_GROWTH * suspect

        listener = self.listener
        watchdog = Watchdog(client, listener, calls, patience, most_growth)
        progress = listener.progress
        outcomes = []
        try:
            for call in calls:
                try:
                    outcomes.append(Outcome(await call.reply))
                except WireError as error:
                    outcomes.append(await self._unanswered(client, error, watchdog, progress))
        finally:
            watchdog.stop()
        for outcome in outcomes if self._denials() > denials else ():
            outcome.denied = True
        if not watchdog.fate:
            self.waiting.note(sent[0][0]["name"], len(sent), time.monotonic() - started)
        else:
            self.spoilt = True
            if watchdog.fate == "silent" and patience == self.timeout:
                outcomes[0].detail = f"No reply and no progress within {patience:g} s."
                outcomes[0].stuck = await self._is_stuck(client)
            elif watchdog.fate == "swelled":
                # One large block has a known end, and a loop that takes ever more has none.
                outcomes[0].stuck = _unfilled(client) - self._unfilled_at_start < _LARGE_BLOCK
            if self.restartable:
                await client.close(patient=False)
                if self.subject.target.urls:
                    await self.subject.server.restart()
        if listener.problems:
            for call, outcome in zip(calls, outcomes, strict=True):
                outcome.problem, outcome.raw = listener.problems.pop(call.id, ("", ""))
            listener.problems.clear()
        if listener.noise:
            outcomes[0].noise = listener.take_noise()
        return outcomes

    async def _unanswered(
        self, client: Client, error: WireError, watchdog: Watchdog, progress: int
    ) -> Outcome:
        if isinstance(error, CallCancelled):
            return Outcome(_NO_REPLY, watchdog.fate or "silent", log=client.stderr)
        if isinstance(error, HttpFailure) and error.status == 500:
            return Outcome(Reply(failure(None, INTERNAL_ERROR, "Internal Server Error")))
        if isinstance(error, LimitExceeded):
            self.spoilt = not client.alive
            working = self.listener.progress > progress + 1000
            return Outcome(_NO_REPLY, "working" if working else "swelled", error.message)
        if client.alive and (isinstance(error, HttpFailure) or await self._answers(client)):
            return Outcome(_NO_REPLY, "undelivered", error.message)
        if process := client.transport.process:
            await process.exits_within(1)
        elif client.transport.kind != "memory":
            # Only a server that is gone for good has crashed: a network drops connections too.
            self.spoilt = True
            with contextlib.suppress(ServerGone):
                await self.client()
                return Outcome(_NO_REPLY, "undelivered", error.message)
        return self._death(client, client.connection.lost or error)

    def _death(self, client: Client, error: WireError | None) -> Outcome:
        if not (self.spoilt and self.last_death and self._mourned is client):
            detail, history = error.message if error else "", list(self._history)
            self.last_death = Outcome(_NO_REPLY, "died", detail, client.stderr, history=history)
        self.spoilt, self._mourned = True, client
        return copy(self.last_death)

    async def _answers(self, client: Client, patience: float | None = None) -> bool:
        # Unlike ping, this is in every revision.
        try:
            await client.request("tools/list", timeout=min(patience or inf, self.timeout))
        except WireError as error:
            return isinstance(error, HttpFailure)
        return True

    async def _is_stuck(self, client: Client) -> bool:
        if not await self._answers(client, 1):
            return True
        if (process := client.transport.process) is None:
            return False
        before = usage.processor_ticks(process)
        await asyncio.sleep(_BUSY_SECONDS)
        return usage.processor_ticks(process) - before >= 3

    async def aftermath(self, pause: float = 0, patience: float | None = None) -> Outcome | None:
        """What went wrong after the last reply: a death, a standstill, or stray output."""
        client = self._client
        if client is None or self.spoilt:
            return None
        await asyncio.sleep(pause)
        if await self._answers(client, patience):
            noise = self.listener.take_noise()
            return Outcome(_NO_REPLY, "undelivered", noise=noise) if noise else None
        if client.alive and (process := client.transport.process):
            await process.exits_within(0.2)
        if client.alive:
            self.spoilt = True
            return Outcome(_NO_REPLY, "silent", "The server stopped answering.")
        return self._death(client, client.connection.lost)

    async def last_words(self) -> str:
        """End the process as a host would, and return what its buffers still held for stdout."""
        client = await self.client()
        self.spoilt = True
        await client.close()
        return self.listener.take_noise()

    async def logged(self, tool: JsonObject, value: Json, patience: float | None) -> Outcome:
        """A call, with what the server logged meanwhile."""
        client = await self.client()
        before = await _whole_log(client)
        (outcome,) = await self.send([(tool, value)], patience)
        if outcome.refused:
            after = await _whole_log(client)
            # Only the log's end is kept, so once that is full, what is new cannot be told apart.
            full = len(after) > limits.STDERR_BYTES * 3 // 4
            outcome.log = after if full else after.removeprefix(before)
        return outcome


def _unfilled(client: Client) -> int:
    return usage.unfilled_memory(process) if (process := client.transport.process) else 0


async def _whole_log(client: Client) -> str:
    """The log comes by a pipe of its own, and may lag behind the reply that it preceded."""
    process, quiet = client.transport.process, 0
    for _ in range(_LOG_POLLS if process else 0):
        assert process
        log = client.stderr
        await asyncio.sleep(0.002)
        quiet = quiet + 1 if log == client.stderr and usage.log_is_read(process) else 0
        if quiet == 2:
            break
    return client.stderr
