"""`surface/`: how grave a change to the definitions is, since a baseline or within one run."""

from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec.structs import replace

from mcpeak.audit import rules
from mcpeak.formats.snapshot import Change
from mcpeak.formats.snapshot_findings import findings_of
from mcpeak.report.findings import Finding, Rule

_BY_KIND = {
    "wording": rules.REWORDED,
    "loosened": rules.LOOSENED,
    "breaking": rules.RESHAPED,
    "compatible": rules.RESHAPED,
    "removed": rules.REMOVED,
}


def _rule_for(change: Change) -> Rule:
    # A list of resources often follows the server's data.
    comes_and_goes = change.area == "resources" and change.kind == "removed"
    return rules.CHANGED if comes_and_goes else _BY_KIND.get(change.kind, rules.CHANGED)


def baseline_findings(changes: list[Change]) -> Iterator[Finding]:
    return findings_of(changes, _rule_for)


def rug_pulls(changes: list[Change], when: str, *, explicable: bool) -> Iterator[Finding]:
    """Changes are `explicable` where we have written to a server whose lists may change."""

    def rule_for(change: Change) -> Rule:
        rule = _rule_for(change)
        mild = explicable or rule is rules.REMOVED or _only_numbers_differ(change)
        return replace(rules.RUG_PULL, severity="low" if mild else rule.severity)

    for finding in findings_of(changes, rule_for):
        finding.message = f"{finding.message[:-1]} {when}."
        yield finding


def _only_numbers_differ(change: Change) -> bool:
    """As where a description or a default holds the time, or a count."""
    texts = [change.before, change.after]
    if change.kind == "compatible" and " default was " in change.detail:
        texts = change.detail.partition(" default was ")[2].split(", now ", 1)
    elif change.kind != "wording":
        return False
    return len({re.sub(r"\d+", "0", text) for text in texts}) == 1
