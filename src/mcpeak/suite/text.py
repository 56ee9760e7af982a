"""A run of suites, for a person at a terminal."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable

from mcpeak.formats.suite.loading import Suite
from mcpeak.masking import Masker
from mcpeak.report.terminal import Style, counted, inert, one_line
from mcpeak.report.text import grouped, in_full
from mcpeak.suite.explaining import by_case, closing_rows, details, difference_lines
from mcpeak.suite.results import FAILED, CaseResult, SuiteRun, TestReport
from mcpeak.suite.rules import NONDETERMINISTIC
from mcpeak.values import JsonPath

_LISTED = 30
_SOURCE_WIDTH = 120
_WORDS = {"timedOut": "timed out", "notRun": "not run"}


def render_case(
    suite: Suite, case: CaseResult, style: Style | None = None, notes: Iterable[str] = ()
) -> str:
    """One failed case: what differed and where, what came back, the fix, and how to repeat it."""
    style, at = style or Style(), ("cases", suite.positions.get(case.id, 0))
    faults: list[tuple[JsonPath, bool]] = []
    if case.operation.diagnostic:
        key = "capture" if case.operation.status == "completed" else "operation"
        faults.append(((*at, key), False))
    for index, each in enumerate(case.assertions):
        if each.status == "failed":
            written = suite.cases[at[1]]["assertions"][index : index + 1]
            faults.append(((*at, "assertions", index), written == [each.spec]))
    lines = []
    for diagnostic, (path, may_quote) in zip(case.diagnostics, faults, strict=True):
        head = style("red", f"✗ {one_line(case.id)}") + "  "
        lines.append(head + style("bold", one_line(diagnostic.message, 1000)))
        lines += _source(suite, path, style, may_quote) if suite.path else []
        lines += style.fields(details(diagnostic))
    return "\n".join([*lines, *style.fields([("note", "\n".join(notes)), *closing_rows(case)])])


def _source(suite: Suite, path: JsonPath, style: Style, may_quote: bool) -> list[str]:
    """The line is quoted only where it holds one assertion, and that has no secret."""
    place = suite.document.place(path)
    lines = [f"  {style('dim', '-->')} {inert(str(place))}"]
    before, text = place.source[: place.column - 1], place.source[place.column - 1 :].rstrip()
    if may_quote and not before.strip(" -") and text != "{" and text.count("type") == 1:
        shown = inert(Masker().text(text)[:_SOURCE_WIDTH])
        number = str(place.line)
        lines.append(f"  {style('dim', f'{number} |')} {shown}")
        lines.append(f"  {style('dim', ' ' * len(number) + ' |')} {style('red', '^' * len(shown))}")
    return lines


def render_text(report: TestReport, style: Style, *, verbose: bool = False) -> str:
    blocks = [block for run in report.runs for block in _of_run(run, style, verbose)]
    failing = report.failing_findings
    blocks += [in_full(group, report.judged, style) for group in grouped(failing)]
    if findings := [each for each in report.other_findings if each not in failing]:
        lines = [f"  {f.severity:<6}  {f.rule_id}  {one_line(f.message, 140)}" for f in findings]
        title = style("bold", "Also seen") + " (mcpeak check has the details)"
        blocks.append([title, *dict.fromkeys(lines if verbose else lines[:_LISTED])])
    blocks.append([*map(inert, report.judged.notes), _verdict(report, style)])
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def _of_run(run: SuiteRun, style: Style, verbose: bool) -> list[list[str]]:
    report, limit = run.report, len(run.report.cases) if verbose else _LISTED
    heading = [
        style("bold", one_line(run.suite.name)),
        inert(run.suite.path or ""),
        one_line(report.revision),
    ]
    failed = [case for case in report.cases if case.status in FAILED and case.expected is None]
    listed = report.cases if len(report.cases) <= limit else []
    blocks = [["  ".join(filter(None, heading)), *(_in_brief(case, style) for case in listed)]]
    notes = _notes_by_case(run) if failed else {}
    blocks += [
        [render_case(run.suite, case, style, notes.get(case.id, ()))] for case in failed[:limit]
    ]
    if len(failed) > limit:
        blocks.append([f"… and {len(failed) - limit:,} more failures. Add -v to see all."])
    if failed and not any(case.stderr for case in failed):
        blocks.append(style.fields([("stderr", run.stderr)]))
    for name, differences in list(by_case(report.determinism).items())[:limit]:
        rows = [
            ("differs", "\n".join(difference_lines(differences))),
            ("fix", NONDETERMINISTIC.fix),
        ]
        head = f"{style('red', f'✗ {one_line(name)}')}  {style('bold', 'Two runs differ.')}"
        blocks.append([head, *style.fields([*rows, ("repeat", run.repeat)])])
    return [*blocks, [inert(line) for line in _remarks(run, bool(failed))]]


def _in_brief(case: CaseResult, style: Style) -> str:
    name = one_line(case.spec["name"])
    if case.status == "passed":
        return f"  {style('green', '✓')} {name}"
    if case.status in FAILED and case.expected is None:
        return f"  {style('red', '✗')} {name}"
    why = case.operation.diagnostic
    state = _WORDS.get(case.status, case.status) + (f": {why.message}" if why else "")
    state = state if case.expected is None else f"expected to fail: {case.expected}"
    return f"  {style('yellow', '·')} {name}  {style('dim', one_line(state))}"


def _notes_by_case(run: SuiteRun) -> dict[str, list[str]]:
    from mcpeak.suite.declarations import MEANINGS

    notes = defaultdict(list)
    for finding in run.report.spec.findings:
        notes[finding.case_id].append(f"{finding.path}: {MEANINGS[finding.code]}")
    for entry in run.report.spec.cases or ():
        if entry["status"] == "serverDefect":
            notes[entry["id"]].append("this was approved as a known defect of the server")
    return notes


def _remarks(run: SuiteRun, has_failures: bool) -> list[str]:
    report, spec, lines = run.report, run.report.spec, []
    if report.stop_reason:
        can_go_on = report.summary["notRun"] and report.stop_reason.is_avoidable
        lines.append(
            report.stop_reason.describe() + " Add --keep-going to run the rest." * bool(can_go_on)
        )
    if (found := report.determinism) and not found.differences:
        caveat = "" if found.conclusion == "deterministic" else ", without a --reset-cmd"
        lines.append(f"Two runs agree on {counted(found.compared, 'case')}{caveat}.")
    if spec.approval == "mismatched":
        lines.append(
            f"The suite changed after it was approved. Its fingerprint is {spec.fingerprint}."
        )
    elif spec.approval == "matched" and has_failures:
        lines.append(f"The suite is as it was approved (fingerprint {spec.fingerprint[:12]}).")
    return lines


def _verdict(report: TestReport, style: Style) -> str:
    counts = Counter(
        _WORDS.get(case.status, case.status) if case.expected is None else "expected to fail"
        for case in report.cases
    )
    order = ("passed", "failed", "timed out", "expected to fail", "cancelled", "not run", "skipped")
    facts = [f"{counts[word]:,} {word}" for word in order if counts[word]]
    if differing := sum(len(by_case(run.report.determinism)) for run in report.runs):
        facts.append(f"{differing:,} not repeatable")
    if report.failing_findings:
        facts.append(counted(len(report.failing_findings), "other finding"))
    colour = {"passed": "green", "failed": "red", "aborted": "yellow"}[report.status]
    return f"{style(colour, report.status.capitalize())}: {', '.join(facts)}."
