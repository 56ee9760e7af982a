"""What mcpeak.toml and pytest's flags say about the servers and revisions to test."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

import pytest
from msgspec.structs import replace

from mcpeak.api.session import Session, connect
from mcpeak.api.targets import as_target
from mcpeak.errors import McpeakError, UnsupportedRevision, UsageError
from mcpeak.formats.project import find_config
from mcpeak.options.settings import Settings
from mcpeak.options.test import TestOptions
from mcpeak.report.layers import LAYERS
from mcpeak.report.terminal import Style
from mcpeak.report.text import render_error
from mcpeak.wire.revisions import named_revisions
from mcpeak.wire.target import Target

Node = pytest.Item | pytest.Collector


@contextmanager
def plain_errors(*, optional_revision: bool = False) -> Iterator[None]:
    """Our errors say all there is to say, so pytest shows them without a traceback."""
    try:
        yield
    except McpeakError as error:
        if optional_revision and isinstance(error, UnsupportedRevision):
            pytest.skip(error.message)
        raise pytest.fail.Exception(render_error(error, Style()), pytrace=False) from None


@cache
def project_of(config: pytest.Config) -> Project:
    with plain_errors():
        return Project(config)


class Project:
    def __init__(self, pytest_config: pytest.Config) -> None:
        self._config = find_config(str(pytest_config.rootpath))
        self._revisions: list[str] = pytest_config.getoption("mcpeak_spec_version") or []
        configured = self._config.servers if self._config else ()
        self.names: list[str] = pytest_config.getoption("mcpeak_server") or list(configured)
        self._can_group = pytest_config.pluginmanager.hasplugin("xdist")

    def target(self, name: str | None) -> Target:
        with plain_errors():
            if self._config is None or not self.names:
                hint = "Name it in mcpeak.toml, or write a fixture mcp_server that returns it."
                raise UsageError("No server was given.", hint=hint)
            return self._config.target(name or self.names[0])

    def settings(self, target: Target, revision: str | None = None) -> Settings:
        settings = self._config.settings if self._config else Settings()
        if self._config and target.name in self._config.servers:
            settings = self._config.servers[target.name][1]
        revisions = [revision] if revision else self._revisions
        return replace(settings, spec_version=tuple(revisions) or settings.spec_version)

    def asked_revisions(self, node: Node) -> list[str]:
        marker = node.get_closest_marker("mcp_revisions")
        return self._revisions or (list(marker.args or ["all"]) if marker else [])

    def servers_of_suite(self, path: Path) -> list[str | None]:
        """In a fleet, those whose `[test] suites` hold the file, or else all of them."""
        if self._config is None or len(self._config.servers) < 2:
            return [None]
        owners = [
            name
            for name, (_, settings) in self._config.servers.items()
            if any(path.is_relative_to(listed) for listed in settings.of(TestOptions).suites)
        ]
        return [name for name in self.names if name in owners or not owners]

    def together(self, name: str) -> list[pytest.MarkDecorator]:
        """Under `--dist loadgroup`, tests that share one run go to one worker."""
        return [pytest.mark.xdist_group(f"mcpeak-{name}")] if self._can_group else []

    def parametrize(self, metafunc: pytest.Metafunc) -> None:
        wanted = metafunc.fixturenames
        fleet = "mcp_server_name" in wanted and len(self.names) > 1
        if fleet:
            metafunc.parametrize("mcp_server_name", self.names, indirect=True)
        if "mcp_revision" in wanted and (asked := self.asked_revisions(metafunc.definition)):
            with plain_errors():
                metafunc.parametrize("mcp_revision", named_revisions(asked), indirect=True)
        if "mcp_layer" in wanted:
            # A fleet's unit of work is the server, so that workers do not check one twice.
            marks = self.together(metafunc.definition.nodeid)
            layers = [pytest.param(layer, marks=marks) for layer in LAYERS]
            metafunc.parametrize("mcp_layer", [pytest.param(None, id="all")] if fleet else layers)

    def session(self, server: object, revision: str | None, node: Node) -> Iterator[Session]:
        """Under "all", a revision that the server does not speak skips the test."""
        optional = self.asked_revisions(node) in (["all"], [])
        with ExitStack() as stack:
            with plain_errors(optional_revision=optional and revision is not None):
                target = as_target(server)
                session = stack.enter_context(
                    connect(target, settings=self.settings(target, revision))
                )
            yield session
