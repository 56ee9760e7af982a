"""JSON-RPC, and what holds for every message."""

from __future__ import annotations

import re
from collections.abc import Iterator

from mcpeak.conform.outcome import Outcome
from mcpeak.conform.requirement import Fault, Stage, Untested, raise_all, rule, shown
from mcpeak.conform.seen import Seen, is_id
from mcpeak.conform.session import INVENTED, Session, is_undeclared, once
from mcpeak.conform.types import META_KEY, problem
from mcpeak.values import Json, as_list, as_object, as_text, compact, encode, equal, shorten
from mcpeak.wire import messages

_TRACE_PARENT = r"[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}(-.*)?"
_BAD_META_KEY = "`key` in"


@rule("envelope", "MUST", "A-E", "base#messages", on="message")
def envelope(seen: Seen) -> None:
    """A message is JSON with `jsonrpc` "2.0", and a response has a result or an error, never both.

    Send {"jsonrpc": "2.0", "id": ..., "result": ...}, or the same with "error".
    """
    message = seen.message
    if seen.frame.problem == "not-json":
        raise seen.fault("A message holds NaN or Infinity, which JSON does not have.")
    if message.get("jsonrpc") != "2.0":
        raise seen.fault('A message lacks "jsonrpc": "2.0".')
    if not seen.method and ("result" in message) == ("error" in message):
        which = "both a result and" if "result" in message else "neither a result nor"
        raise seen.fault(f"A response has {which} an error.")


@rule("wire-schema", "MUST", "A-E", "base#schema", on="result request notification ask")
def wire_schema(seen: Seen) -> None:
    """Every message has the type that its revision gives to its method. Clients drop any other.

    Correct the field that is named. Leave an optional field out, rather than sending null.
    """
    found = seen.mistyped
    greeting = not seen.method and seen.asked == "initialize"
    if not found or greeting or _BAD_META_KEY in found or re.search("ttlMs|cacheScope", found):
        return
    # A server that answers any method with {} breaks the rule on unknown methods instead.
    if seen.message.get("result") == {} and is_undeclared(seen.asked, seen.declared):
        return
    what = seen.method or f"The result of {seen.asked}"
    if not seen.method and seen.asked == "tools/list" and "$.tools[" in found:
        raise_all(_mistyped_tools(seen))
    elif not seen.method and seen.asked == "tools/call":
        raise seen.fault(f"{what} is not valid in {seen.revision}: {found}.")
    else:
        place = f"messages/{shorten(seen.method or seen.asked, 80)}"
        raise seen.fault(f"{what} is not valid in {seen.revision}: {found}.", location=place)


def _mistyped_tools(seen: Seen) -> Iterator[Fault]:
    for tool in as_list(seen.result.get("tools")):
        if found := problem(tool, seen.watch.types.tool):
            message = f"A tool's definition is not valid in {seen.revision}: {found}."
            yield Fault(message, shown(tool), tool=as_text(as_object(tool).get("name")) or None)


async def _id_returns(session: Session, method: str, request_id: Json) -> Outcome:
    request = session.client.build(method) | {"id": request_id}
    start = len(session.frames)
    outcome = await session.provoke(request)
    strays = [each for each in session.messages(start) if "method" not in each]
    answer = outcome.reply.message or next((m for m in strays if _is_stray(m, session)), {})
    if answer and not equal(answer.get("id", ...), request_id):
        session.errors_lack_ids = "error" in answer and session.kind != "http"
        got = f"the id {compact(answer['id'])}" if "id" in answer else "no id"
        raise Fault(
            f"The id {compact(request_id)} was answered with {got}.", shorten(compact(answer))
        )
    return outcome


def _is_stray(message: Json, session: Session) -> bool:
    return any(frame.message is message and frame.request is None for frame in session.frames)


@rule("result-id", "MUST", "A-E", "base#result-responses", stage=Stage.FIRST)
async def result_id(session: Session) -> None:
    """A request gets one result, with the request's own id: a string, zero or a large number too.

    Copy the id as it came, without converting it or testing it for truth.
    """
    if not (await session.refusal(session.plainest)).served:
        raise Untested(f"the valid control, {session.plainest}, was refused")
    disturbed, session.watch.disturbed = session.watch.disturbed, True
    for request_id in ("mcpeak-id", "900001", 0, 2**53 - 1):
        outcome = await _id_returns(session, session.plainest, request_id)
        if not outcome.served:
            raise outcome.fault(f"A request with the id {compact(request_id)} was not served.")
    session.watch.disturbed = disturbed


