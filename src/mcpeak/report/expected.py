"""Holding a report against the expected failures: known findings pass, and the list stays true."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import date

from mcpeak.formats.expected import Entry, ExpectedFailures
from mcpeak.report.findings import Finding, Report, Rule

STALE = Rule(
    "expected/stale",
    "medium",
    "An expected failure whose check ran and passed would hide the fault if it came back.",
    "Remove the entry, or run again with --update-expected-failures.",
)
EXPIRED = Rule(
    "expected/expired",
    "medium",
    "An expected failure stops excusing its finding after its expiry date.",
    "Fix the fault and remove the entry, or give it a later date.",
)
RULES = (STALE, EXPIRED)

UNREVIEWED = "Known when this file was written; not reviewed yet."
# These judge a tool by its definition, and so also one that was never called.
_READING_FAMILIES = ("desc/", "lint/", "schema/", "flow/", "surface/")


class Expectations:
    """`names` are those that the server goes by, the one to write first.

    `examined` holds the locations of the tools and suite cases that the run looked at.
    """

    def __init__(self, report: Report, names: list[str], examined: Collection[str]) -> None:
        self._report = report
        self._names = names
        self._examined = examined
        self._uncalled = {entry.tool for entry in report.skipped}
        self._findings: dict[str, list[Finding]] = defaultdict(list)
        for finding in report.findings:
            self._findings[finding.rule_id].append(finding)
        self._covered = {rule for finding in report.findings for rule in finding.covers}
        self._judged: dict[str, set[str | None]] = defaultdict(set)
        for check in report.checks:
            if check.status in ("passed", "failed"):
                self._judged[check.rule_id].add(check.revision)

    def apply(self, file: ExpectedFailures, also: list[Entry], today: date) -> None:
        """`also` are entries that excuse findings, but are too loose to be called stale."""
        ours = [entry for entry in file.entries if entry.server in (None, *self._names)]
        expired = [entry for entry in ours if entry.expires and entry.expires < today]
        for finding, reasons in self._excuses([*(e for e in ours if e not in expired), *also]):
            if None in reasons or (reasons and set(finding.revisions) <= reasons.keys()):
                finding.expected = next(iter(reasons.values()))
        for entry in ours:
            if self._is_stale(entry):
                message = f"{_describe(entry)} is expected to fail, but passed."
                self._complain(STALE, message, entry, file)
            elif entry in expired and self._matching(entry):
                message = f"The entry for {_describe(entry)} expired on {entry.expires}."
                self._complain(EXPIRED, message, entry, file)

    def update(self, file: ExpectedFailures, also: list[Entry]) -> tuple[int, int]:
        """Add what fails and drop what is stale. Returns how many of each."""
        ours = [entry for entry in file.entries if entry.server in (None, *self._names)]
        new = [
            entry_for(finding, next(iter(self._names), None), revision, UNREVIEWED)
            for finding, reasons in self._excuses([*ours, *also])
            if self._report.fails(finding) and None not in reasons
            for revision in finding.revisions or (None,)
            if revision not in reasons
        ]
        stale = [entry for entry in ours if self._is_stale(entry)]
        file.rewrite(drop=stale, add=new)
        return len(new), len(stale)

    def _excuses(self, entries: list[Entry]) -> Iterator[tuple[Finding, dict[str | None, str]]]:
        """Each finding, with the reason given for each of its revisions, or for None: all."""
        reasons: dict[int, dict[str | None, str]] = defaultdict(dict)
        for entry in entries:
            for finding in self._matching(entry):
                reasons[id(finding)].setdefault(entry.revision, entry.reason)
        return ((finding, reasons[id(finding)]) for finding in self._report.findings)

    def _matching(self, entry: Entry) -> list[Finding]:
        return [
            finding
            for finding in self._findings[entry.rule]
            if entry.tool in (None, finding.tool)
            and entry.location in (None, finding.location)
            and (entry.revision in (None, *finding.revisions) or not finding.revisions)
        ]

    def _is_stale(self, entry: Entry) -> bool:
        revisions = self._judged[entry.rule]
        if not revisions or (entry.revision and not {entry.revision, None} & revisions):
            return False
        if entry.rule.startswith("suite/") and entry.location not in self._examined:
            return False
        called = entry.rule.startswith(_READING_FAMILIES) or entry.tool not in self._uncalled
        if entry.tool and not (called and f"tools/{entry.tool}" in self._examined):
            return False
        return not self._matching(entry) and entry.rule not in self._covered

    def _complain(self, rule: Rule, message: str, entry: Entry, file: ExpectedFailures) -> None:
        location = f"{file.path}:{file.line_of(entry)}"
        finding = rule.finding(message, location=location, evidence=entry.reason)
        self._report.findings.append(finding)


def entry_for(finding: Finding, server: str | None, revision: str | None, reason: str) -> Entry:
    implied = finding.location in ("server", f"tools/{finding.tool}")
    return Entry(
        server=server,
        rule=finding.rule_id,
        tool=finding.tool,
        location=None if implied else finding.location,
        revision=revision,
        reason=reason,
    )


def _describe(entry: Entry) -> str:
    place = entry.location or entry.tool
    return (
        entry.rule + f" on {place}" * bool(place) + f" in {entry.revision}" * bool(entry.revision)
    )
