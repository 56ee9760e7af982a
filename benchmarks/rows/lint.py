"""`mcpeak lint` on a saved tool list: beside Cisco's scanner, and as the list grows."""

import json
import os
from collections.abc import Iterator
from pathlib import Path

from benchmarks.figures import Figure
from benchmarks.measure import MCPEAK, Bench, Command, NotMeasured
from benchmarks.peers import python_peer
from tests.support.paths import ROOT


def run(bench: Bench) -> Iterator[Figure]:
    data = Path(os.environ.get("MCPEAK_TEST_DATA", ROOT.parent / "shared/data"))
    if not data.is_dir():
        raise NotMeasured("MCPEAK_TEST_DATA names no folder")
    published = read_lines(data / "descriptions/benign-toolsdk.jsonl")
    small, large = bench.measure(
        lint(save(bench, published[:7500:10])), lint(save(bench, published[:7500])), repeats=5
    )
    yield Figure("`lint`, 7,500 tools", large.seconds, "s", "750 tools", small.seconds, at_most=12)

    path = save(bench, with_schemas(data)[:485])
    scanner = [*python_peer("mcp-scanner"), "--analyzers", "yara", "--format", "summary"]
    ours, theirs = bench.measure(
        lint(path),
        Command([*scanner, "static", "--tools", path], r"scanned: 485"),
        repeats=5,
    )
    peer = "Cisco mcp-scanner 4.8"
    yield Figure("`lint`, 485 tools", ours.seconds, "s", peer, theirs.seconds, at_most=0.2)


def with_schemas(data: Path) -> list[dict]:
    """Whole definitions from real servers, which cost more than bare descriptions."""
    catalogs = [json.loads(path.read_bytes()) for path in sorted(data.glob("catalogs/*.json"))]
    tools = [tool for catalog in catalogs for tool in catalog["tools"]]
    tools += read_lines(data / "descriptions/benign-github.jsonl")
    return tools + read_lines(data / "descriptions/benign-mcptox.jsonl")


def read_lines(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def save(bench: Bench, tools: list[dict]) -> Path:
    path = bench.folder / f"{len(tools)}-tools.json"
    path.write_text(json.dumps({"tools": tools}))
    return path


def lint(path: Path) -> Command:
    return Command([MCPEAK, "lint", "--tools", path], r"Costliest of [\d,]+ tools", (0, 1))
