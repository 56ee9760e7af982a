"""A failure in words, for every format that shows one."""

from __future__ import annotations

from msgspec import UNSET

from mcpeak.suite.comparing import typed
from mcpeak.suite.results import CaseResult, Determinism, Diagnostic, Difference
from mcpeak.values import compact, shorten

Row = tuple[str, str]
_CAUSES = {"timestamp": " (a time?)", "randomId": " (a random id?)", "numericDrift": "", None: ""}
_DIFFERENCES_SHOWN = 20


def details(diagnostic: Diagnostic) -> list[Row]:
    """What differed, beyond what the message says."""
    lines = [f"{each.path}: {each.message}" for each in diagnostic.violations or ()]
    if more := (diagnostic.total_violations or 0) - len(lines):
        lines.append(f"… and {more:,} more")
    rows = [("differs", "\n".join(lines))]
    if type(diagnostic.expected) is not bool:
        values = {"expected": diagnostic.expected, "found": diagnostic.actual}
        rows += [(label, typed(value)) for label, value in values.items() if value is not UNSET]
    rows.append(("note", "\n".join(diagnostic.notes or ())))
    return [row for row in rows if row[1]]


def closing_rows(case: CaseResult) -> list[Row]:
    """What was sent and what came back, the fix, and the command that repeats it."""
    operation = case.spec["operation"]
    words = [value if type(value) is str else compact(value) for value in operation.values()]
    hints = dict.fromkeys(each.hint for each in case.diagnostics)
    return [
        ("sent", shorten(" ".join(words), 400)),
        ("returned", case.response),
        ("stderr", case.stderr),
        ("fix", "\n".join(hints)),
        ("repeat", case.repeat),
    ]


def by_case(determinism: Determinism | None) -> dict[str, list[Difference]]:
    groups: dict[str, list[Difference]] = {}
    for difference in determinism.differences if determinism else ():
        groups.setdefault(difference.case_id, []).append(difference)
    return groups


def difference_lines(differences: list[Difference]) -> list[str]:
    lines = [
        f"{each.where}: {compact(each.first_value)}, then {compact(each.second_value)}"
        + _CAUSES[each.hint]
        for each in differences[:_DIFFERENCES_SHOWN]
    ]
    more = len(differences) - len(lines)
    return lines + [f"… and {more:,} more"] * bool(more)
