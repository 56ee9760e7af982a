"""A report for a person at a terminal."""

from __future__ import annotations

from collections import Counter, defaultdict

from msgspec import UNSET

from mcpeak.errors import McpeakError, WireError
from mcpeak.masking import Masker
from mcpeak.report.findings import Finding, Report
from mcpeak.report.terminal import Style, counted, inert, one_line
from mcpeak.values import compact, shorten

_COLOURS = {"high": "red", "medium": "red", "low": "yellow", "info": "blue"}
_NAMES_SHOWN = 6


def render_text(report: Report, style: Style, *, verbose: bool = False) -> str:
    """Findings that fail the run come in full, and with `verbose` all do."""
    blocks = [_heading(report, style)]
    groups = [[finding] for finding in report.findings] if verbose else grouped(report.findings)
    full = [group for group in groups if verbose or report.fails(group[0])]
    brief = [group for group in groups if not (verbose or report.fails(group[0]))]
    blocks += [in_full(group, report, style) for group in full]
    blocks.append([_in_brief(group, style) for group in brief if group[0].expected is None])
    for table in report.tables:
        blocks.append([style("bold", inert(table.title)), *style.table(table.columns, table.rows)])
    blocks.append(_untested(report, style, verbose))
    hidden = bool(brief) or (not verbose and any(c.status == "untested" for c in report.checks))
    blocks.append([*map(inert, report.notes), _verdict(report, style, hidden=hidden)])
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def render_error(error: McpeakError, style: Style) -> str:
    mask = Masker().text
    stderr = error.stderr if isinstance(error, WireError) else ""
    details = style.fields([("stderr", mask(stderr)), ("fix", mask(error.hint))])
    return "\n".join([f"{style('red', 'error:')} {inert(mask(error.message))}", *details])


def grouped(findings: list[Finding]) -> list[list[Finding]]:
    """A rule's repeats, together."""
    groups: dict[tuple[object, ...], list[Finding]] = defaultdict(list)
    for finding in findings:
        # Each failing case of a suite is a fault of its own kind.
        kind = finding.location if finding.rule_id.startswith("suite/") else finding.rule_id
        groups[finding.server, kind, finding.severity, finding.expected].append(finding)
    return list(groups.values())


def _heading(report: Report, style: Style) -> list[str]:
    server = report.server
    name = one_line(f"{server.name} {server.version}")
    details = "  ".join(filter(None, [name, one_line(", ".join(server.revisions))]))
    return [f"{style('bold', f'mcpeak {report.command}')}  {details}".rstrip()]


def place_of(finding: Finding) -> str:
    return f"{finding.server}: " * bool(finding.server) + finding.location


def names(items: list[str], limit: int = _NAMES_SHOWN) -> str:
    more = f" and {len(items) - limit:,} more" * (len(items) > limit)
    return ", ".join(one_line(item, 80) for item in items[:limit]) + more


def finding_fields(finding: Finding) -> list[tuple[str, str]]:
    """A finding's details as label and text, for any renderer. Empty ones do not apply."""
    return [
        ("input", "" if finding.input is UNSET else shorten(compact(finding.input), 400)),
        ("found", shorten(finding.evidence, 1200)),
        ("stderr", finding.stderr),
        ("revision", ", ".join(finding.revisions)),
        ("expected", finding.expected or ""),
        ("fix", finding.fix),
        ("repeat", finding.repeat),
    ]


def details_of(finding: Finding, *more: tuple[str, str]) -> list[str]:
    """The same as lines of plain text."""
    return [f"{label}: {value}" for label, value in [*finding_fields(finding), *more] if value]


def in_full(group: list[Finding], report: Report, style: Style) -> list[str]:
    first = group[0]
    mark = style(
        _COLOURS[first.severity], f"{'✗' if report.fails(first) else '·'} {first.severity}"
    )
    also = names([finding.location for finding in group[1:]])
    return [
        f"{mark}  {style('bold', first.rule_id)}  {one_line(place_of(first))}",
        *(f"  {line}" for line in inert(shorten(first.message, 1200)).split("\n")),
        *style.fields([*finding_fields(first), ("also in", also)]),
    ]


def _in_brief(group: list[Finding], style: Style) -> str:
    first = group[0]
    mark = style(_COLOURS[first.severity], f"· {first.severity:<4}")
    place = "" if place_of(first) == "server" else f"{one_line(place_of(first), 60)}: "
    more = style("dim", f" (and {len(group) - 1:,} more)" * (len(group) > 1))
    return f"{mark}  {first.rule_id}  {place}{one_line(first.message, 140)}{more}"


def untested(report: Report, *, checks: bool) -> dict[str, list[str]]:
    """Tools and families, and rules too with `checks`, by the reason why they were not tested."""
    by_reason: dict[str, dict[str, None]] = defaultdict(dict)
    for entry in report.skipped:
        name = entry.tool or entry.family or ""
        by_reason[entry.reason][f"{entry.server}: " * bool(entry.server) + name] = None
    for check in report.checks if checks else ():
        if check.status == "untested":
            by_reason[check.reason][check.rule_id] = None
    return {reason: list(subjects) for reason, subjects in by_reason.items()}


def _untested(report: Report, style: Style, verbose: bool) -> list[str]:
    lines = [
        f"  {names(subjects, len(subjects) if verbose else _NAMES_SHOWN)}: {one_line(reason, 400)}"
        for reason, subjects in untested(report, checks=verbose).items()
    ]
    return [style("bold", "Untested"), *lines] if lines else []


def tally(report: Report) -> str:
    found = [f"{count} {severity}" for severity, count in report.counts.items() if count]
    if expected := sum(finding.expected is not None for finding in report.findings):
        found.append(f"{expected} expected")
    statuses = Counter(check.status for check in report.checks)
    facts = [", ".join(found) or "no findings"]
    if statuses["passed"] or statuses["untested"]:
        gaps = f", {statuses['untested']} untested" * bool(statuses["untested"])
        facts.append(f"{counted(statuses['passed'], 'check')} passed{gaps}")
    if report.summary.get("calls"):
        facts.append(counted(report.summary["calls"], "tool call"))
    return "; ".join(facts)


def _verdict(report: Report, style: Style, *, hidden: bool) -> str:
    colour = {"passed": "green", "failed": "red", "incomplete": "yellow"}[report.status]
    more = style("dim", " Add -v for all details.") if hidden else ""
    return f"{style(colour, report.status.capitalize())}: {tally(report)}.{more}"
