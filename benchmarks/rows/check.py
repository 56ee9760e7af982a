"""A whole `check` of a correct SDK server, beside that server's own start-up."""

import json
import sys
from collections.abc import Iterator

from benchmarks.figures import Figure
from benchmarks.measure import MCPEAK, PROGRAMS, Bench, Command


def run(bench: Bench) -> Iterator[Figure]:
    server = [sys.executable, PROGRAMS / "fifteen_tools.py"]
    ours, start_up = bench.measure(
        Command([MCPEAK, "check", "--json", "--", *server], r'"status": "passed"'),
        Command(server, ""),
        repeats=5,
    )
    calls = json.loads(ours.stdout)["summary"]["calls"]
    budget = 3 * start_up.seconds + 2
    work = f"`check`, 15 read-only tools, {calls:,} calls"
    yield Figure(work, ours.seconds, "s", "3 start-ups + 2 s", budget, at_most=1)
