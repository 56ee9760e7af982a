"""`check`: every automatic layer, in one report."""

from __future__ import annotations

from mcpeak.api.judging import judge, note_uncalled
from mcpeak.conform.basics import check_basics
from mcpeak.options.settings import Settings
from mcpeak.probing.subject import Subject
from mcpeak.report.events import Emit
from mcpeak.report.findings import Report
from mcpeak.wire.target import Target


async def check(
    target: Target, settings: Settings | None = None, *, emit: Emit | None = None
) -> Report:
    async def layers(subject: Subject) -> None:
        await check_basics(subject)
        note_uncalled(subject)

    return await judge("check", target, settings or Settings(), emit, layers, must_call=True)
