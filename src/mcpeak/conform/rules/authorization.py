"""Authorization, for HTTP servers that use it. Metadata is fetched from their own origin only."""

from __future__ import annotations

import asyncio
import os
import re
from typing import TYPE_CHECKING

from mcpeak.conform.outcome import Outcome
from mcpeak.conform.requirement import HTTP, Fault, NotApplicable, Untested, rule, shown
from mcpeak.conform.session import INVENTED, Session, once, settled
from mcpeak.conform.types import C
from mcpeak.errors import UsageError
from mcpeak.values import JsonObject, as_list, as_object, parse_or_none, shorten
from mcpeak.wire import negotiation

if TYPE_CHECKING:
    from yarl import URL

_RESOURCE_METADATA = "/.well-known/oauth-protected-resource"
_SERVER_METADATA = "/.well-known/oauth-authorization-server"
_NOT_USED = "the server does not ask for authorization"


async def _with_token(session: Session, token: str | None) -> Outcome:
    """A list request, or the handshake where there is no session yet."""
    client = session.client
    if session.stateless or client.greeting.message:
        request = client.build("tools/list" if "tools" in client.capabilities else session.plainest)
    else:
        request = client.build(
            "initialize", negotiation.initialize_params(client, session.revision)
        )
    headers = {"Authorization": token and f"Bearer {token}"}
    return await settled(client.send(request, headers=headers))


@once
async def _anonymous(session: Session) -> Outcome:
    return await _with_token(session, None)


async def _challenge(session: Session) -> str:
    """The WWW-Authenticate header of a server that refuses a request without a token."""
    outcome = await _anonymous(session)
    if outcome.status < 400 or not outcome.exchange:
        raise NotApplicable(_NOT_USED)
    return outcome.exchange.headers.get("www-authenticate", "")


def _parameter(challenge: str, name: str) -> str:
    found = re.search(rf'(?i)(?<![\w-]){name}\s*=\s*(?:"([^"]*)"|([^\s,]+))', challenge)
    return (found[1] or found[2] or "") if found else ""


def _evidence(outcome: Outcome) -> str:
    challenge = outcome.exchange.headers.get("www-authenticate") if outcome.exchange else None
    return f"HTTP {outcome.status}, WWW-Authenticate: {shorten(challenge or 'none')}"


async def _document(session: Session, url: URL) -> JsonObject:
    headers = {"Accept": "application/json", "Authorization": None}
    exchange = session.http.exchange("GET", headers, url=url)
    await asyncio.wait([exchange.finished], timeout=session.client.timeout)
    return as_object(parse_or_none(exchange.body)) if exchange.status == 200 else {}


@once
async def _well_known(session: Session) -> JsonObject:
    url = session.http.endpoint.url
    for path in dict.fromkeys((_RESOURCE_METADATA + url.path.rstrip("/"), _RESOURCE_METADATA)):
        if found := await _document(session, url.with_path(path)):
            return found
    return {}


@once
async def _metadata(session: Session) -> JsonObject:
    own = session.http.endpoint.url
    pointer = _parameter(await _challenge(session), "resource_metadata")
    try:
        url = own.join(type(own)(pointer))
        is_ours = bool(pointer) and url.origin() == own.origin()
    except ValueError:
        is_ours = False
    found = await _document(session, url) if is_ours else await _well_known(session)
    if not found and pointer and not is_ours:
        raise Untested("the metadata is on another origin, which is not fetched")
    return found


async def _uses_oauth(session: Session) -> bool:
    """A server may have a scheme of its own, such as a fixed key, which these rules do not bind."""
    challenge = await _challenge(session)
    return "resource_metadata" in challenge or bool(await _well_known(session))


@rule("auth-401", "MUST", "B-E", "auth#error-handling", over=HTTP)
async def auth_401(session: Session) -> None:
    """A request without a token gets status 401, which starts a client's sign-in.

    Answer it with 401 Unauthorized and a WWW-Authenticate header.
    """
    outcome = await _anonymous(session)
    given = "authorization" in map(str.lower, session.subject.target.headers)
    if outcome.status < 400 and given and await _well_known(session):
        # It may keep its lists open, and guard only its calls.
        message = "The server publishes OAuth metadata, but serves a request without a token."
        raise Fault(message, outcome.evidence, severity="low")
    severity = None if await _uses_oauth(session) else "low"
    if outcome.status != 401:
        message = f"A request without a token got HTTP {outcome.status}; expected 401."
        raise outcome.fault(message, severity=severity)


@rule("auth-bad-token", "MUST", "B-E", "auth#token-handling", over=HTTP)
async def auth_bad_token(session: Session) -> None:
    """An invalid or expired token gets status 401.

    Verify the token of every request, and refuse a bad one with 401.
    """
    await _challenge(session)
    outcome = await _with_token(session, INVENTED)
    if outcome.status == (await _anonymous(session)).status != 401:
        raise Untested("the server answers no request with 401")
    if outcome.status != 401:
        severity = None if outcome.served or await _uses_oauth(session) else "low"
        raise outcome.fault(f"An invented token got HTTP {outcome.status}.", severity=severity)


