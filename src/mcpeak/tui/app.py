"""Starting the TUI, which needs an extra."""

from __future__ import annotations

import sys
from importlib.util import find_spec

from mcpeak.cli import interrupts
from mcpeak.errors import MissingExtra, UsageError
from mcpeak.options.settings import Settings
from mcpeak.wire.target import Target


def run_tui(target: Target, settings: Settings) -> int:
    if find_spec("textual") is None:
        raise MissingExtra("inspect tui", "tui")
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        hint = "For a script, use inspect tools or inspect call."
        raise UsageError("inspect tui needs a terminal.", hint=hint)
    from mcpeak.api.explore import Explorer
    from mcpeak.tui.inspector import Inspector

    async def explore() -> int:
        explorer = Explorer(target, settings)
        app = Inspector(explorer)
        try:
            await app.run_async()
        finally:
            await explorer.close()
        return 2 if app.return_code else 0

    return interrupts.run(explore())
