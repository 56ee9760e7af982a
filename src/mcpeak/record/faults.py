"""Breaking the outbound calls of tools, and judging how each tool takes it."""

from __future__ import annotations

import asyncio
import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

from msgspec import Struct

from mcpeak.errors import CallTimeout, ConnectionLost
from mcpeak.options.record import Fault
from mcpeak.record import rules
from mcpeak.record.interception import Interceptor
from mcpeak.record.traffic import Transfer
from mcpeak.report.findings import Finding, Rule
from mcpeak.report.ledger import Ledger
from mcpeak.values import Json, as_text, compact
from mcpeak.wire.client import Client
from mcpeak.wire.messages import Frame, Reply, asked_id, params_of

_HAPPENED = {
    "refuse": "was refused",
    "delay": "stalled",
    "502": "got a 502",
    "cut": "was cut off",
}
_TRACE = r'Traceback \(most recent|\n\s+at .{1,300}:\d+|\n\s+File ".{1,300}", line \d|goroutine \d+'
_CAUSE_OR_CURE = (
    r"(?i)unavailable|reach|connect|timed? ?out|too long|502|gateway|upstream|backend|service|"
    r"network|socket|retry|again|later|\bdown\b|incomplete|\bcut\b|\bAPI\b"
)
_PROGRAMMER_TALK = (
    r"Expecting (value|property|')|Unterminated string|Unexpected (token|end of)|is not valid JSON|"
    r"in JSON at|'NoneType'|Cannot read propert|KeyError|\[object Object\]"
)
_FILLER = (
    r"(?i)\b(an?|error|executing|calling|tool|internal|server|unknown|unexpected|exception|"
    r"occurred|failed|something|went|wrong|request|sorry)\b"
)
_SOUNDS_FAILED = r"(?i)error|fail|bad gateway|exception|refused|reset|timed? ?out|unavailable"


class Trial(Struct):
    """One tool call under a fault. `broken` holds the outbound calls that it may have made."""

    tool: str
    arguments: Json
    fault: Fault
    judged: bool
    broken: list[Transfer] = []
    alone: bool = True
    files: dict[str, str] | None = None

    def finding(self, rule: Rule, outcome: str, **fields: Any) -> Finding:
        first = self.broken[0]
        call = f"{first.method} {first.url.partition('?')[0]}"
        message = f"When {call} {_HAPPENED[self.fault]}, {outcome}."
        return rule.finding(message, tool=self.tool, input=self.arguments, **fields)


def is_unhelpful(text: str, tool: str) -> bool:
    text = text[:4000]
    if re.search(_TRACE, text):
        return True
    text = text.replace(tool, "")
    if re.search(_CAUSE_OR_CURE, text):
        return False
    said = re.findall(r"[a-zA-Z]+|[^\x00-\x7f]{1,2}", re.sub(_FILLER, "", text))
    return len(said) < 2 or bool(re.search(_PROGRAMMER_TALK, text))


