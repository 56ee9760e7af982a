"""One run, in a process of its own, so that no work can freeze the page or its stop button.

Reads a pickled command and arguments from stdin. Writes each event as a line of JSON, and then
a `Result` as the last line.
"""

from __future__ import annotations

import contextlib
import io
import pickle
import sys

import msgspec

from mcpeak.cli import interrupts, progress
from mcpeak.cli.main import parser_for, run_to_exit
from mcpeak.cli.parser import Arguments
from mcpeak.cli.targets import target_of
from mcpeak.errors import McpeakError
from mcpeak.formats.history import Case, Result
from mcpeak.report.events import Event
from mcpeak.report.findings import Report
from mcpeak.values import compact, encode, parse_or_none, shorten


def _run_suites(arguments: Arguments) -> Result:
    """`test --json` has a shape of its own, which lacks the findings."""
    from mcpeak.cli.commands.test import run_suites, suite_paths
    from mcpeak.formats.suite.loading import load_suites

    target, settings = target_of(arguments)
    report = run_suites(target, load_suites(suite_paths(arguments, settings)), settings)

    from mcpeak.api.test import write_outputs
    from mcpeak.suite.findings import location_of

    write_outputs(report, settings)
    cases = [
        Case(
            location_of(run, case.id),
            case.spec["name"],
            case.status,
            shorten(compact(case.spec["operation"])),
        )
        for run in report.runs
        for case in run.report.cases
    ]
    return Result(report=report.judged, cases=cases)


def _run_command(command: str, arguments: Arguments) -> Result:
    arguments.json = True
    printed = io.BytesIO()
    with contextlib.redirect_stdout(text := io.TextIOWrapper(printed, encoding="utf-8")):
        parser_for(command).run(arguments)
    text.flush()
    data = printed.getvalue()
    try:
        return Result(report=msgspec.json.decode(data, type=Report))
    except msgspec.DecodeError:
        return Result(output=parse_or_none(data) or data.decode(errors="replace"))


def _work() -> int:
    command, arguments = pickle.load(sys.stdin.buffer)
    stream = sys.stdout.buffer

    def send(line: Event | Result) -> None:
        stream.write(encode(line) + b"\n")
        stream.flush()

    progress.listeners.append(send)
    try:
        result = _run_suites(arguments) if command == "test" else _run_command(command, arguments)
    except McpeakError as error:
        stderr = getattr(error, "stderr", "")
        result = Result(error={"message": error.message, "hint": error.hint, "stderr": stderr})
    except KeyboardInterrupt:
        result = Result()
    # What is left is ending any processes, which a second stop must not cut short.
    interrupts.refuse()
    send(result)
    return 0


if __name__ == "__main__":
    run_to_exit(_work)
