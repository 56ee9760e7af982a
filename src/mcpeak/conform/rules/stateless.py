"""Discovery and per-request metadata, in the revisions without a handshake."""

from __future__ import annotations

import re

from mcpeak.conform import instances
from mcpeak.conform.asking import asking_trials, with_capabilities
from mcpeak.conform.calls import call, is_unlimited, trials
from mcpeak.conform.opening import initialize
from mcpeak.conform.outcome import Outcome
from mcpeak.conform.requirement import Fault, NotApplicable, Stage, Untested, rule, shown
from mcpeak.conform.seen import Seen
from mcpeak.conform.session import FUTURE_VERSION, Session, once
from mcpeak.conform.types import META_KEY
from mcpeak.errors import WireError
from mcpeak.values import JsonObject, as_list, as_object, compact, shorten
from mcpeak.wire import messages
from mcpeak.wire.messages import META_CAPABILITIES, META_CLIENT, META_SERVER, META_VERSION
from mcpeak.wire.revisions import HANDSHAKE


def _with_meta(session: Session, changes: JsonObject) -> JsonObject:
    """A list request where there is one, as discovery may be lenient. None removes a key."""
    method = "tools/list" if "tools" in session.client.capabilities else session.plainest
    meta = {key: held for key, held in (session.client.meta | changes).items() if held is not None}
    return session.client.build(method) | {"params": {"_meta": meta}}


@rule("discover", "MUST", "E", "versioning#protocol-version-negotiation")
async def discover(session: Session) -> None:
    """`server/discover` succeeds, and lists the version in use.

    Answer it with supportedVersions, capabilities, ttlMs and cacheScope.
    """
    outcome = await session.refusal("server/discover")
    if not outcome.served:
        raise outcome.fault("server/discover was not served.")
    versions = outcome.result.get("supportedVersions")
    if type(versions) is list and session.revision not in versions:
        raise outcome.fault(f"supportedVersions lacks {session.revision}, which was just served.")


@rule("unsupported-version", "MUST", "E", "versioning#protocol-version-negotiation")
async def unsupported_version(session: Session) -> None:
    """An unknown version gets error -32022, with the `supported` versions and the `requested` one.

    Check the version of every request, and over HTTP refuse with status 400.
    """
    what = "A request in an invented version"
    outcome = await session.provoke(_with_meta(session, {META_VERSION: FUTURE_VERSION}))
    first = session.opening.get("future")
    if (
        outcome.served
        and session.kind != "http"
        and first
        and first.code == messages.UNSUPPORTED_VERSION
    ):
        # The TypeScript SDK does so, and a client that negotiates first is not affected.
        raise outcome.fault(
            "Only a connection's first request has its version checked.", severity="low"
        )
    outcome.expect_error(what, messages.UNSUPPORTED_VERSION, status=400, other=None)
    data = as_object(as_object(outcome.reply.error).get("data"))
    if not as_list(data.get("supported")) or data.get("requested") != FUTURE_VERSION:
        raise outcome.fault("The error lacks data.supported or data.requested.")


@rule("meta-required", "MUST", "E", "base#_meta")
async def meta_required(session: Session) -> None:
    """A request whose `_meta` lacks the protocol version or the client's capabilities gets -32602.

    Check both keys in every request, and over HTTP refuse with status 400.
    """
    for key in (META_CAPABILITIES, META_VERSION):
        outcome = await session.provoke(_with_meta(session, {key: None}))
        # Without a version, a server of both eras may take it for an older client's request.
        older = key == META_VERSION and outcome.served and session.kind != "http"
        if not (older and await speaks_handshake(session)):
            outcome.expect_error(f"A request without {key}", messages.INVALID_PARAMS, status=400)


@rule("client-info-optional", "MUST", "E", "base#_meta")
async def client_info_optional(session: Session) -> None:
    """A request without `clientInfo` is served.

    Treat io.modelcontextprotocol/clientInfo as optional.
    """
    (await session.provoke(_with_meta(session, {}))).control("a request with clientInfo")
    outcome = await session.provoke(_with_meta(session, {META_CLIENT: None}))
    if not outcome.served:
        raise outcome.fault("A request without clientInfo was refused.")


