"""Finding, on Linux, the processes that have left a server's tree, group and session.

A daemon sheds its parent, descriptors and often its variables, but it inherits resource limits.
So each server gets a limit on real-time CPU that is unique, and too large ever to be reached.
"""

from __future__ import annotations

import contextlib
import os
import sys

if sys.platform == "linux":
    import resource

_MILLENNIA_OF_MICROSECONDS = 1 << 60


def mark(pid: int) -> int:
    """Give a process of ours the mark that its descendants will bear."""
    value = _MILLENNIA_OF_MICROSECONDS + int.from_bytes(os.urandom(7))
    if sys.platform == "linux":
        with contextlib.suppress(OSError, ValueError):
            resource.prlimit(pid, resource.RLIMIT_RTTIME, (value, resource.RLIM_INFINITY))
    return value


def bearing(value: int) -> list[int]:
    found: list[int] = []
    if sys.platform == "linux" and os.path.isdir("/proc"):
        for name in filter(str.isdigit, os.listdir("/proc")):
            try:
                if resource.prlimit(int(name), resource.RLIMIT_RTTIME)[0] == value:
                    found.append(int(name))
            except OSError:
                continue
    return found
