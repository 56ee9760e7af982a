"""Ten times the tools, cases, schema depth, reply size or recorded calls, through each command."""

import sys
from collections.abc import Iterator

from benchmarks.figures import Figure, Grid
from benchmarks.jobs import JOBS, Job
from benchmarks.measure import MCPEAK, PROGRAMS, Bench, Command, NotMeasured, Sample
from benchmarks.project import Size, project
from benchmarks.rows.test import write_suite
from tests.record.origin import origin

# Linear growth is a ratio of 10; the rest allows for noise.
AT_MOST = 12
WORK = JOBS | {
    "inspect call": Job("inspect call get_0 text=tea", "A note on tea"),
    "proxy": Job(f"test calls.suite.json -- {MCPEAK} proxy", r"\d passed"),
    # A large reply is over the usual budget.
    "check": Job("check --max-result-tokens 9000000"),
}
# A field of Size, its smaller value, and the commands whose work depends on it.
SIZES = [
    (
        "tools",
        20,
        "check, fuzz, conform, audit, lint, generate, optimize, diff, eval, perf, "
        "smoke, inspect, init, merge",
    ),
    ("cases", 1000, "test, smoke, repair, proxy"),
    ("levels", 4, "fuzz, lint, generate, optimize, diff"),
    ("kilobytes", 400, "check, inspect call, test, perf, proxy"),
]
Pair = tuple[Sample, Sample]


def run(bench: Bench) -> Iterator[Figure | Grid]:
    rows = []
    for unit, size, pairs in (*(grow(bench, *each) for each in SIZES), replays(bench, 200)):
        times, memories = [], []
        for name, (small, large) in pairs.items():
            work, beside = f"`{name}`, {10 * size:,} {unit}", f"{size:,}"
            time = Figure(work, large.seconds, "s", beside, small.seconds, AT_MOST)
            peak = Figure(
                f"{work}, memory", large.megabytes, "MB", beside, small.megabytes, AT_MOST
            )
            yield from (time, peak)
            times.append((time.value, name))
            memories.append((peak.value, name))
        worst = ("{:.1f} (`{}`)".format(*max(each)) for each in (times, memories))
        rows.append([f"{size:,} to {10 * size:,} {unit}", f"`{'`, `'.join(pairs)}`", *worst])
    yield Grid(["Input", "Commands timed", "Time", "Memory"], rows)


def grow(bench: Bench, unit: str, size: int, names: str) -> tuple[str, int, dict[str, Pair]]:
    pairs = {}
    with (
        project(bench, Size(**{unit: size})) as small,
        project(bench, Size(**{unit: 10 * size})) as large,
    ):
        for name in names.split(", "):
            try:
                pairs[name] = tuple(
                    shop.bench.measure(WORK[name].command(shop), repeats=1)[0]
                    for shop in (small, large)
                )
            except NotMeasured as reason:
                print(f"{name} was not measured: {reason}", file=sys.stderr)
    return unit, size, pairs


def replays(bench: Bench, calls: int) -> tuple[str, int, dict[str, Pair]]:
    with origin() as site:
        commands = [replay(bench, site.url, count) for count in (calls, 10 * calls)]
    return "recorded calls", calls, {"test --session": bench.measure(*commands, repeats=1)}


def replay(bench: Bench, url: str, calls: int) -> Command:
    """Records them first."""
    test = [MCPEAK, "test", write_suite(bench.folder, 1, "fetch"), "--timeout", "120"]
    server = [sys.executable, PROGRAMS / "fetching_server.py", url, str(calls)]
    rest = [f"{calls}.calls.json", "--", *server]
    bench.run(Command([*test, "--record-session", *rest], "1 passed"))
    return Command([*test, "--session", *rest], "1 passed")
