"""Giving stalled calls the whole timeout side by side, while the run goes on."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable

from mcpeak.errors import WireError
from mcpeak.fuzz.driver import Driver
from mcpeak.fuzz.trials import Outcome
from mcpeak.values import Json, JsonObject

Call = Callable[[JsonObject, Json], Awaitable[Outcome]]
Test = Callable[[Call], Awaitable[None]]

# Each may keep a processor busy, and slow the others.
_AT_ONCE = 3


class Stalls:
    def __init__(self, driver: Driver) -> None:
        self._driver = driver
        self._room = asyncio.Semaphore(_AT_ONCE)
        self._tasks: list[asyncio.Task[None]] = []
        self._postponed: list[Test] = []

    async def confirm(self, test: Test, *, suspect: bool, control: Json) -> None:
        """Run `test` on processes of its own, where we can start several."""

        async def call(tool: JsonObject, value: Json) -> Outcome:
            return await self._driver.aside(tool, value, suspect=suspect, control=control)

        async def aside() -> None:
            try:
                async with self._room:
                    await test(call)
            except WireError:
                # Some servers refuse to run twice at once.
                self._postponed.append(test)

        if self._driver.subject.target.is_stdio:
            self._tasks.append(asyncio.create_task(aside()))
        else:
            await test(self._driver.call)

    async def finish(self) -> None:
        await asyncio.gather(*self._tasks)
        with self._driver.uncounted():
            while self._postponed:
                await self._postponed.pop()(self._driver.call)

    async def abandon(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
