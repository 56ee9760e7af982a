"""Whole-process wall time and peak memory, as medians of interleaved runs."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from tests.support.paths import SCRIPTS
from tests.support.processes import stop

PROGRAMS = Path(__file__).parent / "programs"
MCPEAK = str(SCRIPTS / "mcpeak")
TIMEOUT_SECONDS = 600


class NotMeasured(Exception):
    """Something that a row needs is not on this machine."""


class RunFailed(Exception):
    """A command did not do the work, so its time means nothing."""


@dataclass(frozen=True)
class Command:
    """`prints` is a pattern that proves, on stdout, that the work was done.

    `removes` names what an earlier run may have left in the folder.
    """

    argv: Sequence[str | Path]
    prints: str
    statuses: Sequence[int] = (0,)
    env: Mapping[str, str] = field(default_factory=dict)
    removes: Sequence[str] = ()


@dataclass(frozen=True)
class Sample:
    seconds: float
    megabytes: float
    stdout: str


@dataclass(frozen=True)
class Bench:
    """What a row is given: a scratch folder, which is also the commands' working folder."""

    folder: Path
    repeats: int | None = None

    def measure(self, *commands: Command, repeats: int = 9) -> list[Sample]:
        """One sample for each command. The first round only warms the caches."""
        rounds = [
            [self.run(command) for command in commands]
            for _ in range(1 + (self.repeats or repeats))
        ]
        return [
            Sample(
                median(run.seconds for run in runs),
                median(run.megabytes for run in runs),
                runs[-1].stdout,
            )
            for runs in zip(*rounds[1:], strict=True)
        ]

    def remove(self, names: Sequence[str]) -> None:
        for path in map(self.folder.joinpath, names):
            shutil.rmtree(path, ignore_errors=True)
            path.unlink(missing_ok=True)

    def run(self, command: Command) -> Sample:
        self.remove(command.removes)
        argv = [str(word) for word in command.argv]
        output, errors = self.folder / ".stdout", self.folder / ".stderr"
        with subprocess.Popen(
            [sys.executable, "-IS", PROGRAMS / "stopwatch.py", output, errors, *argv],
            cwd=self.folder,
            # The user's variables would slow only some: NODE_EXTRA_CA_CERTS delays Node's start.
            env={"PATH": os.environ["PATH"], "HOME": str(self.folder), **command.env},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            start_new_session=True,
        ) as stopwatch:
            try:
                reading = stopwatch.communicate(timeout=TIMEOUT_SECONDS)[0]
            except subprocess.TimeoutExpired:
                reading = b""
            finally:
                stop(stopwatch)
        if not reading:
            raise RunFailed(f"{shlex.join(argv)} did not start, or did not end")
        status, seconds, megabytes = map(float, reading.split())
        stdout = output.read_text(errors="replace")
        if status not in command.statuses or not re.search(command.prints, stdout):
            tail = (stdout + errors.read_text(errors="replace"))[-2000:]
            wanted = f"status {command.statuses} and {command.prints!r}"
            raise RunFailed(f"{shlex.join(argv)} exited {status:g}; wanted {wanted}\n{tail}")
        return Sample(seconds, megabytes, stdout)


def trivial_server() -> list[str]:
    """A Node server with no dependencies and two read-only tools: `echo` and `wait`."""
    if not (node := shutil.which("node")):
        raise NotMeasured("Node is not installed")
    return [node, str(PROGRAMS / "trivial_server.js")]
