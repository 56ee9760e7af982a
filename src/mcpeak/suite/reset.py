"""`--reset-cmd`: the user's own command, run before each pass."""

from __future__ import annotations

import os
import shlex

from mcpeak.errors import UsageError, WireError
from mcpeak.wire.process import Process
from mcpeak.wire.spawn import Launch

_SECONDS = 60


class ResetFailed(WireError):
    code = "RESET_COMMAND_FAILED"


async def run_reset(command: str) -> None:
    try:
        words = (
            [word.strip('"') for word in shlex.split(command, posix=False)]
            if os.name == "nt"
            else shlex.split(command)
        )
    except ValueError as error:
        raise UsageError(f"--reset-cmd cannot be read: {error}.") from error
    if not words:
        raise UsageError("--reset-cmd is empty.")
    try:
        # With a `url`, both of the process's streams are kept as its log.
        process = Process(Launch(argv=tuple(words), env=dict(os.environ), url=""))
    except WireError as error:
        message = f"The reset command failed. {error.message} [{ResetFailed.code}]"
        raise ResetFailed(message, hint=error.hint) from error
    try:
        if process.child.popen.stdin:
            process.child.popen.stdin.close()
        finished = await process.exits_within(_SECONDS)
    finally:
        await process.stop(patient=False)
    if not finished or process.status:
        what = f"exited with status {process.status}" if finished else f"took over {_SECONDS} s"
        failure = ResetFailed(f"The reset command {what}. [{ResetFailed.code}]")
        failure.stderr = process.stderr
        raise failure
