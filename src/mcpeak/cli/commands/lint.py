from mcpeak.cli.judging import run_judge
from mcpeak.cli.parser import Arguments, Parser
from mcpeak.options.lint import LintOptions
from mcpeak.options.settings import Settings

USAGE = "[options] [-- SERVER ARG...]"
EXAMPLE = """
mcpeak lint -- python server.py
mcpeak lint --tools tools.json --client openai --max-tokens 8000
mcpeak lint --config .cursor/mcp.json
"""


def configure(parser: Parser) -> None:
    parser.add_options(LintOptions)
    parser.add_options(Settings, ["tool"])
    parser.add_target()
    parser.add_reporting()


def run(arguments: Arguments) -> int:
    return run_judge("lint", arguments)
