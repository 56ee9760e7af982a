"""A conversation with one server, for tests that people write in Python."""

from __future__ import annotations

import asyncio
from collections.abc import Coroutine
from contextlib import AsyncExitStack
from typing import Any, TypeVar

from msgspec.structs import replace

from mcpeak.api import inspect
from mcpeak.api.blocking import in_background, wait_for
from mcpeak.api.targets import as_target
from mcpeak.errors import UsageError, did_you_mean
from mcpeak.formats.catalog import named
from mcpeak.formats.targets import masker_for
from mcpeak.options.settings import Settings
from mcpeak.report.findings import Finding
from mcpeak.report.ledger import Ledger
from mcpeak.values import Json, JsonObject
from mcpeak.wire.answers import ScriptedAnswers
from mcpeak.wire.client import Client
from mcpeak.wire.messages import Reply

Result = TypeVar("Result")
_NOTIFICATIONS_KEPT = 10_000


class AsyncSession:
    """A refusal comes back as a `Reply`. Only the lack of a reply raises, as `McpeakError`."""

    def __init__(self, client: Client, ledger: Ledger) -> None:
        self._client = client
        self._ledger = ledger
        self._loop = asyncio.get_running_loop()
        self.revision = client.revision
        self.notifications: list[JsonObject] = []
        client.on_notification.append(self._keep)

    def _keep(self, notification: JsonObject) -> None:
        self.notifications.append(notification)
        del self.notifications[:-_NOTIFICATIONS_KEPT]

    async def _on_own_loop(self, work: Coroutine[Any, Any, Result]) -> Result:
        """A fixture's session lives on our loop, and is used from the test's."""
        if asyncio.get_running_loop() is self._loop:
            return await work
        return await asyncio.wrap_future(in_background(work))

    @property
    def findings(self) -> list[Finding]:
        """Where the traffic so far has broken the protocol."""
        return self._ledger.report("session").findings

    async def tools(self) -> list[JsonObject]:
        return named((await self._on_own_loop(self._client.list("tools"))).items)

    async def tool(self, name: str) -> JsonObject:
        tools = {tool["name"]: tool for tool in await self.tools()}
        if name not in tools:
            raise UsageError(f'There is no tool "{name}".', hint=did_you_mean(name, tools))
        return tools[name]

    async def call(self, tool: str, arguments: JsonObject | None = None, /, **more: Json) -> Reply:
        return await self._on_own_loop(self._client.call_tool(tool, (arguments or {}) | more))

    async def read(self, uri: str) -> Reply:
        return await self.request("resources/read", {"uri": uri})

    async def prompt(self, name: str, /, **arguments: str) -> Reply:
        return await self.request("prompts/get", {"name": name, "arguments": arguments})

    async def request(self, method: str, params: Json = None) -> Reply:
        return await self._on_own_loop(self._client.request(method, params))


class Session:
    """`AsyncSession`, for code that blocks. `aio` is the same conversation, to await."""

    def __init__(self, aio: AsyncSession) -> None:
        self.aio = aio
        self.revision = aio.revision
        self.notifications = aio.notifications

    @property
    def findings(self) -> list[Finding]:
        return self.aio.findings

    def tools(self) -> list[JsonObject]:
        return wait_for(self.aio.tools())

    def tool(self, name: str) -> JsonObject:
        return wait_for(self.aio.tool(name))

    def call(self, tool: str, arguments: JsonObject | None = None, /, **more: Json) -> Reply:
        return wait_for(self.aio.call(tool, arguments, **more))

    def read(self, uri: str) -> Reply:
        return wait_for(self.aio.read(uri))

    def prompt(self, name: str, /, **arguments: str) -> Reply:
        return wait_for(self.aio.prompt(name, **arguments))

    def request(self, method: str, params: Json = None) -> Reply:
        return wait_for(self.aio.request(method, params))


class connect:
    """`with connect(server) as session`, or `async with`.

    `server` is a command, a URL, a `Target`, a `Mock` or a server object. `answers` gives the
    results for "sampling", "elicitation" and "roots".
    """

    def __init__(
        self,
        server: object,
        *,
        revision: str | None = None,
        answers: JsonObject | None = None,
        settings: Settings | None = None,
    ) -> None:
        self._target = as_target(server)
        self._settings = settings or Settings()
        if revision:
            self._settings = replace(self._settings, spec_version=(revision,))
        self._answers = ScriptedAnswers(answers or {})
        self._stack = AsyncExitStack()

    async def __aenter__(self) -> AsyncSession:
        ledger = Ledger(self._settings, masker_for(self._target))
        opening = inspect.connect(
            self._target, self._settings, answers=self._answers, ledger=ledger
        )
        return AsyncSession(await self._stack.enter_async_context(opening), ledger)

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    def __enter__(self) -> Session:
        return Session(wait_for(self.__aenter__()))

    def __exit__(self, *_: object) -> None:
        wait_for(self.__aexit__())
