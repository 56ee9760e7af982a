"""The measurements, as a report's summary and tables."""

from __future__ import annotations

from collections import defaultdict

import msgspec

from mcpeak.models.tokens import count_tokens, exact
from mcpeak.perf.samples import Measured
from mcpeak.report.findings import Table
from mcpeak.report.latency import latency_of
from mcpeak.report.ledger import Ledger
from mcpeak.values import Json, JsonObject


def _case(case: Measured) -> JsonObject:
    return {
        "id": case.id,
        "tool": case.tool,
        "n": len(case.samples),
        **msgspec.to_builtins(latency_of([sample.total for sample in case.samples])),
        "insideP50": case.median("inside"),
        "externalP50": case.median("external"),
        "requestsP50": case.median("requests"),
        "resultTokens": count_tokens(case.result),
        "load": msgspec.to_builtins(case.load),
        "samples": msgspec.to_builtins(case.samples),
    }


def _tool(name: str, cases: list[JsonObject]) -> JsonObject:
    totals = [sample["total"] for case in cases for sample in case["samples"]]
    rates = [case["load"]["callsPerSecond"] for case in cases if case["load"]]
    return {
        "tool": name,
        "n": len(totals),
        **msgspec.to_builtins(latency_of(totals)),
        "callsPerSecond": min(rates, default=None),
        "resultTokens": max(case["resultTokens"] for case in cases),
    }


def _table(title: str, columns: dict[str, str], rows: list[JsonObject]) -> Table:
    def cell(value: Json) -> Json:
        return "-" if value is None else value

    return Table(title, [*columns.values()], [[cell(row[key]) for key in columns] for row in rows])


def present(measured: list[Measured], ledger: Ledger) -> None:
    cases = [_case(case) for case in measured if case.samples]
    by_tool: dict[str, list[JsonObject]] = defaultdict(list)
    for case in cases:
        by_tool[case["tool"]].append(case)
    tools = [_tool(name, own) for name, own in by_tool.items()]
    ledger.summary |= {"cases": cases, "tools": tools, "exactTokens": exact()}
    if not cases:
        return
    times = {"n": "n", "p50": "p50", "p95": "p95", "p99": "p99"}
    tokens = "result tokens" + " (estimated)" * (not exact())
    rates = {"callsPerSecond": "calls/s", "resultTokens": tokens}
    split = {"insideP50": "inside", "externalP50": "outside", "requestsP50": "requests"}
    ledger.tables += [
        _table("Tools (ms)", {"tool": "tool", **times, **rates}, tools),
        _table("Cases (ms)", {"id": "case", "tool": "tool", **times, **split}, cases),
    ]
