"""Every command through every interface that offers it, over stdio and HTTP, small and large."""

import json
import shutil
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from statistics import median

from benchmarks.figures import Figure, Grid
from benchmarks.jobs import JOBS, OUTPUTS, VERDICT
from benchmarks.measure import PROGRAMS, Bench, Command, NotMeasured, RunFailed
from benchmarks.project import Project, Size, project
from mcpeak.dashboard.commands import RUNNABLE
from tests.dashboard.harness import Dashboard

SIZES = {"small": Size(), "large": Size(tools=20, cases=1000)}
CLI, API, PYTEST, DASHBOARD = "command line", "Python API", "pytest", "dashboard"
IN_API = ("check", "conform", "fuzz", "lint", "audit", "smoke", "inspect", "mock")
IN_PYTEST = {
    "test": "calls.suite.json",
    **{name: f"test_user.py::test_{name}" for name in ("check", "inspect", "mock")},
}
SERVERLESS = ("repair", "merge", "explain", "completion")
# A server does no work by itself, so a client calls it.
SERVERS = ("mock", "proxy")
Timer = Callable[[], float]


def run(bench: Bench) -> Iterator[Figure | Grid]:
    rows: dict[str, dict] = {name: defaultdict(list) for name in (*JOBS, *SERVERS)}
    settings = []
    for transport in ("stdio", "HTTP"):
        for label, size in SIZES.items():
            settings.append(setting := f"{transport}, {label}")
            with project(bench, size, http=transport == "HTTP") as shop:
                for name, times in time_all(shop, without=SERVERLESS * (transport == "HTTP")):
                    rows[name][setting] = f"{times[CLI]:.2f}"
                    for figure in figures(f"`{name}`, {setting}", times):
                        rows[name][figure.work.rpartition(": ")[2]].append(figure.value)
                        yield figure
    others = [API, PYTEST, DASHBOARD]
    yield Grid(
        ["Command", *(f"{setting} (s)" for setting in settings), *others],
        [
            [f"`{name}`", *(row[s] or "" for s in settings), *(span(row[o]) for o in others)]
            for name, row in rows.items()
        ],
    )


def figures(work: str, times: dict[str, float]) -> Iterator[Figure]:
    for interface in (API, PYTEST, DASHBOARD):
        if interface in times:
            floor = times["empty tests"] if interface == PYTEST else 0
            beside = CLI + " + as many empty tests" * bool(floor)
            yield Figure(f"{work}: {interface}", times[interface], "s", beside, times[CLI] + floor)


def span(ratios: list[float]) -> str:
    return " to ".join(dict.fromkeys(f"{end(ratios):.1f}" for end in (min, max) if ratios))


def time_all(shop: Project, without: tuple[str, ...]) -> Iterator[tuple[str, dict[str, float]]]:
    """The interfaces take turns. The median of three leaves out a cold first run."""
    shutil.copy(PROGRAMS / "pytest_user.py", shop.bench.folder / "test_user.py")
    with closing(Dashboard(shop.bench.folder)) as board:
        board.connected()
        for name in (name for name in (*JOBS, *SERVERS) if name not in without):
            try:
                timers = timers_of(name, shop, board)
            except NotMeasured as reason:
                print(f"{name} was not measured: {reason}", file=sys.stderr)
                continue
            rounds = [
                {interface: timer() for interface, timer in timers.items()}
                for _ in range(shop.bench.repeats or 3)
            ]
            yield name, {key: median(each[key] for each in rounds) for key in timers}


def timers_of(name: str, shop: Project, board: Dashboard) -> dict[str, Timer]:
    commands = {CLI: on_command_line(name, shop)}
    if name in IN_API:
        commands[API] = in_python(name, shop, shop.server)
    if name in IN_PYTEST:
        commands[PYTEST] = in_pytest(IN_PYTEST[name], shop)
        commands["empty tests"] = empty_tests(shop, shop.size.cases if name == "test" else 1)
    timers = {key: partial(seconds_of, shop.bench, each) for key, each in commands.items()}
    if name == "inspect":
        timers[DASHBOARD] = partial(connecting, board)
    elif name.split()[0] in RUNNABLE:
        timers[DASHBOARD] = partial(in_dashboard, board, shop, commands[CLI].argv[1:])
    return timers


def seconds_of(bench: Bench, command: Command) -> float:
    return bench.run(command).seconds


def on_command_line(name: str, shop: Project) -> Command:
    if name in SERVERS:
        return in_python("calls", shop, shop.words("proxy") if name == "proxy" else shop.server)
    return JOBS[name].command(shop)


def in_python(job: str, shop: Project, server: str | list[str]) -> Command:
    words = [job, json.dumps(server), str(shop.size.cases)]
    return Command([sys.executable, PROGRAMS / "python_user.py", *words], VERDICT)


def in_pytest(tests: str, shop: Project) -> Command:
    argv = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", tests]
    return Command(argv, r"\d passed", env={"CALLS": str(shop.size.cases)})


def empty_tests(shop: Project, count: int) -> Command:
    source = f"import pytest\n@pytest.mark.parametrize('n', range({count}))\ndef test(n): pass"
    (shop.bench.folder / f"test_{count}_empty.py").write_text(source)
    return in_pytest(f"test_{count}_empty.py", shop)


def in_dashboard(board: Dashboard, shop: Project, argv: list[str]) -> float:
    """From the request that starts the work to the page of its results."""
    command, *words = argv
    shop.bench.remove(OUTPUTS)
    texts = form_for(board, command, words)
    with board.updates() as updates:
        ended = next(updates)["run"]["ended"]["number"]
        start = time.perf_counter()
        board.ask("start", command=command, texts=texts)
        run = next(u["run"] for u in updates if "run" in u and u["run"]["ended"]["number"] > ended)
        if command == "generate":
            board.ask("approve")
        elif board.ask("run", id=run["ended"]["id"])["entry"]["status"] not in ("passed", "done"):
            raise RunFailed(f"{command} did not pass in the dashboard")
        return time.perf_counter() - start


def connecting(board: Dashboard) -> float:
    """Until the page has the server's tools."""
    board.ask("disconnect")
    with board.updates() as updates:
        next(updates)
        start = time.perf_counter()
        board.ask("connect", label="shop")
        next(u for u in updates if u.get("connection", {}).get("status") == "connected")
        return time.perf_counter() - start


def form_for(board: Dashboard, command: str, words: list[str]) -> dict[str, str]:
    """`words` are at most one file, and then flags with their values."""
    words = [word for word in words if word != "--yes"]
    if len(words) % 2:
        fields = (field["name"] for field in board.ask("form", command=command))
        words.insert(0, next(name for name in fields if not name.startswith("-")))
    return board.texts(command, dict(zip(words[::2], words[1::2], strict=True)))
