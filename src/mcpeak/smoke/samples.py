"""The calls that a smoke run has made, held against the budgets."""

from __future__ import annotations

import re
from collections import Counter
from math import floor

from msgspec import Struct

from mcpeak.errors import UsageError
from mcpeak.models import tokens
from mcpeak.options.smoke import SmokeOptions
from mcpeak.report.findings import Rule
from mcpeak.report.latency import latency_of, milliseconds
from mcpeak.report.ledger import Ledger
from mcpeak.report.terminal import counted
from mcpeak.smoke import rules

_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600}


def seconds_of(duration: str) -> float:
    if not (match := re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([smh]?)", duration.strip().lower())):
        raise UsageError(f'--watch takes a time such as 90s, 10m or 1h, not "{duration}".')
    return float(match[1]) * _UNITS[match[2]]


class Sample(Struct):
    """`failure` says what went wrong, and `code` names the error where the call ended in one."""

    tool: str | None
    seconds: float
    text: str = ""
    failure: str = ""
    code: str = ""


class Samples:
    def __init__(self, options: SmokeOptions, ledger: Ledger) -> None:
        self._options, self._ledger = options, ledger
        self._seconds: list[float] = []
        self._most_tokens: dict[str | None, int] = {}
        self._watched = 0
        self._failures: Counter[str] = Counter()
        self._codes: Counter[str] = Counter()

    def add(self, sample: Sample, *, watching: bool = False) -> None:
        if not sample.code:
            self._seconds.append(sample.seconds)
        cost = tokens.estimate_tokens(sample.text)
        if cost > 0.8 * self._options.max_result_tokens:
            cost = tokens.count_tokens(sample.text)
        self._most_tokens[sample.tool] = max(cost, self._most_tokens.get(sample.tool, 0))
        if watching:
            self._watched += 1
            self._failures.update(filter(None, [sample.failure]))
            self._codes.update(filter(None, [sample.code]))

    def past_saving(self, planned: int) -> bool:
        """Whether the watch would fail even if every sample still to come passed."""
        options = self._options
        too_large = max(self._most_tokens.values(), default=0) >= 2 * options.max_result_tokens
        return (
            too_large
            or self._failures.total() > floor(options.max_failure_rate * planned)
            or max(self._codes.values(), default=0) > floor(options.max_error_rate * planned)
        )

    def judge(self) -> None:
        ledger, options = self._ledger, self._options
        if self._seconds:
            latency = latency_of([milliseconds(each) for each in self._seconds])
            ledger.summary |= {"p50Ms": latency.p50, "p95Ms": latency.p95}
            requests = counted(len(self._seconds), "request")
            ledger.notes.append(f"p95 is {latency.p95:,g} ms over {requests}.")
            message = f"p95 is {latency.p95:,g} ms, and its budget is {options.p95_ms:,g}."
            self._hold(rules.LATENCY, latency.p95, options.p95_ms, message)
        for tool, cost in self._most_tokens.items():
            budget, about = options.max_result_tokens, "" if tokens.exact() else "about "
            message = f"A result costs {about}{cost:,} tokens, and its budget is {budget:,}."
            self._hold(rules.TOKENS, cost, budget, message, tool)
        if self._watched:
            self._judge_rates()

    def _hold(
        self, rule: Rule, value: float, budget: float, message: str, tool: str | None = None
    ) -> None:
        self._ledger.check(rule.id, "passed")
        if value > budget:
            severity = rule.severity if value >= 2 * budget else "low"
            self._ledger.add(rule.finding(message, tool=tool, severity=severity))

    def _judge_rates(self) -> None:
        ledger, options, total = self._ledger, self._options, self._watched
        rate = self._failures.total() / total
        codes = dict(sorted(self._codes.items()))
        ledger.summary["watch"] = {
            "samples": total,
            "failureRate": round(rate, 4),
            "errorCodes": codes,
        }
        ledger.check(rules.FAILURE_RATE.id, "passed")
        ledger.check(rules.ERROR_RATE.id, "passed")
        if rate > options.max_failure_rate:
            seen = "\n".join(f"{count} × {text}" for text, count in self._failures.most_common(3))
            message = f"{self._failures.total()} of {total} samples failed."
            ledger.add(rules.FAILURE_RATE.finding(message, evidence=seen))
        elif common := [
            f"{n} × {code}" for code, n in codes.items() if n / total > options.max_error_rate
        ]:
            message = f"Errors in {total} samples: {', '.join(common)}."
            ledger.add(rules.ERROR_RATE.finding(message))
