"""One watched server in a fresh sandbox, asked one thing at a time."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from math import inf

from msgspec import Struct

from mcpeak.errors import CallTimeout, WireError
from mcpeak.probing.obstacles import (
    FILE,
    RENEWALS,
    RETRY_SECONDS,
    THROTTLED,
    is_throttling,
    lacking,
    may_be_backend,
)
from mcpeak.probing.subject import Subject
from mcpeak.sandbox import decoys
from mcpeak.sandbox.base import Sandbox
from mcpeak.sandbox.effects import Effect
from mcpeak.values import JsonObject, compact
from mcpeak.wire.answers import ScriptedAnswers
from mcpeak.wire.client import Client
from mcpeak.wire.revisions import preferred_revision
from mcpeak.wire.server import Server

ROOTS = {"roots": {"roots": [{"uri": f"file://{decoys.ROOT}", "name": "root"}]}}


class Ask(Struct, frozen=True):
    """A call of `tool`, or else a reading of `uri`. `place` names the resource or template."""

    tool: JsonObject | None = None
    arguments: JsonObject = {}
    uri: str = ""
    place: str = ""

    @property
    def name(self) -> str | None:
        return self.tool["name"] if self.tool else None

    @property
    def location(self) -> str:
        return f"tools/{self.name}" if self.tool else f"resources/{self.place or self.uri}"

    @property
    def operation(self) -> JsonObject:
        """As a suite writes it."""
        if self.tool:
            return {"type": "callTool", "tool": self.name, "input": self.arguments}
        return {"type": "readResource", "uri": self.uri}


class Outcome(Struct):
    """`whole` is the reply as JSON. Without a reply, `text` is the end of the server's stderr.

    `ask` is None for start-up. `late` are the effects that followed the reply.
    """

    ask: Ask | None
    effects: list[Effect] = []
    text: str = ""
    whole: str = ""
    refused: bool = True
    hung: bool = False
    late: list[Effect] = []

    def did(self, *actions: str) -> list[Effect]:
        return [effect for effect in (*self.effects, *self.late) if effect.action in actions]

    @property
    def throttled(self) -> bool:
        return self.refused and is_throttling(self.text)


class _Roots(ScriptedAnswers):
    was_asked = False

    async def answer(self, method: str, params: JsonObject) -> JsonObject | None:
        self.was_asked = True
        return await super().answer(method, params)


class Trial:
    """`patience` holds, by location, the seconds that calls may still take. Trials share it."""

    def __init__(
        self, subject: Subject, server: Server, sandbox: Sandbox, patience: dict[str, float]
    ) -> None:
        self.subject = subject
        self.sandbox = sandbox
        self.roots = _Roots(ROOTS)
        self.asked = 0
        self._renewals = 0
        self._seconds_retrying = 0.0
        self._server = server
        self._patience = patience
        self._client: Client | None = None

    async def start(self) -> Outcome:
        if self._client:
            await self._server.restart()
        self.sandbox.watching = True
        revision = preferred_revision(self.subject.settings.spec_version)
        self._client = await self._server.connect(revision, answers=self.roots)
        if "tools" in self._client.capabilities:
            await self._client.list("tools")
        return Outcome(None, self.sandbox.observe())

    def may(self, ask: Ask) -> bool:
        permitted = ask.tool is None or self.subject.policy.remaining(ask.tool) >= 1
        return permitted and self._patience.get(ask.location, 1) > 0

    async def run(self, ask: Ask) -> Outcome:
        """An empty outcome for what may not be asked any more."""
        outcome = await self._run(ask)
        if outcome.throttled and self._renewals < RENEWALS and self.may(ask):
            self._renewals += 1
            await self.start()
            outcome = await self._run(ask)
        if outcome.throttled:
            self.subject.ledger.skip(THROTTLED, tool=ask.name, family="behavior")
            self._patience[ask.location] = -inf
        return outcome

    async def _run(self, ask: Ask) -> Outcome:
        outcome = Outcome(ask)
        if not self.may(ask):
            return outcome
        if self._client is None or not self._client.alive:
            await self.start()
        assert self._client
        self.asked += 1
        clock, timeout = asyncio.get_running_loop().time, self.subject.settings.call_timeout
        began, penalty = clock(), 0.0
        try:
            async with self._unless_retrying(outcome):
                if ask.tool:
                    reply = await self.subject.call(ask.tool, ask.arguments, client=self._client)
                else:
                    reply = await self._client.request("resources/read", {"uri": ask.uri})
            outcome.whole = compact(reply.error or reply.result)
            outcome.text, outcome.refused = reply.describe(), reply.refused
        except WireError as error:
            outcome.hung, outcome.text = isinstance(error, CallTimeout), error.stderr[-2000:]
            # A restart is dear, so a tool that keeps crashing is soon left alone.
            penalty = timeout / 5
        except TimeoutError:
            outcome.hung = True
        outcome.effects += self.sandbox.observe()
        is_offline = not self.subject.settings.allow_host
        if is_offline and clock() - began > RETRY_SECONDS and self._needs_host(outcome):
            self._seconds_retrying += clock() - began
        if outcome.hung or outcome.did("exceed"):
            penalty = timeout
            await self._client.close(patient=False)
        left = self._patience.get(ask.location, timeout)
        self._patience[ask.location] = left - penalty - (clock() - began)
        return outcome

    @asynccontextmanager
    async def _unless_retrying(self, outcome: Outcome) -> AsyncIterator[None]:
        """Clients try a denied host again and again. We wait that out for one timeout in all."""

        def look() -> None:
            if self._seconds_retrying > self.subject.settings.call_timeout:
                outcome.effects += self.sandbox.observe()
                limit.reschedule(0 if self._needs_host(outcome) else None)

        async with asyncio.timeout(None) as limit:
            timer = asyncio.get_running_loop().call_later(RETRY_SECONDS, look)
            try:
                yield
            finally:
                timer.cancel()

    def _needs_host(self, outcome: Outcome) -> bool:
        server = self.subject.catalog.name
        return any(may_be_backend(each.subject, server) for each in outcome.did("connect"))

    def was_blocked(self, outcome: Outcome) -> bool:
        """Whether the call lacked a host, a program or a key, and did nothing of its own."""
        if outcome.refused and lacking(outcome.text[:4000]) not in ("", FILE):
            return True
        return self._needs_host(outcome) and (outcome.refused or not outcome.did("run", "write"))

    async def wait(self, seconds: float) -> list[Effect]:
        await asyncio.sleep(seconds)
        return self.sandbox.observe()


OpenTrial = Callable[[], AbstractAsyncContextManager[Trial]]
