from mcpeak.api.expected import load_expected
from mcpeak.cli import interrupts
from mcpeak.cli.judging import show_report
from mcpeak.cli.parser import Arguments, Parser
from mcpeak.cli.targets import start_early, target_of
from mcpeak.errors import UsageError
from mcpeak.options.diff import DiffOptions
from mcpeak.options.server import ServerOptions

USAGE = "[SNAPSHOT [OTHER]] [options] [-- SERVER ARG...]"
EXAMPLE = """
mcpeak diff --save contract.json -- python server.py
mcpeak diff contract.json -- python server.py
mcpeak diff v1.json v2.json
"""


def configure(parser: Parser) -> None:
    parser.own.add_argument("old", nargs="?", metavar="SNAPSHOT", help="the earlier contract")
    parser.own.add_argument("new", nargs="?", metavar="OTHER", help="a later one, for the server")
    parser.add_options(DiffOptions, ("save",))
    parser.add_target()
    parser.add_reporting()


def run(arguments: Arguments) -> int:
    if arguments.new:
        if arguments.over(ServerOptions()).tools:
            raise UsageError("Give the later contract once: as OTHER, or with --tools.")
        arguments.set(ServerOptions, "tools", arguments.new)
    target, settings = target_of(arguments)
    load_expected(settings)
    start_early(target, settings)

    from mcpeak.api.diff import diff

    report = interrupts.run(diff(target, arguments.old, settings))
    return show_report(report, settings, arguments)
