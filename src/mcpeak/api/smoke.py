"""`smoke`: the release gate for a deployed server."""

from __future__ import annotations

import asyncio
import re
from collections import Counter
from itertools import cycle
from math import inf
from time import perf_counter

from msgspec.structs import replace

from mcpeak.api.conform import conform_layer
from mcpeak.api.judging import close_ledger, conclude, examine, note_uncalled
from mcpeak.api.test import hooks_of
from mcpeak.errors import NeedsServer, Unauthorized, UsageError, WireError
from mcpeak.formats.suite.loading import Suite, load_suite, suite_from_value
from mcpeak.formats.suite.writing import new_suite
from mcpeak.formats.targets import masker_for
from mcpeak.generate.draft import Draft
from mcpeak.options.settings import Settings
from mcpeak.options.smoke import SmokeOptions
from mcpeak.probing.repeat import option_flags
from mcpeak.probing.subject import Subject
from mcpeak.report.events import Emit
from mcpeak.report.findings import Report
from mcpeak.report.ledger import Ledger
from mcpeak.smoke import rules
from mcpeak.smoke.audit_log import AuditLog
from mcpeak.smoke.samples import Sample, Samples, seconds_of
from mcpeak.suite.results import FAILED, Outcome
from mcpeak.suite.runner import Runner
from mcpeak.suite.silence import Silence
from mcpeak.values import JsonObject, compact
from mcpeak.wire.commands import run_command, split_command
from mcpeak.wire.messages import INVALID_PARAMS
from mcpeak.wire.target import Target

_LATENCY_SAMPLES = 20
_ROLLBACK_SECONDS = 1800
_LISTING = {
    "id": "list",
    "name": "the tools are listed",
    "operation": {"type": "listTools"},
    "assertions": [{"type": "rejected", "expected": False}],
}


async def smoke(
    target: Target, settings: Settings | None = None, *, emit: Emit | None = None
) -> Report:
    """A server that cannot be reached fails. One that only lacks our credentials raises."""
    settings = settings or Settings()
    options = settings.of(SmokeOptions)
    if target.tools_file:
        raise NeedsServer()
    if target.unusable:
        raise UsageError(f"The server cannot be started: {target.unusable}.")
    suite = load_suite(options.suite) if options.suite else None
    watch = seconds_of(options.watch) if options.watch else 0
    rollback = split_command(options.on_failure, "--on-failure") if options.on_failure else None
    ledger = Ledger(settings, masker_for(target), emit)
    try:
        async with examine(target, settings, ledger=ledger) as subject:
            await _Gate(subject, suite).run(watch)
        report = conclude("smoke", subject)
    except Unauthorized:
        raise
    except WireError as error:
        ledger.add(rules.UNREACHABLE.finding(error.message, stderr=error.stderr))
        report = close_ledger("smoke", ledger, target)
    if rollback and report.status == "failed":
        done = await run_command(rollback, _ROLLBACK_SECONDS)
        said = ledger.masker.text((done.stdout + done.stderr).strip()[-2000:])
        report.summary["rolledBack"] = not done.problem
        report.notes.append(f"The --on-failure command {done.problem or 'ran'}.\n{said}".strip())
    return report


