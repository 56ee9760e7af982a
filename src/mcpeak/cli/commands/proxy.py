import os
from contextlib import suppress

from mcpeak.cli import interrupts, output
from mcpeak.cli.parser import Arguments, Parser
from mcpeak.cli.targets import start_early, target_of
from mcpeak.options.proxy import ProxyOptions

USAGE = "[OVERLAY] [options] [-- SERVER ARG...]"
EXAMPLE = """
mcpeak proxy notes.overlay.json -- python server.py
mcpeak proxy --port 8000 --record notes.suite.yaml -- python server.py
"""


def configure(parser: Parser) -> None:
    parser.own.add_argument("overlay", nargs="?", metavar="OVERLAY", help="a file from optimize")
    parser.add_options(ProxyOptions)
    parser.add_target()


def run(arguments: Arguments) -> int:
    target, settings = target_of(arguments)
    start_early(target, settings)

    from mcpeak.api.proxy import proxy

    serving = proxy(target, arguments.overlay, settings, on_log=_log, on_url=_announce)
    return 0 if interrupts.run(serving) else 1


def _announce(url: str) -> None:
    output.write(f"{url}\n")


def _log(lines: str) -> None:
    """Not through `sys.stderr`: a write that blocks would hold its lock, and with it our exit."""
    with suppress(OSError):
        os.write(2, f"{lines}\n".encode(errors="backslashreplace"))
