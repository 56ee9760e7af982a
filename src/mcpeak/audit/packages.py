"""Whether what a launch fetches is always the same code."""

from __future__ import annotations

import re
from collections.abc import Sequence

from mcpeak.formats.launchers import launcher_in

_COMMIT = r".*[@#][0-9a-f]{7,64}(?:#.*)?"
_PINNED = {
    "npm": rf"@?[^@]+@v?\d+\.\d+\.\d+\S*|{_COMMIT}",
    "pypi": rf"[^=@]+(?:===?|@)v?\d[\w.+!-]*|{_COMMIT}",
    "image": r".*@sha256:\w+|.*:(?!latest$|main$|stable$)[\w.-]+",
}
_FETCHES_NOTHING = frozenset(("--no", "--no-install", "--offline"))
# These run a local script, and come from the project's own lock file.
_SCRIPT_RUNNERS = ("tsx", "ts-node")


def unpinned(words: Sequence[str]) -> str:
    """The package or image that is fetched without a version, if there is one."""
    launcher = launcher_in(words)
    if launcher is None or _FETCHES_NOTHING.intersection(launcher.flags):
        return ""
    for package in launcher.packages:
        is_local = package.startswith((".", "/", "file:")) or package in _SCRIPT_RUNNERS
        if not (is_local or re.fullmatch(_PINNED[launcher.registry], package[:400])):
            return package
    return ""
