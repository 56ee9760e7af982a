from mcpeak.cli.judging import add_probing, run_judge
from mcpeak.cli.parser import Arguments, Parser
from mcpeak.options.check import CheckOptions
from mcpeak.options.eval import EvalOptions
from mcpeak.options.fuzz import FuzzOptions
from mcpeak.options.lint import LintOptions
from mcpeak.options.settings import Settings
from mcpeak.options.test import TestOptions
from mcpeak.wire.target import Target

USAGE = "[options] [-- SERVER ARG...]"
EXAMPLE = """
mcpeak check -- python server.py
mcpeak check --tier 3 --url http://127.0.0.1:8000/mcp --json
"""


def configure(parser: Parser) -> None:
    parser.add_options(CheckOptions)
    parser.add_options(TestOptions, ["suites"])
    parser.add_options(FuzzOptions, ["examples", "seed", "state_cmd", "max_result_tokens"])
    parser.add_options(LintOptions, ["client", "max_tokens", "max_tool_tokens"])
    parser.add_options(EvalOptions, ["cases", "min_accuracy"])
    add_probing(parser)


def run(arguments: Arguments) -> int:
    return run_judge("check", arguments, early=_first_launch)


def _first_launch(target: Target, settings: Settings) -> Target | None:
    """Suites and cases are read before anything starts."""
    from mcpeak.audit.decoys import with_decoys

    has_files = settings.of(TestOptions).suites or settings.of(EvalOptions).cases
    return None if has_files else with_decoys(target)
