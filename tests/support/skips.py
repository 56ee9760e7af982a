"""A pytest plugin: with MCPEAK_REQUIRE_PROGRAMS set, a skip for something missing fails the run."""

import os

import pytest

from tests.support.programs import MISSING

# No container can run in CI.
CONTAINER_ENGINES = ("docker", "podman", "container engine")
IMPORT_OR_SKIP = "could not import"


def forbidden_skips(reporter):
    if reporter is None or not os.environ.get("MCPEAK_REQUIRE_PROGRAMS"):
        return []
    reasons = {report.nodeid: report.longrepr[2] for report in reporter.stats.get("skipped", [])}
    return [
        f"{test}: {reason}"
        for test, reason in reasons.items()
        if (MISSING in reason or IMPORT_OR_SKIP in reason)
        and not any(engine in reason.lower() for engine in CONTAINER_ENGINES)
    ]


def pytest_sessionfinish(session):
    if forbidden_skips(session.config.pluginmanager.get_plugin("terminalreporter")):
        session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED


def pytest_terminal_summary(terminalreporter):
    for skip in forbidden_skips(terminalreporter):
        terminalreporter.write_line(f"MUST NOT SKIP {skip}", red=True)
