"""Which of this machine's files a sandboxed server sees. Each keeps its own path."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable

SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store")
_KERNEL = ("/proc", "/sys", "/dev")
# Folders that hold everybody's things, and so are no server's own.
_SHARED = frozenset(
    "/home /Users /root /tmp /var /var/tmp /var/lib /var/log /etc /run /run/user /mnt /media /opt "
    "/srv /private /private/tmp /Volumes".split()
)
_SHARED_AT_HOME = (".config", ".local", ".local/share", ".local/state", ".cache", "Library")
_PROJECT_SIGNS = ("package.json", "pyproject.toml", "setup.py", "go.mod", "deno.json", ".git")
_CODE = (".py", ".js", ".mjs", ".cjs", ".ts", ".mts", ".rb", ".php", ".jar", ".sh")
_DEPENDENCIES = ("node_modules", ".venv", "venv")
_MOST_LINKS = 40


def is_within(path: str, folders: Iterable[str]) -> bool:
    return any(path == folder or path.startswith(folder.rstrip("/") + "/") for folder in folders)


def ancestors(path: str) -> list[str]:
    """Nearest first."""
    parent = os.path.dirname(path)
    return [] if parent == path else [parent, *ancestors(parent)]


def entries(folder: str) -> list[os.DirEntry[str]]:
    with contextlib.suppress(OSError):
        return sorted(os.scandir(folder), key=lambda entry: entry.name)
    return []


class View:
    """`copied` are throwaway copies, and `folders` are there but empty.

    `own` are the places that the server was given: its folder, and what its command names.
    """

    def __init__(self, cwd: str, home: str) -> None:
        self.links: dict[str, str] = {}
        self.copied: set[str] = set()
        self.read_only: set[str] = set()
        self.own: set[str] = set()
        self.is_given_everything = False
        self.cwd = self.resolve(cwd)
        self.home = self.resolve(home)
        self.folders = {self.cwd, self.home}

    def resolve(self, path: str) -> str:
        """The real path. Each link on the way is noted, so that it leads there inside too."""
        real, followed = "/", 0
        steps = os.path.join(os.getcwd(), path).split("/")
        while steps:
            real = os.path.normpath(os.path.join(real, steps.pop(0)))
            if os.path.islink(real) and followed < _MOST_LINKS and not is_within(real, _KERNEL):
                target = self.links[real] = os.readlink(real)
                real = "/" if target.startswith("/") else os.path.dirname(real)
                steps[:0] = target.split("/")
                followed += 1
        return real

    def is_shared(self, folder: str) -> bool:
        return (
            folder in _SHARED
            or is_within(self.home, [folder])
            or os.path.dirname(folder) in ("/home", "/Users", "/run/user")
            or os.path.relpath(folder, self.home) in _SHARED_AT_HOME
            or folder == os.environ.get("TMPDIR", "").rstrip("/")
        )

    def show(self, path: str) -> None:
        """Read-only, if it exists."""
        if os.path.isfile(real := self.resolve(path)) or (
            os.path.isdir(real) and not self.is_shared(real)
        ):
            self.read_only.add(real)

    def copy(self, path: str) -> None:
        """As a throwaway copy, if it exists. Of a shared folder, such as home, only the code."""
        real = self.resolve(path)
        if real in self.copied or is_within(real, _KERNEL):
            return
        if is_within(real, SYSTEM) and "/node_modules/" not in real:
            return
        if os.path.isdir(real) and self.is_shared(real):
            self.folders.add(real)
        elif os.path.isdir(real) or os.path.isfile(real):
            self.copied.add(real)

    def give(self, path: str) -> None:
        """A place for the server's data. One that does not exist yet gets its folder."""
        real = self.resolve(path)
        self.is_given_everything |= real == "/"
        if is_within(real, (*SYSTEM, *_KERNEL)):
            return
        if os.path.exists(real):
            # SQLite keeps recent rows beside its file.
            for each in (real, f"{real}-wal"):
                self.copy(each)
        elif os.path.isdir(parent := os.path.dirname(real)):
            self.folders.add(parent)
        if not self.is_shared(real):
            self.own.add(real)

    def copy_project(self, folder: str) -> None:
        """A folder of code, with the packages that it would find above it or through links."""
        real = self.resolve(folder)
        self.copy(real)
        if self.is_shared(real):
            for entry in entries(real):
                is_code = entry.name.endswith(_CODE) or entry.name == "package.json"
                is_package = os.path.exists(f"{entry.path}/__init__.py")
                if (is_code or is_package) and not entry.is_symlink() and entry.name[0] != ".":
                    self.copy(entry.path)
        for name in _DEPENDENCIES:
            self.copy(f"{real}/{name}")
        for each in (real, *ancestors(real)):
            if os.path.isdir(modules := os.path.join(each, "node_modules")):
                self.copy(modules)
                self._copy_linked_packages(modules)

    def _copy_linked_packages(self, modules: str) -> None:
        for entry in entries(modules):
            if entry.name.startswith("@"):
                self._copy_linked_packages(entry.path)
            elif entry.is_symlink() and os.path.exists(f"{entry.path}/package.json"):
                self.copy(entry.path)

    def copy_script(self, path: str) -> None:
        """With the project that it is part of."""
        real = self.resolve(path)
        self.copy(real)
        folders = [folder for folder in ancestors(real) if not self.is_shared(folder)]
        projects = (
            folder
            for folder in folders
            if any(os.path.exists(f"{folder}/{sign}") for sign in _PROJECT_SIGNS)
        )
        self.copy_project(next(projects, os.path.dirname(real)))

    def add_named(self, word: str) -> None:
        """Whatever paths an argument or a variable's value holds."""
        values = {word, word.partition("=")[2]}
        for value in list(values):
            scheme, is_url, rest = value.partition("://")
            if not is_url:
                values.update(value.replace(",", ":").replace(" ", ":").split(":"))
            elif scheme.startswith(("file", "sqlite", "duckdb")):
                rest = rest.partition("?")[0]
                values.add(rest if scheme == "file" else rest[1:])
        for value in sorted(values):
            if not value or "://" in value or "\0" in value:
                continue
            path = os.path.join(self.cwd, os.path.expanduser(value))
            if value.endswith(_CODE) and os.path.isfile(path):
                self.copy_script(path)
            elif value.startswith(("/", "~/", "./", "../")) or os.path.exists(path):
                self.give(path)

    def settle(self) -> None:
        """Drop what a folder around it already shows."""
        self.copied = {p for p in self.copied if self.copied.isdisjoint(ancestors(p))}
        around = self.copied | self.read_only
        self.read_only = {
            p for p in self.read_only if p not in self.copied and around.isdisjoint(ancestors(p))
        }
        self.links = {p: to for p, to in self.links.items() if around.isdisjoint(ancestors(p))}
