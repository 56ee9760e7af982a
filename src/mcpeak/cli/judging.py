"""What the commands that judge a server have in common."""

from __future__ import annotations

import sys
from importlib import import_module
from typing import TYPE_CHECKING

from mcpeak.cli import output
from mcpeak.cli.parser import Arguments, Parser
from mcpeak.cli.targets import start_early, target_of
from mcpeak.options.settings import ISOLATING, PROBING, Settings

if TYPE_CHECKING:
    from mcpeak.report.findings import Report


def add_probing(parser: Parser) -> None:
    """The flags of a command that calls tools by itself."""
    parser.add_options(Settings, (*PROBING, *ISOLATING), "which tools get called")
    parser.add_target()
    parser.add_reporting()


def run_judge(command: str, arguments: Arguments) -> int:
    """Run `mcpeak.api.COMMAND.COMMAND(target, settings, emit=...)` and show its report."""
    target, settings = target_of(arguments)
    start_early(target, settings)

    import asyncio

    from mcpeak.cli.progress import progress_line

    judge = getattr(import_module(f"mcpeak.api.{command}"), command)
    with progress_line() as emit:
        report = asyncio.run(judge(target, settings, emit=emit))
    return show_report(report, settings, arguments)


def show_report(report: Report, settings: Settings, arguments: Arguments) -> int:
    from mcpeak.report.outputs import write_reports
    from mcpeak.report.text import render_text

    if arguments.json:
        output.write_json(report)
    else:
        output.write(render_text(report, output.style_for(sys.stdout), verbose=arguments.verbose))
    write_reports(report, settings)
    return report.exit_status
