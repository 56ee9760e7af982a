"""The conversation of `mcpeak generate`: draft, try, settle each failure, save."""

from __future__ import annotations

import os
import sys
from collections import Counter

from mcpeak.api import generate
from mcpeak.api.generate import Failure
from mcpeak.cli import interrupts, output
from mcpeak.cli.asking import NoAnswer, ask, choose, confirm, may_send
from mcpeak.cli.progress import progress_line
from mcpeak.errors import McpeakError, UsageError
from mcpeak.formats.documents import parse_document
from mcpeak.formats.suite.loading import Suite
from mcpeak.formats.suite.writing import write_suite
from mcpeak.formats.targets import masker_for
from mcpeak.generate.draft import Draft
from mcpeak.models.interface import ModelError
from mcpeak.options.generate import GenerateOptions
from mcpeak.options.model import ModelOptions
from mcpeak.options.settings import Settings
from mcpeak.report.terminal import counted, inert, one_line
from mcpeak.report.text import names
from mcpeak.values import compact, numbered
from mcpeak.wire.target import Target

_CORRECT, _DEFECT, _SKIP, _REMOVE = "correct the input", "defect of the server", "skip", "remove"
_REST = "accept all suggestions"


class Review:
    draft: Draft

    def __init__(self, target: Target, settings: Settings) -> None:
        self._target, self._settings = target, settings
        self._options = settings.of(GenerateOptions)
        self._asks = not self._options.yes
        self._has_answers = False
        self._style = output.style_for(sys.stderr)

    def run(self, *, consults_model: bool, as_json: bool) -> int:
        path = generate.output_path(self._settings)
        if consults_model and self._options.baseline_only:
            raise UsageError("--baseline-only asks no model, so it cannot go with --provider.")
        with progress_line() as emit:
            self.draft = interrupts.run(
                generate.draft_suite(self._target, self._settings, emit=emit)
            )
        try:
            if consults_model:
                self._consult_model()
            if self._options.dry_run and not (
                self._options.baseline_only or self._target.tools_file
            ):
                self._try_until_settled()
            if consults_model:
                self._approve_fingerprint()
            saved = generate.save(self.draft, self._settings)
        except (KeyboardInterrupt, McpeakError):
            if self._has_answers:
                self._keep_answers(path)
            raise
        self._summarise(saved, as_json)
        return 0

    def _consult_model(self) -> None:
        """A model that fails costs only its own proposals."""
        wish: str | None = ""
        while wish is not None:
            question = generate.question_about(self.draft, self._target, wish)
            if not may_send(question.text, self._settings.of(ModelOptions), not self._asks):
                return
            try:
                offered, dropped = interrupts.run(
                    generate.propose(self.draft, question, self._settings)
                )
            except ModelError as error:
                output.show_error(error)
                output.warn("Going on without its proposals.")
                return
            output.warn(f"{counted(len(offered), 'proposal')}; {dropped} more were not usable.")
            for proposal in offered:
                output.warn(inert(proposal.describe()))
                # What a model wrote may reach real things, so only a person can approve it.
                if confirm("Apply it?") if self._asks else self.draft.policy.isolated:
                    proposal.apply_to(self.draft)
                    self._has_answers = True
            if not self._asks and offered and not self.draft.policy.isolated:
                output.warn(
                    "None was applied: --yes approves a model's inputs only with --sandbox."
                )
            wish = (ask("Ask for something else? (Enter: no)") or None) if self._asks else None

    def _approve_fingerprint(self) -> None:
        fingerprint = self.draft.suite()["approval"]["fingerprint"]
        if not self._options.yes and not confirm(f"Save the suite as approved, {fingerprint}?"):
            raise UsageError("The suite was not approved.")

    def _try_until_settled(self) -> None:
        again = True
        while again:
            with progress_line() as emit:
                run = generate.try_draft(self.draft, self._target, self._settings, emit=emit)
                trial = interrupts.run(run)
            for result in trial.results if self._options.diagnose_rejections else ():
                if result.rejection_basis == "unverified":
                    output.warn(f"{inert(result.id)}: {one_line(result.rejection_body or '')}")
            again = False
            # A tool whose success case is corrected gets new cases, so its other failures are moot.
            redone: set[str | None] = set()
            for failure in trial.failures:
                case_id, tool = failure.result.id, failure.result.tool
                if tool not in redone and self._settle(failure):
                    again = True
                    if self.draft.cases[case_id].axis == "success":
                        redone.add(tool)

    def _settle(self, failure: Failure) -> bool:
        """Whether the case was changed, and so must be tried again."""
        choice = suggested = _SKIP if failure.blames_input else _DEFECT
        if self._asks:
            self._show(failure)
            choices = [_CORRECT] * self._options.repair + [_DEFECT, _SKIP, _REMOVE, _REST]
            while (choice := choose(choices, suggested)) == _CORRECT:
                if self._correct(failure.result.id):
                    self._has_answers = True
                    return True
            self._has_answers, self._asks = True, choice != _REST
        if choice == _REMOVE:
            self.draft.remove(failure.result.id)
        else:
            skips = (suggested if choice == _REST else choice) == _SKIP
            generate.decide(self.draft, failure, blames_input=skips)
        return False

    def _show(self, failure: Failure) -> None:
        result = failure.result
        rows = [
            ("input", one_line(compact(result.spec["operation"].get("input")), 400)),
            *(("problem", each.message) for each in result.diagnostics),
            ("returned", one_line(result.response, 400)),
        ]
        heading = f"\n{self._style('red', '✗')} {one_line(result.spec['name'])}"
        output.warn("\n".join([heading, *self._style.fields(rows)]))

    def _correct(self, case_id: str) -> bool:
        try:
            fields = parse_document("the answer", ask("Fields to change, as a JSON object:")).value
            if not isinstance(fields, dict):
                raise UsageError('It must be an object, such as {"id": "n-1"}.')
            self.draft.correct(case_id, fields)
        except NoAnswer:
            raise
        except McpeakError as error:
            output.show_error(error)
            return False
        return True

    def _keep_answers(self, path: str) -> None:
        stem, extension = os.path.splitext(path)
        drafts = numbered(f"{stem}.draft", extension)
        free = next(name for name in drafts if not os.path.lexists(name))
        write_suite(free, self.draft.suite(approve=False))
        output.warn(f"Your answers so far are in {inert(free)}.")

    def _summarise(self, saved: Suite, as_json: bool) -> None:
        draft, coverage = self.draft, self.draft.coverage()
        masker = masker_for(self._target)
        statuses = Counter(draft.statuses.values())
        skipped: dict[str, dict[str, None]] = {}
        for each in draft.cases.values():
            if "skip" in each.case:
                skipped.setdefault(each.case["skip"], {})[each.tool] = None
        counts = {
            "cases": len(saved.cases),
            "passed": statuses["passed"],
            "serverDefects": statuses["serverDefect"],
            "skipped": sum("skip" in case for case in saved.cases),
        }
        if as_json:
            axes = [dict(zip(coverage.columns, row, strict=True)) for row in coverage.rows]
            about = {"out": saved.path, "fingerprint": saved.fingerprint, "summary": counts}
            output.write_json(
                {**about, "axes": axes, "notes": masker.strings([*draft.notes.values()])}
            )
            return
        style = output.style_for(sys.stdout)
        lines = [style("bold", coverage.title), *style.table(coverage.columns, coverage.rows), ""]
        lines += [f"Skipped for {names([*tools])}. {reason}" for reason, tools in skipped.items()]
        if any(reason.startswith("Not permitted") for reason in skipped):
            lines.append("--sandbox, --allow-tool NAME or --probe all permits more tools.")
        lines += map(inert, draft.notes.values())
        if defects := [name for name, status in draft.statuses.items() if status == "serverDefect"]:
            lines.append(f"Marked as defects of the server, which fail a run: {names(defects)}.")
        size = f"{counted(counts['cases'], 'case')} for {counted(len(draft.tools), 'tool')}"
        tried = f", {counts['passed']:,} passed" * bool(statuses)
        lines.append(
            f"Wrote {inert(saved.path or '')}: {size}{tried}, {counts['skipped']:,} skipped."
        )
        output.write_lines([*map(masker.text, lines), f"Fingerprint {saved.fingerprint}"])
