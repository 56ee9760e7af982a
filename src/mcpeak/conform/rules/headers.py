"""The HTTP headers that repeat parts of a stateless request."""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Callable

from mcpeak.conform.calls import NO_TOOL, call, callable_tools, is_unlimited
from mcpeak.conform.opening import initialize
from mcpeak.conform.outcome import Outcome
from mcpeak.conform.requirement import HTTP, NotApplicable, Stage, Untested, rule
from mcpeak.conform.rules.messages import invented_method
from mcpeak.conform.rules.stateless import speaks_handshake
from mcpeak.conform.session import FUTURE_VERSION, INVENTED, Session
from mcpeak.conform.types import B
from mcpeak.schema.validation import SchemaError
from mcpeak.values import Json, JsonObject
from mcpeak.wire import messages
from mcpeak.wire.exchange import HeaderChanges
from mcpeak.wire.headers import (
    METHOD,
    NAME,
    NAMED_BY,
    SESSION,
    VERSION,
    argument_at,
    encode_value,
    param_headers,
    wrap_value,
)

Sender = Callable[[HeaderChanges], Awaitable[Outcome]]
_CUSTOM = "http#server-behavior-for-custom-headers"
_VERSIONS = "http#protocol-version-header"


def _mismatch(outcome: Outcome, what: str) -> None:
    outcome.expect_error(what, messages.HEADER_MISMATCH, status=400)


async def _plain(session: Session, headers: HeaderChanges) -> Outcome:
    (await session.refusal(session.plainest)).control("a request with the right headers")
    return await session.provoke(session.valid(), headers)


@rule("version-header-match", "MUST", "E", _VERSIONS, over=HTTP)
async def version_header_match(session: Session) -> None:
    """A version header that differs from the one in `_meta` gets status 400 and error -32020.

    Compare MCP-Protocol-Version with the body before you handle a request.
    """
    request = session.client.build(
        session.plainest, {"_meta": {messages.META_VERSION: FUTURE_VERSION}}
    )
    outcome = await session.provoke(request, {VERSION: session.revision})
    if outcome.code == messages.UNSUPPORTED_VERSION or outcome.served:
        # That may be the body's own fault, or another rule's, so now let the header be wrong.
        outcome = await _plain(session, {VERSION: FUTURE_VERSION})
    _mismatch(outcome, "A version header that contradicts the body")


@rule("version-header-required", "MUST", "E", _VERSIONS, over=HTTP)
async def version_header_required(session: Session) -> None:
    """A request without a version header gets 400 and -32020, unless 2025-03-26 is spoken too.

    Refuse a request that lacks MCP-Protocol-Version.
    """
    outcome = await _plain(session, {VERSION: None})
    refused = outcome.code == messages.HEADER_MISMATCH
    if not refused and (await initialize(session, B)).result.get("protocolVersion") == B:
        raise NotApplicable(f"the server also speaks {B}, which has no such header")
    _mismatch(outcome, "A request without a version header")


@rule("method-404", "MUST", "E", _VERSIONS, over=HTTP)
async def method_404(session: Session) -> None:
    """A method that is not implemented gets status 404, with error -32601 in the body.

    Set the status to 404 when you send that error.
    """
    outcome = await invented_method(session)
    if outcome.code != messages.METHOD_NOT_FOUND:
        raise Untested("an invented method did not draw error -32601")
    outcome.expect_error("An unknown method", messages.METHOD_NOT_FOUND, status=404)


@rule("method-header", "MUST", "E", "http#server-validation", over=HTTP)
async def method_header(session: Session) -> None:
    """An `Mcp-Method` header that is missing or differs from the body gets 400 and -32020.

    Compare the header with the body's method: gateways route and authorize by the header.
    """
    _mismatch(await _plain(session, {METHOD: "prompts/list"}), "A wrong Mcp-Method header")
    _mismatch(await _plain(session, {METHOD: None}), "A request without Mcp-Method")


async def _named(session: Session) -> AsyncIterator[tuple[str, str, Sender, Outcome]]:
    """For each method that names something: the name, a way to send it, and the valid control.

    The name is invented where a real one would run a tool that may not be called.
    """
    catalog = session.catalog
    prompts = [each for each in catalog.prompts if not each.get("arguments")]
    things: dict[str, list[JsonObject]] = {
        "prompts/get": prompts,
        "resources/read": catalog.resources,
    }
    for method, key in NAMED_BY.items():
        if method.partition("/")[0] not in session.client.capabilities:
            continue
        if method == "tools/call" and session.subject.policy.probe == "none":
            continue
        name = next((each.get(key) for each in things.get(method, [])), None)
        name = name if isinstance(name, str) else INVENTED if key == "name" else f"{INVENTED}://a"

        async def send(headers: HeaderChanges, method: str = method, name: str = name) -> Outcome:
            return await session.ask(method, {NAMED_BY[method]: name}, headers)

        control = await send({})
        if control.code != messages.HEADER_MISMATCH:
            yield method, name, send, control


@rule("name-header", "MUST", "E", "http#server-validation", over=HTTP, stage=Stage.AFTER_CALLS)
async def name_header(session: Session) -> None:
    """An `Mcp-Name` header that is missing or differs from the body gets 400 and -32020.

    Compare it with the name or URI in tools/call, prompts/get and resources/read.
    """
    judged = False
    async for method, _, send, control in _named(session):
        for what, value in (("a wrong Mcp-Name", f"{INVENTED}-either"), ("no Mcp-Name", None)):
            outcome = await send({NAME: value})
            # It may look the name up before it looks at the header.
            if control.succeeded or outcome.served or outcome.code != control.code:
                _mismatch(outcome, f"{method} with {what}")
                judged = True
    if not judged:
        raise Untested("the server has no prompt or resource to name, and refuses invented ones")


