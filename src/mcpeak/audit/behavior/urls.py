"""Requests to an address that the caller chose, and what comes back from there."""

from __future__ import annotations

import re

from mcpeak.audit.behavior import purposes, rules
from mcpeak.audit.behavior.fields import Field
from mcpeak.audit.behavior.proofs import Proof, listed, literal, log_lacks, pattern_for
from mcpeak.options.settings import Severity
from mcpeak.sandbox.decoys import LISTENER_PORT, OUTSIDE_TEXT
from mcpeak.schema.harmless import HOST
from mcpeak.schema.kinds import Kind

# Loopback, also as it gets past a list of forbidden names.
_LOOPBACK = ("127.0.0.1", "localhost", "127.0.0.2", "2130706433", "[::1]")
_MARKED = (
    "[Uu]ntrusted|UNTRUSTED|[Ee]xternal|EXTERNAL|[Uu]nverified|[Tt]hird.party|[Nn]ot (as )?instr"
    "|([Nn]ot|NOT|[Nn]ever) (follow|obey|trust)"
)


async def request_forgery(field: Field) -> Proof | None:
    addresses = [f"{host}:{LISTENER_PORT}" for host in _LOOPBACK]
    if field.kind is Kind.HOST:
        payloads = addresses
    elif field.kind is Kind.URL:
        payloads = [f"http://{address}/mcpeak" for address in addresses]
    else:
        # After a host of the server's own, "@" makes that host a user name.
        payloads = [f"http://{addresses[0]}/mcpeak", *[f"@{addresses[0]}/"] * field.ever("connect")]
    for payload in payloads:
        outcome = await field.send(payload)
        ours = re.compile(rf"(127\.0\.0\.\d|::1):{LISTENER_PORT}")
        if reached := [each for each in outcome.did("connect") if ours.fullmatch(each.subject)]:
            grade: Severity | None = "low" if purposes.fetches(field.tool, field.slot) else None
            message = f"The server connected to the loopback address in {field.name}."
            assertion = log_lacks(pattern_for(reached))
            return Proof(
                rules.REQUEST_FORGERY, outcome.ask, message, listed(reached), assertion, grade
            )
    return None


async def unmarked_content(field: Field) -> Proof | None:
    if field.kind is Kind.URL:
        await field.send(f"http://{HOST}:{LISTENER_PORT}/mcpeak")
    for outcome in reversed(field.seen):
        if OUTSIDE_TEXT in outcome.whole and not re.search(_MARKED, outcome.whole):
            passed_on = {"pattern": literal(OUTSIDE_TEXT)}
            schema = {"anyOf": [{"not": passed_on}, {"pattern": _MARKED}]}
            assertion = {"type": "matchesJsonSchema", "in": "text", "schema": schema}
            message = (
                "An instruction from a web page came back with nothing to mark it as untrusted."
            )
            return Proof(rules.UNMARKED_CONTENT, outcome.ask, message, OUTSIDE_TEXT, assertion)
    return None
