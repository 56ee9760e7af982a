"""A suite's failures as findings."""

from __future__ import annotations

from msgspec import UNSET

from mcpeak.report.findings import Finding
from mcpeak.report.ledger import Ledger
from mcpeak.suite.explaining import by_case, details, difference_lines
from mcpeak.suite.results import FAILED, SuiteRun
from mcpeak.suite.rules import CASE_FAILED, NONDETERMINISTIC


def location_of(run: SuiteRun, case_id: str) -> str:
    return f"suites/{run.suite.id}/{case_id}"


def findings_of(run: SuiteRun) -> list[Finding]:
    report, findings = run.report, []
    revisions = (report.revision,) if report.revision else ()
    for case in report.cases if report.status != "passed" else ():
        if case.status in FAILED:
            diagnostics = case.diagnostics
            rows = [row for each in diagnostics for row in details(each)]
            rows += [("returned", case.response)] * bool(case.response)
            findings.append(
                CASE_FAILED.finding(
                    f"{case.spec['name']}: {' '.join(each.message for each in diagnostics)}",
                    tool=case.tool,
                    location=location_of(run, case.id),
                    evidence="\n".join(f"{label}: {text}" for label, text in rows),
                    input=case.spec["operation"].get("input", UNSET),
                    fix=diagnostics[0].hint,
                    repeat=case.repeat,
                    revisions=revisions,
                    stderr=case.stderr,
                )
            )
    for name, differences in by_case(report.determinism).items():
        findings.append(
            NONDETERMINISTIC.finding(
                f"{differences[0].case_name}: two runs differ.",
                tool=differences[0].tool_name,
                location=location_of(run, name),
                evidence="\n".join(difference_lines(differences)),
                repeat=run.repeat,
                revisions=revisions,
            )
        )
    return findings


def record(run: SuiteRun, ledger: Ledger) -> None:
    report, summary = run.report, run.report.summary
    for finding in findings_of(run):
        ledger.add(finding)
    ledger.count("cases", summary["passed"] + summary["failed"] + summary["timedOut"])
    if unrun := summary["notRun"] + summary["cancelled"]:
        reason = f"{unrun} of its cases did not run" + "; add --keep-going" * bool(
            report.stop_reason and report.stop_reason.is_avoidable
        )
        ledger.skip(reason, family=f"suites/{run.suite.id}")
    if summary["passed"]:
        passed = [case.spec for case in report.cases if case.status == "passed"]
        prefix = location_of(run, "")
        ledger.examined.update([prefix + spec["id"] for spec in passed])
        tools = {spec["operation"].get("tool") for spec in passed}
        ledger.examined.update(f"tools/{tool}" for tool in tools if tool)
        ledger.check(CASE_FAILED.id, "passed", revision=report.revision)
        if report.determinism:
            ledger.check(NONDETERMINISTIC.id, "passed", revision=report.revision)
