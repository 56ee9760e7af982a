"""Opening a sandbox's files from outside, where the server may have laid links to ours."""

from __future__ import annotations

import errno
import os
import stat

_MOST_LINKS = 40


def open_beneath(root: str, path: str, flags: int = os.O_RDONLY) -> int:
    """A descriptor of `path`, found as if `root` were `/`: a regular file, or with O_DIRECTORY a
    folder."""
    held = [os.open(root, os.O_RDONLY)]
    steps, followed = path.split("/"), 0
    try:
        while steps:
            step = steps.pop(0)
            if step == ".." and len(held) > 1:
                os.close(held.pop())
            if step in ("", ".", ".."):
                continue
            if stat.S_ISLNK(os.lstat(step, dir_fd=held[-1]).st_mode) and followed < _MOST_LINKS:
                target = os.readlink(step, dir_fd=held[-1])
                steps[:0] = [".."] * len(held) * target.startswith("/") + target.split("/")
                followed += 1
            else:
                mode = (os.O_DIRECTORY if steps else flags) | os.O_NOFOLLOW | os.O_NONBLOCK
                held.append(os.open(step, mode, dir_fd=held[-1]))
        if not (flags & os.O_DIRECTORY or stat.S_ISREG(os.fstat(held[-1]).st_mode)):
            raise OSError(errno.EINVAL, "Not a regular file", path)
        return held.pop()
    finally:
        for descriptor in held:
            os.close(descriptor)
