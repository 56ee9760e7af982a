"""Recording, replaying and breaking the HTTP calls that a server makes."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from importlib.util import find_spec
from math import inf
from typing import TYPE_CHECKING, cast

from msgspec.structs import replace

from mcpeak.api.isolation import sandbox_of
from mcpeak.errors import McpeakError, MissingExtra, UsageError, WireError
from mcpeak.options.record import Fault, RecordOptions
from mcpeak.options.settings import Settings
from mcpeak.probing.policy import hint
from mcpeak.probing.subject import Subject
from mcpeak.report.ledger import Ledger
from mcpeak.values import compact, shorten
from mcpeak.wire.server import Server

if TYPE_CHECKING:
    from mcpeak.record.outbound import Outbound

_OBSERVERS = 10
_outbounds: dict[Server, Outbound] = {}


def can_intercept() -> bool:
    return all(find_spec(name) for name in ("h11", "trustme"))


@asynccontextmanager
async def outbound(server: Server, settings: Settings, ledger: Ledger) -> AsyncIterator[Outbound]:
    """Enter it after whatever else wraps `server`, and leave it once the server has stopped."""
    options = settings.of(RecordOptions)
    if not server.target.command:
        raise UsageError(
            "Outbound calls can be caught only from a server that mcpeak starts.",
            hint="Give its command after --.",
        )
    if options.record_session and options.fault:
        raise UsageError("--record-session and --fault exclude each other: no call would be kept.")
    if not can_intercept():
        raise MissingExtra("Catching outbound HTTP", "record")
    from mcpeak.record.outbound import intercepting

    async with intercepting(server, options, ledger) as caught:
        if sandbox := sandbox_of(server):
            caught.faults.file_state = lambda: {
                sandbox.display(path): digest for path, digest in sandbox.changes().items()
            }
        _outbounds[server] = caught
        try:
            yield caught
        finally:
            del _outbounds[server]


def outbound_of(server: Server) -> Outbound | None:
    return _outbounds.get(server)


def observing(settings: Settings) -> Settings:
    """These settings, with outbound calls caught even where no flag asks for it."""
    return settings.including(replace(settings.of(RecordOptions), observe=True))


def fault_hook(
    server: Server, *, only_suites: bool = True
) -> Callable[[str], AbstractAsyncContextManager[object]] | None:
    """For a suite's `fault`. Where a run has `only_suites`, --fault judges all their calls."""
    if (caught := outbound_of(server)) is None:
        return None
    caught.faults.judge_all |= only_suites
    return lambda fault: caught.faults.breaking(cast(Fault, fault), expected=True)


async def fault_layer(subject: Subject) -> None:
    """Under --fault, call each permitted tool once, and compare the state around the call."""
    caught, ledger = outbound_of(subject.server), subject.ledger
    if caught is None or (fault := caught.faults.standing) is None:
        return
    from mcpeak.record.rules import HALF_DONE

    for done, tool in enumerate(tools := subject.callable_tools):
        name = tool["name"]
        ledger.progress("fault", done, len(tools), name)
        try:
            arguments = subject.arguments_for(tool)
        except McpeakError:
            ledger.skip("no input fits its schema; give it fixtures", tool=name, family="fault")
            continue
        before = {} if hint(tool, "readOnlyHint") else await _steady_state(subject)
        client, refused = await subject.client(), False
        try:
            async with caught.faults.breaking(fault):
                refused = (await subject.call(tool, arguments, client=client)).refused
        except WireError:
            await subject.restart()
        trial = caught.faults.last
        if not (trial and trial.broken):
            reason = "it made no outbound call; if it should, give it fixtures"
            ledger.skip(reason, tool=name, family="fault")
        elif refused and before:
            after = await _state(subject)
            changes = [
                f"{reader} before: {shorten(was, 500)}\n{reader} after: {shorten(now, 500)}"
                for reader, was in before.items()
                if (now := after.get(reader, was)) != was
            ]
            caught.faults.judge_state(trial, changes)
        elif refused and not hint(tool, "readOnlyHint"):
            ledger.check(
                HALF_DONE.id, "untested", reason="no read-only tool shows the state; add --sandbox"
            )


async def _state(subject: Subject) -> dict[str, str]:
    """What the read-only tools that may be called freely say."""
    readers = [
        tool
        for tool in subject.catalog.tools
        if hint(tool, "readOnlyHint")
        and not hint(tool, "openWorldHint")
        and subject.policy.allowance(tool) == inf
    ]
    state = {}
    for tool in readers[:_OBSERVERS]:
        with suppress(McpeakError):
            reply = await subject.call(tool, subject.arguments_for(tool))
            state[tool["name"]] = reply.text or compact(reply.structured)
    return state


async def _steady_state(subject: Subject) -> dict[str, str]:
    """Without the answers that change by themselves."""
    first, second = await _state(subject), await _state(subject)
    return dict(sorted(first.items() & second.items()))
