"""Everything that the dashboard holds: the chosen server, its explorer, and the one run."""

from __future__ import annotations

import asyncio
import os
import shlex
import time
from collections.abc import Awaitable, Callable, Coroutine
from datetime import UTC, datetime
from functools import partial
from typing import Any, Self

from msgspec import Struct

from mcpeak.api import history
from mcpeak.api.blocking import in_background
from mcpeak.api.explore import Explorer
from mcpeak.api.exploring.display import Display, Trouble
from mcpeak.cli.parser import Arguments
from mcpeak.cli.targets import server_options, target_of, targets_of
from mcpeak.dashboard import commands
from mcpeak.dashboard.project import Project
from mcpeak.dashboard.review import Review
from mcpeak.dashboard.runs import Live, Run
from mcpeak.errors import UsageError
from mcpeak.formats.history import Entry, History, Result, Status
from mcpeak.formats.project import find_config
from mcpeak.formats.targets import masker_for
from mcpeak.options.server import ServerOptions
from mcpeak.options.settings import Settings
from mcpeak.report.events import Emit
from mcpeak.report.text import tally
from mcpeak.wire.target import PORT_PLACEHOLDER, Target


class Ended(Struct):
    """The last run: its place in the history, or why it has none."""

    number: int = 0
    command: str = ""
    id: str | None = None
    trouble: Trouble | None = None


class Workbench:
    """`servers` holds the arguments that name each known server, by its label."""

    def __init__(self, arguments: Arguments) -> None:
        self.project = Project()
        self.on_change: list[Callable[[str], None]] = []
        self.servers: dict[str, Arguments] = {}
        self.chosen = ""
        self.explorer: Explorer | None = None
        self.connections = 0
        self.run: Run | None = None
        self.ended = Ended()
        self.review: Review | None = None
        self._running: asyncio.Task[None] | None = None
        self._switching = asyncio.Lock()
        is_named = server_options(arguments) != ServerOptions() or arguments.config
        if is_named or arguments.server or ((config := find_config()) and config.servers):
            self.add_servers(arguments)

    async def __aenter__(self) -> Self:
        if len(self.servers) == 1:
            await self.choose(next(iter(self.servers)))
        return self

    async def __aexit__(self, *_: object) -> None:
        explorer, self.explorer = self.explorer, None
        if self.run:
            self.run.stop()
        if explorer:
            await explorer.close()
        if self._running:
            await self._running

    def changed(self, topic: str) -> None:
        for listener in self.on_change:
            listener(topic)

    @property
    def history(self) -> History:
        return History(self.project.confine(os.path.join(self.project.root, history.FOLDER)))

    def add_servers(self, arguments: Arguments) -> list[str]:
        named = {
            _label(target): Arguments(
                **vars(arguments) | {"server": [target.name] if target.name else []}
            )
            for target, _ in targets_of(arguments)
        }
        self.servers |= named
        self.changed("connection")
        return list(named)

    def _server(self, label: str) -> Arguments:
        if label not in self.servers:
            raise UsageError(f"Connect to {label or 'a server'} first.")
        return self.servers[label]

    def target_of(self, label: str) -> tuple[Target, Settings]:
        return target_of(self._server(label))

    async def choose(self, label: str) -> None:
        """Choosing a server again reads its configuration anew, and keeps its calls."""
        target, settings = self.target_of(label)
        async with self._switching:
            old = self.explorer
            if old is None or (old.target, old.settings) != (target, settings):
                if old:
                    await old.close()
                self.explorer = Explorer(target, settings)
                self.explorer.on_change.append(self.changed)
                self.connections += 1
            assert self.explorer
            self.chosen = label
            await self.explorer.connect()
        self.changed("explorer")

    def start(self, command: str, words: list[str], label: str) -> None:
        arguments = commands.read(command, words, self.project)
        arguments = commands.aimed_at(arguments, self._server(label))
        target, settings = target_of(arguments)
        display = Display(masker_for(target))
        if command == "generate":
            review = Review(target, settings, display)
            self._begin(command, label, display, partial(self._review, review, review.begin))
        else:
            shown = [display.masker.text(word) for word in words]
            self._begin(command, label, display, partial(self._judge, arguments, shown))

    def try_again(self, review: Review) -> None:
        work = partial(self._review, review, review.try_cases)
        self._begin("generate", self.chosen, review.display, work)

    def _begin(
        self,
        command: str,
        label: str,
        display: Display,
        work: Callable[[Run], Awaitable[str | None]],
    ) -> None:
        if self.run:
            raise UsageError(f"{self.run.live.command} is still running.", hint="Stop it first.")
        self.run = Run(Live(command, label), display, partial(self.changed, "run"))
        self._running = asyncio.create_task(self._see_through(self.run, work, display))
        self.changed("run")

    async def _see_through(
        self, run: Run, work: Callable[[Run], Awaitable[str | None]], display: Display
    ) -> None:
        ended = Ended(self.ended.number + 1, run.live.command)
        explorer = self.explorer
        steps_aside = (
            explorer and explorer.state.status == "connected" and _owns_port(explorer.target)
        )
        try:
            if explorer and steps_aside:
                await explorer.close()
            ended.id = await work(run)
        except Exception as error:
            ended.trouble = display.trouble(error)
        finally:
            self.run, self.ended = None, ended
            self.changed("ended")
        if explorer and steps_aside and explorer is self.explorer:
            await explorer.connect()

    async def _judge(self, arguments: Arguments, words: list[str], run: Run) -> str:
        store, started, clock = self.history, datetime.now(UTC), time.monotonic()
        result = await run.in_worker(arguments)
        entry = Entry(
            id=started.strftime("%Y%m%d-%H%M%S-%f"),
            started=started.isoformat(timespec="seconds"),
            command=run.live.command,
            words=words,
            server=run.live.server,
            status=_status(result, stopped=run.live.stopping),
            tally=_tally(result),
            seconds=round(time.monotonic() - clock, 2),
        )
        await asyncio.to_thread(store.add, entry, result)
        return entry.id

    async def _review(
        self, review: Review, step: Callable[[Emit], Coroutine[Any, Any, None]], run: Run
    ) -> None:
        """On another thread's loop: the draft must stay in this process, and drafting is slow."""
        loop = asyncio.get_running_loop()

        def emit(event: Any) -> None:
            loop.call_soon_threadsafe(run.see, event)

        work = asyncio.wrap_future(in_background(step(emit)))
        stop: asyncio.Future[Any] = asyncio.create_task(run.stop_wanted.wait())
        await asyncio.wait([work, stop], return_when=asyncio.FIRST_COMPLETED)
        stop.cancel()
        if work.cancel():
            raise UsageError("generate was stopped.")
        work.result()
        self.review = review


def _label(target: Target) -> str:
    words = [os.path.basename(word) if os.path.isabs(word) else word for word in target.command]
    text = target.name or " ".join(target.urls) or target.tools_file or shlex.join(words)
    return Display(masker_for(target)).line(text)


def _owns_port(target: Target) -> bool:
    """A second copy of such a server could not start."""
    return bool(target.command and target.urls) and PORT_PLACEHOLDER not in target.urls[0]


def _status(result: Result, *, stopped: bool) -> Status:
    if result.error:
        return "error"
    if stopped and (result.report is None or result.report.status == "incomplete"):
        return "stopped"
    return result.report.status if result.report else "done"


def _tally(result: Result) -> str:
    if result.cases:
        passed = sum(case.status == "passed" for case in result.cases)
        return f"{passed:,} of {len(result.cases):,} cases passed"
    return tally(result.report) if result.report else (result.error or {}).get("message", "")[:200]
