"""Finding all that a command needs in order to run: its interpreter, libraries and scripts."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
from collections.abc import Iterable
from errno import ENOENT
from glob import escape, glob
from itertools import product

from mcpeak.formats.files import os_error
from mcpeak.sandbox.view import SYSTEM, View, ancestors, entries, is_within
from mcpeak.wire.spawn import Launch, launch_error

# The parts of /etc that programs need and that hold no secret.
_SETTINGS = (
    "alternatives ca-certificates crypto-policies fonts gai.conf ld.so.cache ld.so.conf "
    "ld.so.conf.d localtime mime.types os-release php pki/ca-trust/extracted pki/tls/certs "
    "protocols services ssl/cert.pem ssl/certs ssl/openssl.cnf timezone java* python3*"
).split()
# What a launcher or a server is likely to run by name.
_USUAL_PROGRAMS = ("node", "python3", "python", "git")
_VERSION_FILES = (".tool-versions", ".python-version", ".nvmrc")
_CACHES = {
    **dict.fromkeys(
        ("uv", "uvx"), (".cache/uv", ".local/share/uv/python", ".local/share/uv/tools")
    ),
    **dict.fromkeys(("npm", "npx"), (".npm/_npx", ".npm/_cacache")),
}
_HEAD_BYTES = 512


def home_of(launch: Launch) -> str:
    home = launch.env.get("HOME", "")
    return home if os.path.isabs(home) and home != "/" else "/home/mcpeak"


def view_of(launch: Launch, mounts: Iterable[str] = (), *, system: bool = True) -> View:
    """Without `system`, only the server's own files: a container brings its own runtime."""
    view = View(launch.cwd or ".", home_of(launch))
    if not os.path.isdir(view.cwd):
        raise launch_error(launch, os_error(ENOENT, launch.cwd))
    view.copy_project(view.cwd)
    if not view.is_shared(view.cwd):
        view.own.add(view.cwd)
    for folder in mounts:
        view.give(folder)
    values = [value for name, value in launch.env.items() if name not in ("PATH", "HOME", "SHELL")]
    for word in (*launch.argv[1:], *values):
        view.add_named(word)
    if system:
        add_runtime(view, launch)
    return view


def add_runtime(view: View, launch: Launch) -> None:
    for path in SYSTEM:
        view.show(path)
    for pattern in _SETTINGS:
        for path in glob(f"/etc/{pattern}"):
            view.show(path)
    finder = _Finder(view, launch.env.get("PATH", os.defpath))
    if not finder.program(launch.argv[0]):
        raise launch_error(launch, os_error(ENOENT))
    # After `env`, `sh -c` and their like, any word may be the real program.
    for word in (*" ".join(launch.argv[1:]).split()[:100], *_USUAL_PROGRAMS):
        finder.program(word)
    # `uv run` and its like use the environment of the folder that they are in.
    for folder in sorted(view.own):
        finder.program(f"{folder}/.venv/bin/python")


class _Finder:
    def __init__(self, view: View, search_path: str) -> None:
        self._view = view
        self._search_path = search_path
        self._seen: set[str] = set()

    def _is_new(self, path: str) -> bool:
        known = path in self._seen
        self._seen.add(path)
        return not known

    def program(self, name: str) -> bool:
        name = os.path.join(self._view.cwd, name) if "/" in name else name
        path = None if "\0" in name else shutil.which(name, path=self._search_path)
        if path and self._is_new(path):
            self._follow(path)
        return path is not None

    def _follow(self, path: str) -> None:
        view = self._view
        folder = view.resolve(os.path.dirname(path))
        self._installation(folder)
        for name in _CACHES.get(os.path.basename(path), ()):
            view.copy(f"{view.home}/{name}")
        real = view.resolve(path)
        if os.path.islink(path):
            self.program(os.path.join(folder, os.readlink(path)))
            return
        view.show(real)
        head = _read(real, _HEAD_BYTES)
        if not head.startswith("#!"):
            return
        for word in head[2:].partition("\n")[0].split():
            self.program(word)
        if "/node_modules/" in real or os.path.basename(folder) not in ("bin", "sbin", "shims"):
            view.copy_script(real)

    def _installation(self, folder: str) -> None:
        """What belongs with a folder of programs."""
        view, (prefix, name) = self._view, os.path.split(folder)
        if not self._is_new(folder):
            return
        if name == "shims" or os.path.basename(prefix) == ".volta":
            view.show(prefix)
            for place, each in product((view.home, *ancestors(view.cwd)), _VERSION_FILES):
                view.copy(os.path.join(place, each))
            for version in glob(f"{escape(prefix)}/versions/*"):
                self._linked_projects(version)
        elif name == "bin" and os.path.exists(f"{prefix}/pyvenv.cfg"):
            view.copy(prefix)
            self._linked_projects(prefix)
            for base in re.findall(r"(?m)^home *= *(.+)", _read(f"{prefix}/pyvenv.cfg")):
                self._installation(view.resolve(base.strip()))
        elif name == "bin" and is_within(prefix, SYSTEM):
            for each in (prefix, "/usr/local"):
                self._linked_projects(each)
        elif name == "bin" and os.path.isdir(f"{prefix}/lib") and not view.is_shared(prefix):
            view.copy(prefix)
            self._linked_projects(prefix)
        if self._is_new(user_base := f"{view.home}/.local"):
            for packages in glob(f"{escape(user_base)}/lib/python*"):
                view.copy(packages)
            self._linked_projects(user_base)

    def _linked_projects(self, prefix: str) -> None:
        """The sources of editable installs."""
        for packages in glob(f"{escape(prefix)}/lib/python*/*-packages"):
            for entry in entries(packages):
                if entry.name.endswith((".pth", ".egg-link")):
                    paths = _read(entry.path).splitlines()
                elif entry.name.startswith(("__editable__", "_editable_")) and entry.is_file():
                    paths = re.findall(r"""['"](/[^'"\n]+)['"]""", _read(entry.path))
                else:
                    continue
                for path in filter(os.path.isabs, paths):
                    self._view.copy(path if os.path.exists(path) else f"{path}.py")


def _read(path: str, size: int = 1 << 20) -> str:
    with contextlib.suppress(OSError), open(path, "rb") as file:
        return os.fsdecode(file.read(size))
    return ""
