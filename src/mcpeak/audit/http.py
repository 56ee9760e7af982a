"""`protocol/`: probes of an HTTP server. They go to its own origin, and follow no link."""

from __future__ import annotations

import asyncio
import contextlib
import re
from collections.abc import Iterator

from mcpeak.audit import rules
from mcpeak.audit.addresses import Reach, address_findings, fault_of_link, reach_of
from mcpeak.errors import WireError
from mcpeak.masking import is_secret_name
from mcpeak.probing.subject import Subject
from mcpeak.report.findings import Finding
from mcpeak.values import JsonObject, as_list, as_object, as_text, parse_or_none, shorten
from mcpeak.wire.client import Client
from mcpeak.wire.exchange import Exchange, HeaderChanges
from mcpeak.wire.http import HttpTransport
from mcpeak.wire.sse import SseTransport
from mcpeak.wire.streamable import StreamableTransport

_FOREIGN_HOST = "attacker.invalid"
_FOREIGN_ORIGIN = f"http://{_FOREIGN_HOST}"
_SHORTEST_SESSION_ID = 16
_METADATA = ("oauth-protected-resource", "oauth-authorization-server", "openid-configuration")
_LINKS = ("_endpoint", "issuer", "jwks_uri", "authorization_servers", "resource_metadata")


async def probe_http(subject: Subject, *, beside_conformance: bool) -> None:
    """Conformance has rules of its own for Origin and session ids."""
    client, ledger = await subject.client(), subject.ledger
    transport = client.transport
    if not isinstance(transport, HttpTransport):
        return
    reach = reach_of(str(transport.endpoint.url))
    given = [name for name in subject.target.headers if is_secret_name(name)]
    credentials = given or ["Authorization"] * bool(subject.server.authorizer)

    ledger.check(rules.NO_AUTHENTICATION.id, "passed")
    is_open = not credentials or await _accepts(client, dict.fromkeys(credentials))
    if is_open:
        ledger.add(
            rules.NO_AUTHENTICATION.finding(
                "The server lists its tools for a caller without credentials.",
                severity="info" if reach == "loopback" and not credentials else "low",
            )
        )
    if not beside_conformance:
        ledger.check(rules.ANY_ORIGIN.id, "passed")
        if await _accepts(client, {"Origin": _FOREIGN_ORIGIN}):
            # A server that checks Host, as the TypeScript SDK does, is safe from DNS rebinding.
            rebound: HeaderChanges = {"Origin": _FOREIGN_ORIGIN, "Host": _FOREIGN_HOST}
            exposed = is_open and reach != "public" and await _accepts(client, rebound)
            ledger.add(
                rules.ANY_ORIGIN.finding(
                    "The server serves a request from a foreign web page.",
                    evidence=f"Origin: {_FOREIGN_ORIGIN}",
                    severity="medium" if exposed else "low",
                )
            )
    if isinstance(transport, SseTransport):
        for finding in address_findings(str(transport.post_url)):
            ledger.add(finding)
    elif (
        isinstance(transport, StreamableTransport)
        and transport.session_id
        and not beside_conformance
    ):
        ledger.check(rules.WEAK_SESSION.id, "passed")
        if len(transport.session_id) < _SHORTEST_SESSION_ID:
            message = f"The session id has under {_SHORTEST_SESSION_ID} characters."
            ledger.add(rules.WEAK_SESSION.finding(message))
    await probe_metadata(subject)


async def _accepts(client: Client, headers: HeaderChanges) -> bool:
    try:
        reply = await client.send(client.build("tools/list"), headers=headers).reply
    except WireError:
        return False
    return reply.error is None


async def probe_metadata(subject: Subject) -> None:
    """Also works on a server that would not let us in."""
    with contextlib.suppress(WireError):
        # A client of its own, since these documents are no messages and no watcher should see them.
        client = await subject.server.open()
        try:
            assert isinstance(client.transport, HttpTransport)
            documents = await _metadata(client.transport, subject.settings.call_timeout)
        finally:
            await client.close()
        subject.ledger.check(rules.UNSAFE_METADATA.id, "passed" if documents else "notApplicable")
        for finding in _unsafe_links(documents, reach_of(subject.target.urls[0])):
            subject.ledger.add(finding)


async def _metadata(transport: HttpTransport, timeout: float) -> list[JsonObject]:
    url = transport.endpoint.url
    paths = {f"/.well-known/{name}{end}": None for name in _METADATA for end in (url.path, "")}
    accept: HeaderChanges = {"Accept": "application/json", "Authorization": None}
    exchanges: list[Exchange] = [
        transport.exchange("GET", accept, url=url.with_path(path.rstrip("/"))) for path in paths
    ]
    door = transport.exchange("GET", accept)
    await asyncio.wait([exchange.opened for exchange in (*exchanges, door)], timeout=timeout)
    named = re.findall(r'resource_metadata="([^"]*)"', door.headers.get("www-authenticate", ""))
    found = [each for each in exchanges if each.status == 200 and not each.is_stream]
    if found:
        await asyncio.wait([exchange.finished for exchange in found], timeout=timeout)
    documents = [as_object(parse_or_none(each.body)) for each in found]
    return [*filter(None, documents), *({"resource_metadata": link} for link in named)]


def _unsafe_links(documents: list[JsonObject], reach: Reach) -> Iterator[Finding]:
    for document in documents:
        for key, value in document.items():
            links = as_list(value) or [value] if key.endswith(_LINKS) else []
            for link in filter(None, map(as_text, links)):
                if fault := fault_of_link(link, reach):
                    message = f"In the OAuth metadata, {shorten(key, 60)} {fault}."
                    yield rules.UNSAFE_METADATA.finding(message, evidence=shorten(link))
