"""`--reset-cmd`: the user's own command, run before each pass."""

from __future__ import annotations

from mcpeak.errors import WireError
from mcpeak.wire.commands import run_command, split_command

_SECONDS = 60


class ResetFailed(WireError):
    code = "RESET_COMMAND_FAILED"


async def run_reset(command: str) -> None:
    done = await run_command(split_command(command, "--reset-cmd"), _SECONDS)
    if done.problem:
        failure = ResetFailed(f"The reset command {done.problem}. [{ResetFailed.code}]")
        failure.stderr = done.stdout + done.stderr
        raise failure