@result_id.watches("response")
def _answers_a_request(seen: Seen) -> None:
    resumed = seen.exchange is not None and "Last-Event-ID" in seen.exchange.request_headers
    if "result" not in seen.message or seen.watch.disturbed or resumed:
        raise Untested
    if seen.exchange and "id" not in seen.cause and seen.exchange.method == "POST":
        raise Untested
    request_id = seen.message.get("id")
    # One without an id answers a notification, which is another rule's matter.
    if is_id(request_id) and request_id not in seen.watch.unanswered:
        raise seen.fault("A result answers no open request: its id is wrong, or it came twice.")


@once
async def invented_method(session: Session) -> Outcome:
    return await session.refusal(INVENTED)


@rule("unknown-method", "MUST", "A-E", "base#messages", stage=Stage.FIRST)
async def unknown_method(session: Session) -> None:
    """A method that the server does not have gets error -32601, by which clients detect features.

    Answer any other method with {"code": -32601, "message": "Method not found"}.
    """
    outcome = await invented_method(session)
    # The first Python SDK calls it a request that fails validation, which clients know.
    usual = outcome.code in (messages.INVALID_PARAMS, messages.INVALID_REQUEST)
    mild = usual or (not outcome.reply.message and outcome.status < 500)
    outcome.expect_error(
        "An unknown method", messages.METHOD_NOT_FOUND, other="low" if mild else None
    )


@rule("error-id", "MUST", "A-E", "base#error-responses", stage=Stage.FIRST)
async def error_id(session: Session) -> None:
    """An error carries the id of the request that it refuses. Without it, the caller waits forever.

    Copy the request's id into the error response.
    """
    if (await invented_method(session)).reply.error is None:
        raise Untested("an invented method drew no error")
    await _id_returns(session, INVENTED, "mcpeak-error")


@rule("error-shape", "MUST", "A-E", "base#error-responses", on="error")
def error_shape(seen: Seen) -> None:
    """An error is an object with an integer `code` and a string `message`.

    Send {"code": -32602, "message": "..."}.
    """
    if type(seen.error.get("code")) is not int or type(seen.error.get("message")) is not str:
        raise seen.fault("An error lacks an integer code or a string message.")


@rule("notification-silence", "MUST", "A-E", "base#notifications", stage=Stage.BROKEN_FRAMES)
async def notification_silence(session: Session) -> None:
    """A notification gets no response, even if its method is unknown.

    Answer only messages that have an id.
    """
    for outcome in await session.post(messages.notification(f"notifications/{INVENTED}")):
        if outcome.reply.message and outcome.status < 400:
            raise outcome.fault("An unknown notification got a response.")


@rule("server-ids", "MUST", "A-D", "base#requests", on="request notification")
def server_ids(seen: Seen) -> None:
    """Each of the server's requests has a new string or integer id, and a notification has none.

    Number your requests with a counter, and leave the id out of notifications.
    """
    request_id = seen.message.get("id")
    if seen.method.startswith("notifications/"):
        if "id" in seen.message:
            raise seen.fault("A notification has an id.")
    elif "id" in seen.message:
        if not is_id(request_id):
            raise seen.fault("A request's id is neither a string nor an integer.")
        sessionless = seen.exchange and not getattr(seen.watch.client.transport, "session_id", 1)
        if request_id in seen.observer.server_ids and not sessionless:
            raise seen.fault("A request repeats the id of an earlier one.")
        seen.observer.server_ids.add(request_id)


@rule("utf8", "MUST", "B-E", "bindings#messages", on="message")
def utf8(seen: Seen) -> None:
    """Messages are encoded as UTF-8.

    Write bytes that you have encoded as UTF-8, whatever the platform's code page is.
    """
    if seen.frame.problem == "not-utf8":
        raise seen.fault("A message is not valid UTF-8.")


async def _refuses_frame(session: Session, what: str, code: int, value: Json, raw: bytes) -> None:
    session.watch.disturbed = True
    outcome = (await session.post(value, raw))[0]
    try:
        outcome.expect_error(what, code)
    except Fault as fault:
        # A client may not write such a line, and the official SDKs pass over it. Nor does any
        # client suffer where a server makes the best of JSON that is almost a request.
        if session.kind != "http" or (value is not None and outcome.status < 500):
            fault.fields["severity"] = "low"
        fault.fields["input"] = raw.decode()
        raise


@rule("parse-error", "MUST", "A-E", "base#messages", stage=Stage.BROKEN_FRAMES)
async def parse_error(session: Session) -> None:
    """Broken JSON gets error -32700, and the server carries on.

    Catch the parser's error, and answer {"code": -32700, "message": "Parse error"} with a null id.
    """
    await _refuses_frame(session, "Broken JSON", messages.PARSE_ERROR, None, b"{oops")


