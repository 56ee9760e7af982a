"""`perf`: time a suite's tool calls."""

from __future__ import annotations

import asyncio
import os
import sys
from time import perf_counter

from mcpeak.api.expected import load_expected
from mcpeak.api.judging import close_ledger
from mcpeak.api.recording import can_intercept, observing, outbound_of
from mcpeak.api.test import open_runner
from mcpeak.errors import UsageError, did_you_mean
from mcpeak.formats.perf import Baseline, load_baseline, save_baseline
from mcpeak.formats.suite.loading import Suite
from mcpeak.formats.targets import masker_for
from mcpeak.options.perf import PerfOptions
from mcpeak.options.settings import Settings
from mcpeak.perf.baseline import baseline_of, compare
from mcpeak.perf.figures import present
from mcpeak.perf.load import put_under_load
from mcpeak.perf.requests import waste_in
from mcpeak.perf.rules import FAILS_UNDER_LOAD, REPEATED_REQUEST, SEQUENTIAL
from mcpeak.perf.samples import Measured, sample_of
from mcpeak.probing.policy import hint
from mcpeak.probing.repeat import option_flags, repeat_command
from mcpeak.record.traffic import Transfer
from mcpeak.report.events import Emit
from mcpeak.report.findings import Report
from mcpeak.report.latency import milliseconds
from mcpeak.report.ledger import Ledger
from mcpeak.suite.results import Outcome
from mcpeak.suite.runner import Runner
from mcpeak.suite.silence import Silence
from mcpeak.values import JsonObject, as_object, as_text, compact
from mcpeak.wire.messages import Frame
from mcpeak.wire.target import Target

_DEFAULT_CONCURRENCY = 8
_RATE_UNMEASURED = "its throughput is not measured, as it may write or reach outside; add --jobs N"


async def perf(
    target: Target, suite: Suite, settings: Settings | None = None, *, emit: Emit | None = None
) -> Report:
    """The summary has `coldStartMs`, `tools`, and `cases` with every sample."""
    settings = settings or Settings()
    options = settings.of(PerfOptions)
    baseline = _baseline(settings)
    load_expected(settings)
    cases = _cases(suite, settings)
    ledger = Ledger(settings, masker_for(target), emit)
    blind = await _why_blind(target, options)
    async with open_runner(
        target, suite, settings if blind else observing(settings), ledger=ledger
    ) as runner:
        if blind and not outbound_of(runner.server):
            ledger.skip(f"outside HTTP is not timed apart: {blind}", family="perf")
        server = await _Timing(runner, cases, ledger).run()
    for case in cases:
        if case.samples:
            ledger.examined.update((case.location, f"tools/{case.tool}"))
        if case.problem:
            state = f"only {len(case.samples)} of its runs were" if case.samples else "it was not"
            ledger.skip(f"{state} timed: {case.problem}", family=case.location)
    present(cases, ledger)
    timed = any(case.samples for case in cases)
    if options.baseline and options.update_baseline and timed:
        save_baseline(options.baseline, baseline_of(cases, options))
        ledger.notes.append(f"Wrote the baseline {options.baseline}.")
    elif baseline:
        compare(cases, baseline, options, ledger)
        if gone := [row.id for row in baseline.cases if row.id not in suite.positions]:
            ledger.notes.append(f"In the baseline, but no longer in the suite: {', '.join(gone)}.")
    words = [suite.path or "SUITE", *option_flags(options)]
    for finding in ledger.findings.values():
        finding.repeat = repeat_command(target, settings, "perf", *words, tool=finding.tool)
    name, version = (as_text(server.get(key)) for key in ("name", "version"))
    report = close_ledger("perf", ledger, target, name, version)
    report.settle(incomplete=not timed)
    return report


def _baseline(settings: Settings) -> Baseline | None:
    """One that will be replaced is read too, so that another kind of file never is."""
    options = settings.of(PerfOptions)
    if options.update_baseline and not options.baseline:
        raise UsageError("--update-baseline needs --baseline FILE.")
    if options.update_baseline and settings.tool:
        raise UsageError("--update-baseline with --tool would drop the other tools' cases.")
    if options.baseline and os.path.exists(options.baseline):
        return load_baseline(options.baseline)
    if options.baseline and not options.update_baseline:
        raise UsageError(f"There is no baseline {options.baseline}.", hint="Add --update-baseline.")
    return None


def _is_timed(case: JsonObject) -> bool:
    expects_error = any(
        spec["type"] == "errorCode"
        or spec.get("in") == "error"
        or (spec["type"] in ("isError", "rejected") and spec.get("expected", True))
        for spec in case["assertions"]
    )
    disturbed = "fault" in case or "cancelAfterMs" in case
    return case["operation"]["type"] == "callTool" and not (expects_error or disturbed)


def _cases(suite: Suite, settings: Settings) -> list[Measured]:
    cases = [
        Measured(case["id"], case["operation"]["tool"], f"suites/{suite.id}/{case['id']}")
        for case in filter(_is_timed, suite.cases)
    ]
    tools = {case.tool for case in cases}
    for name in settings.tool:
        if name not in tools:
            raise UsageError(f'No case times the tool "{name}".', hint=did_you_mean(name, tools))
    if not cases:
        raise UsageError("The suite has no tool call that is expected to succeed.")
    return [case for case in cases if not settings.tool or case.tool in settings.tool]


