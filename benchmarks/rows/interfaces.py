"""The same work through the Python API, pytest and the dashboard, and over HTTP."""

import json
import sys
import time
from collections.abc import Iterator
from statistics import median

from benchmarks.figures import Figure
from benchmarks.measure import MCPEAK, PROGRAMS, Bench, Command, trivial_server
from benchmarks.rows.test import run_suite, write_suite
from tests.dashboard.harness import Dashboard
from tests.support.network import free_port, http_server
from tests.support.real import python_sdk

CASES = 3000
PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]


def run(bench: Bench) -> Iterator[Figure]:
    yield from checking(bench)
    yield from testing(bench)
    yield from transports(bench)


def checking(bench: Bench) -> Iterator[Figure]:
    server = [sys.executable, str(PROGRAMS / "fifteen_tools.py")]
    configure(bench, server)
    (bench.folder / "test_gate.py").write_text("import mcpeak\ntest_gate = mcpeak.check_tests()")
    script = f"import mcpeak; print(mcpeak.run('check', {server!r}).status)"
    cli, api, pytest = bench.measure(
        Command([MCPEAK, "check"], "Passed"),
        Command([sys.executable, "-c", script], "passed"),
        Command([*PYTEST, "test_gate.py"], r"\d passed"),
        repeats=3,
    )
    others = {"the Python API": api.seconds, "pytest": pytest.seconds}
    others["the dashboard"] = in_dashboard(bench, "check", {})
    for name, seconds in others.items():
        yield Figure(f"`check` through {name}", seconds, "s", "command line", cli.seconds)


def testing(bench: Bench) -> Iterator[Figure]:
    configure(bench, trivial_server())
    suite = write_suite(bench.folder, CASES, "echo").name
    empty = f"import pytest\n@pytest.mark.parametrize('n', range({CASES}))\ndef test(n): pass"
    (bench.folder / "test_empty.py").write_text(empty)
    cli, pytest, floor = bench.measure(
        run_suite(bench, CASES),
        Command([*PYTEST, suite], f"{CASES} passed"),
        Command([*PYTEST, "test_empty.py"], f"{CASES} passed"),
        repeats=3,
    )
    work = f"{CASES:,} cases through"
    yield Figure(f"{work} pytest", pytest.seconds, "s", "as many empty tests", floor.seconds)
    seconds = in_dashboard(bench, "test", {"suite": suite})
    yield Figure(f"{work} the dashboard", seconds, "s", "command line", cli.seconds)


def transports(bench: Bench) -> Iterator[Figure]:
    (bench.folder / "mcpeak.toml").unlink()
    check, port = [MCPEAK, "check", "--no-sandbox"], free_port()
    with http_server(python_sdk(port), port) as url:
        http, stdio = bench.measure(
            Command([*check, "--url", url], "Passed"),
            Command([*check, "--", *python_sdk()], "Passed"),
            repeats=3,
        )
    yield Figure("`check` over HTTP", http.seconds, "s", "stdio", stdio.seconds)


def configure(bench: Bench, server: list[str]) -> None:
    (bench.folder / "mcpeak.toml").write_text(f"[servers.one]\ncommand = {json.dumps(server)}\n")


def in_dashboard(bench: Bench, command: str, values: dict[str, str]) -> float:
    """From the request that starts a run to the page of its results."""
    board, times = Dashboard(bench.folder), []
    try:
        for _ in range(bench.repeats or 3):
            start = time.perf_counter()
            board.run(command, values)
            times.append(time.perf_counter() - start)
    finally:
        board.close()
    return median(times)
