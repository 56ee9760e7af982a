"""Suite files as tests, one for each case."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import pytest
from msgspec.structs import replace

from mcpeak.api.blocking import wait_for
from mcpeak.api.targets import as_target
from mcpeak.api.test import test
from mcpeak.errors import McpeakError
from mcpeak.formats.suite.loading import Suite, load_suite
from mcpeak.options.test import TestOptions
from mcpeak.pytest_plugin.project import plain_errors, project_of
from mcpeak.report.terminal import Style, inert
from mcpeak.report.text import in_full
from mcpeak.suite.results import FAILED, CaseResult
from mcpeak.suite.rules import NONDETERMINISTIC
from mcpeak.suite.text import render_case
from mcpeak.wire.revisions import named_revisions


class SuiteFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        project = project_of(self.config)
        with plain_errors():
            suite = load_suite(self.path)
            revisions: list[str | None] = [*named_revisions(project.asked_revisions(self))]
        for name in project.servers_of_suite(self.path):
            for revision in revisions or [None]:
                run = SuitePass(suite, name, revision)
                label = "-".join(filter(None, [name, revision]))
                for case in suite.cases:
                    item = CaseItem.from_parent(
                        self,
                        name=inert(case["id"]) + f"[{label}]" * bool(label),
                        callobj=partial(run.judge, case["id"]),
                    )
                    item.run, item.case_id = run, case["id"]
                    for mark in project.together(self.nodeid + label):
                        item.add_marker(mark)
                    yield item


class CaseItem(pytest.Function):
    run: SuitePass
    case_id: str

    def reportinfo(self) -> tuple[Path, int, str]:
        suite = self.run.suite
        line = suite.document.place(("cases", suite.positions[self.case_id])).line
        return self.path, line - 1, f"{suite.name}: {self.name}"


@cache
def _selected(session: pytest.Session) -> dict[SuitePass, list[str]]:
    ids = defaultdict(list)
    for item in session.items:
        if isinstance(item, CaseItem):
            ids[item.run].append(item.case_id)
    return ids


class SuitePass:
    """A case may rely on those before it, so the first test runs all that were selected."""

    def __init__(self, suite: Suite, server: str | None, revision: str | None) -> None:
        self.suite = suite
        self._server = server
        self._revision = revision
        self._results: dict[str, CaseResult] | None = None
        self._error: McpeakError | None = None
        self._complaints = ""

    def judge(self, case_id: str, request: pytest.FixtureRequest) -> None:
        asked = project_of(request.config).asked_revisions(request.node)
        with plain_errors(optional_revision="all" in asked):
            if self._results is None and self._error is None:
                self._run(request)
            if self._error:
                raise self._error
        assert self._results is not None
        result = self._results[case_id]
        if result.expected is not None:
            pytest.xfail(result.expected)
        if result.status in FAILED:
            pytest.fail(render_case(self.suite, result), pytrace=False)
        complaints, self._complaints = self._complaints, ""
        if complaints:
            pytest.fail(complaints, pytrace=False)
        if result.status != "passed":
            why = result.operation.diagnostic
            pytest.skip(why.message if why else result.status)

    def _run(self, request: pytest.FixtureRequest) -> None:
        project = project_of(request.config)
        ids = tuple(_selected(request.session)[self])
        server = (
            project.target(self._server) if self._server else request.getfixturevalue("mcp_server")
        )
        try:
            target = as_target(server)
            settings = project.settings(target, self._revision)
            select = ids if len(ids) < len(self.suite.cases) else ()
            options = replace(settings.of(TestOptions), select=select, keep_going=True)
            settings = replace(settings, spec_version=settings.spec_version[-1:])
            report = wait_for(test(target, [self.suite], settings.including(options)))
        except McpeakError as error:
            self._error = error
            return
        self._results = {case.id: case for case in report.cases}
        # What fails the suite without failing a case must still turn one test red.
        unsteady = [each for each in report.judged.findings if each.rule_id == NONDETERMINISTIC.id]
        self._complaints = "\n".join(
            line
            for finding in [*report.failing_findings, *filter(report.judged.fails, unsteady)]
            for line in in_full([finding], report.judged, Style())
        )
