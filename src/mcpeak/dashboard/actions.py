"""What the page can ask for. Each public method is `POST api/NAME`, with its arguments as JSON."""

from __future__ import annotations

import asyncio
import shlex

from mcpeak.api import history
from mcpeak.api.expected import DEFAULT_FILE, accept_finding
from mcpeak.api.explore import Explorer
from mcpeak.api.exploring.display import Display
from mcpeak.api.exploring.questions import Action
from mcpeak.dashboard import commands, reports
from mcpeak.dashboard.review import Decision, Review
from mcpeak.dashboard.workbench import Workbench
from mcpeak.errors import UsageError
from mcpeak.formats.history import Entry
from mcpeak.formats.recording.files import load_recording
from mcpeak.formats.recording.model import Call
from mcpeak.masking import Masker
from mcpeak.report.findings import Finding
from mcpeak.values import Json, pretty

Texts = dict[str, str]


class Actions:
    def __init__(self, bench: Workbench) -> None:
        self._bench = bench
        self._recording: list[Call] = []

    @property
    def _explorer(self) -> Explorer:
        if self._bench.explorer is None:
            raise UsageError("Connect to a server first.")
        return self._bench.explorer

    async def add_server(self, texts: Texts) -> bool:
        """Whether it was connected: a configuration may name several to choose from."""
        words = commands.words_of(commands.CONNECT, texts)
        if not words:
            raise UsageError("Give a command or a URL.")
        labels = self._bench.add_servers(
            commands.read(commands.CONNECT, words, self._bench.project)
        )
        if len(labels) == 1:
            await self._bench.choose(labels[0])
        return len(labels) == 1

    async def connect(self, label: str) -> None:
        await self._bench.choose(label)

    async def disconnect(self) -> None:
        await self._explorer.close()

    async def sheet(self, key: str) -> Json:
        return await asyncio.to_thread(self._explorer.item(key).sheet)

    async def as_json(self, key: str, texts: Texts) -> str:
        return pretty(self._explorer.values(key, texts)).decode().rstrip()

    async def call(self, key: str, given: Texts | str) -> int:
        return self._explorer.start(key, given).summary.number

    async def cancel(self, number: int) -> None:
        self._explorer.cancel(number)

    async def outcome(self, number: int) -> Json:
        return await asyncio.to_thread(self._explorer.call(number).outcome)

    async def subscribe(self, key: str, on: bool) -> None:
        await self._explorer.subscribe(key, on=on)

    async def answer(self, number: int, action: Action, texts: Texts) -> None:
        self._explorer.questions.give(number, action, texts)

    async def message(self, number: int) -> Json:
        return self._explorer.timeline.detail(number)

    async def save_case(self, number: int, path: str, exact: bool) -> str:
        return self._explorer.save_case(number, self._bench.project.confine(path), exact=exact)

    async def save_response(self, number: int, path: str) -> str:
        return self._explorer.save_response(number, self._bench.project.confine(path))

    async def commands(self) -> Json:
        return commands.runnable()

    async def form(self, command: str) -> Json:
        return commands.form_of(command)

    async def suites(self) -> list[str]:
        return await asyncio.to_thread(self._bench.project.suites)

    async def start(self, command: str, texts: Texts) -> None:
        self._bench.start(command, commands.words_of(command, texts), self._bench.chosen)

    async def stop(self) -> None:
        if self._bench.run:
            self._bench.run.stop()

    async def runs(self) -> Json:
        return reports.visible(self._bench.history.entries())

    async def run(self, id: str) -> Json:
        return await asyncio.to_thread(lambda: reports.run_page(*self._bench.history.load(id)))

    async def compare(self, before: str, after: str) -> Json:
        def work() -> Json:
            (first, old), (second, new) = map(self._bench.history.load, (before, after))
            changes = history.compare(old, new)
            return reports.visible({"before": first, "after": second, "changes": changes})

        return await asyncio.to_thread(work)

    async def _finding(self, run_id: str, index: int) -> tuple[Entry, Finding]:
        entry, result = await asyncio.to_thread(self._bench.history.load, run_id)
        if result.report is None or not 0 <= index < len(result.report.findings):
            raise UsageError("The run has no such finding.")
        return entry, result.report.findings[index]

    def _rerun(self, entry: Entry, command: str, words: list[str]) -> None:
        """Against the server as it is known now, since the history holds no credential."""
        if command not in (*commands.RUNNABLE, "inspect") or {"-h", "--help"} & {*words}:
            raise UsageError("This cannot be repeated here.", hint="Copy its command instead.")
        self._bench.start(command, words, entry.server)

    async def again(self, id: str) -> None:
        entry, _ = await asyncio.to_thread(self._bench.history.load, id)
        self._rerun(entry, entry.command, entry.words)

    async def repeat(self, id: str, index: int) -> None:
        entry, finding = await self._finding(id, index)
        command, *words = shlex.split(finding.repeat)[1:] or [""]
        self._rerun(entry, command, words)

    async def accept(self, id: str, index: int, reason: str) -> str:
        if not reason.strip():
            raise UsageError("Give a reason, so that others know why this may fail.")
        entry, finding = await self._finding(id, index)
        target, settings = self._bench.target_of(entry.server)
        self._bench.project.confine(settings.expected_failures or DEFAULT_FILE)
        path = accept_finding(finding, reason.strip(), settings, server=target.name)
        return f"Added to {path}. It counts from the next run."

    @property
    def _review(self) -> Review:
        if self._bench.review is None:
            raise UsageError("There is no draft to review.", hint="Run generate first.")
        if self._bench.run and self._bench.run.live.command == "generate":
            raise UsageError("The cases are still being tried.")
        return self._bench.review

    async def draft(self) -> Json:
        return await asyncio.to_thread(self._review.overview)

    async def draft_case(self, id: str) -> Json:
        return self._review.sheet(id)

    async def decide(self, id: str, decision: Decision) -> None:
        self._review.decide(id, decision)

    async def correct(self, id: str, text: str) -> None:
        self._review.correct(id, text)
        self._bench.try_again(self._review)

    async def approve(self) -> str:
        self._bench.project.confine(self._review.path)
        said = await asyncio.to_thread(self._review.save)
        self._bench.review = None
        self._bench.changed("run")
        return said

    async def recording(self, path: str) -> Json:
        self._recording = await asyncio.to_thread(load_recording, self._bench.project.confine(path))
        display = Display(Masker())
        return [reports.recorded_row(call, display) for call in self._recording]

    async def recorded_call(self, index: int) -> Json:
        if not 0 <= index < len(self._recording):
            raise UsageError("Open the recording again.")
        return reports.recorded_call(self._recording[index], Display(Masker()))
