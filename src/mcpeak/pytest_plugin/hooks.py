"""The plugin's entry point. Every pytest run loads it, so it imports the rest only when used."""

from __future__ import annotations

import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

import mcpeak

if TYPE_CHECKING:
    from mcpeak.pytest_plugin.project import Project

_SUITE_SUFFIXES = (".suite.json", ".suite.yaml", ".suite.yml")
# The report of the `check` that a test ran, as JSON, which can travel from an xdist worker.
REPORT = pytest.StashKey[str]()


class _AsInstalled:
    """pytest compiles a plugin's whole package anew to rewrite its asserts, which costs a fresh
    install more than a small `check` does. This finds our modules first, with their bytecode.
    """

    def find_spec(self, name: str, path: Sequence[str] | None, *_: object) -> ModuleSpec | None:
        return PathFinder.find_spec(name, path) if name.startswith("mcpeak.") else None


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("mcpeak")
    group.addoption(
        "--mcpeak-server", action="append", metavar="NAME", help="test only this configured server"
    )
    group.addoption(
        "--mcpeak-spec-version",
        action="append",
        metavar="REVISION",
        help="run MCP tests in this protocol revision, or in all",
    )
    group.addoption("--mcpeak-report", metavar="PATH", help="write check's findings as JSON")


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    sys.meta_path.insert(0, finder := _AsInstalled())
    early_config.add_cleanup(lambda: sys.meta_path.remove(finder))


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "mcp_revisions(*names): run the test in each of these MCP revisions, or 'all'"
    )
    if config.getoption("mcpeak_report") and not hasattr(config, "workerinput"):
        from mcpeak.pytest_plugin.checks import ReportWriter

        config.pluginmanager.register(ReportWriter(config.getoption("mcpeak_report")))


def _project(config: pytest.Config) -> Project:
    from mcpeak.pytest_plugin.project import project_of

    return project_of(config)


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if not file_path.name.lower().endswith(_SUITE_SUFFIXES):
        return None
    from mcpeak.pytest_plugin.suites import SuiteFile

    return SuiteFile.from_parent(parent, path=file_path)


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if {"mcp_server_name", "mcp_revision", "mcp_layer"} & set(metafunc.fixturenames):
        _project(metafunc.config).parametrize(metafunc)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, Any]:
    report = yield
    if report.when == "call" and REPORT in item.stash:
        report.mcpeak_report = item.stash[REPORT]
    return report


@pytest.fixture(scope="session")
def mcp_server_name(request: pytest.FixtureRequest) -> str | None:
    """Which of the servers in mcpeak.toml this test is for, where there are several."""
    return getattr(request, "param", None)


@pytest.fixture(scope="session")
def mcp_server(mcp_server_name: str | None, pytestconfig: pytest.Config) -> object:
    """The server under test. Override it to return a command, a URL or a server object."""
    return _project(pytestconfig).target(mcp_server_name)


@pytest.fixture(scope="module")
def mcp_revision(request: pytest.FixtureRequest) -> str | None:
    """The revision that this test runs in, or None for the server's newest."""
    return getattr(request, "param", None)


@pytest.fixture
def mcp_client(
    mcp_server: object, mcp_revision: str | None, request: pytest.FixtureRequest
) -> Iterator[mcpeak.Session]:
    """A fresh session with the server under test."""
    yield from _project(request.config).session(mcp_server, mcp_revision, request.node)


@pytest.fixture(scope="module")
def mcp_module_client(
    mcp_server: object, mcp_revision: str | None, request: pytest.FixtureRequest
) -> Iterator[mcpeak.Session]:
    """One session for a whole module: for Hypothesis tests, and servers that start slowly."""
    yield from _project(request.config).session(mcp_server, mcp_revision, request.node)


@pytest.fixture
def mcp_async_client(mcp_client: mcpeak.Session) -> mcpeak.AsyncSession:
    """`mcp_client`, to await from any asyncio test."""
    return mcp_client.aio


@pytest.fixture
def mcp_connect() -> Iterator[Callable[..., mcpeak.Session]]:
    """`mcpeak.connect`, for any server. Its sessions close when the test ends."""
    with ExitStack() as stack:
        yield lambda server, **options: stack.enter_context(mcpeak.connect(server, **options))


@pytest.fixture
def mcp_mock() -> Iterator[Callable[..., tuple[mcpeak.Mock, str]]]:
    """Takes `mcpeak.Mock`'s arguments, and returns the mock and the URL that it serves."""
    with ExitStack() as stack:

        def serve(*arguments: Any, **options: Any) -> tuple[mcpeak.Mock, str]:
            mock = mcpeak.Mock(*arguments, **options)
            return mock, stack.enter_context(mock.in_background())

        yield serve
