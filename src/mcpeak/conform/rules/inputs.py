"""A server's requests for input: round trips, elicitation and sampling."""

from __future__ import annotations

import re
from collections.abc import AsyncIterator
from urllib.parse import urlsplit

from mcpeak.conform.asking import (
    NO_ASKING,
    answers_to,
    asking_trials,
    with_capabilities,
)
from mcpeak.conform.calls import Trial, call, is_unlimited
from mcpeak.conform.outcome import Outcome
from mcpeak.conform.requirement import Stage, Untested, rule
from mcpeak.conform.seen import Seen
from mcpeak.conform.session import INVENTED, Session
from mcpeak.masking import is_secret_name
from mcpeak.probing.subject import input_schema
from mcpeak.schema.validation import Validator
from mcpeak.values import Json, JsonObject, as_list, as_object, as_text, compact
from mcpeak.wire.answers import CAPABILITY_OF
from mcpeak.wire.headers import NAMED_BY
from mcpeak.wire.loopback import is_loopback

_SERVER_DUTIES = "mrtr#server-requirements-basic-workflow"
_ELICITING = "ask:elicitation/create"
_SAMPLING = "ask:sampling/createMessage"


@rule("no-server-requests", "MUST", "E", "mrtr#multi-round-trip-requests", on="request response")
def no_server_requests(seen: Seen) -> None:
    """A stateless server sends no requests of its own.

    Return an input_required result, with the request in its inputRequests.
    """
    if seen.method:
        raise seen.fault(f"The server sent a {seen.method} request.")


@rule("mrtr-methods", "MUST", "E", "mrtr#supported-requests", on="result")
def mrtr_methods(seen: Seen) -> None:
    """Only `tools/call`, `resources/read` and `prompts/get` may ask for input.

    Answer every other method with a complete result or an error.
    """
    if seen.result.get("resultType") == "input_required" and seen.asked not in NAMED_BY:
        raise seen.fault(f"{seen.asked} was answered with input_required.")


@rule("mrtr-shape", "MUST", "E", _SERVER_DUTIES, on="input_required", quiet=NO_ASKING)
def mrtr_shape(seen: Seen) -> None:
    """An `input_required` result has a `requestState`, or asks for elicitation, sampling or roots.

    Add inputRequests of those three kinds, a requestState, or both.
    """
    if "inputRequests" not in seen.result and "requestState" not in seen.result:
        raise seen.fault("An input_required result has neither inputRequests nor requestState.")
    for asked in as_object(seen.result.get("inputRequests")).values():
        if as_text(as_object(asked).get("method")) not in CAPABILITY_OF:
            raise seen.fault("An input request is not for elicitation, sampling or roots.")


@rule("mrtr-capabilities", "MUST", "E", _SERVER_DUTIES, on="ask", quiet=NO_ASKING)
def mrtr_capabilities(seen: Seen) -> None:
    """A server asks only for input that the request's capabilities declare.

    Check clientCapabilities first, and refuse with error -32021 if you cannot do without.
    """
    if (needed := CAPABILITY_OF[seen.method]) not in seen.client_capabilities:
        raise seen.fault(f"The server asked a client without {needed} for {seen.method}.")


async def _rounds(session: Session) -> AsyncIterator[tuple[Trial, JsonObject, Outcome]]:
    """Each tool that asks for input, with the params of a valid retry and that retry's outcome."""
    for trial, asked in await asking_trials(session):
        if asked.reply.needs_input and is_unlimited(session, trial.tool):
            control = await call(session, trial.tool, await _retry(session, trial))
            if not control.reply.refused:
                yield trial, await _retry(session, trial), control


async def _retry(session: Session, trial: Trial) -> JsonObject:
    """With a state that is still unused, since a server may accept each only once."""
    params = with_capabilities(trial.params)
    return params | answers_to((await call(session, trial.tool, params)).result)


@rule("mrtr-tamper", "MUST", "E", _SERVER_DUTIES, severity="low", stage=Stage.AFTER_CALLS)
async def mrtr_tamper(session: Session) -> None:
    """A `requestState` that was altered is refused. This binds wherever the state has any effect.

    Sign or encrypt the state, and verify it on each retry.
    """
    judged = False
    async for trial, retry, control in _rounds(session):
        if (state := as_text(retry.get("requestState"))) and control.succeeded:
            judged, middle = True, len(state) // 2
            altered = state[:middle] + ("B" if state[middle] == "A" else "A") + state[middle + 1 :]
            outcome = await call(session, trial.tool, retry | {"requestState": altered})
            if outcome.succeeded:
                raise outcome.fault("An altered requestState was accepted.", tool=trial.name)
    if not judged:
        raise Untested("no round trip with a requestState could be completed")


@rule("mrtr-replay", "SHOULD", "E", _SERVER_DUTIES, stage=Stage.AFTER_CALLS)
async def mrtr_replay(session: Session) -> None:
    """A `requestState` is refused in any request but the one that it was made for.

    Put the method and a digest of the arguments inside the signed state.
    """
    judged = False
    async for trial, retry, control in _rounds(session):
        other = _other_arguments(trial)
        if "requestState" in retry and control.succeeded and other:
            forged = await call(session, trial.tool, retry | {"requestState": INVENTED})
            if forged.succeeded:
                raise Untested("the server accepts any requestState")
            judged = True
            outcome = await call(session, trial.tool, retry | {"arguments": other})
            if outcome.succeeded:
                message = "A requestState was accepted with other arguments."
                raise outcome.fault(message, tool=trial.name, input=other)
    if not judged:
        raise Untested("no round trip with a requestState and arguments could be completed")


