"""The entry points. Only the chosen command's module is imported.

A command's module has `USAGE`, `EXAMPLE`, `configure(parser)` and `run(arguments)`, which
returns the exit status.
"""

from __future__ import annotations

import atexit
import contextlib
import gc
import os
import signal
import sys
from importlib import import_module
from typing import NoReturn

from mcpeak.cli import output
from mcpeak.cli.parser import Parser
from mcpeak.errors import McpeakError, UsageError, did_you_mean
from mcpeak.version import __version__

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
_INTERRUPTED = 130


def main() -> NoReturn:
    _exit_with(sys.argv[1:])


def mock_main() -> NoReturn:
    _exit_with(["mock", *sys.argv[1:]])


def _exit_with(argv: list[str]) -> NoReturn:
    # Our data has few cycles, and collecting young objects often costs a large suite dearly.
    gc.set_threshold(100_000, 50, 100)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for name in ("SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, lambda *_: signal.raise_signal(signal.SIGINT))
    status = run(argv)
    # What is left is killing any processes, which a second Ctrl-C must not cut short.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Tearing the interpreter down takes a tenth of a short run, and frees nothing that matters.
    atexit._run_exitfuncs()
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with contextlib.suppress(OSError, ValueError):
            stream.flush()
    os._exit(status)


def run(argv: list[str]) -> int:
    try:
        return _dispatch(argv)
    except McpeakError as error:
        output.show_error(error)
        return _COULD_NOT_RUN
    except KeyboardInterrupt:
        output.warn("Interrupted.")
        return _INTERRUPTED
    except Exception as error:
        if os.environ.get("MCPEAK_DEBUG"):
            raise
        hint = "This is a fault in mcpeak. MCPEAK_DEBUG=1 shows where."
        output.show_error(McpeakError(f"Internal error: {error!r}", hint=hint))
        return _COULD_NOT_RUN


def _dispatch(argv: list[str]) -> int:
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