class _Gate:
    def __init__(self, subject: Subject, suite: Suite | None) -> None:
        self._subject, self._ledger = subject, subject.ledger
        self._options = subject.settings.of(SmokeOptions)
        self._tools = {tool["name"]: tool for tool in subject.tools}
        self._written = suite
        self._samples = Samples(self._options, self._ledger)
        self._calls: Counter[str] = Counter()
        self._silence = Silence()

    async def run(self, watch_seconds: float) -> None:
        subject, options = self._subject, self._options
        revision = (await subject.client()).revision
        suite = self._written or self._generated()
        log = AuditLog(options.audit_log) if options.audit_log else None
        hooks = hooks_of(subject.server, subject.settings, suite.cases)
        async with Runner(
            subject.server,
            suite,
            subject.settings,
            self._ledger.masker,
            revision=revision,
            hooks=hooks,
        ) as runner:
            await runner.connect()
            passed = [case for case in suite.cases if await self._first_pass(runner, case)]
            if log:
                await log.judge(self._calls, self._ledger)
            subject.settings = replace(subject.settings, spec_version=(revision,))
            await conform_layer(subject)
            if not any(at_fault.severity == "high" for at_fault in self._ledger.findings.values()):
                await self._sample(
                    runner, [*filter(self._may_repeat, passed)] or [_LISTING], watch_seconds
                )
        self._samples.judge()
        if not self._written:
            note_uncalled(subject)
        repeat = subject.repeat("smoke", *option_flags(options, but=("on_failure",)))
        for finding in self._ledger.findings.values():
            finding.repeat = finding.repeat or repeat

    def _generated(self) -> Suite:
        """For each permitted tool, its plain call and one that it must refuse."""
        subject = self._subject
        draft = Draft("smoke", "smoke", subject.tools, subject.fixtures, subject.policy)
        chosen: dict[tuple[str, bool], JsonObject] = {}
        for each in draft.cases.values():
            if "skip" not in each.case and not each.coercible:
                chosen.setdefault((each.tool, each.valid), each.case)
        return suite_from_value(new_suite("smoke", [_LISTING, *chosen.values()]))

    def _may_repeat(self, case: JsonObject) -> bool:
        """A suite's writes happen once: they are made on a live system."""
        tool = self._tools.get(case["operation"].get("tool"))
        return tool is not None and self._subject.policy.allowance(tool) == inf

    async def _first_pass(self, runner: Runner, case: JsonObject) -> bool:
        if self._silence.covers(tool := case["operation"].get("tool")):
            self._ledger.skip("its other cases were not run, as calls got no answer", tool=tool)
            return False
        self._ledger.progress("smoke", label=case["name"])
        outcome, sample = await self._run(runner, case)
        result, reply = outcome.result, outcome.reply
        if result.operation.status == "notRun":
            return False
        self._samples.add(sample)
        self._silence.note(result)
        self._ledger.check(rules.PATH.id, "passed")
        declined = reply is not None and (reply.is_error or reply.code == INVALID_PARAMS)
        made_up = not self._written and result.tool not in self._subject.fixtures
        if result.status in FAILED and declined and made_up:
            reason = "it declined our made-up input; give it fixtures, or use --suite"
            self._ledger.skip(reason, tool=result.tool)
        elif result.status in FAILED:
            finding = rules.PATH.finding(
                f"{case['name']}: {sample.failure}",
                tool=result.tool,
                location=f"cases/{case['id']}",
                evidence=result.response,
                input=result.spec["operation"].get("input", {}),
            )
            self._ledger.add(finding)
        return result.status == "passed"

    async def _sample(self, runner: Runner, cases: list[JsonObject], watch_seconds: float) -> None:
        turns, interval = cycle(cases), self._options.interval
        for _ in range(_LATENCY_SAMPLES):
            sample = (await self._run(runner, next(turns)))[1]
            self._samples.add(sample, watching=True)
            if sample.failure or sample.seconds * 1000 > self._options.p95_ms:
                break
        planned, end = round(watch_seconds / interval), perf_counter() + watch_seconds
        for done in range(planned):
            if perf_counter() > end or self._samples.past_saving(planned + _LATENCY_SAMPLES):
                break
            self._ledger.progress("watch", done, planned)
            pause = asyncio.create_task(asyncio.sleep(interval))
            self._samples.add((await self._run(runner, next(turns)))[1], watching=True)
            await pause

    async def _run(self, runner: Runner, case: JsonObject) -> tuple[Outcome, Sample]:
        started = perf_counter()
        try:
            await runner.connect()
            started = perf_counter()
            outcome = await runner.run_case(case)
        except WireError as error:
            outcome = Outcome(runner.unanswered(case, error))
        reply, result, name = outcome.reply, outcome.result, case["operation"].get("tool")
        sample = Sample(name, perf_counter() - started, reply.text if reply else "")
        if name and result.operation.status != "notRun":
            self._calls[name] += 1
            self._ledger.count("calls")
            if not self._written:
                self._subject.policy.spend(self._tools[name])
        if result.status in FAILED:
            sample.failure = " ".join(each.message for each in result.diagnostics)
            status = re.search(r"HTTP \d{3}", sample.failure)
            if reply is None:
                sample.code = status[0] if status else "no reply"
            elif reply.error:
                sample.code = compact(reply.code)
        return outcome, sample
