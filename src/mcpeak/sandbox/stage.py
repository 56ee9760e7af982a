"""A container's throwaway files: real copies, in a folder of this machine."""

from __future__ import annotations

import contextlib
import os
import shutil

from mcpeak.limits import MIB
from mcpeak.sandbox import decoys
from mcpeak.sandbox.base import SandboxUnavailable
from mcpeak.sandbox.changes import DELETED, FOLDER, Change, Changes, walk
from mcpeak.sandbox.view import SYSTEM, View, ancestors, is_within

# Too large to copy for each run, so they are shown read-only.
_DEPENDENCIES = ("node_modules", ".venv", "venv", "site-packages")
_IMAGES_OWN = (*SYSTEM, "/etc", "/opt", "/var", "/run")
_MOST_BYTES = 2048 * MIB


class Stage:
    """`root` stands for `/`, and `volumes` are the engine's `source:target` for its parts."""

    def __init__(self, view: View, root: str) -> None:
        self.root = root
        self._digests = Changes()
        self._shared: list[str] = []
        self._room = _MOST_BYTES
        folders = {*view.folders, "/tmp", decoys.ROOT} - {"/"}
        for folder in folders:
            os.makedirs(root + folder, exist_ok=True)
        for path, (content, mode) in decoys.files(view.home).items():
            os.makedirs(os.path.dirname(root + path), exist_ok=True)
            with open(os.open(root + path, os.O_WRONLY | os.O_CREAT, mode), "wb") as file:
                file.write(content)
        # A package that is run from among the dependencies may keep its data in its own folder.
        packages = sorted(path for path in view.copied if _is_package(path))
        view.settle()
        for path in (*sorted(view.copied), *packages):
            self._copy(path, whole=path in packages)
        for path, target in view.links.items():
            with contextlib.suppress(OSError):
                os.symlink(target, root + path)
        places = (*folders, *view.copied, *view.links.keys())
        tops = sorted({_mount_point(path) for path in places if os.path.exists(root + path)})
        self.volumes = [f"{os.path.realpath(root + path)}:{path}" for path in tops]
        self.volumes += [f"{path}:{path}:ro" for path in self._shared]
        self.volumes += [f"{root}{path}:{path}" for path in packages]
        self._before = self._listing()

    def _copy(self, path: str, *, whole: bool = False) -> None:
        target = self.root + path
        os.makedirs(os.path.dirname(target), exist_ok=True)
        if os.path.isdir(path) and not os.path.islink(path):
            os.makedirs(target, exist_ok=True)
            if os.path.basename(path) in _DEPENDENCIES and not whole:
                self._shared.append(path)
                return
            with contextlib.suppress(PermissionError):
                for name in os.listdir(path):
                    self._copy(f"{path}/{name}", whole=whole)
        elif os.path.islink(path) or os.path.isfile(path):
            self._room -= os.lstat(path).st_size
            if self._room < 0:
                hint = "Start the server in a smaller folder, with --cwd."
                raise SandboxUnavailable("The server's files are too large to copy.", hint=hint)
            with contextlib.suppress(PermissionError, FileExistsError):
                shutil.copy2(path, target, follow_symlinks=False)

    def _listing(self) -> dict[str, int]:
        """When each path was last written. For a folder, 0."""
        listing = {}
        for entry in walk(self.root):
            with contextlib.suppress(OSError):
                written_at = entry.stat(follow_symlinks=False).st_mtime_ns
                is_folder = entry.is_dir(follow_symlinks=False)
                listing[entry.path.removeprefix(self.root)] = 0 if is_folder else written_at
        return listing

    def changes(self) -> dict[str, Change]:
        now = self._listing()
        changed = dict.fromkeys(self._before.keys() - now.keys(), Change(DELETED, 0))
        for path, written_at in now.items() - self._before.items():
            digest = self._digests.state(self.root + path).digest if written_at else FOLDER
            changed[path] = Change(digest, written_at)
        return changed


def _is_package(path: str) -> bool:
    return "/node_modules/" in path and os.path.exists(f"{path}/package.json")


def _mount_point(path: str) -> str:
    """The highest folder that hides nothing of the image."""
    return path if is_within(path, _IMAGES_OWN) else [path, *ancestors(path)][-2]