@rule("server-info", "SHOULD", "E", "base#_meta", on="result")
def server_info(seen: Seen) -> None:
    """Each result names the server in its `_meta`.

    Add io.modelcontextprotocol/serverInfo, with name and version, to every result's _meta.
    """
    if META_SERVER not in as_object(seen.result.get("_meta")):
        raise Fault("A result does not name the server in its _meta.", shown(seen.message))


@rule("missing-capability", "MUST", "E", "base#_meta", stage=Stage.AFTER_CALLS)
async def missing_capability(session: Session) -> None:
    """A request that needs an undeclared capability gets -32021, with `requiredCapabilities`.

    Refuse with that error in place of the call, and over HTTP with status 400.
    """
    for trial in await trials(session):
        if trial.outcome.code == messages.MISSING_CAPABILITY:
            data = as_object(as_object(trial.outcome.reply.error).get("data"))
            if type(data.get("requiredCapabilities")) is not dict:
                raise trial.fault("Error -32021 lacks data.requiredCapabilities.")
            if trial.outcome.status not in (0, 400):
                raise trial.fault(f"Error -32021 came with HTTP {trial.outcome.status}, not 400.")
    for trial, _ in await asking_trials(session):
        if trial.outcome.reply.refused and trial.outcome.code != messages.MISSING_CAPABILITY:
            message = "A call that needs a client capability was refused, but not with -32021."
            raise trial.fault(message, severity="low")


@rule("stateless", "MUST", "E", "base#statelessness", stage=Stage.REOPENING)
async def stateless(session: Session) -> None:
    """No request depends on an earlier one, or on the instance that receives it.

    Keep nothing about a client between requests: read its version and capabilities from _meta.
    """
    cold = session.opening.get("cold")
    if cold and not cold.served and (await session.ask("tools/list")).served:
        raise cold.fault("tools/list is served only after server/discover.")
    await instances.agree(session)
    try:
        asking = await asking_trials(session)
    except Untested:
        return
    for trial, _ in asking:
        if not trial.outcome.reply.needs_input and is_unlimited(session, trial.tool):
            await call(session, trial.tool, with_capabilities(trial.params))
            again = await call(session, trial.tool, trial.params)
            if again.result.get("inputRequests"):
                message = "The server remembers capabilities from an earlier request."
                covers = ("conform/mrtr-capabilities",)
                raise again.fault(message, tool=trial.name, covers=covers)


@rule("extension-ids", "MUST", "E", "versioning#extension-negotiation")
async def extension_ids(session: Session) -> None:
    """An extension's identifier is a `_meta` key with a prefix.

    Name it like com.example/feature.
    """
    for name in session.needs("extensions"):
        if "/" not in name or not re.search(META_KEY, name):
            raise Fault("An extension's identifier is malformed.", shorten(compact(name)))


@once
async def _handshake_attempt(session: Session) -> Outcome | None:
    try:
        if session.sibling and (known := await session.sibling.greeted):
            return known
        return await initialize(session, HANDSHAKE[-1])
    except WireError:
        # Over HTTP, it may be another probe that has ended the server.
        await session.barrier()
        return None


async def speaks_handshake(session: Session) -> bool:
    outcome = await _handshake_attempt(session)
    return outcome is not None and outcome.served


@rule(
    "initialize-hint",
    "SHOULD",
    "E",
    "versioning#backward-compatibility-with-initialization-based-versions",
    stage=Stage.REOPENING,
)
async def initialize_hint(session: Session) -> None:
    """A server without a handshake names its versions when it refuses `initialize`.

    Put the supported versions in the error, which is all that an older client's user will see.
    """
    outcome = await _handshake_attempt(session)
    if outcome and outcome.served:
        raise NotApplicable("the server has a handshake too")
    if outcome is None:
        raise Fault("initialize got no error that names a version.", "no reply")
    if session.revision not in compact(outcome.reply.error):
        raise outcome.fault("The refusal of initialize names no supported version.")
