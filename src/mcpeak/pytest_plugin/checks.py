"""`check` as tests."""

from __future__ import annotations

from collections.abc import Callable

import msgspec
import pytest
from msgspec.structs import replace

from mcpeak.api.fleet import unreachable
from mcpeak.api.running import run
from mcpeak.api.targets import as_target
from mcpeak.errors import McpeakError, WireError
from mcpeak.formats.files import write_file
from mcpeak.options.settings import Settings
from mcpeak.pytest_plugin.hooks import REPORT
from mcpeak.pytest_plugin.project import plain_errors, project_of
from mcpeak.report.findings import Report
from mcpeak.report.layers import layer_of
from mcpeak.report.merging import as_member, merge_reports
from mcpeak.report.terminal import Style
from mcpeak.report.text import render_text
from mcpeak.values import compact, pretty
from mcpeak.wire.target import Target


def check_tests(server: object = None, settings: Settings | None = None) -> Callable[..., None]:
    """`test_check = mcpeak.check_tests()` makes a test of each layer of `check`.

    `server` defaults to the `mcp_server` fixture, and `settings` to those in mcpeak.toml.
    """
    reports: dict[str | None, Report] = {}

    def judge(request: pytest.FixtureRequest, subject: object, layer: str | None) -> None:
        with plain_errors():
            target = as_target(subject)
            if target.name not in reports:
                chosen = settings or project_of(request.config).settings(target)
                reports[target.name] = _check(target, chosen)
        report = reports[target.name]
        if request.config.getoption("mcpeak_report"):
            name = target.name or report.server.name or "server"
            request.node.stash[REPORT] = compact(as_member(report, name))
        _assert_passed(report, layer)

    def of_fixture(request: pytest.FixtureRequest, mcp_server: object, mcp_layer: str) -> None:
        judge(request, mcp_server, mcp_layer)

    def of_given(request: pytest.FixtureRequest, mcp_layer: str) -> None:
        judge(request, server, mcp_layer)

    return of_fixture if server is None else of_given


def _check(target: Target, settings: Settings) -> Report:
    try:
        return run("check", target, settings)
    except WireError as error:
        return unreachable("check", target, settings, error)


def _assert_passed(report: Report, layer: str | None) -> None:
    findings = [each for each in report.findings if layer in (None, layer_of(each.rule_id))]
    own = replace(report, findings=findings, checks=[], tables=[], summary={}) if layer else report
    if layer:
        own.settle(incomplete=layer == "fuzz" and report.status == "incomplete")
    if own.status != "passed":
        pytest.fail(render_text(own, Style()), pytrace=False)
    outcome = report.summary.get("layers", {}).get(layer, {"result": "untested"})
    if layer and outcome["result"] == "untested":
        pytest.skip(outcome.get("detail", "the server could not be checked"))


class ReportWriter:
    """Joins the reports that tests attach, in this process or on xdist's workers."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._reports: dict[str, Report] = {}

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if text := getattr(report, "mcpeak_report", None):
            member = msgspec.json.decode(text, type=Report)
            self._reports[next(iter(member.summary["servers"]))] = member

    def pytest_sessionfinish(self) -> None:
        try:
            write_file(self._path, pretty(merge_reports("check", self._reports.values())))
        except McpeakError as error:
            pytest.exit(error.message, pytest.ExitCode.USAGE_ERROR)
