"""Deprecated features that a server relies on, each with the earliest date of its removal."""

from __future__ import annotations

from mcpeak.conform.requirement import SSE, Fault, rule
from mcpeak.conform.seen import Seen
from mcpeak.conform.session import Session

_REGISTRY = "../2026-07-28/deprecated"
_REMOVAL = "It may be removed by the first revision from 2027-07-28 on."


@rule("deprecated/logging", "advice", "A-E", _REGISTRY, on="notifications/message")
def logging(seen: Seen) -> None:
    """Log messages are deprecated since 2026-07-28, and may be removed from 2027-07-28 on.

    Log to stderr, or through OpenTelemetry.
    """
    if not seen.watch.disturbed:
        raise Fault(f"The server uses logging, which is deprecated. {_REMOVAL}", seen.method)


@rule("deprecated/roots", "advice", "A-E", _REGISTRY, on="ask:roots/list")
def roots(seen: Seen) -> None:
    """Roots are deprecated since 2026-07-28, and may be removed from 2027-07-28 on.

    Take folders as tool arguments, as resource URIs, or from the server's configuration.
    """
    raise Fault(f"The server uses roots, which are deprecated. {_REMOVAL}", seen.method)


@rule("deprecated/sampling", "advice", "A-E", _REGISTRY, on="ask:sampling/createMessage")
def sampling(seen: Seen) -> None:
    """Sampling is deprecated since 2026-07-28, and may be removed from 2027-07-28 on.

    Call a model provider's API from the server. Until then, leave out includeContext.
    """
    raise Fault(f"The server uses sampling, which is deprecated. {_REMOVAL}", seen.method)


@rule("deprecated/http-sse", "advice", "A-D", _REGISTRY, over=SSE)
async def http_sse(session: Session) -> None:
    """The HTTP+SSE transport is deprecated since 2025-03-26.

    Serve Streamable HTTP.
    """
    removal = "It may be removed three months after SEP-2596 became final."
    message = f"The server uses the HTTP+SSE transport, which is deprecated. {removal}"
    raise Fault(message, "its stream began with an endpoint event")
