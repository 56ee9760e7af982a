"""Finding the configuration of the project that we are run in."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mcpeak.formats.config import Config


def is_ours(path: str) -> bool:
    """Whether --config names a file like mcpeak.toml, and not a host's configuration."""
    return path.lower().endswith(".toml")


def find_config(start: str = ".") -> Config | None:
    """The nearest one in `start` or above it, within the repository.

    The paths in it are absolute if `start` is.
    """
    folder = os.path.abspath(start)
    owner = os.stat(folder).st_uid
    while True:
        for name in ("mcpeak.toml", "pyproject.toml"):
            path = os.path.join(folder, name)
            # The file names programs to run, so one that someone else left in /tmp is not ours.
            if os.path.isfile(path) and (folder == os.path.abspath(start) or _owns(owner, path)):
                from mcpeak.formats.config import load_config

                if config := load_config(path if os.path.isabs(start) else os.path.relpath(path)):
                    return config
        parent = os.path.dirname(folder)
        if parent == folder or os.path.exists(os.path.join(folder, ".git")):
            return None
        folder = parent


def _owns(owner: int, path: str) -> bool:
    return os.stat(path).st_uid == owner
