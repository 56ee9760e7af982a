"""Markdown, for a pull request or a CI summary. A server's text makes no link, image or markup."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from mcpeak.report.findings import Finding, Report
from mcpeak.report.terminal import cell_text, inert, one_line
from mcpeak.report.text import details_of, grouped, names, place_of, tally, untested
from mcpeak.values import Json


def render_markdown(report: Report) -> str:
    server = escape(f"{report.server.name} {report.server.version}")
    blocks = [f"# mcpeak {report.command}: {report.status}", server, escape(tally(report)) + "."]
    for table in report.tables:
        blocks += [f"## {escape(table.title)}", table_of(table.columns, table.rows)]
    if report.findings:
        blocks += ["## Findings", *(_group(group) for group in grouped(report.findings))]
    if gaps := untested(report, checks=False):
        rows = [[names(subjects, 20), reason] for reason, subjects in gaps.items()]
        blocks += ["## Untested", table_of(["What", "Why"], rows)]
    blocks += map(escape, report.notes)
    return "\n\n".join(filter(None, blocks)) + "\n"


def escape(text: str) -> str:
    """Entities, since GitHub links a URL or an @name even through backslashes."""
    special = r"[\\`*_\[\]<>|&#@~$!]|:(?=\S)|(?<=www)\.|^[-+]"
    return re.sub(special, lambda match: f"&#{ord(match[0])};", one_line(text, 2000))


def table_of(columns: Sequence[str], rows: Iterable[Sequence[Json]]) -> str:
    lines = [
        f"| {' | '.join(escape(cell_text(cell)) for cell in row)} |" for row in [columns, *rows]
    ]
    return "\n".join([lines[0], "|-" * len(columns) + "|", *lines[1:]])


def _group(group: list[Finding]) -> str:
    first = group[0]
    grade = "expected" if first.expected is not None else first.severity
    also = names([finding.location for finding in group[1:]], 20)
    details = inert("\n".join(details_of(first, ("also in", also))))
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", details))])
    heading = f"### {grade}: {escape(first.rule_id)} at {escape(place_of(first))}"
    return f"{heading}\n\n{escape(first.message)}\n\n{fence}text\n{details}\n{fence}"
