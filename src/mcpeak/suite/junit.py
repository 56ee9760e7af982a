"""A run of suites as JUnit XML."""

from __future__ import annotations

from mcpeak.report.junit import JunitCase, JunitSuite, case_of, junit_xml
from mcpeak.suite.explaining import by_case, closing_rows, details, difference_lines
from mcpeak.suite.results import FAILED, CaseResult, Difference, SuiteRun, TestReport


def render_junit(report: TestReport) -> bytes:
    by_revision = len({run.report.revision for run in report.runs} - {""}) > 1
    suites = [_suite(run, f" ({run.report.revision})" * by_revision) for run in report.runs]
    suites[-1].cases += [case_of(finding, report.judged) for finding in report.failing_findings]
    return junit_xml("mcpeak test" if report.several else suites[0].name, suites)


def _suite(run: SuiteRun, suffix: str) -> JunitSuite:
    differing, stop = by_case(run.report.determinism), run.report.stop_reason
    cases = [_case(c, run.suite.id + suffix, differing.get(c.id, [])) for c in run.report.cases]
    return JunitSuite(run.suite.name + suffix, cases, stop.describe() if stop else "")


def _case(case: CaseResult, classname: str, differences: list[Difference]) -> JunitCase:
    entry = JunitCase(case.spec["name"], classname)
    diagnostics = case.diagnostics if case.status != "passed" else []
    if diagnostics:
        entry.message = diagnostics[0].message
    if case.expected is not None:
        entry.outcome, entry.message = "skipped", f"Expected to fail: {case.expected}"
    elif case.status in FAILED:
        entry.outcome = "failure" if case.operation.status == "completed" else "error"
        rows = [row for each in diagnostics for row in [(each.code, each.message), *details(each)]]
        entry.type = diagnostics[0].code
        entry.text = "\n".join(
            f"{label}: {text}" for label, text in rows + closing_rows(case) if text
        )
    elif case.status != "passed":
        entry.outcome = "skipped"
    elif differences:
        entry.outcome, entry.message, entry.type = "failure", "Two runs differ.", "NONDETERMINISTIC"
        entry.text = "\n".join(difference_lines(differences))
    return entry
