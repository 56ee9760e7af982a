"""What a run of suites reports. All text in it is masked."""

from __future__ import annotations

from typing import Literal

from msgspec import UNSET, Struct

from mcpeak.formats.suite.loading import Suite
from mcpeak.report.findings import Finding, Report
from mcpeak.values import Json, JsonObject
from mcpeak.wire.messages import Reply

CaseStatus = Literal["passed", "failed", "timedOut", "cancelled", "notRun", "skipped"]
RunStatus = Literal["passed", "failed", "aborted"]
FAILED = ("failed", "timedOut")
# Any other rule only watches a run of suites, and changes no verdict.
DECISIVE = ("suite/", "record/", "fault/", "expected/")
_ALWAYS_COUNTED = ("passed", "failed", "timedOut", "cancelled", "notRun")


class Violation(Struct, rename="camel", omit_defaults=True):
    code: str
    path: str
    expected: Json
    actual: Json
    message: str
    actual_chars: int | None = None
    observed_keys: list[str] | None = None
    observed_keys_total: int | None = None


class Diagnostic(Struct, rename="camel", omit_defaults=True):
    code: str
    message: str
    hint: str
    expected: Json = UNSET
    actual: Json = UNSET
    notes: list[str] | None = None
    violations: list[Violation] | None = None
    total_violations: int | None = None


class AssertionResult(Struct, omit_defaults=True, gc=False):
    spec: JsonObject
    status: Literal["passed", "failed", "skipped", "notRun"]
    diagnostic: Diagnostic | None = None


class OperationResult(Struct, rename="camel", omit_defaults=True, gc=False):
    status: Literal["completed", "failed", "timedOut", "cancelled", "notRun"]
    timeout_ms: int | None = None
    diagnostic: Diagnostic | None = None


class CaseResult(Struct, rename="camel", omit_defaults=True, gc=False):
    """A failed case has the start of the `response`, and the command to `repeat` it.

    `expected` is the reason under which its failure is known.
    """

    spec: JsonObject
    status: CaseStatus
    operation: OperationResult
    assertions: list[AssertionResult]
    rejection_basis: Literal["verified", "unverified", "notApplicable"]
    rejection_body: str | None = None
    response: str = ""
    stderr: str = ""
    repeat: str = ""
    expected: str | None = None

    @property
    def id(self) -> str:
        return str(self.spec["id"])

    @property
    def tool(self) -> str | None:
        tool: str | None = self.spec["operation"].get("tool")
        return tool

    @property
    def diagnostics(self) -> list[Diagnostic]:
        failed = [each.diagnostic for each in self.assertions if each.status == "failed"]
        return [each for each in (self.operation.diagnostic, *failed) if each]


class Outcome(Struct):
    """A case's result, with the replies as they came: several for a concurrent operation."""

    result: CaseResult
    replies: list[Reply] = []

    @property
    def reply(self) -> Reply | None:
        return self.replies[0] if self.replies else None


class StopReason(Struct, rename="camel", omit_defaults=True):
    type: Literal["timeout", "abortSignal", "connectionLost"]
    case_id: str | None = None
    cause: str | None = None
    exit_code: int | None = None
    signal: str | None = None

    @property
    def is_avoidable(self) -> bool:
        """Whether `--keep-going` would have gone on."""
        return self.type != "abortSignal" and self.cause != "restartFailed"

    def describe(self) -> str:
        if self.cause == "restartFailed":
            return f'Stopped after "{self.case_id}": the server would not start again.'
        what = {
            "timeout": "a timeout",
            "abortSignal": "an interruption",
            "connectionLost": "the loss of the server",
        }
        return f"Stopped by {what[self.type]}" + f' in "{self.case_id}"' * bool(self.case_id) + "."


class SpecFinding(Struct, rename="camel"):
    """How a failed case is at odds with what the server declares."""

    code: str
    severity: Literal["blocking", "advisory"]
    case_id: str
    path: str


class SpecReport(Struct, rename="camel", omit_defaults=True):
    approval: Literal["matched", "mismatched", "absent"]
    fingerprint: str
    findings: list[SpecFinding]
    approved_fingerprint: str | None = None
    cases: list[JsonObject] | None = None


class Difference(Struct, kw_only=True, rename="camel", omit_defaults=True):
    case_id: str
    case_name: str
    tool_name: str | None
    kind: Literal["status", "assertion", "response"]
    path: str | None = None
    first_value: Json
    second_value: Json
    hint: Literal["timestamp", "randomId", "numericDrift"] | None = None

    @property
    def where(self) -> str:
        return self.path or self.kind


class Determinism(Struct):
    compared: int
    skipped: int
    conclusion: Literal["nondeterministic", "deterministic", "consistentWithoutReset"]
    differences: list[Difference]


class SuiteReport(Struct, kw_only=True, rename="camel", omit_defaults=True):
    """One suite in one revision. `findings` are protocol faults seen on the way."""

    schema_version: int
    suite: JsonObject
    revision: str = ""
    status: RunStatus
    stop_reason: StopReason | None = None
    cases: list[CaseResult]
    summary: dict[str, int]
    spec: SpecReport
    determinism: Determinism | None = None
    outbound: JsonObject | None = None
    findings: list[Finding] = []


class SuiteRun(Struct):
    """A report, with what it was made from. `tools` are the declarations of failing tools."""

    suite: Suite
    report: SuiteReport
    server: JsonObject = {}
    transport: str = ""
    tools: list[JsonObject] = []
    stderr: str = ""
    repeat: str = ""


class TestReport(Struct):
    """`judged` is the same run as findings, which is what the other report formats take."""

    __test__ = False

    runs: list[SuiteRun]
    status: RunStatus
    judged: Report
    several: bool = False

    def __repr__(self) -> str:
        # asyncio.run formats the result of its task, which for a large run takes a tenth of it.
        return f"TestReport({self.status!r})"

    @property
    def cases(self) -> list[CaseResult]:
        return [case for run in self.runs for case in run.report.cases]

    @property
    def other_findings(self) -> list[Finding]:
        return [each for each in self.judged.findings if not each.rule_id.startswith("suite/")]

    @property
    def failing_findings(self) -> list[Finding]:
        """Those that fail the run without failing a case."""
        decisive = [each for each in self.other_findings if each.rule_id.startswith(DECISIVE)]
        return [each for each in decisive if self.judged.fails(each)]

    @property
    def exit_status(self) -> int:
        return {"passed": 0, "failed": 1, "aborted": 130}[self.status]

    def as_json(self) -> Json:
        """What `--json` prints."""
        if not self.several:
            return self.runs[0].report
        return {
            "schemaVersion": 1,
            "status": self.status,
            "suites": [run.report for run in self.runs],
            "summary": summary_of(self.cases),
            "findings": self.other_findings,
            "notes": self.judged.notes,
        }


def summary_of(cases: list[CaseResult]) -> dict[str, int]:
    statuses: list[str] = [case.status for case in cases]
    summary = {"total": len(cases), **{name: statuses.count(name) for name in _ALWAYS_COUNTED}}
    summary["rejectionUnverified"] = [case.rejection_basis for case in cases].count("unverified")
    if skipped := statuses.count("skipped"):
        summary["skipped"] = skipped
    return summary