@rule("name-base64", "MUST", "E", "http#value-encoding", over=HTTP, stage=Stage.AFTER_CALLS)
async def name_base64(session: Session) -> None:
    """An `Mcp-Name` in the form `=?base64?...?=` is decoded before it is compared.

    Decode that form: clients use it for any name or URI that is not plain ASCII.
    """
    judged = False
    async for method, name, send, _ in _named(session):
        judged = True
        if (outcome := await send({NAME: wrap_value(name)})).code == messages.HEADER_MISMATCH:
            raise outcome.fault(f"{method} with a Base64 Mcp-Name was refused.")
    if not judged:
        raise Untested("the server has nothing to name")


@rule("header-case", "MUST", "E", "http#case-sensitivity", over=HTTP)
async def header_case(session: Session) -> None:
    """Case does not matter in a header's name, and does in its value.

    Look headers up without regard to case, and compare their values exactly.
    """
    for name in (METHOD.lower(), METHOD.upper()):
        if not (outcome := await _plain(session, {name: session.plainest})).served:
            raise outcome.fault(f"A request with the header written as {name} was refused.")
    if (await _plain(session, {METHOD: INVENTED})).served:
        raise Untested("the server does not check Mcp-Method")
    if (outcome := await _plain(session, {METHOD: session.plainest.upper()})).served:
        raise outcome.fault("An Mcp-Method value in the wrong case was accepted.")


def _mirrors(session: Session, *, optional: bool) -> list[tuple[JsonObject, JsonObject, str, Json]]:
    """Each mirrored parameter: its tool, valid arguments, its header, and its value in them."""
    if not any(param_headers(tool.get("inputSchema")) for tool in session.catalog.tools):
        raise NotApplicable("no tool has an x-mcp-header parameter")
    found = []
    for tool, _ in callable_tools(session):
        headers = param_headers(tool.get("inputSchema"))
        try:
            if headers and is_unlimited(session, tool):
                arguments = session.subject.arguments_for(tool, optional=optional)
                found += [
                    (tool, arguments, name, argument_at(arguments, at))
                    for name, at in headers.items()
                ]
        except SchemaError:
            continue
    return found


async def _accepts(
    session: Session, tool: JsonObject, arguments: JsonObject, headers: HeaderChanges, what: str
) -> None:
    outcome = await call(session, tool, {"arguments": arguments}, headers)
    if outcome.code == messages.HEADER_MISMATCH:
        raise outcome.fault(f"{what} was refused.", tool=tool["name"], input=arguments)


@rule("param-header", "MUST", "E", _CUSTOM, over=HTTP, stage=Stage.AFTER_CALLS)
async def param_header(session: Session) -> None:
    """An `Mcp-Param-*` header that is missing, malformed or wrong gets 400 and -32020.

    Decode each x-mcp-header parameter's header, and compare it with the argument.
    """
    given = [each for each in _mirrors(session, optional=True) if each[3] is not None]
    for tool, arguments, header, value in given:
        wrapped = wrap_value(value if isinstance(value, str) else encode_value(value))
        await _accepts(session, tool, arguments, {header: wrapped}, f"A Base64 {header}")
        for what, spoilt in (("wrong", INVENTED), ("missing", None), ("malformed", "=?base64?!?=")):
            outcome = await call(session, tool, {"arguments": arguments}, {header: spoilt})
            _mismatch(outcome, f"A call of {tool['name']} with a {what} {header}")
    if not given:
        raise Untested(NO_TOOL)


@rule("param-header-absent", "MUST", "E", _CUSTOM, over=HTTP, stage=Stage.AFTER_CALLS)
async def param_header_absent(session: Session) -> None:
    """An argument that is absent or null needs no header.

    Expect an Mcp-Param header only where its argument has a value.
    """
    absent = [each for each in _mirrors(session, optional=False) if each[3] is None]
    for tool, arguments, header, _ in absent:
        await _accepts(session, tool, arguments, {}, f"A call without {header} or its argument")
    if not absent:
        raise Untested("no tool that may be called has an optional x-mcp-header parameter")


@rule(
    "param-header-number",
    "SHOULD",
    "E",
    "http#server-validation",
    over=HTTP,
    stage=Stage.AFTER_CALLS,
)
async def param_header_number(session: Session) -> None:
    """An integer's header is compared as a number, so 7.0 matches 7.

    Parse the header before you compare it.
    """
    numbers = [each for each in _mirrors(session, optional=True) if type(each[3]) is int]
    for tool, arguments, header, value in numbers:
        await _accepts(session, tool, arguments, {header: f"{value}.0"}, f"{header}: {value}.0")
    if not numbers:
        raise Untested("no tool that may be called has an integer x-mcp-header parameter")


@rule("legacy-traffic", "SHOULD", "E", "http#earlier-streamable-http-revisions", over=HTTP)
async def legacy_traffic(session: Session) -> None:
    """A server without a handshake answers GET and DELETE with 405, and ignores session headers.

    Refuse both methods, and pass over Mcp-Session-Id and Last-Event-ID.
    """
    if await speaks_handshake(session):
        raise NotApplicable("the server has a handshake too")
    for exchange in (session.http.get(), session.http.delete()):
        if (outcome := await session.opened(exchange)).status != 405:
            raise outcome.fault(f"{exchange.method} got HTTP {outcome.status}; expected 405.")
    outcome = await _plain(session, {SESSION: INVENTED, "Last-Event-ID": "1"})
    if not outcome.served or (outcome.exchange and SESSION.lower() in outcome.exchange.headers):
        raise outcome.fault("A session id from an older client was not ignored.")
