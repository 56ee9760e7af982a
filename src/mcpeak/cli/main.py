"""The entry points. Only the chosen command's module is imported.

A command's module has `USAGE`, `EXAMPLE`, `configure(parser)` and `run(arguments)`, which
returns the exit status.
"""

from __future__ import annotations

import atexit
import gc
import os
import sys

from mcpeak.cli import interrupts
from mcpeak.version import __version__

# Whatever takes time to import waits until an interruption can be handled.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import NoReturn

    from mcpeak.cli.parser import Parser

COMMANDS = {
    "check": "Run every automatic check, with no configuration",
    "test": "Run suites",
    "generate": "Write a suite from the tools' schemas",
    "repair": "Ask a model to explain a run's failures",
    "conform": "Check the specification, by revision and transport",
    "fuzz": "Look for bugs with generated input, and shrink them",
    "lint": "Check descriptions, schemas, portability and token budgets",
    "audit": "Check security, by reading and by probing",
    "diff": "Show how the contract has changed since a snapshot",
    "eval": "Measure whether a model picks the right tool",
    "optimize": "Shrink the tool definitions into an overlay",
    "proxy": "Serve an overlay, or relay and log",
    "mock": "Serve a stand-in server",
    "perf": "Measure latency against a baseline",
    "smoke": "Gate a release on a deployed server",
    "merge": "Join the reports of shards into one",
    "inspect": "Look at a server, and call it by hand",
    "dashboard": "Explore and test in a browser",
    "init": "Set up tests and CI for a server",
    "explain": "Describe a rule",
    "completion": "Print a script for shell completion",
}
_COULD_NOT_RUN = 2


def main() -> NoReturn:
    run_to_exit(lambda: _run(sys.argv[1:]))


def mock_main() -> NoReturn:
    run_to_exit(lambda: _run(["mock", *sys.argv[1:]]))


def run_to_exit(work: Callable[[], int]) -> NoReturn:
    """As the whole life of this process. `work` gives the exit status."""
    # Our data has few cycles, and collecting young objects often costs a large suite dearly.
    gc.set_threshold(100_000, 50, 100)
    status = interrupts.outcome_of(work)
    from mcpeak.cli import output

    if status is None:
        output.warn("Interrupted.")
    # Tearing the interpreter down takes a tenth of a short run, and frees nothing that matters.
    atexit._run_exitfuncs()
    output.flush()
    os._exit(interrupts.STATUS if status is None else status)


def _run(argv: list[str]) -> int:
    from mcpeak.cli import output
    from mcpeak.errors import McpeakError

    output.open_closed_streams()
    try:
        status = _dispatch(argv)
        output.confirm_written()
        return status
    except McpeakError as error:
        output.show_error(error)
    except Exception as error:
        if interrupts.caused(error):
            raise KeyboardInterrupt from error
        if os.environ.get("MCPEAK_DEBUG"):
            raise
        hint = "This is a fault in mcpeak. MCPEAK_DEBUG=1 shows where."
        output.show_error(McpeakError(f"Internal error: {error!r}", hint=hint))
    return _COULD_NOT_RUN


def _dispatch(argv: list[str]) -> int:
    from mcpeak.cli import output
    from mcpeak.errors import UsageError, did_you_mean

    name, *rest = argv or ["help"]
    if name in ("--version", "-V"):
        output.write(f"mcpeak {__version__}\n")
        return 0
    if name in ("help", "--help", "-h"):
        if not rest:
            output.write(overview())
            return 0 if argv else _COULD_NOT_RUN
        name, rest = rest[0], ["--help"]
    if name not in COMMANDS:
        hint = did_you_mean(name, COMMANDS) or "mcpeak --help lists the commands."
        raise UsageError(f'There is no command "{name}".', hint=hint)
    parser = parser_for(name)
    status: int = parser.run(parser.read(rest))
    return status


def parser_for(name: str) -> Parser:
    from importlib import import_module

    from mcpeak.cli.parser import Parser

    module = import_module(f"mcpeak.cli.commands.{name}")
    parser = Parser(name, COMMANDS[name], module.USAGE, module.EXAMPLE, module.run)
    module.configure(parser)
    return parser


def overview() -> str:
    commands = "".join(f"  {name:<12}{summary}\n" for name, summary in COMMANDS.items())
    return (
        "mcpeak tells you whether an MCP server can be trusted.\n\n"
        f"usage: mcpeak COMMAND [options] [-- SERVER ARG...]\n\ncommands:\n{commands}\n"
        "example:\n  mcpeak check -- python server.py\n\n"
        "mcpeak COMMAND --help shows a command's options.\n"
    )
