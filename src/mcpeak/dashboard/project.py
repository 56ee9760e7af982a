"""The project's folder, which nothing that comes from the page may leave."""

from __future__ import annotations

import os

from mcpeak.errors import UsageError
from mcpeak.formats.project import find_config
from mcpeak.formats.suite.loading import suites_below
from mcpeak.suite.snapshots import snapshots_path


class Project:
    """The folder of mcpeak.toml, or else the current one."""

    def __init__(self) -> None:
        config = find_config()
        self.root = os.path.realpath(os.path.dirname(config.path) if config else ".")

    def holds(self, path: str) -> bool:
        return "\0" not in path and os.path.join(os.path.realpath(path), "").startswith(
            os.path.join(self.root, "")
        )

    def confine(self, path: str) -> str:
        """A suite's snapshots, and the suites in a folder, may be links too."""
        if not path.strip():
            raise UsageError("Name a file.")
        self._refuse_outside(path)
        for file in suites_below(path) if os.path.isdir(path) else [path]:
            self._refuse_outside(file)
            self._refuse_outside(snapshots_path(file))
        return path

    def _refuse_outside(self, path: str) -> None:
        if not self.holds(path):
            hint = "The dashboard keeps to the folder that it was started in."
            raise UsageError(f"{path} is outside the project's folder.", hint=hint)

    def suites(self) -> list[str]:
        return [os.path.relpath(path) for path in suites_below(self.root) if self.holds(path)]
