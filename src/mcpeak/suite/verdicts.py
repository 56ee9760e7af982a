"""From what a case did to its result."""

from __future__ import annotations

import re
from typing import Literal

from msgspec import Struct

from mcpeak.errors import CallTimeout, WireError
from mcpeak.formats.suite.grammar import WITHOUT_REPLY
from mcpeak.suite.privacy import OBSERVED_LENGTH, Privacy
from mcpeak.suite.results import AssertionResult, CaseResult, Diagnostic, OperationResult
from mcpeak.values import JsonObject, as_list, compact
from mcpeak.wire.messages import INVALID_PARAMS, Reply

RESPONSE_LENGTH = 2000
_VALIDATORS = ("MCP error -32602:", "Input validation error:")
_PYDANTIC = r"Error executing tool (.{1,200}?): \d+ validation errors? for \1Arguments"
_QUOTE_THE_LIST = ("TOOL_NOT_FOUND", "RESOURCE_NOT_FOUND", "PROMPT_NOT_FOUND")
_UNAVAILABLE = Diagnostic(
    "OPERATION_RESULT_UNAVAILABLE", "There is no result to judge.", "Fix the operation first."
)


class Plan(Struct):
    """What follows from a list of assertions, worked out once for all the cases that have it."""

    shown: list[JsonObject]
    all_passed: list[AssertionResult]
    takes_errors: bool
    expects_refusal: bool
    has_effects: bool
    has_snapshots: bool


def expects_refusal(specs: list[JsonObject]) -> bool:
    return any(
        spec["type"] == "errorCode"
        or (spec["type"] in ("isError", "rejected") and spec.get("expected", True))
        for spec in specs
    )


def plan_of(specs: list[JsonObject], privacy: Privacy) -> Plan:
    shown = [privacy.assertion(spec) for spec in specs]
    kinds = {spec["type"] for spec in specs}
    return Plan(
        shown,
        [AssertionResult(spec, "passed") for spec in shown],
        bool(kinds & {"errorCode", "rejected", "replied"})
        or any(spec.get("in") == "error" for spec in specs),
        expects_refusal(specs),
        not kinds.isdisjoint(WITHOUT_REPLY),
        "snapshot" in kinds,
    )


def judged(
    spec: JsonObject,
    plan: Plan,
    operation: OperationResult,
    diagnostics: list[Diagnostic | None],
    reply: Reply | None,
    privacy: Privacy,
) -> CaseResult:
    """Of a case whose operation completed."""
    result = CaseResult(spec, "passed", operation, plan.all_passed, "notApplicable")
    if any(diagnostics) or operation.diagnostic:
        result.status = "failed"
        result.assertions = [
            AssertionResult(shown, "failed" if diagnostic else "passed", diagnostic)
            for shown, diagnostic in zip(plan.shown, diagnostics, strict=True)
        ]
        if operation.diagnostic or any(d and d.code not in _QUOTE_THE_LIST for d in diagnostics):
            result.response = _response(reply, privacy)
    if plan.expects_refusal and reply:
        result.rejection_basis = "verified" if _is_validation(reply) else "unverified"
        if result.rejection_basis == "unverified":
            result.rejection_body = privacy.body(reply.text, OBSERVED_LENGTH)
    return result


def _is_validation(reply: Reply) -> bool:
    """Whether the input was refused by a validator, rather than tripping the handler."""
    text = reply.text
    return (
        reply.code == INVALID_PARAMS
        or text.startswith(_VALIDATORS)
        or bool(re.match(_PYDANTIC, text))
    )


def _response(reply: Reply | None, privacy: Privacy) -> str:
    if reply is None:
        return ""
    text = reply.describe()
    if "structuredContent" in reply.result and len(as_list(reply.result.get("content"))) != 1:
        text = compact(reply.result)
    return privacy.body(text, RESPONSE_LENGTH)


def unusable(
    spec: JsonObject, timeout_ms: int, flaw: Diagnostic, reply: Reply | None, privacy: Privacy
) -> CaseResult:
    """Of a case that got no reply that its assertions can judge."""
    status: Literal["failed", "timedOut"] = "timedOut" if flaw.code == "CASE_TIMEOUT" else "failed"
    assertions = [AssertionResult(each, "skipped", _UNAVAILABLE) for each in spec["assertions"]]
    operation = OperationResult(status, timeout_ms, flaw)
    response = _response(reply, privacy)
    return CaseResult(spec, status, operation, assertions, "notApplicable", response=response)


def flaw_from(error: WireError, privacy: Privacy) -> Diagnostic:
    if isinstance(error, CallTimeout):
        hint = "Find what the server waits for, or raise the case's timeoutMs."
        return Diagnostic("CASE_TIMEOUT", error.message, hint)
    hint = error.hint or "Make the server answer with an error, and stay up."
    return Diagnostic("OPERATION_FAILED", privacy.text(error.message, RESPONSE_LENGTH), hint)


def unrun(
    spec: JsonObject,
    status: Literal["notRun", "skipped", "cancelled"],
    why: Diagnostic | None = None,
) -> CaseResult:
    operation = OperationResult("cancelled" if status == "cancelled" else "notRun", None, why)
    assertions = [AssertionResult(each, "notRun") for each in spec["assertions"]]
    return CaseResult(spec, status, operation, assertions, "notApplicable")
