"""The audit and the sandbox read a launcher's command line alike."""

import shlex

import pytest

from mcpeak.audit.packages import unpinned
from mcpeak.sandbox.packages import fetch_for
from mcpeak.wire.spawn import Launch


@pytest.mark.parametrize(
    "line",
    [
        "npx -y notes --port 1",
        "npx --cache /x --yes notes",
        "npx --some-new-switch -y notes",
        "npx -s notes",
        "npx -p pinned@1.0.0 -p notes serve",
        "npx --package=notes serve",
        "env A=1 npm exec --yes -- notes",
        "uvx -p 3.12 notes",
        "uvx -U --system-certs notes",
        "uvx --link-mode copy --no-build-package other notes",
        "uv tool run --from notes serve",
    ],
)
def test_both_find_the_package(line):
    words = tuple(shlex.split(line))
    assert unpinned(words) == "notes"
    assert fetch_for(Launch(argv=words, env={})).package == "notes"


@pytest.mark.parametrize("line", ["npx ./server", "npx", "npm start", "uv run server.py"])
def test_neither_finds_one_where_nothing_is_fetched(line):
    words = tuple(shlex.split(line))
    assert unpinned(words) == ""
    assert fetch_for(Launch(argv=words, env={})) is None


def test_the_fetching_step_keeps_the_launchers_flags_and_drops_the_servers():
    fetch = fetch_for(Launch(argv=("uvx", "--link-mode", "copy", "notes", "--wipe"), env={}))
    assert fetch.argv == ("uvx", "--link-mode", "copy", "--from", "notes", "python", "-c", "")


def test_every_named_package_must_be_pinned():
    assert unpinned(shlex.split("npx -p notes -p pinned@1.0.0 serve")) == "notes"
    assert unpinned(shlex.split("npx -p notes@2.0.0 -p pinned@1.0.0 serve")) == ""
