from mcpeak.cli.judging import add_probing, run_judge
from mcpeak.cli.parser import Arguments, Parser

USAGE = "[options] [-- SERVER ARG...]"
EXAMPLE = """
mcpeak check -- python server.py
mcpeak check --url http://127.0.0.1:8000/mcp --json
"""


def configure(parser: Parser) -> None:
    add_probing(parser)


def run(arguments: Arguments) -> int:
    return run_judge("check", arguments)
