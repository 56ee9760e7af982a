"""Running one case at a time on an open server."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable, Iterable
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from functools import cached_property, partial
from typing import TYPE_CHECKING, Self

from msgspec import Struct

from mcpeak.errors import CallTimeout, FileError, LimitExceeded, UsageError, WireError
from mcpeak.formats.files import read_bytes
from mcpeak.formats.suite.loading import Suite
from mcpeak.formats.suite.variables import fill, fill_fields, names_used
from mcpeak.masking import Masker
from mcpeak.options.settings import Settings
from mcpeak.options.test import TestOptions
from mcpeak.probing.repeat import flag, repeat_command
from mcpeak.report.trimming import BodyBudget, stderr_tail
from mcpeak.suite import verdicts
from mcpeak.suite.assertions import JUDGES, Answer, judge
from mcpeak.suite.operations import EndlessList, flaw_of, perform, steps_of
from mcpeak.suite.privacy import Privacy
from mcpeak.suite.results import FAILED, CaseResult, Diagnostic, OperationResult, Outcome
from mcpeak.suite.verdicts import Plan
from mcpeak.values import Json, JsonObject, encode
from mcpeak.wire.answers import ScriptedAnswers
from mcpeak.wire.client import Client
from mcpeak.wire.messages import Reply
from mcpeak.wire.server import Server

if TYPE_CHECKING:
    from mcpeak.suite.effects import Effects
    from mcpeak.suite.snapshots import Snapshots


class Hooks(Struct):
    """What other layers lend a runner.

    `read_file` reads a file as the server sees it, by the path that the suite gives, and raises
    FileNotFoundError where there is none. `fault` breaks the server's outbound HTTP in the named
    way for the length of a block.
    """

    read_file: Callable[[str], bytes] | None = None
    fault: Callable[[str], AbstractAsyncContextManager[object]] | None = None

    def require_for(self, cases: Iterable[JsonObject]) -> None:
        for case in cases if self.fault is None else ():
            if "fault" in case and not case.get("skip"):
                raise UsageError(
                    f'The case "{case["id"]}" has a fault, which this command cannot cause.',
                    hint="Run it with mcpeak test, or skip it.",
                )


class Runner:
    """One suite's conversation with a server: its client, variables and snapshots.

    `failure` is the timeout or loss that spoilt the client. The next case gets a fresh server.
    """

    def __init__(
        self,
        server: Server,
        suite: Suite,
        settings: Settings,
        masker: Masker,
        *,
        revision: str | None = None,
        hooks: Hooks | None = None,
        budget: BodyBudget | None = None,
    ) -> None:
        self.server = server
        self.suite = suite
        self.settings = settings
        self.revision = revision
        self.hooks = hooks or Hooks()
        self.privacy = Privacy(masker, suite, budget or BodyBudget())
        self.variables: JsonObject = dict(suite.value.get("variables", {}))
        self.client: Client | None = None
        self.failure: WireError | None = None
        self.captured = {name for case in suite.cases for name in case.get("capture", ())}
        self._options = settings.of(TestOptions)
        self._script: JsonObject = suite.value.get("answers", {})
        asked = [*self._script, *(key for case in suite.cases for key in case.get("answers", ()))]
        self._answers = ScriptedAnswers(self._script, {key: {} for key in asked})
        default = suite.value.get("defaultTimeoutMs") if settings.timeout is None else None
        self._completed = OperationResult(
            "completed", round(default or settings.call_timeout * 1000)
        )
        self._plans: dict[bytes, Plan] = {}
        self._skipped_captures: set[str] = set()
        self._connecting = asyncio.Lock()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        await self.close(patient=error_type is None)

    async def connect(self) -> Client:
        """The runner's client, opened on first use and replaced once it is spoilt."""
        async with self._connecting:
            if self.client and self.failure:
                await self.client.close(patient=False)
                if self.server.target.command and self.server.target.urls:
                    await self.server.restart()
                self.client = self.failure = None
            if self.client is None:
                self.client = await self.server.connect(self.revision, answers=self._answers)
                if self.client.stateless and self.client.transport.kind == "http":
                    # Tools declare the headers that their calls must carry.
                    await self.client.list("tools")
            return self.client

    async def close(self, *, patient: bool = True) -> None:
        try:
            if "_snapshots" in vars(self):
                self._snapshots.save()
        finally:
            if self.client:
                await self.client.close(patient=patient and not self.failure)

    def plan(self, case: JsonObject) -> Plan:
        key = encode(case["assertions"])
        plan = self._plans.get(key)
        if plan is None:
            plan = self._plans[key] = verdicts.plan_of(case["assertions"], self.privacy)
        return plan

    def shown(self, case: JsonObject) -> JsonObject:
        return self.privacy.case(case, self.plan(case).shown)

    def completed(self, case: JsonObject) -> OperationResult:
        """It carries the case's timeout."""
        if "timeoutMs" in case:
            return OperationResult("completed", int(case["timeoutMs"]))
        return self._completed

    def fills(self, case: JsonObject) -> bool:
        """Whether what is sent differs from what the suite says."""
        return not names_used(case).isdisjoint(self.captured | self.variables.keys())

    def runs_alone(self, case: JsonObject) -> bool:
        """Whether other cases in flight would change what this one sees."""
        alone = self._script or "answers" in case or "fault" in case
        return bool(
            alone or case["operation"]["type"] == "concurrent" or self.plan(case).has_effects
        )

    async def run_case(self, case: JsonObject) -> Outcome:
        """Raises only where the server cannot be started, or passes one of our limits."""
        if held := self._held_back(case):
            return Outcome(held)
        self.hooks.require_for([case])
        client = await self.connect()
        self._answers.play(fill(self._script | case.get("answers", {}), self.variables))
        for name in case.get("capture", ()):
            self._skipped_captures.discard(name)
        try:
            return await self._attempt(client, case)
        except WireError as error:
            self._forget_captures(case)
            return Outcome(self.unanswered(case, error))

    def _held_back(self, case: JsonObject) -> CaseResult | None:
        used = names_used(case) & self.captured if self.captured else set()
        lacking = sorted(used - self.variables.keys())
        skip = case.get("skip")
        if not skip and case.get("sandboxed") and not self.settings.sandbox:
            skip = "It runs only in the sandbox; add --sandbox."
        if not (skip or lacking):
            return None
        self._forget_captures(case)
        reason = f'It needs "{lacking[0]}", which was not captured.' if lacking else ""
        if skip or self._skipped_captures.issuperset(lacking):
            self._skipped_captures.update(case.get("capture", ()))
            reason = skip if type(skip) is str else reason or "It is skipped."
            why = Diagnostic("CASE_SKIPPED", self.privacy.masker.text(reason), "")
            return verdicts.unrun(self.shown(case), "skipped", why)
        why = Diagnostic("VARIABLE_UNAVAILABLE", reason, "Fix the case that captures it.")
        return verdicts.unrun(self.shown(case), "notRun", why)

    def _forget_captures(self, case: JsonObject) -> None:
        for name in case.get("capture", ()):
            self.variables.pop(name, None)

    async def _attempt(self, client: Client, case: JsonObject) -> Outcome:
        plan, seconds = self.plan(case), (self.completed(case).timeout_ms or 0) / 1000
        steps = steps_of(case["operation"], self.variables)
        specs = case["assertions"]
        if self.variables:
            specs = [fill_fields(spec, self.variables) for spec in specs]
        self._forget_captures(case)
        async with AsyncExitStack() as stack:
            if "fault" in case and self.hooks.fault:
                await stack.enter_async_context(self.hooks.fault(str(case["fault"])))
            effects = self._effects(client, seconds) if plan.has_effects else None
            if effects:
                stack.callback(effects.end)
                await effects.begin(case["id"], specs)
            replies: list[Reply] = []
            try:
                if effects and "cancelAfterMs" in case:
                    await effects.send_and_cancel(steps, case["cancelAfterMs"])
                else:
                    replies = await _all(client, steps, effects.meta if effects else {}, seconds)
            except EndlessList:
                hint = "Leave nextCursor out of the last page."
                flaw = Diagnostic("OPERATION_FAILED", "The list's pages never end.", hint)
                return Outcome(self._unusable(case, flaw, None))
            answers = [
                Answer(r, s["type"], self.privacy) for r, s in zip(replies, steps, strict=False)
            ]
            for answer in answers:
                if fault := flaw_of(answer.reply, answer.operation, plan.takes_errors):
                    return Outcome(self._unusable(case, fault, answer.reply), replies)
            operation = self.completed(case)
            if answers and "capture" in case:
                from mcpeak.suite.captures import capture

                if lost := capture(case, answers, self.variables, self.privacy):
                    operation = OperationResult("completed", operation.timeout_ms, lost)
            diagnostics, quoted = await self._judge_all(case, specs, answers, effects)
        result = verdicts.judged(
            self.shown(case), plan, operation, diagnostics, quoted, self.privacy
        )
        return Outcome(self._finished(result), replies)

    def _effects(self, client: Client, seconds: float) -> Effects:
        from mcpeak.suite.effects import Effects

        return Effects(client, self.hooks.read_file or self._read_file, self.privacy, seconds)

    def _read_file(self, path: str) -> bytes:
        path = os.path.join(self.server.target.cwd or "", path)
        if os.path.exists(path) and not os.path.isfile(path):
            raise FileError(f"{path} is not a file.")
        if not os.path.exists(path):
            raise FileNotFoundError(path)
        return read_bytes(path)

    @cached_property
    def _snapshots(self) -> Snapshots:
        from mcpeak.suite.snapshots import Snapshots

        return Snapshots(self.suite, update=self._options.update_snapshots)

    async def _judge_all(
        self,
        case: JsonObject,
        specs: list[JsonObject],
        answers: list[Answer],
        effects: Effects | None,
    ) -> tuple[list[Diagnostic | None], Reply | None]:
        """For each assertion the first reply's fault, and the reply to quote."""
        diagnostics: list[Diagnostic | None] = []
        at_fault: list[Reply] = []
        snapshots = 0
        for spec in specs:
            if effects and spec["type"] not in (*JUDGES, "snapshot"):
                diagnostics.append(await effects.judge(spec))
                continue
            diagnostics.append(None)
            for index, answer in enumerate(answers):
                if spec["type"] == "snapshot":
                    snapshots += 1
                    key = case["id"] + f" #{snapshots}" * (snapshots > 1)
                    found = judge(partial(self._snapshots.judge, key), spec, answer)
                else:
                    found = judge(JUDGES[spec["type"]], spec, answer)
                if found and not diagnostics[-1]:
                    if len(answers) > 1:
                        found.notes = [f"in reply {index + 1} of {len(answers)}"]
                    diagnostics[-1] = found
                    at_fault.append(answer.reply)
        return diagnostics, next(iter([*at_fault, *(answer.reply for answer in answers)]), None)

    def judge_call(self, case: JsonObject, plan: Plan, reply: Reply) -> CaseResult:
        """The result of a plain tool call that the caller sent itself."""
        if flaw := flaw_of(reply, "callTool", plan.takes_errors):
            return self._unusable(case, flaw, reply)
        answer = Answer(reply, "callTool", self.privacy)
        diagnostics = [judge(JUDGES[spec["type"]], spec, answer) for spec in case["assertions"]]
        shown = self.privacy.case(case, plan.shown)
        result = verdicts.judged(
            shown, plan, self.completed(case), diagnostics, reply, self.privacy
        )
        return result if result.status == "passed" else self._finished(result)

    def unanswered(self, case: JsonObject, error: WireError) -> CaseResult:
        if isinstance(error, LimitExceeded):
            raise error
        if isinstance(error, CallTimeout) or (self.client and not self.client.alive):
            self.failure = self.failure or error
        result = self._unusable(case, verdicts.flaw_from(error, self.privacy), None)
        result.stderr = self.stderr(error.stderr)
        return result

    def stderr(self, text: str) -> str:
        return stderr_tail(self.privacy.text(text, 2 * len(text) + 100), self.settings.stderr_lines)

    def _unusable(self, case: JsonObject, flaw: Diagnostic, reply: Reply | None) -> CaseResult:
        timeout_ms = self.completed(case).timeout_ms or 0
        return self._finished(
            verdicts.unusable(self.shown(case), timeout_ms, flaw, reply, self.privacy)
        )

    def _finished(self, result: CaseResult) -> CaseResult:
        if result.status in FAILED:
            result.repeat = self.repeat(*flag("-k", result.id))
        return result

    def repeat(self, *words: str) -> str:
        if self.suite.path is None:
            return ""
        if self._options.reset_cmd:
            words = (*words, *flag("--reset-cmd", self._options.reset_cmd))
        path = os.path.join(".", self.suite.path) if self.suite.path[0] == "-" else self.suite.path
        target, revision = self.server.target, self.revision
        command = repeat_command(target, self.settings, "test", path, *words, revision=revision)
        return self.privacy.masker.text(command)


async def _all(client: Client, steps: list[JsonObject], meta: Json, seconds: float) -> list[Reply]:
    if len(steps) == 1:
        return [await perform(client, steps[0], meta, seconds)]
    work = [perform(client, step, meta, seconds) for step in steps]
    replies = []
    for outcome in await asyncio.gather(*work, return_exceptions=True):
        if isinstance(outcome, BaseException):
            raise outcome
        replies.append(outcome)
    return replies
