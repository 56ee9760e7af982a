from mcpeak.cli.judging import add_probing, run_judge
from mcpeak.cli.parser import Arguments, Parser
from mcpeak.options.conform import ConformOptions

USAGE = "[options] [-- SERVER ARG...]"
EXAMPLE = """
mcpeak conform -- python server.py
mcpeak conform --spec-version all --url http://127.0.0.1:8000/mcp
"""


def configure(parser: Parser) -> None:
    parser.add_options(ConformOptions)
    add_probing(parser)


def run(arguments: Arguments) -> int:
    return run_judge("conform", arguments)
