from mcpeak.cli import interrupts, output
from mcpeak.cli.parser import Arguments, Parser
from mcpeak.cli.targets import settings_of
from mcpeak.options.dashboard import DashboardOptions

USAGE = "[options] [-- SERVER ARG...]"
EXAMPLE = """
mcpeak dashboard -- python server.py
mcpeak dashboard --port 7400 --no-open
"""


def configure(parser: Parser) -> None:
    parser.add_options(DashboardOptions)
    parser.add_target()


def run(arguments: Arguments) -> int:
    import asyncio
    import contextlib

    from mcpeak.dashboard.browser import open_in_browser
    from mcpeak.dashboard.web import serve
    from mcpeak.dashboard.workbench import Workbench

    options = settings_of(arguments).of(DashboardOptions)

    async def until_interrupted() -> None:
        async with Workbench(arguments) as bench, serve(bench, options.port or 0) as link:
            output.write(f"{link}\n")
            output.warn("Whoever has this link can start programs as you. Ctrl-C stops it.")
            with open_in_browser(link) if options.open else contextlib.nullcontext():
                await asyncio.Future()

    with contextlib.suppress(KeyboardInterrupt):
        interrupts.run(until_interrupted())
    return 0