async def _why_blind(target: Target, options: PerfOptions) -> str | None:
    if not options.outbound:
        return "--no-outbound was given"
    if not target.command:
        return "mcpeak did not start the server"
    if not can_intercept():
        return "pip install 'mcpeak[record]'"
    from mcpeak.record.gateway import namespace_problem

    problem = await namespace_problem() if sys.platform == "linux" else None
    return problem and f"a network namespace cannot be made ({problem})"


class _Timing:
    """Runs the cases in the suite's order, pass after pass, so that each finds its state."""

    def __init__(self, runner: Runner, cases: list[Measured], ledger: Ledger) -> None:
        self._runner = runner
        self._cases = {case.id: case for case in cases}
        self._ledger = ledger
        self._options = ledger.settings.of(PerfOptions)
        self._transfers: list[Transfer] | None = None
        self._silence = Silence()
        self._answered: tuple[float, JsonObject] = (0, {})
        runner.server.taps.append(self._see)
        if caught := outbound_of(runner.server):
            transfers = self._transfers = []
            caught.interceptor.on_transfer.append(lambda transfer, _: transfers.append(transfer))
            caught.prepare_for_timing()

    def _see(self, frame: Frame) -> None:
        if not frame.sent and frame.request and frame.request["method"] == "tools/call":
            self._answered = perf_counter(), frame.request

    async def run(self) -> JsonObject:
        """Gives what the server says of itself."""
        ledger, start = self._ledger, perf_counter()
        client = await self._runner.connect()
        cold_start = ledger.summary["coldStartMs"] = milliseconds(perf_counter() - start)
        what = "Cold start" if self._runner.server.target.command else "Connecting"
        ledger.notes.append(f"{what} took {cold_start:.0f} ms.")
        ledger.revisions.add(client.revision)
        tools = map(as_object, (await client.list("tools")).items)
        definitions = {as_text(tool.get("name")): tool for tool in tools}
        for done in range(self._options.repeat):
            ledger.progress("perf", done, self._options.repeat)
            live = [case.id for case in self._cases.values() if not case.problem]
            for spec in self._runner.suite.with_needs(live):
                await self._run_case(spec)
                await asyncio.sleep(self._options.interval_ms / 1000)
        for case in self._cases.values():
            if case.samples and not case.problem:
                await self._load(case, definitions.get(case.tool, {}))
        return client.info

    async def _run_case(self, spec: JsonObject) -> None:
        case = self._cases.get(spec["id"])
        if self._silence.covers(spec["operation"].get("tool")):
            if case:
                case.problem = case.problem or "calls before it got no answer"
            return
        await self._runner.connect()
        if self._transfers:
            self._transfers.clear()
        start = perf_counter()
        outcome = await self._runner.run_case(spec)
        self._silence.note(outcome.result)
        if case is None or case.problem:
            return
        self._ledger.count("calls")
        # Repeating a call may change what it returns, so only the first must pass the assertions.
        case.problem = _problem(outcome, strict=not case.samples)
        if case.problem or outcome.reply is None:
            return
        end, request = self._answered
        made = self._transfers and [each for each in self._transfers if each.started < end]
        case.arguments = as_object(request.get("params")).get("arguments", {})
        case.result = case.result or outcome.reply.text or compact(outcome.reply.structured)
        case.samples.append(sample_of(start, end, made))
        # The last run shows the steady state, with the server's caches filled.
        if made is not None and len(case.samples) == self._options.repeat:
            self._find_waste(case, made)

    def _find_waste(self, case: Measured, made: list[Transfer]) -> None:
        for rule in (REPEATED_REQUEST, SEQUENTIAL):
            self._ledger.check(rule.id, "passed")
        for rule, message, evidence in waste_in(made, case.arguments):
            finding = rule.finding(message, tool=case.tool, input=case.arguments, evidence=evidence)
            self._ledger.add(finding)

    async def _load(self, case: Measured, tool: JsonObject) -> None:
        ledger, jobs = self._ledger, self._ledger.settings.jobs
        read_only = hint(tool, "readOnlyHint")
        if self._transfers is None:
            stays_inside = hint(tool, "openWorldHint") is False
        else:
            stays_inside = not any(sample.requests for sample in case.samples)
        if jobs is None and not (read_only and stays_inside and not self._options.interval_ms):
            ledger.skip(_RATE_UNMEASURED, tool=case.tool)
            return
        client, concurrency = await self._runner.connect(), jobs or _DEFAULT_CONCURRENCY
        spec = self._runner.suite.cases[self._runner.suite.positions[case.id]]
        seconds = (self._runner.completed(spec).timeout_ms or 0) / 1000
        # A later case may have removed what this one reads.
        alone = await put_under_load(client, case, 1, 1, seconds)
        if alone:
            case.load = None
            ledger.skip(f"its throughput is not measured: {alone}", tool=case.tool)
            return
        failure = await put_under_load(client, case, concurrency, self._options.repeat, seconds)
        ledger.count("calls", 1 + (case.load.calls if case.load else 0))
        if read_only:
            ledger.check(FAILS_UNDER_LOAD.id, "passed")
        if read_only and failure:
            message = f"The call works alone, but failed with {concurrency} in flight."
            ledger.add(
                FAILS_UNDER_LOAD.finding(
                    message, tool=case.tool, input=case.arguments, evidence=failure
                )
            )


def _problem(outcome: Outcome, *, strict: bool) -> str:
    reply, result = outcome.reply, outcome.result
    if reply is not None and reply.refused:
        return reply.describe()
    if reply is None or (strict and result.status != "passed"):
        return " ".join(each.message for each in result.diagnostics) or "It did not run."
    return ""
