"""The repair bundle: a suite's failures, with what a model needs to explain them."""

from __future__ import annotations

from msgspec import to_builtins

from mcpeak.suite.results import FAILED, CaseResult, Diagnostic, SuiteRun
from mcpeak.values import JsonObject
from mcpeak.version import __version__


def bundle_of(run: SuiteRun) -> JsonObject | None:
    """None where no case failed."""
    spec = run.report.spec
    approved = {entry["id"]: entry["status"] for entry in spec.cases or ()}
    failures = [_failure(c, approved.get(c.id)) for c in run.report.cases if c.status in FAILED]
    if not failures:
        return None
    about = {
        "suiteId": run.suite.id,
        "suiteName": run.suite.name,
        "approval": spec.approval,
        "fingerprint": spec.fingerprint,
        "approvedFingerprint": spec.approved_fingerprint,
        "runHistory": "present" if spec.cases else "absent",
    }
    return _present(
        {
            "bundleVersion": 3,
            "generatedBy": f"mcpeak {__version__}",
            "spec": _present(about),
            "target": {"transport": "stdio" if run.transport == "stdio" else "http"},
            "tools": run.tools,
            "failures": failures,
            "process": _process(run),
        }
    )


def _present(fields: JsonObject) -> JsonObject:
    return {key: value for key, value in fields.items() if value is not None}


def _process(run: SuiteRun) -> JsonObject | None:
    stop = run.report.stop_reason
    ending = _present({"exitCode": stop.exit_code, "signal": stop.signal}) if stop else {}
    stderr = run.stderr or next((case.stderr for case in run.report.cases if case.stderr), "")
    return {"scope": "suite", "stderr": stderr, **ending} if stderr or ending else None


def _failure(case: CaseResult, approved_as: str | None) -> JsonObject:
    return _present(
        {
            "caseId": case.id,
            "caseName": case.spec["name"],
            "status": case.status,
            "tool": case.tool,
            "input": case.spec["operation"].get("input"),
            "approvedAs": approved_as,
            "assertions": [{"type": a.spec["type"], "status": a.status} for a in case.assertions],
            "diagnostics": [_diagnostic(each, case.response) for each in case.diagnostics],
        }
    )


def _diagnostic(diagnostic: Diagnostic, response: str) -> JsonObject:
    notes = [f"{each.path}: {each.message}" for each in diagnostic.violations or ()]
    notes += [*(diagnostic.notes or ()), *[f"returned: {response}"] * bool(response)]
    fields = to_builtins(diagnostic)
    kept = {key: fields[key] for key in ("code", "message", "expected", "actual") if key in fields}
    return kept | ({"notes": notes} if notes else {})
