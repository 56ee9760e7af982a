"""The frame of every command that judges a server: open it, run layers, make the report."""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from math import inf

from mcpeak.api.servers import open_server
from mcpeak.formats.targets import masker_for
from mcpeak.options.settings import Settings
from mcpeak.probing.subject import Subject
from mcpeak.report.events import Emit
from mcpeak.report.findings import Report
from mcpeak.report.ledger import Ledger
from mcpeak.wire.target import Target

Layer = Callable[[Subject], Awaitable[None]]


@asynccontextmanager
async def examine(
    target: Target, settings: Settings, emit: Emit | None = None, *, ledger: Ledger | None = None
) -> AsyncIterator[Subject]:
    """A subject whose catalogue has been read."""
    ledger = ledger or Ledger(settings, masker_for(target), emit)
    async with open_server(target, settings, ledger) as server:
        subject = Subject(server, settings, ledger)
        ledger.progress("connect")
        await subject.open()
        yield subject


async def judge(
    command: str,
    target: Target,
    settings: Settings,
    emit: Emit | None,
    *layers: Layer,
    must_call: bool = False,
) -> Report:
    """With `must_call`, a run that could call no tool and found nothing is incomplete."""
    async with examine(target, settings, emit) as subject:
        for layer in layers:
            await layer(subject)
    return conclude(command, subject, must_call=must_call)


def note_uncalled(subject: Subject) -> None:
    """List the tools that the policy kept from being exercised in full."""
    for tool in subject.tools if subject.live else ():
        if subject.policy.allowance(tool) < inf:
            subject.ledger.skip(subject.policy.reason(tool), tool=tool["name"])


def conclude(command: str, subject: Subject, *, must_call: bool = False) -> Report:
    ledger = subject.ledger
    for finding in ledger.findings.values():
        finding.repeat = finding.repeat or subject.repeat(command, tool=finding.tool)
    report = ledger.report(command, subject.catalog.name, subject.catalog.version)
    could_call = subject.live and subject.tools and subject.settings.probe != "none"
    report.settle(incomplete=bool(must_call and could_call and not ledger.summary.get("calls")))
    if report.status == "incomplete":
        report.notes.append("No tool could be called, so this run proves little.")
    return report