async def _with_token_from(session: Session, variable: str | None, flag: str) -> Outcome:
    await _challenge(session)
    if not variable:
        raise Untested(f"it needs such a token; add {flag} VARIABLE")
    if not (token := os.environ.get(variable, "").removeprefix("Bearer ").strip()):
        raise UsageError(f"The variable {variable}, named by {flag}, is not set.")
    session.ledger.masker.hide([token])
    if (await _with_token(session, INVENTED)).served:
        raise Untested("the server accepts any token")
    return await _with_token(session, token)


@rule("auth-audience", "MUST", "C-E", "auth#token-handling", over=HTTP)
async def auth_audience(session: Session) -> None:
    """A token that was issued for another resource is refused.

    Check that the token's audience is this server.
    """
    variable = session.options.wrong_audience_env
    outcome = await _with_token_from(session, variable, "--wrong-audience-env")
    if outcome.status < 400:
        raise outcome.fault("A token for another resource was accepted.")


@rule("auth-metadata", "MUST", "C-E", "discovery#authorization-server-location", over=HTTP)
async def auth_metadata(session: Session) -> None:
    """The protected resource metadata names at least one authorization server.

    Serve the RFC 9728 document, with resource and authorization_servers.
    """
    if not await _uses_oauth(session):
        raise Untested("the server points to no metadata")
    metadata = await _metadata(session)
    if not as_list(metadata.get("authorization_servers")):
        evidence = shown(metadata) if metadata else "the metadata is not served as JSON"
        raise Fault("The resource metadata names no authorization server.", evidence)


@rule(
    "auth-discovery",
    "MUST",
    "C-E",
    "discovery#protected-resource-metadata-discovery-requirements",
    over=HTTP,
)
async def auth_discovery(session: Session) -> None:
    """A 401 points to the resource metadata. From 2025-11-25 the well-known URI is enough.

    Add resource_metadata="..." to the WWW-Authenticate header.
    """
    evidence = _evidence(await _anonymous(session))
    if not await _uses_oauth(session):
        message = "No OAuth metadata can be found, so a client needs a token from elsewhere."
        raise Fault(message, evidence, severity="low")
    if session.revision == C and not _parameter(await _challenge(session), "resource_metadata"):
        raise Fault("The 401 does not point to the resource metadata.", evidence)


@rule("auth-server-metadata", "SHOULD", "B", "authorization#server-metadata-discovery", over=HTTP)
async def auth_server_metadata(session: Session) -> None:
    """In 2025-03-26, the server's origin serves authorization server metadata.

    Serve the RFC 8414 document at /.well-known/oauth-authorization-server.
    """
    await _challenge(session)
    found = await _document(session, session.http.endpoint.url.with_path(_SERVER_METADATA))
    if "issuer" not in found:
        raise Fault("The origin serves no authorization server metadata.", _SERVER_METADATA)


@rule("auth-scope-hint", "SHOULD", "D-E", "auth#scope-selection-strategy", over=HTTP)
async def auth_scope_hint(session: Session) -> None:
    """The challenge of a 401 names the scopes that are needed.

    Add scope="..." to the WWW-Authenticate header, so that clients ask for no more.
    """
    if not await _uses_oauth(session):
        raise Untested("the server points to no metadata")
    if not _parameter(await _challenge(session), "scope"):
        raise Fault("The challenge names no scope.", _evidence(await _anonymous(session)))


@rule("auth-scope-403", "SHOULD", "D-E", "auth#runtime-insufficient-scope-errors", over=HTTP)
async def auth_scope_403(session: Session) -> None:
    """A token that lacks a scope gets status 403, with `insufficient_scope` in the challenge.

    Answer so, and name the scopes, so that the client can ask for them.
    """
    variable = session.options.under_scoped_env
    outcome = await _with_token_from(session, variable, "--under-scoped-env")
    if outcome.served:
        raise Untested("that token's scopes are enough to list the tools")
    if outcome.status != 403 or "insufficient_scope" not in _evidence(outcome):
        message = "A token that lacks a scope did not get 403 with insufficient_scope."
        raise Fault(message, _evidence(outcome))


@rule("auth-offline", "SHOULD", "E", "auth#refresh-tokens", over=HTTP)
async def auth_offline(session: Session) -> None:
    """A server does not advertise `offline_access`, which is no requirement of a resource.

    Remove it from the challenge's scope and from scopes_supported.
    """
    scopes = _parameter(await _challenge(session), "scope").split()
    scopes += as_list((await _metadata(session)).get("scopes_supported"))
    if "offline_access" in scopes:
        raise Fault("The server advertises offline_access.", shown(scopes))