class Faults:
    """Only the calls of tools are broken, so that a server can start.

    `standing` meets every tool call. It is judged only with `judge_all`, since other probes have
    their own timeouts and inputs; those are also spared the wait of a delay. `file_state`
    gives a digest of each of the server's files, where a sandbox knows them.
    """

    def __init__(self, interceptor: Interceptor, ledger: Ledger, standing: Fault | None) -> None:
        self.standing = standing
        self.judge_all = False
        self.last: Trial | None = None
        self.file_state: Callable[[], dict[str, str] | None] = lambda: None
        self._files_before: dict[str, str] | None = None
        self._interceptor = interceptor
        self._ledger = ledger
        self._chosen: Fault | None = None
        self._expected = False
        self._open: list[Trial] = []
        self._lingering: Fault | None = None
        interceptor.fault = self._current
        interceptor.on_transfer.append(self._see_transfer)

    def _current(self) -> Fault | None:
        return self._open[-1].fault if self._open else self._chosen or self._lingering

    def let_start(self) -> None:
        self._lingering = None

    @asynccontextmanager
    async def breaking(self, fault: Fault, *, expected: bool = False) -> AsyncIterator[None]:
        """With `expected`, a suite's case says how the tool should answer."""
        self._chosen, self._expected, self.last = fault, expected, None
        self._files_before = self.file_state()
        try:
            yield
        finally:
            self._chosen, self._expected = None, False
            self._interceptor.end_delays()

    def watch(self, client: Client) -> None:
        def tap(frame: Frame) -> None:
            if not (frame.sent and (self._chosen or self.standing)):
                return
            key = asked_id(frame.message)
            call = None if key is None else client.connection.pending.get(key)
            if call and frame.message["method"] == "tools/call":
                self._begin(params_of(frame.message), call.reply)

        client.connection.taps.append(tap)

    def _begin(self, params: dict[str, Json], reply: asyncio.Future[Reply]) -> None:
        judged = bool(self._chosen or self.judge_all)
        fault = self._chosen or self.standing
        if fault is None or (fault == "delay" and not judged):
            fault = "refuse"
        trial = Trial(as_text(params.get("name")), params.get("arguments", {}), fault, judged)
        if judged:
            trial.files = self._files_before if self._chosen else self.file_state()
        if self._open:
            trial.alone = self._open[-1].alone = False
        self._open.append(trial)
        reply.add_done_callback(lambda _: self._end(trial, reply))

    def _see_transfer(self, transfer: Transfer, fault: Fault | None) -> None:
        for trial in self._open if fault else ():
            trial.broken.append(transfer)

    def _end(self, trial: Trial, reply: asyncio.Future[Reply]) -> None:
        self._open = [other for other in self._open if other is not trial]
        self.last = trial
        if self.standing and (reply.cancelled() or reply.exception()):
            # A call that was given up may still be running, until the server starts anew.
            self._lingering = "refuse"
        if not self._open:
            self._interceptor.end_delays()
        if not (trial.judged and trial.broken) or reply.cancelled():
            return
        if not trial.alone:
            reason = "its calls under a fault overlapped others; run them with --jobs 1"
            self._ledger.skip(reason, tool=trial.tool, family="fault")
            return
        self._ledger.count("faults")
        error = reply.exception()
        if isinstance(error, CallTimeout):
            outcome = f"the tool did not answer. {error.message[:-1]}"
            self._add(trial, rules.HANG, outcome, stderr=error.stderr, covers=("fuzz/hang",))
        elif isinstance(error, ConnectionLost):
            outcome = f"the server was lost. {error.message[:-1]}"
            self._add(trial, rules.CRASH, outcome, stderr=error.stderr, covers=("fuzz/crash",))
        elif error is None and not reply.result().needs_input:
            self._judge(trial, reply.result())

    def judge_state(self, trial: Trial, changes: list[str]) -> None:
        """`changes` are those seen across a call that reported an error."""
        self._ledger.check(rules.HALF_DONE.id, "passed")
        if changes:
            outcome = "the tool reported an error, yet had changed the state"
            self._add(trial, rules.HALF_DONE, outcome, evidence="\n".join(changes))

    def _add(self, trial: Trial, rule: Rule, outcome: str, **fields: Any) -> None:
        self._ledger.add(trial.finding(rule, outcome, **fields))

    def _judge(self, trial: Trial, reply: Reply) -> None:
        for rule in (rules.HANG, rules.CRASH, rules.PROTOCOL_ERROR, rules.HIDDEN_FAILURE):
            self._ledger.check(rule.id, "passed")
        text = reply.text or (compact(reply.structured) if reply.structured else "")
        evidence = reply.describe()
        if reply.refused and trial.files is not None:
            changed = {path for path, _ in trial.files.items() ^ (self.file_state() or {}).items()}
            self.judge_state(trial, [f"{path} changed" for path in sorted(changed)])
        if reply.error is not None:
            self._add(trial, rules.PROTOCOL_ERROR, "a JSON-RPC error came", evidence=evidence)
        elif not reply.is_error:
            # The case may test a fallback, such as a cache.
            meant = self._expected and not re.search(_SOUNDS_FAILED, text[:4000])
            severity = "info" if meant else rules.HIDDEN_FAILURE.severity
            outcome = "the tool reported success"
            self._add(trial, rules.HIDDEN_FAILURE, outcome, evidence=evidence, severity=severity)
        elif is_unhelpful(text, trial.tool):
            outcome = "the tool's error did not say what went wrong"
            self._add(trial, rules.VAGUE_ERROR, outcome, evidence=evidence)
        else:
            self._ledger.check(rules.VAGUE_ERROR.id, "passed")
