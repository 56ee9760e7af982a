"""Stopping a sandboxed server that takes too much.

The kernel's own limits stand behind these, but root is exempt from some, and none says who met it.
"""

from __future__ import annotations

import contextlib
import os
import signal
import threading
from collections.abc import Callable

from mcpeak.limits import MIB
from mcpeak.sandbox.base import DISK_BYTES, FILES, MEMORY_BYTES, PROCESSES
from mcpeak.sandbox.beneath import open_beneath
from mcpeak.sandbox.changes import walk
from mcpeak.wire.spawn import Child

_PERIOD_SECONDS = 0.05
_EMPTYING = os.O_WRONLY | os.O_TRUNC


class Watchdog:
    """`disk` is the file system that takes the server's writes."""

    def __init__(self, disk: str, report: Callable[[str], None]) -> None:
        self.children: list[Child] = []
        self._disk = disk
        self._report = report
        self._allowed_files = FILES
        self._checking = threading.Lock()
        self._stopped = threading.Event()
        threading.Thread(target=self._patrol, daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def _patrol(self) -> None:
        while not self._stopped.wait(_PERIOD_SECONDS):
            self.check_disk()
            for child in list(self.children):
                tree = child.tree(PROCESSES)
                if not tree:
                    self.children.remove(child)
                elif len(tree) > PROCESSES:
                    self._end([child], f"{PROCESSES} processes")
                elif sum(map(_memory, tree)) > MEMORY_BYTES:
                    self._end([child], f"{MEMORY_BYTES // MIB} MB of memory")

    def check_disk(self) -> None:
        with self._checking, contextlib.suppress(OSError):
            use = os.statvfs(self._disk)
            if (use.f_blocks - use.f_bfree) * use.f_frsize > DISK_BYTES:
                self._end(list(self.children), f"{DISK_BYTES // MIB} MB of disk")
                self._make_room()
            elif use.f_files - use.f_ffree > self._allowed_files:
                self._end(list(self.children), f"{FILES} files")
                self._allowed_files = use.f_files - use.f_ffree + FILES

    def _end(self, children: list[Child], limit: str) -> None:
        self._report(limit)
        for child in children:
            # Its process namespace goes with it, however fast that is growing.
            if child.popen.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(child.popen.pid, signal.SIGKILL)

    def _make_room(self) -> None:
        """Empty the largest files, or every later call would fail too."""
        files = [entry for entry in walk(self._disk) if entry.is_file(follow_symlinks=False)]
        sizes = sorted((entry.stat().st_blocks * 512, entry.path) for entry in files)
        used = sum(size for size, _ in sizes)
        while used > DISK_BYTES // 4:
            size, path = sizes.pop()
            os.close(open_beneath(self._disk, path.removeprefix(self._disk), _EMPTYING))
            used -= size


def _memory(pid: int) -> int:
    """Resident bytes that no file backs."""
    with contextlib.suppress(OSError), open(f"/proc/{pid}/statm", "rb") as file:
        resident, shared = file.read().split()[1:3]
        return (int(resident) - int(shared)) * os.sysconf("SC_PAGE_SIZE")
    return 0