@rule("invalid-request", "MUST", "A-E", "base#messages", stage=Stage.BROKEN_FRAMES)
async def invalid_request(session: Session) -> None:
    """JSON that is no valid request gets error -32600, so that its sender does not wait forever.

    Check `jsonrpc` and `method`, and answer {"code": -32600, "message": "Invalid Request"}.
    """
    valid = session.valid() | {"id": "mcpeak-invalid"}
    without = {key: value for key, value in valid.items() if key != "method"}
    for what, value in (
        ('A request with "jsonrpc": "1.0"', valid | {"jsonrpc": "1.0"}),
        ("A request without a method", without),
    ):
        await _refuses_frame(session, what, messages.INVALID_REQUEST, value, encode(value))


@rule("batch-receive", "MUST", "B", "base#batching", stage=Stage.BROKEN_FRAMES)
async def batch_receive(session: Session) -> None:
    """In 2025-03-26 a server must accept an array of requests, and answer each.

    Handle batches, or stop offering 2025-03-26: no other revision has them. The official SDKs do
    neither, so taking no batch fails a run only where that revision is named or is your newest.
    """
    batch = [session.valid() | {"id": f"mcpeak-batch-{number}"} for number in (1, 2)]
    outcomes = await session.post(batch)
    answered = [each.reply.message.get("id") for each in outcomes if each.served]
    if all(request["id"] in answered for request in batch):
        return
    # The official SDKs still offer this revision and take no batch, and their clients send none.
    claimed = session.newest or session.revision in session.subject.settings.spec_version
    message = "A batch of two requests was not answered in full."
    raise outcomes[0].fault(message, input=batch, severity=None if claimed or answered else "low")


@rule("reserved-codes", "MUST", "E", "base#error-codes", on="error")
def reserved_codes(seen: Seen) -> None:
    """Codes -32002 and -32042 are retired, and -32020 to -32099 belong to the specification.

    Use -32602 for a missing resource, and codes outside -32768 to -32000 for your own errors.
    """
    code = seen.error.get("code")
    # Where the probes run, the rule on missing resources reports this.
    if code == -32002 and seen.asked == "resources/read" and seen.watch.on_pass:
        raise Untested
    if code == -32002 or (type(code) is int and -32099 <= code < messages.UNSUPPORTED_VERSION):
        raise seen.fault(f"An error has the reserved code {code}.")


@rule("legacy-codes", "SHOULD", "E", "base#error-codes", on="error")
def legacy_codes(seen: Seen) -> None:
    """Codes -32000 to -32019 are left over from older implementations, and mean nothing to clients.

    Use a standard code, or one outside -32768 to -32000.
    """
    code = seen.error.get("code")
    # The Python SDK ends open requests with -32000 when we close its stdin.
    if not seen.watch.client.alive:
        raise Untested
    if type(code) is int and -32019 <= code <= -32000 and code != -32002:
        raise seen.fault(f"An error has the legacy code {code}.")


@rule("meta-keys", "MUST", "C-E", "base#_meta", on="result request notification")
def meta_keys(seen: Seen) -> None:
    """A `_meta` key is a name of letters, digits and `-_.`, after an optional `com.example/`.

    Rename the key. A `traceparent` must follow W3C Trace Context.
    """
    if _BAD_META_KEY in seen.mistyped:
        key = next((key for key in _meta_keys(seen.message) if not re.search(META_KEY, key)), "")
        raise seen.fault(f"The _meta key {shorten(compact(key))} is malformed.")
    meta = as_object((seen.params or seen.result).get("_meta"))
    traced = seen.watch.stateless and "traceparent" in meta
    if traced and not re.fullmatch(_TRACE_PARENT, as_text(meta["traceparent"])):
        raise seen.fault("The traceparent in _meta does not follow W3C Trace Context.")


def _meta_keys(value: Json) -> Iterator[str]:
    yield from as_object(as_object(value).get("_meta"))
    for held in as_list(value) or as_object(value).values():
        yield from _meta_keys(held)


@rule("result-type", "MUST", "E", "base#resulttype", on="result")
def result_type(seen: Seen) -> None:
    """Every result has a `resultType`: complete, input_required, or one of a declared extension.

    Add "resultType": "complete" to each ordinary result.
    """
    kind = seen.result.get("resultType")
    if type(seen.message["result"]) is not dict or kind in ("complete", "input_required"):
        return
    if kind is None:
        raise seen.fault("A result has no resultType.")
    # Of the official extensions only tasks has a type, and we cannot know another vendor's.
    extensions = as_object(seen.declared.get("extensions"))
    foreign = any(not name.startswith("io.modelcontextprotocol/") for name in extensions)
    tasks = kind == "task" and "io.modelcontextprotocol/tasks" in extensions
    if not (tasks or (foreign and type(kind) is str)):
        raise seen.fault(f"The resultType {shorten(compact(kind))} is not defined.")
