import shlex

from mcpeak.api.init import init
from mcpeak.cli import interrupts, output
from mcpeak.cli.parser import Arguments, Parser
from mcpeak.cli.progress import progress_line
from mcpeak.cli.targets import server_options
from mcpeak.formats.targets import build_target
from mcpeak.options.server import ServerOptions
from mcpeak.report.terminal import inert
from mcpeak.report.text import tally

USAGE = "[DIR] [options] [-- SERVER ARG...]"
EXAMPLE = """
mcpeak init my-server
mcpeak init -- node dist/index.js
"""


def configure(parser: Parser) -> None:
    parser.own.add_argument("folder", nargs="?", default=".", metavar="DIR", help="the project")
    parser.add_server("a server that exists")


def run(arguments: Arguments) -> int:
    options = server_options(arguments)
    server = None if options == ServerOptions() else options
    if server:
        build_target(server)
    with progress_line() as emit:
        done = interrupts.run(init(arguments.folder, server, emit=emit))
    lines = [f"  wrote  {name}" for name in done.written]
    lines += [f"  kept   {name}" for name in done.kept]
    steps = ["pytest", "mcpeak check"]
    if done.baseline:
        notes = [note for note in done.baseline.notes if not note.startswith("Next:")]
        lines += ["", f"Today's check: {tally(done.baseline)}.", *notes]
        if any(finding.expected for finding in done.baseline.findings):
            lines.append("Give each expected failure its real reason, or fix it.")
    else:
        steps.insert(0, "pip install -e . pytest pytest-xdist")
    if arguments.folder != ".":
        steps.insert(0, f"cd {shlex.quote(arguments.folder)}")
    output.write_lines([inert(line) for line in [*lines, "", "Next:", *(f"  {s}" for s in steps)]])
    return 0
