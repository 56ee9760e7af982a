from mcpeak.cli.judging import run_judge
from mcpeak.cli.parser import Arguments, Parser
from mcpeak.options.settings import PROBING, Settings
from mcpeak.options.smoke import SmokeOptions

USAGE = "[SUITE] --url URL [options]"
EXAMPLE = """
mcpeak smoke --url https://notes.example/mcp --header-env Authorization=TOKEN
mcpeak smoke release.suite.yaml --url https://notes.example/mcp --watch 10m --on-failure ./rollback
"""


def configure(parser: Parser) -> None:
    parser.own.add_argument("path", nargs="?", metavar="SUITE", help="the same as --suite")
    parser.add_options(SmokeOptions)
    parser.add_options(Settings, PROBING, "which tools get called")
    parser.add_target()
    parser.add_reporting()


def run(arguments: Arguments) -> int:
    if arguments.path:
        arguments.set(SmokeOptions, "suite", arguments.path)
    return run_judge("smoke", arguments)
