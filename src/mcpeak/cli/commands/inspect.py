from __future__ import annotations

from mcpeak.cli import interrupts
from mcpeak.cli.parser import Arguments, Parser
from mcpeak.cli.targets import start_early, target_of
from mcpeak.errors import UsageError, did_you_mean

USAGE = "ACTION [NAME] [ARGUMENTS...] [options] [-- SERVER ARG...]"
EXAMPLE = """
mcpeak inspect tools -- python server.py
mcpeak inspect call search query=milk limit=3 -- python server.py
mcpeak inspect call search '{"query": "milk"}' --trace -- python server.py
mcpeak inspect raw tools/list --json --url http://127.0.0.1:8000/mcp
mcpeak inspect tui -- python server.py
"""

# Each action, with what its first word names.
ACTIONS = {
    "info": None,
    "tools": None,
    "resources": None,
    "prompts": None,
    "call": "a tool",
    "read": "a resource's URI",
    "prompt": "a prompt",
    "raw": "a method",
    "tui": None,
}


def configure(parser: Parser) -> None:
    parser.own.add_argument("action", metavar="|".join(ACTIONS), help="what to do")
    parser.own.add_argument(
        "words",
        nargs="*",
        default=[],
        metavar="NAME ARGUMENTS",
        help="what to call, read or get, then one JSON object or KEY=VALUE pairs",
    )
    parser.own.add_argument("--input", metavar="JSON", help="the arguments, as one JSON object")
    parser.own.add_argument("--json", action="store_true", help="print the result as JSON")
    parser.own.add_argument("--trace", action="store_true", help="print each message on stderr")
    parser.add_target()


def run(arguments: Arguments) -> int:
    action, words = arguments.action, arguments.words
    if action not in ACTIONS:
        hint = did_you_mean(action, ACTIONS) or f"The actions are {', '.join(ACTIONS)}."
        raise UsageError(f'There is no action "{action}".', hint=hint)
    if ACTIONS[action] and not words:
        raise UsageError(f"inspect {action} needs {ACTIONS[action]}.")
    if words and not ACTIONS[action]:
        hint = "A server's command goes after --."
        raise UsageError(f'inspect {action} does not expect "{words[0]}".', hint=hint)
    target, settings = target_of(arguments)
    if action == "tui":
        from mcpeak.tui.app import run_tui

        return run_tui(target, settings)
    start_early(target, settings)

    from mcpeak.cli.inspection import Inspection

    return interrupts.run(Inspection(target, settings, arguments).run())
