"""The layers of `check`, from the foot of the test pyramid up, and how each has fared."""

from __future__ import annotations

from collections import Counter

from mcpeak.report.findings import SEVERITIES, Report, Table
from mcpeak.report.terminal import counted, one_line

LAYERS = ("suites", "fuzz", "conform", "lint", "audit", "eval")

_FAMILIES = {
    "suites": "suite record fault",
    "fuzz": "fuzz",
    "conform": "conform compat deprecated",
    "lint": "lint desc",
    "audit": "schema flow launch protocol secret result surface behavior network",
    "eval": "eval",
}
_LAYER_OF = {family: layer for layer, names in _FAMILIES.items() for family in names.split()}


def layer_of(rule_id: str) -> str:
    """Conformance always runs, so it also answers for what belongs to no layer."""
    return _LAYER_OF.get(rule_id.partition("/")[0], "conform")


def summarise_layers(report: Report, gaps: dict[str, str]) -> None:
    """Add each layer's result and the next thing to do. `gaps` says why one judged nothing."""
    layers = {layer: _outcome(report, layer, gaps.get(layer)) for layer in LAYERS}
    report.summary["layers"] = layers
    rows = [[layer, *outcome.values()] for layer, outcome in layers.items()]
    report.tables.append(Table("Layers", ["layer", "result", "detail"], rows))
    report.notes.append(f"Next: {_next_step(report, gaps)}")


def _outcome(report: Report, layer: str, gap: str | None) -> dict[str, str]:
    findings = [finding for finding in report.findings if layer_of(finding.rule_id) == layer]
    grades = Counter("expected" if each.expected else each.severity for each in findings)
    checks = Counter(check.status for check in report.checks if layer_of(check.rule_id) == layer)
    if not checks["passed"]:
        gap = gap or next((entry.reason for entry in report.skipped if entry.family == layer), None)
    if gap and not findings:
        return {"result": "untested", "detail": gap}
    facts = [f"{grades[grade]} {grade}" for grade in (*SEVERITIES, "expected") if grades[grade]]
    summary = report.summary
    if layer == "suites":
        facts.append(counted(summary.get("cases", 0), "case"))
    elif layer == "fuzz":
        sandboxed = counted(len(summary.get("sandboxedTools", ())), "tool")
        facts.append(counted(summary.get("calls", 0), "call"))
        facts += [f"{sandboxed} in the sandbox"] * ("sandboxedTools" in summary)
    elif layer == "eval" and "accuracy" in summary:
        facts.append(f"accuracy {summary['accuracy']:.1%}")
    else:
        facts.append(f"{counted(checks['passed'], 'check')} passed")
        facts += [f"{checks['untested']} untested"] * bool(checks["untested"])
    failed = any(map(report.fails, findings))
    return {"result": "failed" if failed else "passed", "detail": ", ".join(facts)}


def _next_step(report: Report, gaps: dict[str, str]) -> str:
    if first := next(filter(report.fails, report.findings), None):
        place = "" if first.location == "server" else f" at {one_line(first.location, 60)}"
        return f"fix {first.rule_id}{place}, the first finding above."
    if tools := {entry.tool for entry in report.skipped if entry.tool}:
        return f"let it test the {counted(len(tools), 'tool')} listed as untested."
    if report.status == "incomplete":
        return "see why a layer was cut short, above."
    if "suites" in gaps:
        return "keep it this way with a suite (mcpeak generate), run in CI (mcpeak init)."
    return "add selection cases for mcpeak eval." if "eval" in gaps else "nothing."
