from mcpeak.cli.judging import add_probing, run_judge
from mcpeak.cli.parser import Arguments, Parser
from mcpeak.options.audit import AuditOptions
from mcpeak.options.settings import Settings
from mcpeak.wire.target import Target

USAGE = "[options] [-- SERVER ARG...]"
EXAMPLE = """
mcpeak audit -- python server.py
mcpeak audit --sandbox --baseline mcpeak.baseline.json -- node server.js
mcpeak audit --config .cursor/mcp.json --no-start
"""


def configure(parser: Parser) -> None:
    parser.add_options(AuditOptions)
    add_probing(parser)


def run(arguments: Arguments) -> int:
    return run_judge("audit", arguments, early=_first_launch)


def _first_launch(target: Target, settings: Settings) -> Target | None:
    from mcpeak.audit.decoys import with_decoys
    from mcpeak.audit.launch import why_not_to_start

    return None if why_not_to_start(target, settings) else with_decoys(target, well_known=True)
