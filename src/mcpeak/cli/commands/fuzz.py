from mcpeak.cli.judging import add_probing, run_judge
from mcpeak.cli.parser import Arguments, Parser
from mcpeak.options.fuzz import FuzzOptions
from mcpeak.probing.variables import unbuffered

USAGE = "[options] [-- SERVER ARG...]"
EXAMPLE = """
mcpeak fuzz -- python server.py
mcpeak fuzz --sandbox --examples 500 --save regressions.suite.yaml -- node server.js
"""


def configure(parser: Parser) -> None:
    parser.add_options(FuzzOptions)
    add_probing(parser)


def run(arguments: Arguments) -> int:
    return run_judge("fuzz", arguments, early=lambda target, _: unbuffered(target))
