"""`mcpeak test` on the trivial server: start-up, cost per case, scaling and concurrency."""

import json
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.figures import Figure
from benchmarks.measure import MCPEAK, PROGRAMS, Bench, Command, trivial_server
from benchmarks.peers import typescript_mcpeak
from benchmarks.project import suite

# For each suite size and number of jobs: our most time, relative to (MCPeak, the bare script).
TARGETS = {2: {1: (0.5, 1.7)}, 3000: {1: (0.7, 1.45), 32: (0.5, 1.04)}}


def run(bench: Bench) -> Iterator[Figure]:
    for cases, targets in TARGETS.items():
        yield from beside_the_peer(bench, cases, targets)
    yield from scaling(bench)
    yield concurrency(bench)


def beside_the_peer(
    bench: Bench, cases: int, targets: dict[int, tuple[float, float]]
) -> Iterator[Figure]:
    if peer := typescript_mcpeak():
        name, baseline = "MCPeak", run_suite(bench, cases, program=peer)
    else:
        script = [sys.executable, PROGRAMS / "bare_client.py", str(cases), *trivial_server()]
        name, baseline = "bare script", Command(script, f"{cases} calls")
    commands = [run_suite(bench, cases, jobs) for jobs in targets]
    theirs, *samples = bench.measure(baseline, *commands, repeats=15)
    for (jobs, (of_peer, of_script)), ours in zip(targets.items(), samples, strict=True):
        work = f"`test{f' --jobs {jobs}' if jobs > 1 else ''}`, {cases:,} cases"
        limit = of_peer if peer else of_script
        yield Figure(work, ours.seconds, "s", name, theirs.seconds, at_most=limit)


def scaling(bench: Bench) -> Iterator[Figure]:
    commands = run_suite(bench, 10_000), run_suite(bench, 100_000)
    small, large = bench.measure(*commands, repeats=3)
    work = "`test`, 100,000 cases"
    # Linear growth is a ratio of 10; the rest allows for noise.
    yield Figure(work, large.seconds, "s", "10,000 cases", small.seconds, at_most=11)
    yield Figure(f"{work}, memory", large.megabytes, "MB", at_most=400)
    if shutil.which("taskset"):
        # Across cores, each call also waits for the other core to wake, and that varies.
        core = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))]
        pinned = (Command([*core, *each.argv], each.prints) for each in commands)
        small, large = bench.measure(*pinned, repeats=3)
        work += ", on one core"
        yield Figure(work, large.seconds, "s", "10,000 cases", small.seconds, at_most=10)


def concurrency(bench: Bench) -> Figure:
    calls = 200
    commands = [run_suite(bench, calls, jobs, tool="wait") for jobs in (8, 1)]
    together, serial = (calls / sample.seconds for sample in bench.measure(*commands, repeats=3))
    work = f"`test --jobs 8`, {calls} calls of 20 ms"
    return Figure(work, together, "calls/s", "one at a time", serial, at_least=6)


def run_suite(
    bench: Bench, cases: int, jobs: int = 1, tool: str = "echo", program: list[str] | None = None
) -> Command:
    node, server = trivial_server()
    path = write_suite(bench.folder, cases, tool)
    flags = ["--command", node, "--arg", server, "--json"]
    if jobs > 1:
        flags += ["--jobs", str(jobs)]
    return Command([*(program or [MCPEAK]), "test", path, *flags], rf'"passed": ?{cases}\b')


def write_suite(folder: Path, size: int, tool: str) -> Path:
    path = folder / f"{tool}-{size}.suite.json"
    path.write_text(json.dumps(suite([tool] * size, {"ms": 20} if tool == "wait" else None)))
    return path
