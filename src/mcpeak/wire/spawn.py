"""Starting and killing child processes.

This module leaves asyncio unimported, so that a front end can start a server first and load the
rest while it boots. The Windows and macOS branches are untested.
"""

from __future__ import annotations

import atexit
import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator

from msgspec import Struct

from mcpeak import limits
from mcpeak.errors import LaunchFailed
from mcpeak.wire import strays
from mcpeak.wire.target import Target

if sys.platform == "win32":
    INHERITED = (
        *("APPDATA", "HOMEDRIVE", "HOMEPATH", "LOCALAPPDATA", "PATH", "PATHEXT"),
        *("PROCESSOR_ARCHITECTURE", "PROGRAMFILES", "SYSTEMDRIVE", "SYSTEMROOT", "TEMP"),
        *("USERNAME", "USERPROFILE"),
    )
else:
    INHERITED = ("HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER")


class Launch(Struct, frozen=True, kw_only=True):
    """Exactly what to run. A wrapper, such as the sandbox, replaces one launch with another.

    `url` is where an HTTP server will listen, and `unix_socket` a wrapper's way in to it.
    `cleanup` runs once the whole process tree is gone.
    """

    argv: tuple[str, ...]
    env: dict[str, str]
    cwd: str | None = None
    url: str | None = None
    unix_socket: str | None = None
    pass_fds: tuple[int, ...] = ()
    cleanup: Callable[[], None] | None = None


def launch_of(target: Target) -> Launch:
    inherited = {name: os.environ[name] for name in INHERITED if name in os.environ}
    return Launch(argv=target.command, env=inherited | target.env, cwd=target.cwd)


class Child:
    """A started process, whose output is always drained so that it never blocks on a log."""

    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        self.on_stderr: Callable[[bytes], None] | None = None
        self._tail = b""
        self._descendants: set[tuple[int, str]] = set()
        self._reaping = threading.Lock()
        speaks_stdio = launch.url is None
        try:
            self.popen = subprocess.Popen(
                (_executable(launch), *launch.argv[1:]),
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE if speaks_stdio else subprocess.STDOUT,
                env=launch.env,
                cwd=launch.cwd,
                pass_fds=launch.pass_fds,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            if launch.cleanup:
                launch.cleanup()
            raise launch_error(launch, error) from error
        self._mark = strays.mark(self.popen.pid)
        _running.add(self)
        self.drainer = threading.Thread(target=self._drain, args=(speaks_stdio,), daemon=True)
        self.drainer.start()

    @property
    def stderr(self) -> str:
        tail = self._tail
        if len(tail) == limits.STDERR_BYTES:
            # The cut first line may hold the end of a secret that masking cannot recognise.
            tail = tail.partition(b"\n")[2] or tail
        return tail.decode(errors="replace")

    def _drain(self, speaks_stdio: bool) -> None:
        log = self.popen.stderr if speaks_stdio else self.popen.stdout
        assert log is not None
        with log:
            while chunk := log.read(limits.STDERR_BYTES):
                self._tail = (self._tail + chunk)[-limits.STDERR_BYTES :]
                if listener := self.on_stderr:
                    listener(chunk)

    def tree(self, most: int = 10_000) -> list[int]:
        """The ids of the process and, on Linux, of its descendants.

        The walk ends past `most`, since a process that forks without end would outrun it.
        """
        pids = [self.popen.pid] if self.popen.returncode is None else []
        for pid in pids:
            if len(pids) > most:
                break
            with contextlib.suppress(OSError):
                for thread in os.scandir(f"/proc/{pid}/task"):
                    pids.extend(map(int, _read(f"{thread.path}/children").split()))
        return pids

    def remember_descendants(self) -> None:
        """Note them while they have a parent: one in a session of its own escapes the group."""
        self._descendants.update((pid, _birth(pid)) for pid in self.tree()[1:])

    def signal_tree(self, *, kill: bool) -> None:
        if sys.platform == "win32":
            command = ["taskkill", "/T", *(["/F"] if kill else []), "/PID", str(self.popen.pid)]
            if self.popen.poll() is None:
                subprocess.run(command, capture_output=True, check=False)
            return
        number = signal.SIGKILL if kill else signal.SIGTERM
        self.remember_descendants()
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.popen.pid, number)
        # The birth time tells our process from a later one with the same id.
        known = [pid for pid, birth in self._descendants if birth and _birth(pid) == birth]
        for pid in {*known, *(strays.bearing(self._mark) if kill else ())}:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.kill(pid, number)

    def reap(self) -> None:
        """Kill whatever is left of the tree, and release everything. Safe to call again."""
        with uninterrupted(), self._reaping:
            if self not in _running:
                return
            self.signal_tree(kill=True)
            self.popen.wait()
            _running.discard(self)
            if self.popen.stdin:
                self.popen.stdin.close()
            if self.launch.url is None and self.popen.stdout:
                self.popen.stdout.close()
            if self.launch.cleanup:
                self.launch.cleanup()


_running: set[Child] = set()
_started_early: list[Child] = []


def start_early(target: Target) -> None:
    """Start a stdio server now, for the next `spawn` of the same launch to take."""
    if target.is_stdio:
        # A failure is reported by that `spawn`.
        with contextlib.suppress(LaunchFailed), uninterrupted():
            _started_early.append(Child(launch_of(target)))


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """Ctrl-C waits for the end of the block, where it would lose track of a process or folder."""
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return
    held: list[int] = []
    signal.signal(signal.SIGINT, lambda number, _: held.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if held:
            signal.raise_signal(signal.SIGINT)


def spawn(launch: Launch) -> Child:
    for child in _started_early:
        if child.launch == launch:
            _started_early.remove(child)
            return child
    with uninterrupted():
        return Child(launch)


@atexit.register
def kill_all() -> None:
    _started_early.clear()
    for child in list(_running):
        child.reap()


def _executable(launch: Launch) -> str:
    if sys.platform == "win32":
        import shutil

        # Only a lookup through PATHEXT finds batch files such as npx.cmd.
        return shutil.which(launch.argv[0], path=launch.env.get("PATH")) or launch.argv[0]
    return launch.argv[0]


def launch_error(launch: Launch, error: OSError | ValueError) -> LaunchFailed:
    reason = getattr(error, "strerror", None) or error
    if launch.cwd is not None and getattr(error, "filename", None) == launch.cwd:
        return LaunchFailed(f"Cannot start the server in {launch.cwd}: {reason}.")
    hint = "Check the command, and that it is on PATH."
    if " " in launch.argv[0]:
        hint = "No shell is used: give the program and each argument apart, without quotes."
    return LaunchFailed(f"Cannot start {launch.argv[0]}: {reason}.", hint=hint)


def _read(path: str) -> str:
    with open(path, "rb") as file:
        return file.read().decode(errors="replace")


def _birth(pid: int) -> str:
    try:
        return _read(f"/proc/{pid}/stat").rpartition(")")[2].split()[19]
    except (OSError, IndexError):
        return ""
