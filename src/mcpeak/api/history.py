"""Past runs, and what changed between two of them."""

from __future__ import annotations

import os
from collections.abc import Iterator

from msgspec import Struct

from mcpeak.formats.catalog import objects
from mcpeak.formats.history import Result
from mcpeak.report.findings import Finding, Table
from mcpeak.values import Json, as_object

FOLDER = os.path.join(".mcpeak", "history")


class Comparison(Struct):
    """A finding is `gone` when the later run lacks it, which may also mean that it did not look."""

    new: list[Finding]
    gone: list[Finding]
    same: int
    tables: list[Table]


def compare(before: Result, after: Result) -> Comparison:
    old, new = (
        {each.identity: each for each in result.report.findings} if result.report else {}
        for result in (before, after)
    )
    tables = [
        _changes(
            "Cases", "case", *({c.location: c.status for c in r.cases} for r in (before, after))
        ),
        _changes("Figures", "figure", dict(_figures(before)), dict(_figures(after))),
    ]
    return Comparison(
        [finding for key, finding in new.items() if key not in old],
        [finding for key, finding in old.items() if key not in new],
        len(old.keys() & new.keys()),
        [table for table in tables if table.rows],
    )


def _changes(title: str, noun: str, old: dict[str, Json], new: dict[str, Json]) -> Table:
    rows = [[key, old.get(key), new.get(key)] for key in old | new if old.get(key) != new.get(key)]
    return Table(f"{title} that changed", [noun, "before", "after"], rows)


def _figures(result: Result) -> Iterator[tuple[str, Json]]:
    summary = result.report.summary if result.report else {}
    yield from ((name, value) for name, value in summary.items() if type(value) in (int, float))
    if tokens := as_object(summary.get("tokens")):
        yield "tokens", tokens.get("total")
        for tool in objects(tokens.get("tools")):
            yield f"tokens of {tool.get('name')}", tool.get("tokens")
    for case in objects(summary.get("cases")):
        if "p50" in case:
            yield f"median ms of {case.get('id')}", case["p50"]
