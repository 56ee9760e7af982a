"""The rules under which a suite's failures stand among other findings."""

from mcpeak.report.findings import Rule

CASE_FAILED = Rule(
    "suite/case-failed",
    "high",
    "Every case of the project's suites must pass: they say what its author expects.",
    "Fix the server or, if it is right, the suite.",
)
NONDETERMINISTIC = Rule(
    "suite/nondeterministic",
    "medium",
    "Under --determinism, two fresh runs of a suite must get the same replies.",
    "Fix the clock, seed or order behind the value, or clear stored state with --reset-cmd.",
)
RULES: tuple[Rule, ...] = (CASE_FAILED, NONDETERMINISTIC)