def _other_arguments(trial: Trial) -> JsonObject | None:
    """Valid ones that differ in a word or a number. An address or a path is left as it is."""
    validator = Validator(input_schema(trial.tool))
    for name, value in trial.arguments.items():
        if type(value) is int or as_text(value).isalnum():
            other = trial.arguments | {name: value + (1 if type(value) is int else "b")}
            if validator.is_valid(other):
                return other
    return None


@rule("mrtr-responses", "SHOULD", "E", "mrtr#error-handling", stage=Stage.AFTER_CALLS)
async def mrtr_responses(session: Session) -> None:
    """Malformed input responses get an error, extra ones are ignored, missing ones are asked again.

    Validate inputResponses, and return input_required for whatever is still missing.
    """
    judged = False
    async for trial, retry, _ in _rounds(session):
        if not (given := retry.get("inputResponses")):
            continue
        judged = True
        for responses, refuses, message in (
            (
                given | {INVENTED: {"action": "cancel"}},
                False,
                "An extra input response was refused.",
            ),
            ({}, False, "A missing input response was refused, and not asked for again."),
            (dict.fromkeys(given, 7), True, "A malformed input response was accepted."),
        ):
            params = await _retry(session, trial) | {"inputResponses": responses}
            outcome = await call(session, trial.tool, params)
            if outcome.succeeded if refuses else outcome.reply.refused:
                raise outcome.fault(message, tool=trial.name)
    if not judged:
        raise Untested(NO_ASKING)


def _url(seen: Seen) -> tuple[str, str]:
    """The scheme and host."""
    try:
        url = urlsplit(as_text(seen.params.get("url")))
    except ValueError:
        return "", ""
    return url.scheme, url.hostname or ""


@rule("elicit-mode", "MUST", "D-E", "elicitation#capabilities", stage=Stage.CALLS)
async def elicit_mode(session: Session) -> None:
    """An elicitation uses a mode that the client declared, and URL mode has a valid URL.

    Check for elicitation.url before you use it. An empty capability means forms only.
    """
    await asking_trials(session)
    raise Untested(NO_ASKING)


@elicit_mode.watches(_ELICITING)
def _mode_is_declared(seen: Seen) -> None:
    mode = seen.params.get("mode", "form")
    if "elicitation" not in seen.client_capabilities or mode not in ("form", "url"):
        raise Untested
    if mode not in (as_object(seen.client_capabilities["elicitation"]) or ["form"]):
        raise seen.fault(f"An elicitation uses {mode} mode, which the client did not declare.")
    if mode == "url" and not _url(seen)[0]:
        raise seen.fault("An elicitation's URL is not valid.")


@rule(
    "elicit-secrets",
    "MUST",
    "C-E",
    "elicitation#form-mode-security",
    severity="low",
    on=_ELICITING,
    quiet=NO_ASKING,
)
def elicit_secrets(seen: Seen) -> None:
    """A form asks for no password, key or token. We can judge that only by the fields' names.

    Collect secrets through URL mode, so that they never pass through the client.
    """
    for name in as_object(as_object(seen.params.get("requestedSchema")).get("properties")):
        if is_secret_name(name):
            raise seen.fault(f"A form asks for {name[:80]}, which looks like a secret.")


@rule(
    "elicit-urls", "SHOULD", "D-E", "elicitation#safe-url-handling", on=_ELICITING, quiet=NO_ASKING
)
def elicit_urls(seen: Seen) -> None:
    """An elicitation's URL uses HTTPS, and a form holds no links.

    Use URL mode, with an https address, for anything that the user should open.
    """
    if seen.params.get("mode") == "url":
        scheme, host = _url(seen)
        if scheme == "http" and not is_loopback(host):
            raise seen.fault("An elicitation's URL does not use HTTPS.")
        return
    fields = as_object(as_object(seen.params.get("requestedSchema")).get("properties")).values()
    texts = [seen.params.get("message"), *(as_object(each).get("description") for each in fields)]
    if re.search(r"https?://", compact(texts)):
        raise seen.fault("A form holds a link.")


@rule("sampling-tools", "MUST", "D-E", "sampling#tools-in-sampling", on=_SAMPLING, quiet=NO_ASKING)
def sampling_tools(seen: Seen) -> None:
    """A sampling request offers tools only to a client that declares `sampling.tools`.

    Check for that capability, and leave out tools and toolChoice without it.
    """
    if "sampling" not in seen.client_capabilities:
        raise Untested
    offers = "tools" in seen.params or "toolChoice" in seen.params
    if offers and "tools" not in as_object(seen.client_capabilities["sampling"]):
        raise seen.fault("A sampling request offers tools to a client without sampling.tools.")


def _blocks(message: Json) -> list[JsonObject]:
    content = as_object(message).get("content")
    return [as_object(block) for block in as_list(content) or [content]]


@rule(
    "sampling-balance",
    "MUST",
    "D-E",
    "sampling#tool-use-and-result-balance",
    on=_SAMPLING,
    quiet=NO_ASKING,
)
def sampling_balance(seen: Seen) -> None:
    """In a sampling request, each tool use is followed by a message of its results alone.

    Answer every tool_use with a tool_result in the next message, and put nothing else there.
    """
    history = as_list(seen.params.get("messages"))
    for message, following in zip(history, [*history[1:], None], strict=False):
        uses = {compact(b.get("id")) for b in _blocks(message) if b.get("type") == "tool_use"}
        answers = _blocks(following)
        answered = {compact(block.get("toolUseId")) for block in answers}
        if uses and (uses != answered or any(b.get("type") != "tool_result" for b in answers)):
            raise seen.fault("A tool use is not followed by a message of its results alone.")
