"""The handshake of the revisions that have one."""

from __future__ import annotations

import re

from mcpeak.conform.opening import initialize
from mcpeak.conform.outcome import Outcome
from mcpeak.conform.requirement import Fault, Stage, Untested, rule, shown
from mcpeak.conform.sdks import undeclared_severity
from mcpeak.conform.seen import Seen
from mcpeak.conform.session import INVENTED_VERSION, Session, once
from mcpeak.errors import CallTimeout
from mcpeak.values import as_object, as_text
from mcpeak.wire import negotiation
from mcpeak.wire.answers import CAPABILITY_OF
from mcpeak.wire.revisions import HANDSHAKE, REVISIONS

# The TypeScript SDK still accepts it.
_PRERELEASE = "2024-10-07"
# A notification, with the capability and the flag in it that declare it.
_DECLARED_BY = {
    "notifications/tools/list_changed": ("tools", "listChanged"),
    "notifications/prompts/list_changed": ("prompts", "listChanged"),
    "notifications/resources/list_changed": ("resources", "listChanged"),
    "notifications/resources/updated": ("resources", "subscribe"),
}


@rule("initialize-result", "MUST", "A-D", "lifecycle#initialization", on="result:initialize")
def initialize_result(seen: Seen) -> None:
    """The reply to `initialize` has a protocol version, capabilities, and a name and version.

    Return protocolVersion, capabilities and serverInfo with both name and version.
    """
    if seen.mistyped:
        raise seen.fault(f"The result of initialize is not valid: {seen.mistyped}.")


def _version(outcome: Outcome) -> str:
    return as_text(outcome.result.get("protocolVersion"))


def _may_be_a_revision(name: str) -> bool:
    """A later date may be one that we do not know yet."""
    is_later = re.fullmatch(r"(DRAFT-)?\d{4}-.+", name) and name > max(REVISIONS)
    return name in (*REVISIONS, _PRERELEASE) or bool(is_later)


@once
async def _offer(session: Session) -> Outcome:
    return session.opening.get("offer") or await initialize(session, INVENTED_VERSION)


@once
async def second_initialize(session: Session) -> Outcome:
    params = negotiation.initialize_params(session.client, session.revision)
    return await session.refusal("initialize", params)


@rule("version-echo", "MUST", "A-D", "lifecycle#version-negotiation", stage=Stage.REOPENING)
async def version_echo(session: Session) -> None:
    """A server that supports the requested version answers with that same version.

    Return the client's protocolVersion whenever it is one of yours.
    """
    if (
        _version(session.opening.get("echo") or await second_initialize(session))
        == session.revision
    ):
        return
    if not _version(session.opening.get("echo") or await _offer(session)):
        raise Untested("the server names no version")
    offered = session.client.revision
    if _version(outcome := await initialize(session, offered)) != offered:
        raise outcome.fault(f"The server offers {offered}, but does not accept it when asked.")


@rule("version-counteroffer", "MUST", "A-D", "lifecycle#version-negotiation")
async def version_counteroffer(session: Session) -> None:
    """Asked for a version that it lacks, a server offers one that it has.

    Compare protocolVersion with your own list, and otherwise answer with your newest.
    """
    outcome = await _offer(session)
    if _version(outcome) == INVENTED_VERSION:
        raise outcome.fault(f"The server claims to speak the invented version {INVENTED_VERSION}.")
    if (offered := _version(outcome)) and not _may_be_a_revision(offered):
        raise outcome.fault(f"The server offers {shown(offered)}, which is no revision of MCP.")
    if not outcome.served:
        # The specification's own example shows such an error.
        raise outcome.fault("An unknown version got no counteroffer.", severity="low")


@rule("version-latest", "SHOULD", "A-D", "lifecycle#version-negotiation")
async def version_latest(session: Session) -> None:
    """That counteroffer is the newest version with a handshake that the server has.

    Offer your newest version, so that newer clients do not lose features.
    """
    outcome = await _offer(session)
    if (offered := _version(outcome)) not in HANDSHAKE:
        raise Untested("the server made no counteroffer that we know")
    if offered < session.revision:
        raise outcome.fault(f"The server offers {offered}, though it speaks {session.revision}.")


@rule("early-requests", "SHOULD", "A-D", "lifecycle#initialization")
async def early_requests(session: Session) -> None:
    """Before `notifications/initialized`, a server sends no request but a ping.

    Start your own requests from the handler of notifications/initialized.
    """
    if session.borrowed or not session.pings_early:
        raise Untested("the server's handshake could not be held open")
    for message in map(as_object, session.early):
        if "id" in message and message.get("method", "ping") != "ping":
            raise Fault("A request came before notifications/initialized.", shown(message))


@rule("negotiated-only", "SHOULD", "A-D", "lifecycle#operation", must_from="C", on="message")
def negotiated_only(seen: Seen) -> None:
    """A server asks only for what the client has declared, and notifies only as it has declared.

    Check the client's capabilities before you ask, and declare listChanged or subscribe.
    """
    needed, severity = CAPABILITY_OF.get(seen.method), undeclared_severity(seen.declared)
    if needed and needed not in seen.client_capabilities:
        raise seen.fault(
            f"The server sent {seen.method} to a client without {needed}.", severity=severity
        )
    if seen.method in _DECLARED_BY:
        capability, flag = _DECLARED_BY[seen.method]
        if not as_object(seen.declared.get(capability)).get(flag):
            raise seen.fault(
                f"The server sent {seen.method} without {capability}.{flag}.", severity=severity
            )


@rule("ping", "MUST", "A-D", "ping#behavior-requirements")
async def ping(session: Session) -> None:
    """A ping gets an empty result at once. Clients drop a connection whose pings fail.

    Answer ping with {}.
    """
    try:
        outcome = await session.refusal("ping")
    except CallTimeout as error:
        raise Fault("A ping got no reply.", error.message) from None
    if not outcome.served or set(outcome.result) - {"_meta", "resultType"}:
        raise outcome.fault("A ping did not get an empty result.")
