"""Running a command of the user's to its end. No shell, and nothing outlives it."""

from __future__ import annotations

import os
import shlex

from msgspec import Struct

from mcpeak import limits
from mcpeak.errors import LaunchFailed, UsageError
from mcpeak.wire.pipes import open_pipes
from mcpeak.wire.process import Process
from mcpeak.wire.spawn import Launch


class Finished(Struct):
    """`problem` completes "The command …", and is empty where it succeeded."""

    problem: str
    stdout: str = ""
    stderr: str = ""


def split_command(command: str, flag: str) -> tuple[str, ...]:
    try:
        words = shlex.split(command, posix=os.name != "nt")
    except ValueError as error:
        raise UsageError(f"{flag} cannot be read: {error}.") from error
    if not words:
        raise UsageError(f"{flag} is empty.")
    return tuple(word.strip('"') for word in words) if os.name == "nt" else tuple(words)


async def run_command(
    argv: tuple[str, ...], seconds: float, *, stdin: str = "", cwd: str | None = None
) -> Finished:
    """It gets all of our variables, as it would from the user's shell."""
    try:
        process = Process(Launch(argv=argv, env=dict(os.environ), cwd=cwd))
    except LaunchFailed as error:
        return Finished(f"could not be started ({error.message.rpartition(': ')[2].rstrip('.')})")
    popen, output = process.child.popen, bytearray()
    assert popen.stdout is not None and popen.stdin is not None

    def keep(chunk: bytes) -> None:
        output.extend(chunk)
        if len(output) > limits.ANSWER_BYTES:
            pipes.close_input()
            process.child.signal_tree(kill=True)

    pipes = open_pipes(popen.stdout, popen.stdin, keep)
    try:
        pipes.write(stdin.encode(errors="replace"))
        pipes.close_when_sent()
        ended = await process.exits_within(seconds)
        pipes.read_rest()
    finally:
        pipes.close_input()
        pipes.close_output()
        await process.stop(patient=False)
    problem = f"exited with status {process.status}" * bool(process.status)
    if len(output) > limits.ANSWER_BYTES:
        problem = f"printed more than {limits.ANSWER_BYTES // limits.MIB} MiB"
    stdout = output.decode(errors="replace")
    return Finished(problem if ended else f"took over {seconds:g} s", stdout, process.stderr)
