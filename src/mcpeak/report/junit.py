"""JUnit XML. Times are 0, so that the same run gives the same bytes."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Literal
from xml.etree import ElementTree

from msgspec import Struct

from mcpeak.report.findings import Finding, Report
from mcpeak.report.terminal import inert
from mcpeak.report.text import details_of

_ILLEGAL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_TOTALS = {"failures": "failure", "errors": "error", "skipped": "skipped"}


class JunitCase(Struct):
    """`outcome` is None for a case that passed."""

    name: str
    classname: str
    outcome: Literal["failure", "error", "skipped"] | None = None
    message: str = ""
    type: str = ""
    text: str = ""


class JunitSuite(Struct):
    name: str
    cases: list[JunitCase]
    output: str = ""


def junit_xml(name: str, suites: Iterable[JunitSuite]) -> bytes:
    suites = list(suites)
    everything = [case for suite in suites for case in suite.cases]
    root = ElementTree.Element("testsuites", _totals(name, everything))
    for suite in suites:
        element = ElementTree.SubElement(root, "testsuite", _totals(suite.name, suite.cases))
        for case in suite.cases:
            names = {"name": case.name, "classname": case.classname, "time": "0"}
            testcase = ElementTree.SubElement(element, "testcase", names)
            if case.outcome:
                details = {"message": case.message, "type": case.type}
                given = {key: value for key, value in details.items() if value}
                ElementTree.SubElement(testcase, case.outcome, given).text = case.text or None
        if suite.output:
            ElementTree.SubElement(element, "system-out").text = suite.output
    ElementTree.indent(root)
    body = inert(_ILLEGAL.sub("", ElementTree.tostring(root, encoding="unicode")))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{body}\n'.encode()


def _totals(name: str, cases: list[JunitCase]) -> dict[str, str]:
    counts = {key: sum(case.outcome == kind for case in cases) for key, kind in _TOTALS.items()}
    totals = {"name": name, "tests": len(cases), **counts, "time": 0}
    return {key: str(value) for key, value in totals.items()}


def render_junit(report: Report) -> bytes:
    cases = [case_of(finding, report) for finding in report.findings]
    for check in report.checks:
        if check.status in ("passed", "untested"):
            name = " ".join(filter(None, [check.server, check.rule_id, check.revision]))
            outcome: Literal["skipped"] | None = "skipped" if check.status == "untested" else None
            cases.append(JunitCase(name, check.rule_id.partition("/")[0], outcome, check.reason))
    for entry in report.skipped:
        name = " ".join(filter(None, [entry.server, entry.tool, entry.family]))
        cases.append(JunitCase(name, "untested", "skipped", entry.reason))
    if report.status == "incomplete":
        cases.append(JunitCase("complete run", report.command, "error", " ".join(report.notes)))
    title = f"mcpeak {report.command}"
    return junit_xml(title, [JunitSuite(report.server.name or title, cases)])


def case_of(finding: Finding, report: Report) -> JunitCase:
    name = " ".join(filter(None, [finding.server, finding.rule_id, finding.location]))
    text = "\n".join(details_of(finding))
    outcome: Literal["failure", "skipped"] = "failure" if report.fails(finding) else "skipped"
    family = finding.rule_id.partition("/")[0]
    return JunitCase(name, family, outcome, finding.message, finding.rule_id, text)
