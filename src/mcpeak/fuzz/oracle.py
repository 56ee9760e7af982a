"""What is wrong with the outcome of one call. No I/O."""

from __future__ import annotations

import re

from mcpeak.fuzz import rules
from mcpeak.fuzz.logs import exception_logged
from mcpeak.fuzz.refusals import RefusalOracle
from mcpeak.fuzz.signs import pattern
from mcpeak.fuzz.successes import SuccessOracle
from mcpeak.fuzz.trials import Fault, Outcome, Trial
from mcpeak.probing.pacing import asks_to_wait
from mcpeak.schema.editing import leaves
from mcpeak.schema.ranges import is_number
from mcpeak.values import Json, JsonPath, encode

# Below these, no honest work takes seconds.
LARGE_NUMBER = 100_000
LARGE_BYTES = 100_000
# The square of this may fill the memory.
_MANY = 1000
_UNBOUNDED = "The call's time or memory grows with a value that nothing limits; it had to be ended."


class Oracle:
    """`quick` holds the values, with their places, that the tool has answered in good time."""

    def __init__(self, successes: SuccessOracle, refusals: RefusalOracle) -> None:
        self.successes = successes
        self.refusals = refusals
        self.quick: set[tuple[JsonPath, Json]] = set()

    def faults(self, trial: Trial, outcome: Outcome) -> list[Fault]:
        """A reply has one fault at most, beside what was written around it."""
        if outcome.problem and outcome.problem != "half-character":
            fault: Fault | None = _unreadable(outcome)
        elif outcome.fate != "replied":
            fault = (
                None
                if outcome.noise and outcome.fate == "silent"
                else _lost(trial, outcome, self.quick)
            )
        elif outcome.reply.refused:
            fault = self.refusals.fault(trial, outcome)
        else:
            fault = self.successes.fault(trial, outcome)
        faults = [fault] if fault else []
        return [*faults, noise_fault(outcome.noise)] if outcome.noise else faults


def noise_fault(noise: str) -> Fault:
    if pattern(r'\{$|\{.*"jsonrpc".*"(?:result|error)"', re.S).match(noise):
        return Fault(rules.INVALID_JSON, "A reply is not one line of valid JSON.", noise)
    return Fault(rules.STDOUT, "The server wrote text that is no message to stdout.", noise)


def crash_fault(death: Outcome) -> Fault:
    logged = exception_logged(death.log)
    key = (logged.line or logged.name) if logged else death.detail
    return Fault(rules.CRASH, death.detail, logged.text if logged else "", key)


def _unreadable(outcome: Outcome) -> Fault:
    if outcome.problem == "not-utf8":
        return Fault(rules.INVALID_JSON, "The reply is not UTF-8.", outcome.raw, "encoding")
    return Fault(rules.INVALID_JSON, "The reply is not valid JSON.", outcome.raw)


def _swollen(outcome: Outcome, *, asked: bool) -> Fault:
    """We ended this call, so only one that showed no end of its own fails the run."""
    if asked and outcome.stuck:
        return Fault(rules.UNBOUNDED, _UNBOUNDED)
    if asked:
        message = (
            "The call takes as much memory as a value asks for; it was ended before it had it."
        )
        return Fault(rules.UNBOUNDED, message, severity="low")
    if outcome.detail:
        return Fault(rules.RESULT_SIZE, "The result passes every limit.", outcome.detail)
    return Fault(rules.HANG, "The call got no reply, and the server's memory kept growing.")


def _lost(trial: Trial, outcome: Outcome, quick: set[tuple[JsonPath, Json]]) -> Fault | None:
    numbers = [(path, leaf) for path, leaf in leaves(trial.value) if is_number(leaf)]
    numbers = [each for each in numbers if each not in quick]
    large = any(abs(number) >= LARGE_NUMBER for _, number in numbers)
    exhausted = large and pattern("heap out of memory|MemoryError").search(outcome.log[-9000:])
    if outcome.fate == "swelled":
        return _swollen(outcome, asked=any(abs(number) >= _MANY for _, number in numbers))
    if exhausted:
        return Fault(rules.UNBOUNDED, _UNBOUNDED)
    if outcome.fate == "died":
        return crash_fault(outcome)
    if outcome.fate != "silent" or any(asks_to_wait(*each) for each in numbers):
        return None
    size = len(encode(trial.value))
    if large or size >= LARGE_BYTES:
        grave = outcome.stuck and size < 20 * LARGE_BYTES
        return Fault(rules.UNBOUNDED, _UNBOUNDED, severity=None if grave else "low")
    after = "and the server stayed busy" if outcome.stuck else "though the server lives on"
    return Fault(rules.HANG, f"The call got no reply, {after}.", outcome.detail)
