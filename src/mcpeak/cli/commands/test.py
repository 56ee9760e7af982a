from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from mcpeak.api.expected import load_expected
from mcpeak.cli import interrupts, output
from mcpeak.cli.parser import Arguments, Parser
from mcpeak.cli.targets import start_early, target_of
from mcpeak.errors import UsageError
from mcpeak.formats.suite.loading import Suite, load_suites
from mcpeak.options.base import options_of
from mcpeak.options.record import RecordOptions
from mcpeak.options.settings import Settings
from mcpeak.options.test import TestOptions
from mcpeak.wire.target import Target

if TYPE_CHECKING:
    from mcpeak.suite.results import TestReport

USAGE = "[SUITE...] [options] [-- SERVER ARG...]"
EXAMPLE = """
mcpeak test notes.suite.yaml -- python server.py
mcpeak test tests/ -k search --jobs 8 --url http://127.0.0.1:8000/mcp
"""


def configure(parser: Parser) -> None:
    parser.own.add_argument(
        "paths",
        nargs="*",
        default=[],
        metavar="SUITE",
        help="a suite, or a folder of them (default: [test] suites in mcpeak.toml)",
    )
    parser.add_options(TestOptions, [name for name in options_of(TestOptions) if name != "suites"])
    parser.add_options(RecordOptions, title="outbound HTTP")
    parser.add_target()
    parser.add_reporting()


def run(arguments: Arguments) -> int:
    target, settings = target_of(arguments)
    paths = suite_paths(arguments, settings)

    def run_once() -> int:
        return _show(run_suites(target, load_suites(paths), settings), settings, arguments)

    if settings.of(TestOptions).watch:
        from mcpeak.cli.watching import watch

        return watch(run_once, paths, target)
    return run_once()


def suite_paths(arguments: Arguments, settings: Settings) -> Sequence[str]:
    paths: Sequence[str] = arguments.paths or settings.of(TestOptions).suites
    if not paths:
        hint = "Name a file or a folder, or list them as [test] suites in mcpeak.toml."
        raise UsageError("No suite was given.", hint=hint)
    return paths


def run_suites(target: Target, suites: list[Suite], settings: Settings) -> TestReport:
    if not (settings.of(TestOptions).reset_cmd or any(suite.breaks_calls for suite in suites)):
        load_expected(settings)
        start_early(target, settings)

    from mcpeak.api.test import test
    from mcpeak.cli.progress import progress_line

    for suite in suites:
        # It is kept, and the server is still booting.
        _ = suite.fingerprint
    aborted: list[TestReport] = []
    try:
        with progress_line() as emit:
            return interrupts.run(
                test(target, suites, settings, emit=emit, on_abort=aborted.append)
            )
    except KeyboardInterrupt:
        if not aborted:
            raise
        return aborted[0]


def _show(report: TestReport, settings: Settings, arguments: Arguments) -> int:
    from mcpeak.api.test import write_outputs

    if arguments.json:
        output.write_json(report.as_json())
    else:
        from mcpeak.suite.text import render_text

        output.write(render_text(report, output.style_for(sys.stdout), verbose=arguments.verbose))
    write_outputs(report, settings)
    return report.exit_status
