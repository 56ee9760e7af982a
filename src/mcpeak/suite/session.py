"""One suite in one revision, from the reset to its report."""

from __future__ import annotations

import contextlib
from collections.abc import Callable

from mcpeak.errors import WireError
from mcpeak.formats.suite.loading import Suite
from mcpeak.options.test import TestOptions
from mcpeak.report.ledger import Ledger
from mcpeak.suite.cutting import cut_bodies
from mcpeak.suite.results import (
    FAILED,
    CaseResult,
    RunStatus,
    SpecFinding,
    SpecReport,
    StopReason,
    SuiteReport,
    SuiteRun,
    summary_of,
)
from mcpeak.suite.runner import Runner
from mcpeak.suite.schedule import Pass
from mcpeak.values import JsonObject, as_object, as_text
from mcpeak.wire.messages import Reply

_LISTING_SECONDS = 5.0


class Session:
    """`report` holds also for a session that was cancelled, or never run.

    One that `owns_server` gives each pass fresh processes over HTTP too.
    """

    def __init__(
        self,
        new_runner: Callable[[], Runner],
        cases: list[JsonObject],
        ledger: Ledger,
        *,
        owns_server: bool,
    ) -> None:
        self._new_runner = new_runner
        self._cases = cases
        self._ledger = ledger
        self._owns_server = owns_server
        self._options = ledger.settings.of(TestOptions)
        self._passes: list[tuple[Pass, dict[str, list[Reply]]]] = []
        self._tools: dict[str, JsonObject] | None = None
        self._is_complete = False
        self._first = self._add_pass()
        self.suite: Suite = self._first.runner.suite
        self.revision = self._first.runner.revision

    def _add_pass(self) -> Pass:
        ledger, runner = self._ledger, self._new_runner()
        kept: dict[str, list[Reply]] = {}

        def note(result: CaseResult, replies: list[Reply]) -> None:
            kept[result.id] = replies if self._options.determinism else []
            ledger.progress(runner.suite.name, len(kept), len(self._cases), result.id)

        listener = note if ledger.emit or self._options.determinism else None
        self._passes.append((Pass(runner, self._cases, listener), kept))
        return self._passes[-1][0]

    async def run(self) -> None:
        await self._run_pass(self._first)
        if self._options.determinism:
            await self._run_pass(self._add_pass())
        self._is_complete = True

    async def _run_pass(self, current: Pass) -> None:
        runner = current.runner
        if self._options.reset_cmd:
            from mcpeak.suite.reset import run_reset

            await run_reset(self._options.reset_cmd)
        async with runner:
            self._ledger.progress(self.suite.name, 0, len(self._cases))
            client = await runner.connect()
            self._ledger.revisions.add(client.revision)
            await current.run()
            if current is self._first and current.has_failed_call and not runner.failure:
                await self._read_tools(runner)
        if self._owns_server:
            await runner.server.close(patient=not runner.failure)

    async def _read_tools(self, runner: Runner) -> None:
        """They only explain failures, so a server that will not list them is no further fault."""
        with contextlib.suppress(WireError):
            if runner.client:
                listing = await runner.client.list("tools", timeout=_LISTING_SECONDS)
                if not (listing.refusal or listing.endless):
                    tools = map(as_object, listing.items)
                    self._tools = {as_text(tool.get("name")): tool for tool in tools}

    def report(self) -> SuiteRun:
        runner, suite = self._first.runner, self.suite
        cases = self._first.results
        summary = summary_of(cases)
        all_passed = summary["passed"] + summary.get("skipped", 0) == len(cases)
        failed = [] if all_passed else [case for case in cases if case.status in FAILED]
        cut_bodies(failed, runner.privacy.budget)
        status: RunStatus = "passed" if all_passed else "failed"
        stop = self._first.stop
        if not self._is_complete:
            stop = stop if stop and stop.type == "abortSignal" else StopReason("abortSignal")
            status = "aborted"
        head: JsonObject = {
            k: suite.value[k] for k in ("id", "name", "defaultTimeoutMs") if k in suite.value
        }
        report = SuiteReport(
            schema_version=1,
            suite=head,
            revision=runner.privacy.text(runner.client.revision) if runner.client else "",
            status=status,
            stop_reason=stop,
            cases=cases,
            summary=summary,
            spec=self._spec(failed),
        )
        run = SuiteRun(suite, report)
        if self._is_complete and self._options.determinism:
            from mcpeak.suite.determinism import compare

            passes = [(each.results, replies) for each, replies in self._passes]
            privacy = self._passes[-1][0].runner.privacy
            privacy.learn(runner.variables)
            report.determinism = compare(passes, privacy, was_reset=bool(self._options.reset_cmd))
            if report.determinism.differences:
                report.status, run.repeat = "failed", runner.repeat("--determinism")
        if client := runner.client:
            run.server, run.transport = client.info, client.transport.kind
            run.stderr = runner.stderr(client.stderr) if failed else ""
        failing = {case.tool for case in failed}
        tools = [tool for name, tool in (self._tools or {}).items() if name in failing]
        run.tools = runner.privacy.masker.strings(tools)
        return run

    def _spec(self, failed: list[CaseResult]) -> SpecReport:
        suite, findings = self.suite, list[SpecFinding]()
        for result in failed:
            from mcpeak.suite.declarations import findings_for

            case = suite.cases[suite.positions[result.id]]
            findings += findings_for(case, None if self._first.runner.fills(case) else self._tools)
        approved = suite.approval.get("fingerprint")
        spec = SpecReport(
            "absent", suite.fingerprint, findings, approved, suite.approval.get("cases")
        )
        if approved:
            spec.approval = "matched" if approved == suite.fingerprint else "mismatched"
        return spec
