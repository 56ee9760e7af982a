"""Holding what failed cases quote within a report's limits. Codes and messages are never cut."""

from __future__ import annotations

from msgspec import UNSET
from msgspec.structs import replace

from mcpeak.report.trimming import BodyBudget, cut_mark
from mcpeak.suite.results import CaseResult, Diagnostic
from mcpeak.values import encode


def cut_bodies(failed: list[CaseResult], budget: BodyBudget) -> None:
    """In the suite's order, so that the order of the replies leaves no trace."""
    for case in failed:
        budget.next_case()
        for index, each in enumerate(case.assertions):
            if each.diagnostic and (cut := _cut(each.diagnostic, budget)):
                case.assertions[index] = replace(each, diagnostic=cut)
        if case.operation.diagnostic and (cut := _cut(case.operation.diagnostic, budget)):
            case.operation = replace(case.operation, diagnostic=cut)
        case.response = budget.text(case.response)
        case.stderr = budget.text(case.stderr)


def _cut(diagnostic: Diagnostic, budget: BodyBudget) -> Diagnostic | None:
    """None where it may stay whole."""
    quoted = [diagnostic.expected, diagnostic.actual, diagnostic.notes, diagnostic.violations]
    size = sum(len(encode(part)) for part in quoted if part and part not in (UNSET, True))
    if budget.takes(size):
        return None
    return Diagnostic(diagnostic.code, diagnostic.message, diagnostic.hint, notes=[cut_mark(size)])
