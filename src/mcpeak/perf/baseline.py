"""Making a baseline, and holding a run against one."""

from __future__ import annotations

from mcpeak.formats.perf import Baseline, BaselineCase
from mcpeak.options.perf import PerfOptions
from mcpeak.perf.rules import MORE_REQUESTS, SLOWER, UNMEASURABLE
from mcpeak.perf.samples import Measured
from mcpeak.report.findings import Rule
from mcpeak.report.ledger import Ledger
from mcpeak.version import __version__


def _row(case: Measured) -> BaselineCase:
    return BaselineCase(
        id=case.id,
        tool=case.tool,
        n=len(case.samples),
        inside_p50=case.median("inside"),
        external_p50=case.median("external"),
        total_p50=case.median("total") or 0,
        requests_p50=case.median("requests"),
    )


def baseline_of(cases: list[Measured], options: PerfOptions) -> Baseline:
    return Baseline(
        schema_version=1,
        generator=f"mcpeak {__version__}",
        settings={"repeat": options.repeat, "intervalMs": options.interval_ms},
        cases=[_row(case) for case in cases if case.samples],
    )


def compare(
    cases: list[Measured], baseline: Baseline, options: PerfOptions, ledger: Ledger
) -> None:
    known = {row.id: row for row in baseline.cases}
    for case in cases:
        if case.id in known:
            _compare_case(case, known[case.id], options, ledger)
        elif case.samples:
            reason = "the baseline lacks it; add --update-baseline"
            ledger.skip(reason, family=case.location)


def _compare_case(case: Measured, was: BaselineCase, options: PerfOptions, ledger: Ledger) -> None:
    def add(rule: Rule, message: str, evidence: str = "") -> None:
        ledger.add(rule.finding(message, tool=case.tool, location=case.location, evidence=evidence))

    if not case.samples:
        add(UNMEASURABLE, "The case is in the baseline, but could not be timed.", case.problem)
        return
    ledger.check(UNMEASURABLE.id, "passed")
    ledger.check(SLOWER.id, "passed")
    now = _row(case)
    what, before, after = "in all", was.total_p50, now.total_p50
    if None not in (now.external_p50, was.external_p50) and was.inside_p50 is not None:
        what, before, after = "inside the server", was.inside_p50, now.inside_p50 or 0
    limit = before * (1 + options.threshold_pct / 100) + options.threshold_ms
    if after > limit:
        add(
            SLOWER,
            f"The median time {what} rose from {before:.1f} ms to {after:.1f} ms.",
            f"The limit is {limit:.1f} ms: the baseline, {options.threshold_pct:g}% more, "
            f"and {options.threshold_ms:g} ms.",
        )
    if now.requests_p50 is None or was.requests_p50 is None:
        ledger.check(MORE_REQUESTS.id, "untested", reason="outbound calls were not counted")
    elif now.requests_p50 > was.requests_p50:
        counts = f"from {was.requests_p50:g} to {now.requests_p50:g}"
        add(MORE_REQUESTS, f"The number of outside requests rose {counts}.")
    else:
        ledger.check(MORE_REQUESTS.id, "passed")
