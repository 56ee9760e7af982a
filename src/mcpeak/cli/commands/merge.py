from mcpeak.api.fleet import load_report, merge
from mcpeak.cli.judging import show_report
from mcpeak.cli.parser import Arguments, Parser
from mcpeak.options.settings import Settings
from mcpeak.report.outputs import FORMATS

USAGE = "REPORT... [options]"
EXAMPLE = """
mcpeak check --shard 1/2 --json > 1.json
mcpeak check --shard 2/2 --json > 2.json
mcpeak merge 1.json 2.json --html report.html
"""


def configure(parser: Parser) -> None:
    parser.own.add_argument("reports", nargs="+", metavar="REPORT", help="made with --json")
    parser.add_reporting(FORMATS)


def run(arguments: Arguments) -> int:
    report = merge([load_report(path) for path in arguments.reports])
    return show_report(report, arguments.over(Settings()), arguments)
