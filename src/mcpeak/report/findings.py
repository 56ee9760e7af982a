"""What a run has to say about a server."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Literal, get_args

from msgspec import UNSET, Struct

from mcpeak.options.settings import Severity
from mcpeak.values import Json, JsonObject

SEVERITIES: tuple[Severity, ...] = get_args(Severity)
CheckStatus = Literal["passed", "failed", "untested", "notApplicable"]
RunStatus = Literal["passed", "failed", "incomplete"]


def at_least(severity: Severity, threshold: Severity) -> bool:
    return SEVERITIES.index(severity) <= SEVERITIES.index(threshold)


class Finding(Struct, kw_only=True, rename="camel", omit_defaults=True):
    """One fault. Its rule, tool and location identify it, however it is worded.

    `expected` is the reason under which an expected failure is known; such a finding fails no
    run. `stderr` is the tail of the server's, for a crash or a hang. `covers` names other rules
    that see the same fault: their findings for this tool, evidence or location are left out.
    """

    rule_id: str
    severity: Severity
    server: str | None = None
    tool: str | None = None
    location: str
    message: str
    evidence: str
    input: Json = UNSET
    fix: str
    repeat: str
    revisions: tuple[str, ...] = ()
    stderr: str = ""
    covers: tuple[str, ...] = ()
    expected: str | None = None

    @property
    def identity(self) -> tuple[str, str, str, str]:
        return self.server or "", self.rule_id, self.tool or "", self.location


def gravest_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda each: (SEVERITIES.index(each.severity), each.identity))


class Rule(Struct, frozen=True):
    """`text` says what the rule demands and why, and `source` links to where that is written.

    `facts` are more labelled lines for `explain`, such as a level or the revisions.
    """

    id: str
    severity: Severity
    text: str
    fix: str
    source: str = ""
    facts: tuple[tuple[str, str], ...] = ()

    @property
    def summary(self) -> str:
        return self.text.partition(". ")[0].rstrip(".") + "."

    def finding(self, message: str, *, tool: str | None = None, **fields: Any) -> Finding:
        """`fields` are those of a Finding. Its severity and fix default to the rule's."""
        defaults: dict[str, Any] = {
            "severity": self.severity,
            "location": "server" if tool is None else f"tools/{tool}",
            "evidence": "",
            "fix": self.fix,
            "repeat": "",
        }
        return Finding(rule_id=self.id, tool=tool, message=message, **defaults | fields)


class Check(Struct, kw_only=True, rename="camel", omit_defaults=True):
    rule_id: str
    server: str | None = None
    revision: str | None = None
    status: CheckStatus
    reason: str = ""


class Skipped(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A tool, or a family of rules, that was not exercised. `reason` names the flag that would."""

    server: str | None = None
    tool: str | None = None
    family: str | None = None
    reason: str


class Table(Struct):
    """Figures for people, which every renderer can show."""

    title: str
    columns: list[str]
    rows: list[list[Json]]


class ServerSummary(Struct):
    name: str = ""
    version: str = ""
    revisions: list[str] = []


class Report(Struct, kw_only=True, rename="camel"):
    """`counts` leaves out expected failures. `notes` close the text form."""

    schema_version: int = 1
    command: str
    status: RunStatus
    server: ServerSummary
    findings: list[Finding]
    checks: list[Check]
    skipped: list[Skipped]
    counts: dict[Severity, int]
    summary: JsonObject
    fail_on: Severity = "medium"
    tables: list[Table] = []
    notes: list[str] = []

    def __repr__(self) -> str:
        # asyncio.run formats its result on Python 3.11, which is slow for a large report.
        return f"Report({self.command!r}, {self.status!r}, {self.counts})"

    def fails(self, finding: Finding) -> bool:
        return finding.expected is None and at_least(finding.severity, self.fail_on)

    def settle(self, *, incomplete: bool = False) -> None:
        """Work out the counts and the status from the findings."""
        counted = [finding.severity for finding in self.findings if finding.expected is None]
        self.counts = {severity: counted.count(severity) for severity in SEVERITIES}
        failed = any(map(self.fails, self.findings))
        self.status = "failed" if failed else "incomplete" if incomplete else "passed"

    @property
    def exit_status(self) -> int:
        return ("passed", "failed", "incomplete").index(self.status)
