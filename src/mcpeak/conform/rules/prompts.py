"""Prompts and completion."""

from __future__ import annotations

import re

from mcpeak.conform.calls import sample
from mcpeak.conform.requirement import NotApplicable, Stage, Untested, rule
from mcpeak.conform.rules.messages import invented_method
from mcpeak.conform.rules.resources import is_base64, is_uri
from mcpeak.conform.seen import Seen
from mcpeak.conform.session import INVENTED, Session, once
from mcpeak.conform.types import B
from mcpeak.formats.catalog import named
from mcpeak.formats.uri_templates import template_variables
from mcpeak.values import Json, JsonObject, as_list, as_object
from mcpeak.wire import messages

_MIME_TYPE = r"[\w!#$&^.+-]+/[\w!#$&^.+-]+\s*(;.*)?"
_MOST_COMPLETIONS = 100


def _required(prompt: JsonObject) -> list[str]:
    return [each["name"] for each in named(prompt.get("arguments")) if each.get("required")]


def _is_mime_type(value: Json) -> bool:
    return not isinstance(value, str) or bool(re.fullmatch(_MIME_TYPE, value))


@rule("prompt-unknown", "SHOULD", "A-E", "prompts#error-handling")
async def prompt_unknown(session: Session) -> None:
    """A prompt that does not exist gets error -32602.

    Answer with {"code": -32602, "message": "Unknown prompt"}.
    """
    session.needs("prompts")
    outcome = await session.refusal("prompts/get", {"name": INVENTED})
    outcome.expect_error("An unknown prompt", messages.INVALID_PARAMS)


@rule("prompt-arguments", "SHOULD", "A-E", "prompts#error-handling")
async def prompt_arguments(session: Session) -> None:
    """A prompt without a required argument gets error -32602.

    Check the required arguments before you render the prompt.
    """
    session.needs("prompts")
    prompt = next(filter(_required, named(session.catalog.prompts)), None)
    if prompt is None:
        raise NotApplicable("no prompt has a required argument")
    outcome = await session.refusal("prompts/get", {"name": prompt["name"], "arguments": {}})
    outcome.expect_error("A prompt without a required argument", messages.INVALID_PARAMS)


@once
async def _rendered(session: Session) -> None:
    session.needs("prompts")
    requests = [
        {"name": prompt["name"], "arguments": dict.fromkeys(_required(prompt), "1")}
        for prompt in named(session.catalog.prompts)
    ]
    await sample(session, "prompts/get", requests)


def _blocks(seen: Seen, *kinds: str) -> list[JsonObject]:
    contents = [as_object(each).get("content") for each in as_list(seen.result.get("messages"))]
    if not (found := [each for each in map(as_object, contents) if each.get("type") in kinds]):
        raise Untested
    return found


@rule("prompt-media", "MUST", "A-E", "prompts#image-content", stage=Stage.CALLS)
async def prompt_media(session: Session) -> None:
    """An image or a sound in a prompt is Base64, with a valid MIME type.

    Send plain Base64 as data, without a data: prefix, and a type such as image/png.
    """
    await _rendered(session)
    raise Untested("no prompt held an image or a sound")


@prompt_media.watches("result:prompts/get")
def _media_decode(seen: Seen) -> None:
    for block in _blocks(seen, "image", "audio"):
        if not is_base64(block.get("data")) or not _is_mime_type(block.get("mimeType")):
            raise seen.fault("A prompt's media has invalid Base64, or an invalid MIME type.")


@rule("prompt-embedded", "MUST", "A-E", "prompts#embedded-resources", stage=Stage.CALLS)
async def prompt_embedded(session: Session) -> None:
    """A resource in a prompt has a valid URI, a MIME type, and text or a Base64 blob.

    Correct the embedded resource.
    """
    await _rendered(session)
    raise Untested("no prompt embedded a resource")


@prompt_embedded.watches("result:prompts/get")
def _embedded_are_whole(seen: Seen) -> None:
    for block in _blocks(seen, "resource"):
        held = as_object(block.get("resource"))
        if not (is_uri(held.get("uri")) and is_base64(held.get("blob"))):
            raise seen.fault("A prompt's resource has an invalid URI or blob.")
        if "mimeType" not in held or not _is_mime_type(held["mimeType"]):
            # The text demands a type, but the schema makes it optional.
            raise seen.fault("A prompt's resource has no valid MIME type.", severity="low")


def completable(session: Session) -> list[JsonObject]:
    """The params of a completion of each listed argument."""
    references = [
        ({"type": "ref/prompt", "name": prompt["name"]}, argument["name"])
        for prompt in named(session.catalog.prompts)
        for argument in named(prompt.get("arguments"))
    ]
    for template in session.catalog.resource_templates:
        if isinstance(uri := template.get("uriTemplate"), str):
            names = template_variables(uri)
            references += [({"type": "ref/resource", "uri": uri}, name) for name in names]
    return [{"ref": ref, "argument": {"name": name, "value": ""}} for ref, name in references]


@rule("completion-limit", "MUST", "A-E", "completion#completion-results", stage=Stage.CALLS)
async def completion_limit(session: Session) -> None:
    """A completion has at most 100 values.

    Return the first 100, with "hasMore": true.
    """
    if session.revision >= B:
        session.needs("completions")
    await sample(session, "completion/complete", completable(session))
    raise Untested("no listed argument could be completed")


@completion_limit.watches("result:completion/complete")
def _few_enough(seen: Seen) -> None:
    count = len(as_list(as_object(seen.result.get("completion")).get("values")))
    if count > _MOST_COMPLETIONS:
        raise seen.fault(f"A completion has {count} values.")


@rule("completion-errors", "SHOULD", "B-E", "completion#error-handling")
async def completion_errors(session: Session) -> None:
    """Completion gets error -32601 where it is not offered, and -32602 for an unknown prompt.

    Answer with those codes, also -32602 where the argument is missing.
    """
    reference = {"ref": {"type": "ref/prompt", "name": INVENTED}}
    params = reference | {"argument": {"name": "a", "value": ""}}
    outcome = await session.refusal("completion/complete", params)
    if "completions" not in session.client.capabilities:
        if (await invented_method(session)).code != messages.METHOD_NOT_FOUND:
            raise Untested("no unknown method draws error -32601")
        outcome.expect_error(
            "Undeclared completion", messages.METHOD_NOT_FOUND, messages.INVALID_PARAMS
        )
        return
    outcome.expect_error("Completion for an unknown prompt", messages.INVALID_PARAMS)
    outcome = await session.refusal("completion/complete", reference)
    outcome.expect_error("Completion without an argument", messages.INVALID_PARAMS)
