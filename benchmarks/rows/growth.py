"""Ten times the tools, schema depth, reply size or recorded calls, through each command."""

import json
import sys
from collections.abc import Iterator

from benchmarks.figures import Figure
from benchmarks.measure import MCPEAK, PROGRAMS, Bench, Command
from benchmarks.rows.test import write_suite
from tests.record.origin import origin

# Linear growth is a ratio of 10; the rest allows for noise.
AT_MOST = 12
VERDICT = r"(?m)^(Passed|Failed)"
# Each command's own words, and what it prints when done.
COMMANDS = {
    **dict.fromkeys(("check", "fuzz", "conform", "audit", "lint"), ("", VERDICT)),
    "generate": ("--out made.json --yes --force", "made.json"),
    "optimize": ("--level lean --out overlay.json", "tokens"),
    "diff": ("--save snapshot.json", "snapshot.json"),
    "inspect": ("call get_0 text=tea", "A note on tea"),
}
SIZES = [
    ("tools", 20, "check fuzz conform audit generate optimize diff"),
    ("levels", 4, "fuzz lint generate optimize diff"),
    ("kilobytes", 400, "check inspect"),
]


def run(bench: Bench) -> Iterator[Figure]:
    for unit, size, names in SIZES:
        for name in names.split():
            commands = [on_server(name, {unit: n}) for n in (size, 10 * size)]
            yield from compare(bench, f"`{name}`", unit, size, commands)
    with origin() as site:
        commands = [replay(bench, site.url, calls) for calls in (200, 2000)]
    yield from compare(bench, "`test --session`", "recorded calls", 200, commands)


def compare(
    bench: Bench, work: str, unit: str, size: int, commands: list[Command]
) -> Iterator[Figure]:
    small, large = bench.measure(*commands, repeats=1)
    work, beside = f"{work}, {10 * size:,} {unit}", f"{size:,}"
    yield Figure(work, large.seconds, "s", beside, small.seconds, at_most=AT_MOST)
    yield Figure(f"{work}, memory", large.megabytes, "MB", beside, small.megabytes, at_most=AT_MOST)


def server(sizes: dict) -> list[str]:
    return ["--", sys.executable, str(PROGRAMS / "sized_server.py"), json.dumps(sizes)]


def on_server(name: str, sizes: dict) -> Command:
    words, prints = COMMANDS[name]
    return Command([MCPEAK, name, *words.split(), *server(sizes)], prints, (0, 1))


def replay(bench: Bench, url: str, calls: int) -> Command:
    """Records them first."""
    test = [MCPEAK, "test", write_suite(bench.folder, 1, "get_0"), "--timeout", "120"]
    rest = [f"{calls}.calls.json", *server({"calls": calls, "url": url})]
    bench.run(Command([*test, "--record-session", *rest], "1 passed"))
    return Command([*test, "--session", *rest], "1 passed")
