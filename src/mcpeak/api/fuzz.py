"""`fuzz`: properties over generated input, shrunk."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from mcpeak.api.isolation import sandbox_of
from mcpeak.api.judging import judge, note_uncalled
from mcpeak.errors import NeedsServer
from mcpeak.fuzz.driver import Denials
from mcpeak.fuzz.layer import fuzz_tools
from mcpeak.fuzz.proofs import Proof
from mcpeak.options.fuzz import FuzzOptions
from mcpeak.options.record import RecordOptions
from mcpeak.options.settings import Settings
from mcpeak.probing.obstacles import may_be_backend
from mcpeak.probing.subject import Subject
from mcpeak.probing.variables import unbuffered
from mcpeak.report.events import Emit
from mcpeak.report.findings import Report
from mcpeak.report.terminal import counted
from mcpeak.wire.target import Target


async def fuzz(
    target: Target, settings: Settings | None = None, *, emit: Emit | None = None
) -> Report:
    settings = settings or Settings()
    if target.tools_file is not None:
        raise NeedsServer()
    if save := settings.of(FuzzOptions).save:
        from mcpeak.formats.suite.writing import check_suite_path

        check_suite_path(save)

    async def layers(subject: Subject) -> None:
        if subject.settings.of(RecordOptions).fault:
            from mcpeak.api.recording import fault_layer

            await fault_layer(subject)
        await _fuzz(subject, alone=True)
        note_uncalled(subject)

    return await judge("fuzz", unbuffered(target), settings, emit, layers, must_call=True)


async def fuzz_layer(subject: Subject) -> None:
    """For `check`. It leaves later layers one call of a tool that has only a few."""
    if subject.live:
        await _fuzz(subject, alone=False)


async def _fuzz(subject: Subject, *, alone: bool) -> None:
    sandbox = sandbox_of(subject.server)
    files = sandbox.changes if sandbox else None
    async with _counting_denials(subject) as denials:
        proofs = await fuzz_tools(subject, files, denials, alone=alone)
    if (path := subject.settings.of(FuzzOptions).save) and proofs:
        _save(subject, proofs, path)


@asynccontextmanager
async def _counting_denials(subject: Subject) -> AsyncIterator[Denials]:
    """A recording answers connections that the sandbox would refuse, so then none counts."""
    sandbox, count = sandbox_of(subject.server), 0
    if not sandbox or "connect" in sandbox.blind_to or subject.settings.of(RecordOptions).active:
        yield lambda: 0
        return
    from mcpeak.record.gateway import NetEvent, gateway_for

    def hear(event: NetEvent) -> None:
        nonlocal count
        if event.kind == "connect" and not event.allowed:
            count += may_be_backend(f"{event.host}:{event.port}", subject.catalog.name)

    async with gateway_for(subject.server) as gateway:
        gateway.on_event.append(hear)
        yield lambda: count


def _save(subject: Subject, proofs: list[Proof], path: str) -> None:
    from mcpeak.formats.suite.writing import append_cases
    from mcpeak.fuzz.saving import cases_of

    budget = subject.settings.of(FuzzOptions).max_result_tokens
    cases = subject.ledger.masker.strings([*cases_of(proofs, subject.catalog.tools, budget)])
    if subject.policy.isolated:
        cases = [case | {"sandboxed": True} for case in cases]
    note = f"Added {counted(len(append_cases(path, cases)), 'case')} to {path}."
    if left := len(proofs) - len(cases):
        note += f" No case can show {left} of the findings."
    subject.ledger.notes.append(note)
