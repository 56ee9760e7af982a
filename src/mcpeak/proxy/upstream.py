"""The server behind the proxy, and what all of its conversations know of it."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

from mcpeak.errors import LaunchFailed
from mcpeak.formats.catalog import Catalog, named
from mcpeak.probing.listing import catalog_of
from mcpeak.values import Json, JsonObject, compact
from mcpeak.wire.answers import ScriptedAnswers
from mcpeak.wire.client import Client, Listing
from mcpeak.wire.headers import ParamHeaders, param_headers
from mcpeak.wire.server import Server


class Upstream:
    """`revision` is the one that the user chose. `stateless` is None until the era is known.

    `grace` is how long replies are awaited once a client's input has ended. `explain` reports a
    problem to the user, and returns its text as a client may see it.
    """

    def __init__(
        self, server: Server, revision: str | None, grace: float, explain: Callable[[str], str]
    ) -> None:
        self.server = server
        self.revision = revision
        self.grace = grace
        self.explain = explain
        self.stateless: bool | None = None
        # Otherwise the server's own refusal lets a client that speaks both eras shake hands.
        self.translates_discovery = revision is not None
        self.catalog = Catalog()
        self.surveyed_in = ""
        self.launch_failure: LaunchFailed | None = None
        self._schemas: dict[str, Json] = {}
        self._conditional: dict[str, set[str]] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    async def survey(self) -> None:
        """Learn the era, the transport and the tools, on a connection of our own."""
        client = await self.server.connect(self.revision)
        self.stateless, self.surveyed_in = client.stateless, client.revision
        self.catalog = await self._read(client)
        self.learn(self.catalog.tools)

    async def conditional_tools(self, capabilities: JsonObject) -> set[str]:
        """The tools that a new client is shown only if it has these capabilities."""
        if (key := compact(capabilities)) not in self._conditional:
            self._conditional[key] = await self._names(capabilities) - await self._names({})
        return self._conditional[key]

    async def _names(self, capabilities: JsonObject) -> set[str]:
        client = await self.server.connect(self.revision, answers=ScriptedAnswers({}, capabilities))
        return {tool["name"] for tool in (await self._read(client)).tools}

    async def open(self) -> Client:
        """A connection on which nothing has been sent."""
        try:
            return await self.server.open()
        except LaunchFailed as error:
            self.launch_failure = error
            raise

    async def _read(self, client: Client) -> Catalog:
        try:
            listing = await client.list("tools") if "tools" in client.capabilities else Listing()
        finally:
            # Some servers cannot run twice at once.
            await client.close()
        return catalog_of(client, {"tools": listing})

    def learn(self, tools: Json) -> None:
        self._schemas.update((tool["name"], tool.get("inputSchema")) for tool in named(tools))

    def param_headers(self, tool: str) -> ParamHeaders:
        return param_headers(self._schemas.get(tool))

    def release(self, client: Client) -> None:
        self.in_background(client.close())

    def in_background(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def finish(self) -> None:
        """Wait for the connections that are closing."""
        while self._tasks:
            await asyncio.wait(self._tasks)
