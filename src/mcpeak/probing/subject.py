"""The server under test, as a layer of checks sees it."""

from __future__ import annotations

import asyncio
from copy import copy
from functools import cached_property

from mcpeak import limits
from mcpeak.errors import UsageError, did_you_mean
from mcpeak.formats.catalog import Catalog, load_catalog
from mcpeak.formats.fixtures import load_fixtures
from mcpeak.options.settings import Settings
from mcpeak.probing.listing import catalog_of, read_listings
from mcpeak.probing.policy import Policy
from mcpeak.probing.repeat import repeat_command
from mcpeak.probing.variables import unbuffered
from mcpeak.report.ledger import Ledger
from mcpeak.values import Json, JsonObject, as_object
from mcpeak.wire.client import Client, Listing
from mcpeak.wire.messages import Reply
from mcpeak.wire.revisions import preferred_revision
from mcpeak.wire.server import Server

# The reason that a layer gives for its untested rules, which makes a run incomplete.
UNANSWERED = "no call was answered"
AFTER_SILENCE = (
    f"the first {limits.SILENT_TOOLS} tools gave no reply; raise --timeout, or add --tool NAME"
)


class _Shared:
    def __init__(self) -> None:
        self.client: Client | None = None
        self.connecting = asyncio.Lock()


class Subject:
    """Launches cost more than anything else, so layers share one client where they can.

    With `--tools FILE` there is a catalogue and no server, and `live` is false.
    """

    def __init__(self, server: Server, settings: Settings, ledger: Ledger) -> None:
        self.server = server
        self.target = server.target
        self.settings = settings
        self.ledger = ledger
        self.policy = Policy(settings)
        self.fixtures = load_fixtures(settings.fixtures)
        self.live = self.target.tools_file is None
        self.catalog = Catalog()
        self.listings: dict[str, Listing] = {}
        self._shared = _Shared()

    async def open(self) -> None:
        if self.target.tools_file is not None:
            self.catalog = load_catalog(self.target.tools_file)
        else:
            client = await self.client()
            self.listings = await read_listings(client)
            self.catalog = catalog_of(client, self.listings)
            self.server.target = unbuffered(self.server.target)
        known = {tool["name"] for tool in self.catalog.tools}
        for name in self.settings.tool:
            if name not in known:
                raise UsageError(f'There is no tool "{name}".', hint=did_you_mean(name, known))
        # Several servers may share this list, so a name that one lacks is no error.
        for name in self.settings.allow_tool:
            if name not in known:
                note = f'--allow-tool names "{name}", which the server does not list.'
                self.ledger.notes.append(f"{note} {did_you_mean(name, known)}".strip())
        self.ledger.examined.update(f"tools/{tool['name']}" for tool in self.tools)

    async def client(self) -> Client:
        """The shared client. One whose server has died is replaced."""
        shared = self._shared
        async with shared.connecting:
            if shared.client is None or not shared.client.alive:
                if shared.client:
                    await shared.client.close(patient=False)
                revision = preferred_revision(self.settings.spec_version)
                shared.client = await self.server.connect(revision)
                self.ledger.revisions.add(shared.client.revision)
            return shared.client

    async def adopt(self, client: Client) -> None:
        """Make a client that a layer has connected the shared one."""
        old, self._shared.client = self._shared.client, client
        if old:
            await old.close(patient=False)

    async def restart(self) -> Client:
        """Replace a shared client whose server hangs, or whose state is spoilt."""
        if self._shared.client:
            await self._shared.client.close(patient=False)
        if self.target.command and self.target.urls:
            await self.server.restart()
        return await self.client()

    def narrowed(self, tools: list[JsonObject]) -> Subject:
        """The same server, client and policy, with only `tools` selected."""
        view = copy(self)
        view.tools = tools
        return view

    @cached_property
    def tools(self) -> list[JsonObject]:
        """The selected tools, in the server's order. Of two with one name, the warier counts."""
        chosen: dict[str, JsonObject] = {}
        for tool in filter(self.policy.selects, self.catalog.tools):
            known = chosen.get(tool["name"])
            if known is None or self.policy.allowance(tool) < self.policy.allowance(known):
                chosen[tool["name"]] = tool
        return list(chosen.values())

    @property
    def callable_tools(self) -> list[JsonObject]:
        """Those that may still be called. `policy.remaining` says how often."""
        return [tool for tool in self.tools if self.live and self.policy.remaining(tool) >= 1]

    def spend(self, tool: JsonObject) -> None:
        """Account for a call that is sent by hand. Raises NotPermitted."""
        self.policy.spend(tool)
        self.ledger.count("calls")

    async def call(
        self,
        tool: JsonObject,
        arguments: Json,
        *,
        client: Client | None = None,
        timeout: float | None = None,
    ) -> Reply:
        self.spend(tool)
        client = client or await self.client()
        return await client.call_tool(tool["name"], arguments, timeout=timeout)

    def arguments_for(self, tool: JsonObject, *, optional: bool = False) -> JsonObject:
        """Plain valid arguments, with the user's fixtures. Raises SchemaError."""
        from mcpeak.schema.examples import example

        plain = as_object(example(input_schema(tool), optional=optional))
        return plain | self.fixtures.get(tool["name"], {})

    def repeat(
        self, command: str, *arguments: str, tool: str | None = None, revision: str | None = None
    ) -> str:
        return repeat_command(
            self.target, self.settings, command, *arguments, tool=tool, revision=revision
        )


def input_schema(tool: JsonObject) -> JsonObject:
    """Arguments are an object, whether or not the schema says so."""
    return {**as_object(tool.get("inputSchema")), "type": "object"}
