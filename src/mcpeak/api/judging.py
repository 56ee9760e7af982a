"""The frame of every command that judges a server: open it, run layers, make the report."""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from math import inf

from mcpeak.api.expected import hold_against_expected, load_expected
from mcpeak.api.servers import open_server
from mcpeak.conform.greeting import open_subject
from mcpeak.formats.targets import masker_for
from mcpeak.options.settings import Settings
from mcpeak.probing.repeat import repeat_command
from mcpeak.probing.subject import UNANSWERED, Subject
from mcpeak.report.events import Emit
from mcpeak.report.findings import Report
from mcpeak.report.ledger import Ledger
from mcpeak.wire.target import Target

Layer = Callable[[Subject], Awaitable[None]]


@asynccontextmanager
async def examine(
    target: Target,
    settings: Settings,
    emit: Emit | None = None,
    *,
    ledger: Ledger | None = None,
    before: Callable[[Subject], None] | None = None,
) -> AsyncIterator[Subject]:
    """A subject whose catalogue has been read. `before` gets it ahead of the first launch."""
    ledger = ledger or Ledger(settings, masker_for(target), emit)
    # A mistake in that file should not cost a whole run.
    load_expected(settings)
    async with open_server(target, settings, ledger) as server:
        subject = Subject(server, settings, ledger)
        ledger.progress("connect")
        if before:
            before(subject)
        await open_subject(subject)
        yield subject


async def judge(
    command: str,
    target: Target,
    settings: Settings,
    emit: Emit | None,
    *layers: Layer,
    must_call: bool = False,
) -> Report:
    """With `must_call`, a run in which no tool was called and nothing was found is incomplete."""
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
    ledger, catalog = subject.ledger, subject.catalog
    could_call = subject.live and subject.tools and subject.settings.probe != "none"
    unanswered = any(check.reason == UNANSWERED for check in ledger.checks.values())
    incomplete = bool(
        could_call and (unanswered or (must_call and not ledger.summary.get("calls")))
    )
    for finding in ledger.findings.values():
        finding.repeat = finding.repeat or subject.repeat(command, tool=finding.tool)
    report = close_ledger(command, ledger, subject.target, catalog.name, catalog.version)
    report.settle(incomplete=incomplete)
    if report.status == "incomplete":
        cause = "No call was answered" if unanswered else "No tool could be called"
        report.notes.append(f"{cause}, so this run proves little.")
    return report


def close_ledger(
    command: str, ledger: Ledger, target: Target, name: str = "", version: str = ""
) -> Report:
    """The report, held against the expected failures. `name` is the one the server gives."""
    settings = ledger.settings
    report = ledger.report(command, name, version)
    names = [known for known in (target.name, report.server.name) if known]
    hold_against_expected(report, settings, names, ledger.examined)
    for finding in report.findings:
        finding.repeat = finding.repeat or ledger.masker.text(
            repeat_command(target, settings, command)
        )
    report.settle()
    return report
