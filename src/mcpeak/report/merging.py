"""One report for a fleet of servers. How the fleet was split up leaves no trace in it."""

from __future__ import annotations

from collections.abc import Iterable

from msgspec import UNSET
from msgspec.structs import replace

from mcpeak.errors import UsageError
from mcpeak.masking import Masker
from mcpeak.report.findings import SEVERITIES, Report, Rule, ServerSummary, Table, gravest_first
from mcpeak.report.terminal import counted
from mcpeak.report.trimming import BodyBudget
from mcpeak.values import JsonObject

UNREACHABLE = Rule(
    "fleet/unreachable",
    "high",
    "Every server of a fleet can be started or reached. One that cannot does not stop the rest.",
    "Correct the server's entry in the configuration, or the fault that its stderr shows.",
)
RULES = (UNREACHABLE,)


def as_member(report: Report, name: str) -> Report:
    """One server's report as that of a fleet of one."""
    details = {
        "status": report.status,
        "name": report.server.name,
        "version": report.server.version,
        "counts": report.counts,
        **report.summary,
    }
    return replace(
        report,
        findings=[replace(finding, server=name) for finding in report.findings],
        checks=[replace(check, server=name) for check in report.checks],
        skipped=[replace(entry, server=name) for entry in report.skipped],
        summary={"servers": {name: details}},
        tables=[],
        notes=[f"{name}: {note}" for note in report.notes],
    )


def merge_reports(command: str, reports: Iterable[Report]) -> Report:
    parts = [
        report if "servers" in report.summary else as_member(report, report.server.name or "server")
        for report in reports
    ]
    servers: JsonObject = {}
    for part in parts:
        if repeated := sorted(servers.keys() & part.summary["servers"].keys()):
            raise UsageError(f'The server "{repeated[0]}" is in more than one of the reports.')
        servers |= part.summary["servers"]
    servers = dict(sorted(servers.items()))
    findings = gravest_first(finding for part in parts for finding in part.findings)
    budget = BodyBudget()
    for finding in findings:
        budget.next_case()
        finding.evidence = budget.text(finding.evidence)
        if finding.input is not UNSET:
            finding.input = budget.value(finding.input, Masker())
    statuses = {details["status"] for details in servers.values()}
    revisions = sorted({revision for part in parts for revision in part.server.revisions})
    calls = sum(details.get("calls", 0) for details in servers.values())
    merged = Report(
        command=command,
        status="passed",
        server=ServerSummary(counted(len(servers), "server"), "", revisions),
        findings=findings,
        checks=sorted((c for part in parts for c in part.checks), key=lambda c: c.server or ""),
        skipped=sorted((s for part in parts for s in part.skipped), key=lambda s: s.server or ""),
        counts={},
        summary={"calls": calls, "servers": servers},
        fail_on=max((part.fail_on for part in parts), key=SEVERITIES.index, default="medium"),
        tables=[_overview(servers)],
        notes=sorted(note for part in parts for note in part.notes),
    )
    merged.settle()
    # Each server was judged by its own threshold.
    merged.status = next((s for s in ("failed", "incomplete") if s in statuses), "passed")
    return merged


def _overview(servers: JsonObject) -> Table:
    rows = [
        [name, details["status"], *(details["counts"][severity] for severity in SEVERITIES)]
        for name, details in servers.items()
    ]
    return Table("Servers", ["server", "result", *SEVERITIES], rows)
