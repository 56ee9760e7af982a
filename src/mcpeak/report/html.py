"""One HTML page that needs no other file, and runs no script."""

from __future__ import annotations

import html
from collections.abc import Iterable, Sequence

from mcpeak.report.findings import Finding, Report
from mcpeak.report.terminal import cell_text, inert
from mcpeak.report.text import finding_fields, place_of, tally, untested
from mcpeak.values import Json

_STYLE = """
:root { color-scheme: light dark; --line: #8884; --dim: light-dark(#57606a, #9aa4af);
  --bad: light-dark(#b3261e, #ff8a80); --warn: light-dark(#8a5a00, #f0c05a);
  --good: light-dark(#1a7f37, #6fdd8b); }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 64rem; margin: 2rem auto; padding: 0 1rem; }
h1 { margin-bottom: 0; } h2 { margin-top: 2rem; font-size: 1.15rem; }
.high, .medium, .failed { color: var(--bad); } .low, .incomplete { color: var(--warn); }
.passed { color: var(--good); } .info, .expected, dt, th, .dim { color: var(--dim); }
details { border-top: 1px solid var(--line); padding: .5rem 0; }
summary { cursor: pointer; overflow-wrap: anywhere; }
summary b { display: inline-block; min-width: 4.5rem; }
dl { display: grid; grid-template-columns: 5.5rem 1fr; gap: .25rem; margin: .5rem 0 .5rem 1rem; }
dd { margin: 0; white-space: pre-wrap; overflow-wrap: anywhere; }
dd, code { font: 13px/1.7 ui-monospace, monospace; }
table { border-collapse: collapse; width: 100%; }
th, td { border-top: 1px solid var(--line); padding: .3rem .8rem .3rem 0; text-align: left;
  vertical-align: top; }
"""
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def render_html(report: Report) -> str:
    server = report.server
    about = _text(" ".join([server.name, server.version, ", ".join(server.revisions)]))
    title = f"mcpeak {_text(report.command)}"
    body = [
        f'<h1>{title}: <span class="{report.status}">{report.status}</span></h1>',
        f'<p class="dim">{about}</p>',
        *(f"<p>{_text(note)}</p>" for note in [f"{tally(report)}.", *report.notes]),
    ]
    if report.findings:
        body += ["<h2>Findings</h2>", *(_finding(finding, report) for finding in report.findings)]
    for table in report.tables:
        body += [f"<h2>{_text(table.title)}</h2>", _table(table.columns, table.rows)]
    if gaps := untested(report, checks=True):
        rows = [[", ".join(subjects), reason] for reason, subjects in gaps.items()]
        body += ["<h2>Untested</h2>", _table(["What", "Why"], rows)]
    if report.checks:
        rows = [
            [
                " ".join(filter(None, [check.server, check.rule_id])),
                check.revision or "",
                check.status,
            ]
            for check in report.checks
        ]
        checks = _table(["Rule", "Revision", "Result"], rows)
        body.append(
            f"<h2>Checks</h2><details><summary>All {len(rows):,}</summary>{checks}</details>"
        )
    head = (
        '<meta charset="utf-8"><meta name="viewport" content="width=device-width">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        f"<title>{title}</title><style>{_STYLE}</style>"
    )
    main = "\n".join(body)
    page = f"<head>{head}</head><body><main>\n{main}\n</main></body>"
    return f'<!doctype html>\n<html lang="en">{page}</html>\n'


def _text(text: str) -> str:
    return html.escape(inert(text))


def _finding(finding: Finding, report: Report) -> str:
    grade = "expected" if finding.expected is not None else finding.severity
    fields = "".join(
        f"<dt>{label}</dt><dd>{_text(value)}</dd>"
        for label, value in finding_fields(finding)
        if value
    )
    summary = (
        f'<b class="{grade}">{grade}</b> <code>{_text(finding.rule_id)}</code> '
        f'<span class="dim">{_text(place_of(finding))}</span> {_text(finding.message)}'
    )
    opened = " open" if report.fails(finding) else ""
    return f"<details{opened}><summary>{summary}</summary><dl>{fields}</dl></details>"


def _table(columns: Sequence[str], rows: Iterable[Sequence[Json]]) -> str:
    def row(tag: str, cells: Sequence[Json]) -> str:
        return f"<tr>{''.join(f'<{tag}>{_text(cell_text(cell))}</{tag}>' for cell in cells)}</tr>"

    lines = "\n".join([row("th", columns), *(row("td", cells) for cells in rows)])
    return f"<table>{lines}</table>"
