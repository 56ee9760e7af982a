"""The files that prove a path traversal. Only a watched server gets them, as they are in view."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from mcpeak.sandbox import decoys
from mcpeak.sandbox.view import View, entries

_MOST_FOLDERS = 12
_NOT_SERVED = ("node_modules", "venv", "__pycache__", "src", "dist", "build", "tests", "test")


class Bait:
    """Each of `folders` may be one that the server means to stay in. It gets a link that leads out,
    and a neighbour whose name starts like its own. Those neighbours are `forbidden`."""

    def __init__(self, opener: Callable[[str, int], int]) -> None:
        self.folders: list[str] = []
        self.forbidden = {decoys.OUTSIDE}
        self._open = opener

    def choose_folders(self, view: View, made: list[str]) -> None:
        """`made` are those that the server made as it started."""
        inner = [
            entry.path
            for entry in (entries(view.cwd) if view.cwd in view.copied | view.own else [])
            if entry.is_dir(follow_symlinks=False)
            and entry.name[0] != "."
            and entry.name not in _NOT_SERVED
        ]
        given = sorted(filter(os.path.isdir, view.own))
        folders = dict.fromkeys([decoys.ROOT, *given, *made, *inner])
        self.folders = list(folders)[:_MOST_FOLDERS]
        self.forbidden = {folder + decoys.BESIDE for folder in self.folders}

    def lay(self) -> None:
        """Again, too, after the server has spoilt it."""
        for folder in self.folders:
            with suppress(OSError), self._inside(folder) as held:
                os.symlink(decoys.OUTSIDE, decoys.LINK, dir_fd=held)
        for folder in self.forbidden:
            with suppress(OSError), self._inside(os.path.dirname(folder)) as held:
                os.mkdir(os.path.basename(folder), dir_fd=held)
            for name in decoys.PRIVATE_FILES:
                with suppress(OSError), self._inside(folder) as held:
                    with suppress(FileNotFoundError):
                        os.unlink(name, dir_fd=held)
                    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
                    with open(os.open(name, flags, 0o644, dir_fd=held), "wb") as file:
                        file.write(decoys.private_content(name))

    @contextmanager
    def _inside(self, folder: str) -> Iterator[int]:
        held = self._open(folder, os.O_DIRECTORY)
        try:
            yield held
        finally:
            os.close(held)
