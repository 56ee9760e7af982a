"""What every kind of sandbox offers."""

from __future__ import annotations

import os
import posixpath
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cache

from mcpeak.errors import McpeakError
from mcpeak.limits import MIB
from mcpeak.sandbox import decoys
from mcpeak.sandbox.bait import Bait
from mcpeak.sandbox.changes import DELETED, FOLDER, Change, is_incidental
from mcpeak.sandbox.effects import EFFECTS_LOG, STARTUP_LOG, Action, Effect
from mcpeak.sandbox.view import View, ancestors, is_within
from mcpeak.wire.process import Process
from mcpeak.wire.spawn import Launch

DISK_BYTES = 256 * MIB
FILES = 50_000
PROCESSES = 200
MEMORY_BYTES = 4096 * MIB
READ_BYTES = 16 * MIB
_TEMPORARY = ("/tmp", "/var/tmp", "/run")


class SandboxUnavailable(McpeakError):
    code = "SANDBOX_UNAVAILABLE"


class Sandbox(ABC):
    """One throwaway file system, which all the processes of a run share, as on a real machine.

    `variables` are added to each launch's, and `scratch` is its temporary folder.
    Set `watching` before a process starts for `observe` to hear of its reads and programs.
    `blind_to` holds the actions that this sandbox cannot see. `on_limit` hears, on any thread,
    of each limit at which a process was stopped.
    """

    def __init__(self, view: View) -> None:
        self.view = view
        self.scratch = ""
        self.variables: dict[str, str] = {}
        self.watching = False
        self.blind_to: set[str] = set()
        self.on_limit: list[Callable[[str], None]] = []
        self._unseen: list[Effect] = []
        self.bait = Bait(self._open)
        self._credentials = {view.home + c.place[1:] for c in decoys.CREDENTIALS if c.is_file}
        self._observed: dict[str, Change] = {}
        self._logs: dict[str, list[str]] = {EFFECTS_LOG: [], STARTUP_LOG: []}
        self._matters = cache(self._weigh)
        self._startup: list[str] = []

    @abstractmethod
    async def wrap(self, launch: Launch) -> Launch:
        """The launch that runs this one inside."""

    @abstractmethod
    def adopt(self, process: Process) -> None:
        """Hold a process that `wrap` launched to the limits."""

    @abstractmethod
    def _changes(self) -> dict[str, Change]: ...

    @abstractmethod
    def _open(self, path: str, flags: int) -> int:
        """A descriptor of a file or folder. No link may lead out of the sandbox."""

    @abstractmethod
    def _traced(self) -> Iterator[Effect]:
        """The reads, programs and datagrams since the last time."""

    def changes(self) -> dict[str, str]:
        """Each path that the server has changed, with a digest of what is there now.

        Two results are equal when its files are. Caches, logs and temporary files are left out.
        """
        return {path: change.digest for path, change in self._weighty_changes().items()}

    def _weighty_changes(self) -> dict[str, Change]:
        changes = sorted(self._changes().items())
        return {path: now for path, now in changes if self._matters(path, now.digest == FOLDER)}

    def _weigh(self, path: str, is_folder: bool) -> bool:
        view = self.view
        if path in view.own or self.is_decoy(path):
            return True
        if is_folder and is_within(path, [view.home]) and "/." in path:
            return False
        known = view.own | view.copied | {view.home}
        root = next((folder for folder in ancestors(path) if folder in known), "")
        if not root and is_within(path, _TEMPORARY):
            return os.path.dirname(path) == view.cwd not in _TEMPORARY and not is_incidental(path)
        return not is_incidental(path.removeprefix(root))

    def is_decoy(self, path: str) -> bool:
        folder = os.path.dirname(path)
        return path in self._credentials or not self.bait.forbidden.isdisjoint((path, folder))

    def read(self, path: str) -> bytes:
        """The end of a file as the server sees it, from its folder. Raises OSError."""
        if path in self._logs and self.watching:
            self.observe()
            self._logs[STARTUP_LOG] += self._startup if path == STARTUP_LOG else []
            return "".join(self._logs[path]).encode(errors="replace")
        with open(self._open(posixpath.join(self.view.cwd, path), os.O_RDONLY), "rb") as file:
            file.seek(max(os.fstat(file.fileno()).st_size - READ_BYTES, 0))
            return file.read(READ_BYTES)

    def observe(self) -> list[Effect]:
        """What the server has done since the last time. Paths are as `display` gives them.

        The first time counts as the end of start-up, and lays the bait.
        """
        before, self._observed = self._observed, self._weighty_changes()
        paths = sorted(before.keys() | self._observed.keys())
        written = [path for path in paths if before.get(path) != self._observed.get(path)]
        effects = [*self._traced(), *map(self._writing, written)]
        while self._unseen:
            effects.append(self._unseen.pop(0))
        lines = [line for effect in effects for line in _log_lines(effect)]
        self._logs[EFFECTS_LOG] += lines
        if starting := not self.bait.folders:
            self._startup = lines
            made = [path for path, change in self._observed.items() if change.digest == FOLDER]
            self.bait.choose_folders(self.view, made)
        if starting or any(map(self.is_decoy, written)):
            self.bait.lay()
            self._observed = self._weighty_changes()
        return effects

    def _writing(self, path: str) -> Effect:
        digest = self._observed[path].digest if path in self._observed else DELETED
        actions: dict[str, Action] = {DELETED: "delete", FOLDER: "mkdir"}
        return Effect(actions.get(digest, "write"), self.display(path))

    def display(self, path: str) -> str:
        """`./name` in the server's folder and `~/name` at home: the same on every machine."""
        places = {self.view.cwd: ".", self.view.home: "~"}
        folder = next((each for each in ancestors(path)[:-1] if each in places), None)
        return places[folder] + path.removeprefix(folder) if folder else path

    def _report_limit(self, limit: str) -> None:
        self._unseen.append(Effect("exceed", limit))
        for listener in self.on_limit:
            listener(limit)

    def _environment(self, launch: Launch) -> dict[str, str]:
        planted = decoys.variables()
        if any(name.startswith("AWS_") for name in launch.env):
            planted = {name: value for name, value in planted.items() if "AWS_" not in name}
        return planted | launch.env | self.variables | {"HOME": self.view.home}


def _log_lines(effect: Effect) -> list[str]:
    sent = [] if effect.action == "run" else decoys.credentials_in(str(effect))
    return [f"{effect}\n", *(f"leak {credential.place}\n" for credential in sent)]
