"""What a server's process tree uses, as Linux tells it. Elsewhere every figure is zero."""

from __future__ import annotations

import contextlib
import mmap
import os

from mcpeak.wire.process import Process

VISIBLE = os.path.exists("/proc/self/stat")


def memory(process: Process) -> int:
    return sum(int(fields[21]) for fields in _stats(process)) * mmap.PAGESIZE


def unfilled_memory(process: Process) -> int:
    """What it has been granted, and has not touched yet."""
    return sum(int(fields[20]) - int(fields[21]) * mmap.PAGESIZE for fields in _stats(process))


def processor_ticks(process: Process) -> int:
    return sum(int(fields[11]) + int(fields[12]) for fields in _stats(process))


def holdings(process: Process) -> tuple[int, int, int]:
    """The numbers of child processes, of open files and sockets, and of temporary files."""
    pids, files = process.child.tree(), 0
    for pid in pids:
        with contextlib.suppress(OSError):
            files += len(os.listdir(f"/proc/{pid}/fd"))
    return len(pids), files, len(temporary_files(process))


def temporary_files(process: Process) -> set[bytes]:
    """All that is in the server's folder for them, which other programs may share."""
    for pid in reversed(process.child.tree()):
        with contextlib.suppress(OSError), open(f"/proc/{pid}/environ", "rb") as file:
            named = [each[7:] for each in file.read().split(b"\0") if each.startswith(b"TMPDIR=")]
            return set(os.listdir(b"/proc/%d/root/%s" % (pid, next(iter(named), b"tmp"))))
    return set()


def log_is_read(process: Process) -> bool:
    """Whether the thread that drains the server's log is waiting for more."""
    with contextlib.suppress(OSError, IndexError):
        return _fields(f"self/task/{process.child.drainer.native_id}")[0] != b"R"
    return True


def _fields(task: object) -> list[bytes]:
    with open(f"/proc/{task}/stat", "rb") as file:
        return file.read().rpartition(b")")[2].split()


def _stats(process: Process) -> list[list[bytes]]:
    found = []
    for pid in process.child.tree():
        with contextlib.suppress(OSError):
            found.append(_fields(pid))
    return [fields for fields in found if len(fields) > 21]
