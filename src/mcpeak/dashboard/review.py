"""Generated cases, waiting for a person to approve them."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from mcpeak.api import generate
from mcpeak.api.exploring.display import Display
from mcpeak.api.exploring.forms import json_values
from mcpeak.errors import UsageError
from mcpeak.generate.draft import Draft
from mcpeak.options.generate import GenerateOptions
from mcpeak.options.settings import Settings
from mcpeak.report.events import Emit
from mcpeak.report.findings import Table
from mcpeak.report.terminal import counted
from mcpeak.wire.target import Target

Decision = Literal["defect", "skip", "remove"]


class Overview(Struct):
    """Each of `cases` is an id, a name and a status."""

    path: str
    cases: list[tuple[str, str, str]]
    coverage: Table
    notes: list[str]


class CaseSheet(Struct):
    case: str
    input: str
    skip: str
    problems: list[str]
    response: str
    suggestion: Decision | None


class Review:
    draft: Draft

    def __init__(self, target: Target, settings: Settings, display: Display) -> None:
        self._target, self._settings, self.display = target, settings, display
        self.path = generate.output_path(settings)
        self._failures: dict[str, generate.Failure] = {}

    async def begin(self, emit: Emit) -> None:
        self.draft = await generate.draft_suite(self._target, self._settings, emit=emit)
        await self.try_cases(emit)

    async def try_cases(self, emit: Emit) -> None:
        options = self._settings.of(GenerateOptions)
        if options.dry_run and not (options.baseline_only or self._target.tools_file):
            trial = await generate.try_draft(self.draft, self._target, self._settings, emit=emit)
            self._failures = {
                case_id: failure
                for case_id, failure in self._failures.items()
                if self._status(case_id) in ("defect", "skipped")
            } | {failure.result.id: failure for failure in trial.failures}

    def _status(self, case_id: str) -> str:
        if case_id not in self.draft.cases:
            return "removed"
        if "skip" in self.draft.cases[case_id].case:
            return "skipped"
        if status := self.draft.statuses.get(case_id):
            return "defect" if status == "serverDefect" else status
        return "failed" if case_id in self._failures else "untried"

    def overview(self) -> Overview:
        line = self.display.line
        cases = [
            (key, line(e.case["name"]), self._status(key)) for key, e in self.draft.cases.items()
        ]
        notes = [self.display.text(note) for note in self.draft.notes.values()]
        return Overview(self.path, cases, self.draft.coverage(), notes)

    def _known(self, case_id: str) -> str:
        if case_id not in self.draft.cases:
            raise UsageError("The draft no longer has this case.")
        return case_id

    def sheet(self, case_id: str) -> CaseSheet:
        display, failure = self.display, self._failures.get(case_id)
        case = display.masker.value(self.draft.cases[self._known(case_id)].case)
        return CaseSheet(
            display.json(case),
            display.json(case["operation"].get("input", {})),
            display.text(case.get("skip", "")),
            [display.text(each.message) for each in failure.result.diagnostics] if failure else [],
            display.text(failure.result.response) if failure else "",
            None if failure is None else "skip" if failure.blames_input else "defect",
        )

    def decide(self, case_id: str, decision: Decision) -> None:
        failure = self._failures.get(self._known(case_id))
        if decision == "remove":
            self.draft.remove(case_id)
        elif failure:
            self.draft.cases[case_id].case.pop("skip", None)
            self.draft.statuses.pop(case_id, None)
            generate.decide(self.draft, failure, blames_input=decision == "skip")
        elif decision == "skip":
            self.draft.skip(case_id, "Skipped in review.")

    def correct(self, case_id: str, text: str) -> None:
        """Only the fields that were changed count, since the others may be shown masked."""
        shown = json_values(self.sheet(case_id).input)
        changed = {k: v for k, v in json_values(text).items() if k not in shown or shown[k] != v}
        self.draft.correct(case_id, changed)

    def save(self) -> str:
        """A failure that was not decided takes its suggestion."""
        for case_id, failure in self._failures.items():
            if self._status(case_id) == "failed":
                generate.decide(self.draft, failure, blames_input=failure.blames_input)
        saved = generate.save(self.draft, self._settings)
        return f"Wrote {self.path}: {counted(len(saved.cases), 'case')}."
