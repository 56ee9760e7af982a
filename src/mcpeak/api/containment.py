"""The sandbox that a plain `check` takes up by itself, for tools that it may not call outside."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable
from math import inf

from msgspec.structs import replace

from mcpeak.api.audit import traffic_layer, watch
from mcpeak.api.behavior import behavior_layer
from mcpeak.api.fuzz import fuzz_layer
from mcpeak.api.isolation import why_unavailable
from mcpeak.api.judging import Layer, examine
from mcpeak.audit.behavior.purposes import worth_probing
from mcpeak.errors import McpeakError, WireError
from mcpeak.options.fuzz import FuzzOptions
from mcpeak.options.record import RecordOptions
from mcpeak.probing.subject import Subject
from mcpeak.probing.variables import unbuffered
from mcpeak.tasks import all_or_none
from mcpeak.values import JsonObject
from mcpeak.wire.server import Server

RunLayer = Callable[[str, Layer, Subject], Awaitable[None]]


def _cause_in(log: str) -> str:
    """Node ends its report of an error with other lines."""
    lines = log.splitlines()
    errors = [line for line in lines if re.match(r"[\w.]*(?:Error|Exception)\b", line)]
    return "".join((errors or lines)[-1:])


class Containment:
    """It has no network, whatever `--allow-host` says: that is for a sandbox that was asked for."""

    def __init__(self, subject: Subject) -> None:
        self._subject, settings = subject, subject.settings
        self._settings = replace(settings, sandbox=True, allow_host=()).including(
            # That command would read the real server's files.
            replace(settings.of(FuzzOptions), state_cmd=None),
            RecordOptions(),
        )
        held_back = {tool["name"] for tool in subject.tools if subject.policy.allowance(tool) < inf}
        watched = held_back | {tool["name"] for tool in subject.tools if worth_probing(tool)}
        if not subject.live or settings.sandbox is not None or settings.probe is not None:
            held_back = watched = set()
        elif watched and (problem := why_unavailable(subject.target)):
            if subject.target.command:
                subject.ledger.notes.append(f"The sandbox was not used: {problem}.")
            held_back = watched = set()
        self._inside, self._watched = held_back, watched

    @property
    def outside(self) -> list[JsonObject]:
        return [tool for tool in self._subject.tools if tool["name"] not in self._inside]

    async def run(self, run_layer: RunLayer) -> None:
        work = [self._exercise(run_layer)] if self._inside else []
        if self._watched:
            work.append(self._watch(run_layer))
        await all_or_none(work)

    async def _exercise(self, run_layer: RunLayer) -> None:
        outer, opened = self._subject, False
        try:
            async with examine(
                unbuffered(outer.target), self._settings, ledger=outer.ledger, before=watch
            ) as inner:
                opened = True
                tools = [tool for tool in inner.tools if tool["name"] in self._inside]
                self._inside = {tool["name"] for tool in tools}
                await run_layer("fuzz", fuzz_layer, inner.narrowed(tools))
                await run_layer("audit", traffic_layer, inner.narrowed(tools))
        except McpeakError as error:
            if opened:
                raise
            self._inside = set()
            said = _cause_in(error.stderr) if isinstance(error, WireError) else ""
            outer.ledger.notes.append(
                f"The server did not start in the sandbox: {error.message} {said}".strip()
                + " (--sandbox-mount and --allow-host give it more; --no-sandbox stops trying.)"
            )

    async def _watch(self, run_layer: RunLayer) -> None:
        """The behaviour layer starts servers of its own, and needs only the catalogue."""
        outer = self._subject
        unopened = Subject(Server(outer.target), self._settings, outer.ledger)
        unopened.catalog, unopened.server.newest_revision = (
            outer.catalog,
            outer.server.newest_revision,
        )
        tools = [tool for tool in outer.tools if tool["name"] in self._watched]
        try:
            await run_layer("audit", behavior_layer, unopened.narrowed(tools))
        except McpeakError as error:
            outer.ledger.skip(error.message.rstrip("."), family="behavior")

    def close(self) -> None:
        """Name the tools that ran inside, and keep their findings' repeats there."""
        ledger = self._subject.ledger
        if not self._inside:
            return
        ledger.summary["sandboxedTools"] = sorted(self._inside)
        again = Subject(self._subject.server, self._settings, ledger)
        for finding in ledger.findings.values():
            if finding.tool in self._inside:
                finding.repeat = finding.repeat or again.repeat("check", tool=finding.tool)
