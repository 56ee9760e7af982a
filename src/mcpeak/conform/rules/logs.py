"""Log messages."""

from __future__ import annotations

from collections.abc import Iterator

from mcpeak.conform.calls import call, repeatable
from mcpeak.conform.outcome import Outcome
from mcpeak.conform.requirement import Stage, Untested, rule
from mcpeak.conform.sdks import undeclared_severity
from mcpeak.conform.seen import Seen
from mcpeak.conform.session import INVENTED, Session
from mcpeak.masking import is_secret_name
from mcpeak.values import compact
from mcpeak.wire import messages
from mcpeak.wire.messages import LOG_LEVELS, META_LOG_LEVEL, META_SUBSCRIPTION, meta_of

_LOG = "notifications/message"
_PER_REQUEST = "logging#per-request-log-level"
_NO_LOGS = "the server sent no log message"
_SHORTEST_SECRET = 8
_TOOLS_LOGGED = 5


@rule("log-capability", "MUST", "A-E", "logging#capabilities", on=_LOG, quiet=_NO_LOGS)
def log_capability(seen: Seen) -> None:
    """A server that sends log messages declares `logging`.

    Declare the capability, or log to stderr.
    """
    if "logging" in seen.declared:
        return
    # The first Python SDK logs a broken frame of ours in this way.
    if seen.watch.disturbed and not seen.watch.on_pass:
        raise Untested
    severity = "low" if seen.watch.disturbed else undeclared_severity(seen.declared)
    raise seen.fault("The server sent a log message without declaring logging.", severity=severity)


@rule("log-set-level", "MUST", "A-D", "logging#setting-log-level")
async def log_set_level(session: Session) -> None:
    """A server that declares `logging` serves `logging/setLevel`.

    Implement the method, or stop declaring the capability.
    """
    session.needs("logging")
    outcome = await session.refusal("logging/setLevel", {"level": "debug"})
    if not outcome.served:
        raise outcome.fault("logging/setLevel was not served.")


@rule("log-bad-level", "SHOULD", "A-E", "logging#error-handling")
async def log_bad_level(session: Session) -> None:
    """A log level that does not exist gets error -32602.

    Check the level against the eight that the specification names.
    """
    session.needs("logging")

    async def request(level: str) -> Outcome:
        if session.stateless:
            return await session.refusal(session.plainest, {"_meta": {META_LOG_LEVEL: level}})
        return await session.refusal("logging/setLevel", {"level": level})

    (await request("debug")).control("a real level")
    (await request(INVENTED)).expect_error("An invented log level", messages.INVALID_PARAMS)


def _levels_asked(seen: Seen) -> list[int]:
    """Those of the requests that a log message may belong to."""
    requests = [seen.cause] if seen.exchange else seen.watch.followed.values()
    levels = [meta_of(request).get(META_LOG_LEVEL) for request in requests]
    return [LOG_LEVELS.index(level) if level in LOG_LEVELS else 0 for level in levels if level]


@rule("log-opt-in", "MUST", "E", _PER_REQUEST, on=f"{_LOG} result:tools/call")
def log_opt_in(seen: Seen) -> None:
    """A request without a log level in its `_meta` draws no log messages.

    Send notifications/message only for a request that has io.modelcontextprotocol/logLevel.
    """
    if seen.method and not _levels_asked(seen) and not _on_subscription(seen):
        raise seen.fault("A log message came though no request had asked for any.")


def _on_subscription(seen: Seen) -> bool:
    return seen.asked == "subscriptions/listen" or META_SUBSCRIPTION in meta_of(seen.message)


@rule("log-scope", "MUST", "E", _PER_REQUEST, stage=Stage.AFTER_CALLS)
async def log_scope(session: Session) -> None:
    """Log messages are at or above the level asked for, and never travel on a subscription.

    Filter by the request's level, and send its logs on its own stream.
    """
    session.needs("logging")
    for trial in (await repeatable(session))[:_TOOLS_LOGGED]:
        for level in ("debug", "error"):
            start = len(session.frames)
            await call(session, trial.tool, trial.params | {"_meta": {META_LOG_LEVEL: level}})
            if not any(each.get("method") == _LOG for each in session.messages(start)):
                break
    raise Untested(_NO_LOGS)


@log_scope.watches(_LOG)
def _within_scope(seen: Seen) -> None:
    if _on_subscription(seen):
        raise seen.fault("A log message came on a subscription.")
    if not (asked := _levels_asked(seen)) or (level := seen.params.get("level")) not in LOG_LEVELS:
        raise Untested
    if LOG_LEVELS.index(level) < min(asked):
        raise seen.fault(f"A {level} message came for the level {LOG_LEVELS[min(asked)]}.")


def _credentials(seen: Seen) -> Iterator[str]:
    process = seen.watch.client.transport.process
    given = dict(process.child.launch.env) if process else {}
    given |= seen.exchange.request_headers if seen.exchange else {}
    for name, value in given.items():
        secret = value.rpartition(" ")[2]
        is_credential = name.lower() == "authorization" or is_secret_name(name)
        if is_credential and len(secret) >= _SHORTEST_SECRET and not name.startswith("Mcp-"):
            yield secret


@rule("log-secrets", "MUST", "A-E", "logging#security", on=_LOG, quiet=_NO_LOGS)
def log_secrets(seen: Seen) -> None:
    """Log messages hold no credentials.

    Leave tokens, keys and whole environments or headers out of what you log.
    """
    text = compact(seen.params)
    if leaked := [secret for secret in _credentials(seen) if compact(secret)[1:-1] in text]:
        seen.watch.ledger.masker.hide(leaked)
        raise seen.fault("A log message holds a credential that the server was given.")
