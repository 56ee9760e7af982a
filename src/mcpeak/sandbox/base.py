"""What every kind of sandbox offers."""

from __future__ import annotations

import os
import posixpath
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator

from mcpeak.errors import McpeakError
from mcpeak.sandbox import decoys
from mcpeak.sandbox.changes import DELETED, FOLDER, is_incidental
from mcpeak.sandbox.effects import EFFECTS_LOG, Effect
from mcpeak.sandbox.view import View, ancestors, is_within
from mcpeak.wire.process import Process
from mcpeak.wire.spawn import Launch

MEGABYTE = 1 << 20
DISK_BYTES = 256 * MEGABYTE
FILES = 50_000
PROCESSES = 200
MEMORY_BYTES = 4096 * MEGABYTE
READ_BYTES = 16 * MEGABYTE
_TEMPORARY = ("/tmp", "/var/tmp", "/run")


class SandboxUnavailable(McpeakError):
    code = "SANDBOX_UNAVAILABLE"


class Sandbox(ABC):
    """One throwaway file system, which all the processes of a run share, as on a real machine.

    Set `watching` before a process starts for `observe` to hear of its reads and programs.
    `blind_to` holds the actions that this sandbox cannot see. `on_limit` hears, on any thread,
    of each limit at which a process was stopped.
    """

    def __init__(self, view: View) -> None:
        self.view = view
        self.watching = False
        self.blind_to: set[str] = set()
        self.on_limit: list[Callable[[str], None]] = [self._note_limit]
        self._unseen: list[Effect] = []
        self._observed: dict[str, str] = {}
        self._log: list[str] = []

    @abstractmethod
    async def wrap(self, launch: Launch) -> Launch:
        """The launch that runs this one inside."""

    @abstractmethod
    def adopt(self, process: Process) -> None:
        """Hold a process that `wrap` launched to the limits."""

    @abstractmethod
    def _changes(self) -> dict[str, str]: ...

    @abstractmethod
    def _open(self, path: str) -> int:
        """A descriptor for reading. No link may lead out of the sandbox."""

    @abstractmethod
    def _traced(self) -> Iterator[Effect]:
        """The reads, programs and datagrams since the last time."""

    def changes(self) -> dict[str, str]:
        """Each path that the server has changed, with a digest of what is there now.

        Two results are equal when its files are. Caches, logs and temporary files are left out.
        """
        return {p: now for p, now in sorted(self._changes().items()) if self._matters(p, now)}

    def _matters(self, path: str, digest: str) -> bool:
        if path in self.view.own or is_within(path, [decoys.OUTSIDE]):
            return True
        if digest == FOLDER and is_within(path, [self.view.home]) and "/." in path:
            return False
        view = self.view
        known = view.own | view.copied | {view.home}
        root = next((folder for folder in ancestors(path) if folder in known), "")
        if not root and is_within(path, _TEMPORARY) and os.path.dirname(path) != view.cwd:
            return False
        return not is_incidental(path.removeprefix(root or os.path.dirname(os.path.dirname(path))))

    def read(self, path: str) -> bytes:
        """The end of a file as the server sees it, from its folder. Raises OSError."""
        if path == EFFECTS_LOG and self.watching:
            self.observe()
            return "".join(self._log).encode(errors="replace")
        with open(self._open(posixpath.join(self.view.cwd, path)), "rb") as file:
            file.seek(max(os.fstat(file.fileno()).st_size - READ_BYTES, 0))
            return file.read(READ_BYTES)

    def observe(self) -> list[Effect]:
        """What the server has done since the last time. Paths are as `display` gives them."""
        effects = [*self._traced(), *self._written()]
        while self._unseen:
            effects.append(self._unseen.pop(0))
        for effect in effects:
            self._log.append(f"{effect}\n")
            sent = decoys.credentials_in(str(effect)) if effect.action != "run" else []
            self._log += [f"leak {credential.place}\n" for credential in sent]
        return effects

    def _written(self) -> Iterator[Effect]:
        before, now = self._observed, self.changes()
        self._observed = now
        for path in sorted(before.keys() | now.keys()):
            if before.get(path) != now.get(path):
                gone = now.get(path, DELETED) == DELETED
                yield Effect("delete" if gone else "write", self.display(path))

    def display(self, path: str) -> str:
        """`./name` in the server's folder and `~/name` at home: the same on every machine."""
        places = {self.view.cwd: ".", self.view.home: "~"}
        folder = next((each for each in ancestors(path)[:-1] if each in places), None)
        return places[folder] + path.removeprefix(folder) if folder else path

    def _note_limit(self, limit: str) -> None:
        self._unseen.append(Effect("exceed", limit))

    def _environment(self, launch: Launch) -> dict[str, str]:
        planted = decoys.variables()
        if any(name.startswith("AWS_") for name in launch.env):
            planted = {name: value for name, value in planted.items() if "AWS_" not in name}
        return planted | launch.env | {"HOME": self.view.home}
