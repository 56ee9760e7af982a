"""The server's state: what its read-only tools, its resources, a command and its files say."""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Mapping

from mcpeak.errors import UsageError, WireError
from mcpeak.fuzz.run import Run
from mcpeak.fuzz.snapshots import Change, Key, Snapshot, changes
from mcpeak.fuzz.successes import has_worked
from mcpeak.fuzz.trials import Sent
from mcpeak.probing.obstacles import is_throttling
from mcpeak.values import as_list, as_object, as_text, compact
from mcpeak.wire.commands import run_command, split_command
from mcpeak.wire.messages import Reply

Files = Callable[[], Mapping[str, str]]
Action = Callable[[], Awaitable[object]]

FILES = "files"
# A database touches these even to read.
_SCRATCH = ("-shm", "-journal", ".lock")
_READERS = 8
_RESOURCES = 10
_COMMAND_SECONDS = 60
_SLOW_SECONDS = 0.5
_LARGEST = 1_000_000
_ROUNDS = 3
# Long enough for a clock that ticks in seconds.
_LONG_REST = 1.1


class State:
    """`moving` holds the places that change by themselves.

    `size` is that of the last read, and `sizes` what each source last said.
    """

    def __init__(self, run: Run, files: Files | None) -> None:
        self.readers: dict[str, Sent] = {}
        self.moving: set[Key] = set()
        self.size = 0
        self.sizes: dict[str, int] = {}
        self._run = run
        self._files = files
        self._rested = False
        self._denied: dict[str, bool] = {}
        self._answers: dict[str, bool] = {}
        command = run.options.state_cmd
        self._command = split_command(command, "--state-cmd") if command is not None else None
        uris = (as_text(each.get("uri")) for each in run.subject.catalog.resources)
        # Reading a web address would have the server fetch it.
        self._uris = [uri for uri in uris if uri and not uri.startswith("http")][:_RESOURCES]

    @property
    def visible(self) -> bool:
        return self.legible or bool(self._files)

    @property
    def legible(self) -> bool:
        """Whether we see values, and not only that a file's bytes differ."""
        return bool(self.readers or self._uris or self._command)

    def add_reader(self, sent: Sent) -> None:
        if len(self.readers) < _READERS and not self._denied.get(sent[0]["name"]):
            self.readers.setdefault(sent[0]["name"], sent)

    @property
    def widest_sources(self) -> list[str]:
        """The readers that list come first, and the other sources cost no call."""
        answering = [name for name in self.readers if self._answers.get(name, True)]
        return [*answering[:3], *self._uris[:3], "--state-cmd", FILES]

    async def read(self, *only: str) -> Snapshot:
        """One source at a time: a reader that lies about being one must not race the others."""

        def wanted(source: str) -> bool:
            return not only or source in only

        snapshot: Snapshot = {}
        for name, (tool, value) in list(self.readers.items()):
            if self._run.driver.waiting.drags(name):
                reason = "slow tools did not show the state to the end; set --examples"
                self._run.ledger.skip(reason, family="fuzz")
                del self.readers[name]
            elif wanted(name):
                outcome = await self._run.driver.call(tool, value)
                # What lies behind the network cannot be seen. One refusal may be a timer's.
                cut_off = outcome.denied and self._denied.get(name)
                self._denied[name], self._answers[name] = outcome.denied, has_worked(outcome)
                if outcome.fate == "replied" and outcome.reply.size < _LARGEST and not cut_off:
                    snapshot[name] = _said(outcome.reply)
                else:
                    del self.readers[name]
        for uri in [uri for uri in self._uris if wanted(uri)]:
            snapshot |= await self._read_resource(uri)
        if self._command and wanted("--state-cmd"):
            finished = await run_command(self._command, _COMMAND_SECONDS)
            if finished.problem:
                raise UsageError(f"--state-cmd {finished.problem}.", hint=finished.stderr[-500:])
            snapshot["--state-cmd"] = finished.stdout
        if self._files and wanted(FILES):
            snapshot[FILES] = compact(_by_name(self._files()))
        snapshot = {source: said for source, said in snapshot.items() if not is_throttling(said)}
        self.sizes.update((source, len(said)) for source, said in snapshot.items())
        self.size = sum(map(len, snapshot.values()))
        return snapshot

    async def _read_resource(self, uri: str) -> Snapshot:
        client, started = await self._run.driver.client(), time.monotonic()
        with contextlib.suppress(WireError):
            reply = await client.request("resources/read", {"uri": uri})
            if reply.size < _LARGEST and time.monotonic() - started < 4 * _SLOW_SECONDS:
                return {uri: _said(reply)}
        if not client.alive:
            self._run.driver.spoil()
        self._uris.remove(uri)
        return {}

    def changes(self, before: Snapshot, after: Snapshot) -> list[Change]:
        return [change for change in changes(before, after) if change.key not in self.moving]

    async def around(self, action: Action, *only: str) -> list[Change]:
        before = await self.read(*only)
        await action()
        return self.changes(before, await self.read(*only))

    async def find_movement(self, source: str, seconds: float = 0) -> None:
        """Learn what changes in one source when nothing else is called."""
        found = await self.around(lambda: asyncio.sleep(seconds), source)
        self.moving.update(change.key for change in found)

    async def rest(self, sources: set[str]) -> None:
        """Learn what changes slowly. It takes a second, so a run does it once."""
        before = {source: await self.read(source) for source in sorted(sources)}
        await asyncio.sleep(0.1 if self._rested else _LONG_REST)
        self._rested = True
        for source, was in before.items():
            self.moving.update(change.key for change in changes(was, await self.read(source)))

    async def caused_by(self, action: Action, source: str) -> list[Change]:
        """The changes that follow `action` every time, and never an idle wait as long."""
        first: list[Change] = []
        for turn in range(_ROUNDS):
            started = time.monotonic()
            found = await self.around(action, source)
            keys = {change.key for change in found}
            first = [change for change in first if change.key in keys] if turn else found
            if not first:
                break
            await self.find_movement(source, time.monotonic() - started)
        return [change for change in first if change.key not in self.moving]


def _by_name(digests: Mapping[str, str]) -> dict[str, list[str]]:
    """Without their folders, whose names say nothing of what a file is for."""
    files: dict[str, list[str]] = {}
    for path, digest in digests.items():
        if not path.endswith(_SCRATCH):
            files.setdefault(path.rpartition("/")[2], []).append(digest)
    return files


def _said(reply: Reply) -> str:
    if reply.structured is not None:
        return compact(reply.structured)
    contents = map(as_object, as_list(reply.result.get("contents")))
    return reply.text or "\n".join(
        as_text(each.get("text") or each.get("blob")) for each in contents
    )
