"""One run, in a process of its own, so that no work can freeze the page or its stop button.

Reads a pickled command and arguments from stdin. Writes each event as a line of JSON, and then
a `Result` as the last line.
"""

from __future__ import annotations

import asyncio
import contextlib
import io
import pickle
import signal
import sys
import time
from typing import BinaryIO

import msgspec

from mcpeak.cli import progress
from mcpeak.cli.main import parser_for
from mcpeak.cli.parser import Arguments
from mcpeak.cli.targets import target_of
from mcpeak.errors import McpeakError
from mcpeak.formats.history import Case, Result
from mcpeak.options.test import TestOptions
from mcpeak.report.events import Emit, Event, Progress
from mcpeak.report.findings import Report
from mcpeak.values import compact, encode, parse_or_none, shorten

_PROGRESS_SECONDS = 0.05


def _emitter(stream: BinaryIO) -> Emit:
    due, stage = 0.0, ""

    def emit(event: Event) -> None:
        nonlocal due, stage
        if isinstance(event, Progress):
            if event.stage == stage and time.monotonic() < due:
                return
            due, stage = time.monotonic() + _PROGRESS_SECONDS, event.stage
        stream.write(encode(event) + b"\n")
        stream.flush()

    return emit


def _run_suites(arguments: Arguments, emit: Emit) -> Result:
    """`test --json` has a shape of its own, which lacks the findings."""
    from mcpeak.api.test import test, write_outputs
    from mcpeak.formats.suite.loading import load_suites
    from mcpeak.suite.findings import location_of
    from mcpeak.suite.results import TestReport

    target, settings = target_of(arguments)
    suites = load_suites(arguments.paths or settings.of(TestOptions).suites)
    reports: list[TestReport] = []
    try:
        reports.append(
            asyncio.run(test(target, suites, settings, emit=emit, on_abort=reports.append))
        )
    except KeyboardInterrupt:
        if not reports:
            raise
    write_outputs(reports[0], settings)
    cases = [
        Case(
            location_of(run, case.id),
            case.spec["name"],
            case.status,
            shorten(compact(case.spec["operation"])),
        )
        for run in reports[0].runs
        for case in run.report.cases
    ]
    return Result(report=reports[0].judged, cases=cases)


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


def main() -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    command, arguments = pickle.load(sys.stdin.buffer)
    stream = sys.stdout.buffer
    progress.listeners.append(emit := _emitter(stream))
    try:
        is_test = command == "test"
        result = _run_suites(arguments, emit) if is_test else _run_command(command, arguments)
    except McpeakError as error:
        stderr = getattr(error, "stderr", "")
        result = Result(error={"message": error.message, "hint": error.hint, "stderr": stderr})
    except KeyboardInterrupt:
        result = Result()
    # What is left is ending any processes, which a second stop must not cut short.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    stream.write(encode(result) + b"\n")
    stream.flush()


if __name__ == "__main__":
    main()
