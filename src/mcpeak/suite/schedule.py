"""One pass over a suite: which case starts when, and where the pass stops.

Cases start in the suite's order. One that runs alone waits for all before it, and one with needs
for those. Results stand in the suite's order, however they finish.
"""

from __future__ import annotations

import asyncio
import signal
from collections import deque
from collections.abc import Callable

from mcpeak.errors import CallTimeout, ConnectionLost, LaunchFailed, ServerExited, WireError
from mcpeak.options.test import TestOptions
from mcpeak.suite.results import CaseResult, Diagnostic, StopReason
from mcpeak.suite.runner import Runner
from mcpeak.suite.silence import Silence
from mcpeak.suite.verdicts import Plan, unrun
from mcpeak.values import JsonObject
from mcpeak.wire.client import Client
from mcpeak.wire.messages import Reply

_PLAIN_KEYS = frozenset(("id", "name", "timeoutMs", "operation", "assertions"))
_ABORTED = Diagnostic("RUN_ABORTED", "The run was interrupted.", "Run it again.")
_SILENT = Diagnostic(
    "TOOL_SILENT", "Calls before it got no answer.", "Fix the tool, or raise --timeout."
)


class Pass:
    """`on_result` hears of each case with its replies. `results` holds after a cancellation."""

    def __init__(
        self,
        runner: Runner,
        cases: list[JsonObject],
        on_result: Callable[[CaseResult, list[Reply]], None] | None = None,
    ) -> None:
        self.runner = runner
        self.stop: StopReason | None = None
        self._cases = cases
        self._on_result = on_result
        self._results: dict[str, CaseResult] = {}
        self._waiting = deque(cases)
        self._running: dict[str, JsonObject] = {}
        self._finished: dict[str, asyncio.Event] = {}
        self._culprit: str | None = None
        self._jobs = runner.settings.jobs or 1
        suite = runner.suite.value
        self._is_plain = not (runner.captured or "variables" in suite or "answers" in suite)

    @property
    def results(self) -> list[CaseResult]:
        done, shown = self._results, self.runner.shown
        return [done.get(case["id"]) or unrun(shown(case), "notRun") for case in self._cases]

    @property
    def has_failed_call(self) -> bool:
        return any(each.status == "failed" and each.tool for each in self._results.values())

    async def run(self) -> None:
        runner = self.runner
        needed = {name for names in runner.suite.needs.values() for name in names}
        self._finished = {c["id"]: asyncio.Event() for c in self._cases if c["id"] in needed}
        try:
            while self._waiting:
                await self._run_some(await runner.connect())
                if runner.failure and not runner.settings.of(TestOptions).keep_going:
                    self.stop = _stop_reason(runner.failure, self._culprit)
                    break
                if isinstance(runner.failure, CallTimeout):
                    self._give_up_on_silent_tools()
        except LaunchFailed as error:
            if not self._results:
                raise
            # The results so far are worth more than the error of a server that will not restart.
            self.stop = StopReason("connectionLost", next(reversed(self._results)), "restartFailed")
            runner.failure = error
        except asyncio.CancelledError:
            self.stop = StopReason("abortSignal", next(iter(self._running), None))
            for name, case in self._running.items():
                self._results[name] = unrun(runner.shown(case), "cancelled", _ABORTED)
            raise

    def _give_up_on_silent_tools(self) -> None:
        """Each further case of a tool that never answers would cost a whole timeout."""
        silence = Silence()
        for result in self._results.values():
            silence.note(result)
        waiting, self._waiting = self._waiting, deque()
        for case in waiting:
            if silence.covers(case["operation"].get("tool")) and not case.get("skip"):
                self._running[case["id"]] = case
                self._record(unrun(self.runner.shown(case), "notRun", _SILENT), [])
            else:
                self._waiting.append(case)

    async def _run_some(self, client: Client) -> None:
        """Up to the next case that runs alone, or the next failure of the connection."""
        server = self.runner.server
        copies = server.target.instances
        keeps_no_session = client.stateless or not getattr(client.transport, "session_id", None)
        if copies > 1 and keeps_no_session and client.transport.kind == "http":
            if self._results and not self._waiting[0].get("skip"):
                await server.restart_instance(len(self._results) % copies)
            await self._run_in_full(self._waiting.popleft())
        elif self.runner.runs_alone(self._waiting[0]):
            await self._run_in_full(self._waiting.popleft())
        else:
            count = min(self._jobs, len(self._waiting))
            workers = [asyncio.create_task(self._work(client)) for _ in range(count)]
            try:
                await asyncio.gather(*workers)
            finally:
                for worker in workers:
                    worker.cancel()

    async def _work(self, client: Client) -> None:
        """A plain call is judged only once the next is sent, so that the server never waits."""
        runner, waiting, running = self.runner, self._waiting, self._running
        sends_itself = self._is_plain and client.transport.kind == "stdio"
        held: tuple[JsonObject, Plan, Reply] | None = None
        while waiting and not runner.failure:
            case = waiting[0]
            operation, plan = case["operation"], runner.plan(case)
            is_plain = (
                sends_itself
                and operation["type"] == "callTool"
                and not (plan.has_effects or plan.has_snapshots)
                and (len(case) == 4 or case.keys() <= _PLAIN_KEYS)
            )
            if not is_plain and runner.runs_alone(case):
                break
            waiting.popleft()
            if is_plain:
                params = {"name": operation["tool"], "arguments": operation["input"]}
                seconds = (runner.completed(case).timeout_ms or 0) / 1000
                call = client.start("tools/call", params, timeout=seconds)
                running[case["id"]] = case
            if held:
                self._record(runner.judge_call(*held), [held[2]])
                held = None
            if not is_plain:
                await self._run_in_full(case)
                continue
            try:
                reply = await call.reply
            except WireError as error:
                self._record(runner.unanswered(case, error), [])
                continue
            if client.stateless and reply.needs_input:
                await self._run_in_full(case)
            else:
                held = case, plan, reply
        if held:
            self._record(runner.judge_call(*held), [held[2]])

    async def _run_in_full(self, case: JsonObject) -> None:
        runner, name = self.runner, case["id"]
        for need in runner.suite.needs.get(name, ()):
            if need in self._finished and not runner.failure:
                await self._finished[need].wait()
        if runner.failure:
            self._put_back(case)
            return
        self._running[name] = case
        outcome = await runner.run_case(case)
        self._record(outcome.result, outcome.replies)

    def _put_back(self, case: JsonObject) -> None:
        """The server failed while it waited. Those that wait for it in turn must learn that."""
        name, positions = case["id"], self.runner.suite.positions
        self._running.pop(name, None)
        later = (
            i for i, each in enumerate(self._waiting) if positions[each["id"]] > positions[name]
        )
        self._waiting.insert(next(later, len(self._waiting)), case)
        if name in self._finished:
            self._finished[name].set()
            self._finished[name] = asyncio.Event()

    def _record(self, result: CaseResult, replies: list[Reply]) -> None:
        name = result.spec["id"]
        self._results[name] = result
        del self._running[name]
        if name in self._finished:
            self._finished[name].set()
        if not replies and self.runner.failure and result.operation.status != "notRun":
            self._culprit = self._culprit or name
        if self._on_result:
            self._on_result(result, replies)


def _stop_reason(error: WireError, case_id: str | None) -> StopReason:
    if isinstance(error, CallTimeout):
        return StopReason("timeout", case_id)
    reason = StopReason("connectionLost", case_id, getattr(error, "cause", ConnectionLost.cause))
    if isinstance(error, ServerExited) and error.status is not None:
        if error.status >= 0:
            reason.exit_code = error.status
        else:
            names = {number.value: number.name for number in signal.Signals}
            reason.signal = names.get(-error.status, str(-error.status))
    return reason
