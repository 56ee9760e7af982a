from mcpeak.cli import interrupts
from mcpeak.cli.judging import show_report
from mcpeak.cli.parser import Arguments, Parser
from mcpeak.cli.targets import target_of
from mcpeak.formats.suite.loading import load_suite
from mcpeak.options.perf import PerfOptions
from mcpeak.options.record import RecordOptions
from mcpeak.options.settings import Settings

USAGE = "SUITE [options] [-- SERVER ARG...]"
EXAMPLE = """
mcpeak perf notes.suite.yaml --baseline perf.json --update-baseline -- python server.py
mcpeak perf notes.suite.yaml --baseline perf.json -- python server.py
"""


def configure(parser: Parser) -> None:
    parser.own.add_argument("path", metavar="SUITE", help="the suite whose tool calls are timed")
    parser.add_options(PerfOptions)
    parser.add_options(Settings, ("tool",))
    parser.add_options(RecordOptions, ("session",))
    parser.add_target()
    parser.add_reporting()


def run(arguments: Arguments) -> int:
    from mcpeak.api.perf import perf
    from mcpeak.cli.progress import progress_line

    target, settings = target_of(arguments)
    suite = load_suite(arguments.path)
    with progress_line() as emit:
        report = interrupts.run(perf(target, suite, settings, emit=emit))
    return show_report(report, settings, arguments)
