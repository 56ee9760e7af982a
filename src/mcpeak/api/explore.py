"""Exploring a server by hand: the model behind the dashboard's Explore and `inspect tui`.

A front end acts through `Explorer`, and reads it again when `on_change` names a topic.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Coroutine
from functools import partial
from itertools import count
from math import inf
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from mcpeak import limits
from mcpeak.api.authorization import link_handlers
from mcpeak.api.blocking import in_background
from mcpeak.api.exploring import forms
from mcpeak.api.exploring.calls import Call, save_case, save_response
from mcpeak.api.exploring.display import Display, Trouble
from mcpeak.api.exploring.items import Item, annotate, items_of
from mcpeak.api.exploring.questions import Questions
from mcpeak.api.exploring.timeline import MarkingLedger, Timeline
from mcpeak.api.servers import open_server
from mcpeak.errors import UsageError, WireError
from mcpeak.formats.catalog import Catalog, load_catalog
from mcpeak.formats.targets import masker_for
from mcpeak.generate.cases import slug
from mcpeak.masking import secrets_in
from mcpeak.models import tokens
from mcpeak.options.settings import Settings
from mcpeak.probing.listing import read_catalog
from mcpeak.report.findings import Finding
from mcpeak.report.terminal import inert
from mcpeak.values import JsonObject, as_object
from mcpeak.wire import connection
from mcpeak.wire.client import Client
from mcpeak.wire.messages import Reply
from mcpeak.wire.revisions import preferred_revision
from mcpeak.wire.server import Server
from mcpeak.wire.target import Target

Topic = Literal["connection", "items", "calls", "questions", "timeline"]
CALLS_KEPT = 100
_BYTES_KEPT = 2 * limits.MESSAGE_BYTES
_LISTS = ("tools", "resources", "prompts")
_RELIST_SECONDS = 0.5


class State(Struct, kw_only=True, rename="camel"):
    """A tool list that stands in for a server is "listed". `findings` are about no one item.

    `sign_in` is the address at which the user must sign in, while OAuth waits for that.
    """

    status: Literal["closed", "connecting", "connected", "listed", "lost"] = "closed"
    trouble: Trouble | None = None
    sign_in: str = ""
    name: str = ""
    version: str = ""
    revision: str = ""
    transport: str = ""
    instructions: str = ""
    capabilities: list[str] = []
    subscribable: bool = False
    subscribed: list[str] = []
    tokens: int | None = None
    tokens_exact: bool = False
    findings: list[Finding] = []


class Explorer:
    """The items and calls outlast a connection, so that nothing typed is lost with the server."""

    def __init__(self, target: Target, settings: Settings) -> None:
        self.target, self.settings = target, settings
        self.on_change: list[Callable[[Topic], None]] = []
        self.display = Display(masker_for(target))
        self.state = State()
        self.items: dict[str, Item] = {}
        self.calls: dict[int, Call] = {}
        self.timeline = Timeline(self.display, partial(self._changed, "timeline"))
        self.questions = Questions(self.display, partial(self._changed, "questions"), self._given)
        self._numbers = count(1)
        self._client: Client | None = None
        self._listening: connection.Call | None = None
        self._stale = asyncio.Event()
        self._tasks: set[asyncio.Task[None]] = set()
        self._switching = asyncio.Lock()

    def _changed(self, topic: Topic) -> None:
        for listener in self.on_change:
            listener(topic)

    def _update(self, **changes: Any) -> None:
        self.state = replace(self.state, **changes)
        self._changed("connection")

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def connect(self) -> None:
        """Starts to connect, or to reconnect. `state` tells how it goes."""
        async with self._switching:
            await self._end_tasks()
            self._update(status="connecting", trouble=None, subscribed=[])
            self._spawn(self._hold())

    async def close(self) -> None:
        """Ends the server, if we started it."""
        async with self._switching:
            await self._end_tasks()
            self._update(status="closed", trouble=None, subscribed=[])

    async def _end_tasks(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _hold(self) -> None:
        ledger = MarkingLedger(self.settings, self.display, self.timeline)
        link_handlers.append(self._ask_to_sign_in)
        try:
            if self.target.tools_file is not None:
                catalog = load_catalog(self.target.tools_file)
                self._show(catalog, status="listed")
                await self._annotate(catalog)
                return
            async with open_server(self.target, self.settings, ledger) as server:
                await self._converse(server)
        except Exception as error:
            trouble = self.display.trouble(error)
            self.timeline.note(trouble.message)
            self._update(status="lost", trouble=trouble, subscribed=[])
        finally:
            link_handlers.remove(self._ask_to_sign_in)
            self._client = self._listening = None
            self.questions.withdraw()
            self._update(sign_in="")

    def _ask_to_sign_in(self, link: str) -> None:
        self._update(sign_in=inert(link))

    async def _converse(self, server: Server) -> None:
        """Keeps the lists up to date, and raises why the conversation ended."""
        server.taps.append(self.timeline.tap)
        server.watchers.insert(0, lambda _: self.timeline.judging)
        server.on_process.append(lambda process: process.follow_stderr(self.timeline.stderr))
        revision = preferred_revision(self.settings.spec_version)
        client = self._client = await server.connect(revision, answers=self.questions)
        client.on_notification.append(self._notified)
        client.connection.on_lost.append(lambda _: self._stale.set())
        self._listen(client)
        about = {
            "revision": self.display.line(client.revision),
            "transport": client.transport.kind,
            "subscribable": bool(as_object(client.capabilities.get("resources")).get("subscribe")),
        }
        while client.connection.lost is None:
            self._stale.clear()
            try:
                catalog = await read_catalog(client)
            except WireError as error:
                if self.state.status != "connected" or not client.alive:
                    raise
                self.timeline.note(f"The lists could not be read again. {error.message}")
            else:
                self._show(catalog, status="connected", **about)
                await self._annotate(catalog)
            await self._stale.wait()
            # A server may announce changes without end.
            await asyncio.sleep(_RELIST_SECONDS * client.alive)
        raise client.connection.lost

    def _show(self, catalog: Catalog, **about: Any) -> None:
        display, known = self.display, self.items
        self.items = items_of(catalog, display)
        for key, item in self.items.items():
            if key in known and known[key].definition == item.definition:
                self.items[key] = known[key]
        self._changed("items")
        self._update(
            name=display.line(catalog.name),
            version=display.line(catalog.version),
            instructions=display.text(catalog.instructions),
            sign_in="",
            capabilities=[display.line(name) for name in catalog.capabilities],
            **about,
        )

    async def _annotate(self, catalog: Catalog) -> None:
        items, settings = self.items, self.settings

        async def judge() -> list[Finding]:
            from mcpeak.api.lint import lint_catalog

            found = lint_catalog(catalog, settings).findings
            return annotate(items, [self.display.finding(each) for each in found])

        # Not `to_thread`, whose work a program must wait for before it can exit.
        others = await asyncio.wrap_future(in_background(judge()))
        total = sum(item.tokens or 0 for item in items.values())
        self._changed("items")
        self._update(findings=others, tokens=total, tokens_exact=tokens.exact())

    def _notified(self, message: JsonObject) -> None:
        method, params = message["method"], as_object(message.get("params"))
        if method.endswith("/list_changed"):
            self._stale.set()
        elif method == "notifications/progress":
            token = params.get("progressToken")
            if type(token) is int and token in self.calls:
                self.calls[token].advance(params)
                self._changed("calls")

    def _listen(self, client: Client) -> None:
        if self._listening:
            client.cancel(self._listening)
        wanted: JsonObject = {
            f"{kind}ListChanged": True
            for kind in _LISTS
            if as_object(client.capabilities.get(kind)).get("listChanged")
        }
        if uris := [self.items[key].name for key in self.state.subscribed if key in self.items]:
            wanted["resourceSubscriptions"] = uris
        self._listening = client.listen(wanted) if wanted and client.stateless else None

    def _connected(self) -> Client:
        if self.target.tools_file is not None:
            raise UsageError("A saved tool list has no server to call.")
        if self._client is None or not self._client.alive:
            raise UsageError("The server is not connected.", hint="Reconnect, and try again.")
        return self._client

    def item(self, key: str) -> Item:
        if key not in self.items:
            raise UsageError("The server no longer lists this.")
        return self.items[key]

    def call(self, number: int) -> Call:
        if number not in self.calls:
            raise UsageError(f"Only the last {CALLS_KEPT} calls are kept.")
        return self.calls[number]

    def values(self, key: str, given: forms.Texts | str) -> JsonObject:
        """From what was typed into an item's form, or from JSON."""
        if isinstance(given, str):
            return forms.json_values(given)
        return forms.values_of(self.item(key).fields or [], given)

    def start(self, key: str, given: forms.Texts | str) -> Call:
        """Call, read or get an item. With no `timeout` set, it waits until it is cancelled."""
        client, values = self._connected(), self.values(key, given)
        self.display.masker.hide(secrets_in(values))
        call = Call(next(self._numbers), self.item(key), values, self.display)
        self.calls[call.summary.number] = call
        self._forget_old_calls()
        call.task = self._spawn(self._make(call, client))
        call.task.add_done_callback(lambda _: self._ended(call))
        self._changed("calls")
        return call

    def _forget_old_calls(self) -> None:
        size = 0
        for age, (number, call) in enumerate(reversed([*self.calls.items()])):
            size += call.reply.size if call.reply else 0
            if (age >= CALLS_KEPT or size > _BYTES_KEPT) and call.summary.status != "running":
                del self.calls[number]

    async def _make(self, call: Call, client: Client) -> None:
        timeout, token = self.settings.timeout or inf, call.summary.number
        try:
            if call.item.kind == "tool":
                reply = await client.call_tool(
                    call.item.name, call.values, timeout=timeout, progress_token=token
                )
            else:
                reply = await client.request(*call.request(), timeout=timeout)
        except Exception as error:
            call.trouble = replace(self.display.trouble(error), stderr="")
        else:
            call.reply = reply

    def _ended(self, call: Call) -> None:
        if call.reply is not None:
            call.end("refused" if call.reply.refused else "answered")
        else:
            call.end("failed" if call.trouble else "cancelled")
        if not self._running():
            self.questions.withdraw()
        if self.state.sign_in:
            self._update(sign_in="")
        self._changed("calls")

    def _running(self) -> list[Call]:
        return [call for call in self.calls.values() if call.summary.status == "running"]

    def _given(self, capability: str, result: JsonObject) -> None:
        self.display.masker.hide(secrets_in(result))
        # A server's request does not say which call it serves, so the newest is the best guess.
        for call in self._running()[-1:]:
            call.answers.setdefault(capability, []).append(result)

    def cancel(self, number: int) -> None:
        self.call(number).task.cancel()

    async def subscribe(self, key: str, *, on: bool) -> None:
        """A resource's updates then show on the timeline."""
        client, reply = self._connected(), Reply({})
        if not client.stateless:
            method = "resources/subscribe" if on else "resources/unsubscribe"
            reply = await client.request(method, {"uri": self.item(key).name})
        if reply.error is not None:
            raise UsageError(f"The server refused. {self.display.line(reply.describe())}")
        others = [each for each in self.state.subscribed if each != key]
        self._update(subscribed=others + [key] * on)
        self._listen(client)

    def suggested_file(self, kind: Literal["suite", "mock"]) -> str:
        name = self.target.name or self.state.name.rpartition("/")[2]
        return f"{slug(name, 'server')}.{kind}.yaml"

    def save_case(self, number: int, path: str, *, exact: bool = False) -> str:
        """Adds to a suite, or starts one. Returns a sentence for the user."""
        return save_case(self.call(number), path, self.display, exact=exact)

    def save_response(self, number: int, path: str) -> str:
        return save_response(self.call(number), path, self.display)
