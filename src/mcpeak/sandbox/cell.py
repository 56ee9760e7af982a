"""A sandbox's file system on Linux, as `keeper.py` builds it, and the way into it."""

from __future__ import annotations

import asyncio
import getpass
import marshal
import os
import resource
import shutil
import subprocess
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from mcpeak.formats.scratch import scratch_folder
from mcpeak.sandbox import decoys
from mcpeak.sandbox.base import DISK_BYTES, FILES, SandboxUnavailable
from mcpeak.sandbox.changes import Layer
from mcpeak.sandbox.view import View

_KEEPER = (sys.executable, "-I", "-S", os.path.join(os.path.dirname(__file__), "keeper.py"))
_SIZES = {
    "base": "size=2g,mode=755",
    "upper": f"size={DISK_BYTES * 5 // 4},nr_inodes={FILES * 8}",
    "traces": "size=128m",
}
_FOLDERS = ("/proc", "/dev", "/tmp", "/var/tmp", "/run", decoys.ROOT)
_THREADS = 4096


def program(name: str) -> str:
    return shutil.which(name) or ""


class Cell:
    """`folder` is its place for processes that `enter`, and `outside` the same place for us."""

    def __init__(self, pid: int, folder: str, paths: list[str]) -> None:
        self.folder = folder
        self.outside = f"/proc/{pid}/root{folder}"
        self.layers = [
            Layer(path, f"{self.outside}/upper/{number}/files", path or f"{self.outside}/base")
            for number, path in enumerate(paths)
        ]
        most = resource.getrlimit(resource.RLIMIT_NPROC)[1]
        threads = _THREADS if most == resource.RLIM_INFINITY else min(most, _THREADS)
        self.enter = (
            *(program("nsenter"), f"--target={pid}", "--user", "--mount", "--preserve-credentials"),
            *(program("prlimit"), f"--nproc={threads}", "--core=0"),
        )

    def confine(self, cwd: str, *options: str) -> tuple[str, ...]:
        """The words that make the rest of a command line run with this root, and nothing else."""
        return (
            *(program("bwrap"), "--unshare-all", "--unshare-user", "--cap-drop", "ALL"),
            *("--die-with-parent", "--new-session", "--hostname", "sandbox"),
            *("--bind", f"{self.folder}/root", "/", "--proc", "/proc", "--dev", "/dev"),
            *("--bind", f"{self.folder}/upper/shm", "/dev/shm", "--remount-ro", "/dev"),
            *("--chdir", cwd, *options, "--"),
        )


def _system_files(home: str) -> dict[str, tuple[bytes, int]]:
    user = "mcpeak"
    with suppress(KeyError, OSError):
        user = getpass.getuser()
    texts = {
        "passwd": f"{user}:x:{os.geteuid()}:{os.getegid()}::{home}:/bin/sh\n",
        "group": f"{user}:x:{os.getegid()}:\n",
        "hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n",
        "hostname": "sandbox\n",
        "resolv.conf": "nameserver 127.0.0.1\n",
        "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
    }
    return {f"/etc/{name}": (os.fsencode(text), 0o644) for name, text in texts.items()}


@asynccontextmanager
async def open_cell(view: View) -> AsyncIterator[Cell]:
    view.settle()
    planted = _system_files(view.home) | decoys.files(view.home)
    layout = {
        "folders": sorted({*view.folders, *_FOLDERS}),
        "links": view.links,
        "planted": {path: file for path, file in planted.items() if path not in view.links},
        "copied": sorted(view.copied),
        "read_only": sorted(view.read_only),
        "sizes": _SIZES,
    }
    with scratch_folder() as scratch:
        folder, pipe = os.path.realpath(scratch), subprocess.PIPE
        command = (*_KEEPER, folder)
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True) as keeper:
            assert keeper.stdin and keeper.stdout
            try:
                keeper.stdin.write(marshal.dumps(layout))
                keeper.stdin.flush()
                said = await asyncio.to_thread(keeper.stdout.read)
                answer = marshal.loads(said) if said else "its helper ended"
                if isinstance(answer, str):
                    raise SandboxUnavailable(f"Cannot set up the sandbox: {answer}.")
                yield Cell(keeper.pid, folder, answer)
            finally:
                keeper.kill()
