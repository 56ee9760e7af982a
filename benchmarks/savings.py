"""Usage: python -m benchmarks.savings. What each level of `optimize` saves, and what it costs."""

import asyncio
import json
import os
from statistics import median

from mcpeak.api.eval import accuracy_of
from mcpeak.api.optimize import optimize_catalog
from mcpeak.formats.cases import Case
from mcpeak.formats.catalog import load_catalog
from mcpeak.options.optimize import OptimizeOptions
from mcpeak.options.settings import Settings
from mcpeak.proxy.search import Index
from tests.support.paths import ROOT

LEVELS = ("lossless", "lean", "lazy")
DATA = ROOT / os.environ.get("MCPEAK_TEST_DATA", "../shared/data")
QUERIES = ROOT / "tests" / "evals" / "catalog-queries.jsonl"
COLUMNS = ("Catalogue", "Tokens", *LEVELS, "Queries", "Picked", "Picked, lean", "Found, lazy")


def cases_for(name):
    rows = map(json.loads, QUERIES.read_text(encoding="utf-8").splitlines())
    return [Case(row["query"], (row["tool"],)) for row in rows if row["catalog"] == name]


async def measure(path):
    """Tokens as listed and at each level, then the queries and how many of them succeed."""
    catalog, cases = load_catalog(path), cases_for(path.stem)
    overlays = [
        await optimize_catalog(catalog, Settings().including(OptimizeOptions(level=level)))
        for level in LEVELS
    ]
    lists = (catalog.tools, overlays[1].tools)
    picked = [sum(await accuracy_of(tools, cases, Settings())) for tools in lists]
    index = Index(overlays[2].deferred)
    found = sum(case.tools[0] in index.search(case.query) for case in cases)
    after = [overlay.tokens.after for overlay in overlays]
    return [overlays[0].tokens.before, *after, len(cases), *picked, found]


def line(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def show(name, row):
    tokens, after, queries, right = row[0], row[1:4], row[4], row[5:]
    savings = [f"{1 - each / tokens:.1%}" for each in after]
    line(name, f"{tokens:,}", *savings, str(queries), *(f"{n / queries:.1%}" for n in right))


async def main():
    line(*COLUMNS)
    print("|-" * len(COLUMNS) + "|")
    rows = []
    for path in sorted((DATA / "catalogs").glob("*.json")):
        rows.append(await measure(path))
        show(path.stem, rows[-1])
    show("**In all**", [sum(column) for column in zip(*rows, strict=True)])
    medians = [f"{median(1 - row[at] / row[0] for row in rows):.1%}" for at in (1, 2, 3)]
    line("**Median**", "", *medians, *[""] * 4)


if __name__ == "__main__":
    asyncio.run(main())
