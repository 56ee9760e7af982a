"""Opening a subject, and the broken rules that every command meets on the way."""

from __future__ import annotations

import asyncio

from mcpeak.errors import LaunchFailed, WireError
from mcpeak.probing.subject import Subject
from mcpeak.report.findings import Finding
from mcpeak.values import as_object, compact, shorten
from mcpeak.wire.messages import Frame, excerpt

# What looks like a spoilt reply may be a log of the real one, which then follows at once.
_GRACE_SECONDS = 2.0


class SpoiltGreeting(LaunchFailed):
    """A reply to `initialize` that no client can read.

    Waiting would take the whole startup timeout, and then blame the wrong thing.
    """

    def __init__(self, finding: Finding) -> None:
        super().__init__(finding.message, hint=finding.fix)
        self.finding = finding


async def open_subject(subject: Subject) -> None:
    """`subject.open()`, which also raises SpoiltGreeting."""
    server, deadline = subject.server, asyncio.timeout(None)
    suspect: Frame | None = None
    asked = greeted = False

    def tap(frame: Frame) -> None:
        nonlocal suspect, asked, greeted
        message = as_object(frame.message)
        if frame.sent:
            asked |= message.get("method") == "initialize"
        elif greeted or deadline.expired():
            return
        elif frame.request and "result" in message:
            suspect, greeted = None, True
            deadline.reschedule(None)
        elif asked and not suspect and b"serverInfo" in _body(frame):
            suspect = frame
            deadline.reschedule(asyncio.get_running_loop().time() + _GRACE_SECONDS)

    server.taps.append(tap)
    try:
        async with deadline:
            await subject.open()
    except (TimeoutError, WireError):
        if suspect is None:
            raise
        raise SpoiltGreeting(_finding(suspect)) from None
    finally:
        greeted = True
        for taps in (server.taps, *(client.connection.taps for client in server.clients)):
            if tap in taps:
                taps.remove(tap)
    if any(listing.endless for listing in subject.listings.values()):
        await _report_endless_lists(subject)


async def _report_endless_lists(subject: Subject) -> None:
    """Whatever a command says of a part of the catalogue must not pass for the whole."""
    from mcpeak.conform.rules import compat

    revision = (await subject.client()).rules.name
    for fault in compat.endless_lists(subject.listings):
        for finding in compat.endless_pages.findings(fault, revision, lambda rule, tool: ""):
            subject.ledger.add(finding)


def _body(frame: Frame) -> bytes:
    """A body of an unknown type comes only with the end of its exchange."""
    served = frame.exchange and frame.exchange.status == 200 and frame.exchange.body
    return frame.raw or bytes(served or b"")


def _finding(frame: Frame) -> Finding:
    from mcpeak.conform.rules import http, messages, stdio

    reply = as_object(frame.message)
    if "result" in reply:
        got = f"the id {shorten(compact(reply['id']))}" if "id" in reply else "no id"
        rule, fault = messages.result_id, f"has {got}, and not the request's"
    elif reply:
        rule, fault = messages.envelope, "is no JSON-RPC response"
    elif frame.exchange:
        rule, fault = http.content_type, "has the wrong Content-Type"
    elif frame.raw.lstrip().startswith((b'"', b'{"')):
        rule, fault = stdio.one_line, "does not have one line to itself"
    else:
        rule, fault = stdio.stdout_clean, "is in a line that is not JSON"
    evidence = shorten(excerpt(_body(frame)), 600)
    return rule.rule.finding(f"The reply to initialize {fault}.", evidence=evidence)
