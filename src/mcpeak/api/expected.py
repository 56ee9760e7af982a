"""Expected failures for every command that judges."""

from __future__ import annotations

import os
from collections.abc import Collection
from datetime import date
from typing import TYPE_CHECKING

from mcpeak.errors import did_you_mean
from mcpeak.options.settings import DEFAULT_FILES, Settings

if TYPE_CHECKING:
    from mcpeak.formats.expected import Entry, ExpectedFailures
    from mcpeak.report.findings import Finding, Report

DEFAULT_FILE = DEFAULT_FILES["expected_failures"]


def load_expected(settings: Settings) -> ExpectedFailures | None:
    path = settings.expected_failures or DEFAULT_FILE
    exists = os.path.exists(path)
    if not (exists or settings.expected_failures or settings.update_expected_failures):
        return None
    from mcpeak.formats.expected import ExpectedFailures

    return ExpectedFailures(path, exists=exists or not settings.update_expected_failures)


def hold_against_expected(
    report: Report, settings: Settings, names: list[str], examined: Collection[str]
) -> None:
    """Marks the known findings, and adds one for each stale or expired entry."""
    if (file := load_expected(settings)) is None:
        return
    from mcpeak.report.expected import Expectations

    expectations = Expectations(report, names, examined)
    official = _official_entries(file.scenarios)
    if settings.update_expected_failures:
        added, removed = expectations.update(file, official)
        report.notes.append(f"{file.path}: {added} added, {removed} removed.")
        file = load_expected(settings) or file
    expectations.apply(file, official, date.today())
    failing = {finding.rule_id for finding in report.findings if report.fails(finding)}
    ran = {check.rule_id for check in report.checks}
    for entry in file.entries if failing else ():
        if entry.rule not in ran and (hint := did_you_mean(entry.rule, failing)):
            from mcpeak.api.rules import all_rules

            if entry.rule not in all_rules():
                line = file.line_of(entry)
                report.notes.append(f'{file.path}:{line}: there is no rule "{entry.rule}". {hint}')


def _official_entries(scenarios: list[str]) -> list[Entry]:
    if not scenarios:
        return []
    from mcpeak.conform.official import rules_for
    from mcpeak.formats.expected import Entry

    return [
        Entry(rule=rule, reason=f"Listed as {scenario} for the official suite.")
        for scenario in scenarios
        for rule in rules_for(scenario)
    ]


def accept_finding(
    finding: Finding, reason: str, settings: Settings, *, server: str | None = None
) -> str:
    """Make one finding an expected failure. Returns the file's path."""
    from mcpeak.formats.expected import ExpectedFailures
    from mcpeak.report.expected import entry_for

    path = settings.expected_failures or DEFAULT_FILE
    file = ExpectedFailures(path, exists=os.path.exists(path))
    entries = [
        entry_for(finding, finding.server or server, revision, reason)
        for revision in finding.revisions or (None,)
    ]
    file.rewrite(drop=[], add=[entry for entry in entries if entry not in file.entries])
    return path
