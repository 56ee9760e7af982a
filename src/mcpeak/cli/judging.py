"""What the commands that judge a server have in common."""

from __future__ import annotations

import sys
from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING

from mcpeak.api.expected import load_expected
from mcpeak.cli import interrupts, output
from mcpeak.cli.parser import Arguments, Parser
from mcpeak.cli.targets import start_early, targets_of
from mcpeak.options.fleet import FleetOptions
from mcpeak.options.record import RecordOptions
from mcpeak.options.settings import PROBING, Settings
from mcpeak.wire.target import Target

if TYPE_CHECKING:
    from mcpeak.report.findings import Report


def add_probing(parser: Parser) -> None:
    """The flags of a command that calls tools by itself."""
    parser.add_options(Settings, PROBING, "which tools get called")
    parser.add_options(RecordOptions, title="outbound HTTP")
    parser.add_target()
    parser.add_options(FleetOptions)
    parser.add_reporting()


def run_judge(
    command: str,
    arguments: Arguments,
    early: Callable[[Target, Settings], Target | None] | None = None,
) -> int:
    """Run `mcpeak.api.COMMAND.COMMAND(target, settings, emit=...)` and show its report.

    Several servers go to that module's `COMMAND_fleet(members, emit=...)`, if it has one.
    `early` gives the target as the command will launch it, or None where that must wait.
    """
    members = targets_of(arguments)
    target, settings = members[0]
    alone = len(members) == 1 and not settings.of(FleetOptions).shard
    if alone and (first := early(target, settings) if early else target):
        load_expected(settings)
        start_early(first, settings)

    from mcpeak.cli.progress import progress_line

    module = import_module(f"mcpeak.api.{command}")
    judge = getattr(module, command)
    with progress_line() as emit:
        if alone:
            run = judge(target, settings, emit=emit)
        elif hasattr(module, f"{command}_fleet"):
            run = getattr(module, f"{command}_fleet")(members, emit=emit)
        else:
            from mcpeak.api.fleet import judge_fleet

            run = judge_fleet(command, judge, members, emit=emit)
        report = interrupts.run(run)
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
