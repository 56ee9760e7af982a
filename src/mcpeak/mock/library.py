"""A mock's resources and prompts, and the completions of their arguments."""

from __future__ import annotations

import re
from collections.abc import Mapping

from mcpeak.formats.mock_model import Behavior, Message, MockFile, Prompt, Readable, Template
from mcpeak.mock.templates import match_template
from mcpeak.values import Json, JsonObject, as_object, as_text
from mcpeak.wire.messages import INVALID_PARAMS
from mcpeak.wire.serving.service import Refusal, Request, quoted

_COMPLETIONS = 100


class Library:
    def __init__(self, file: MockFile) -> None:
        self._resources = {resource.uri: resource for resource in file.resources}
        self._templates = {entry.uri_template: entry for entry in file.resource_templates}
        self._prompts = {prompt.name: prompt for prompt in file.prompts}

    def read(self, request: Request) -> tuple[Behavior, JsonObject]:
        if type(uri := request.params.get("uri")) is not str:
            raise Refusal(INVALID_PARAMS, "resources/read needs a uri.")
        if resource := self._resources.get(uri):
            return resource, _contents(uri, resource, {})
        for pattern, template in self._templates.items():
            if (variables := match_template(pattern, uri)) is not None:
                return template, _contents(uri, template, variables)
        code = request.revision.missing_resource_code
        raise Refusal(code, f"Resource not found: {quoted(uri)}.", {"uri": uri})

    def get_prompt(self, request: Request) -> tuple[Behavior, JsonObject]:
        prompt = self._prompt(request.params.get("name"))
        given = request.params.get("arguments") or {}
        if type(given) is not dict or any(type(value) is not str for value in given.values()):
            raise Refusal(INVALID_PARAMS, "A prompt's arguments are an object of strings.")
        if missing := [a.name for a in prompt.arguments if a.required and a.name not in given]:
            raise Refusal(INVALID_PARAMS, f"Missing required arguments: {', '.join(missing)}.")
        values = {argument.name: given.get(argument.name, "") for argument in prompt.arguments}
        text = f"A mock prompt named {prompt.name}." if prompt.text is None else prompt.text
        turns = [_turn(message, values) for message in prompt.messages or [Message(content=text)]]
        about = {"description": prompt.description} if prompt.description else {}
        return prompt, {**about, "messages": turns}

    def complete(self, request: Request) -> tuple[Behavior, JsonObject]:
        ref, argument = (as_object(request.params.get(key)) for key in ("ref", "argument"))
        name, typed, uri = argument.get("name"), argument.get("value"), as_text(ref.get("uri"))
        if type(name) is not str or type(typed) is not str:
            raise Refusal(INVALID_PARAMS, "A completion needs an argument's name and value.")
        owner: Prompt | Template | None
        if ref.get("type") == "ref/prompt":
            owner = self._prompt(ref.get("name"))
        elif not (owner := self._templates.get(uri)) and uri not in self._resources:
            raise Refusal(INVALID_PARAMS, f"Unknown reference {quoted(ref)}.")
        offered = owner.completions.get(name, []) if owner else []
        found = [value for value in offered if value.casefold().startswith(typed.casefold())]
        counts = {"total": len(found), "hasMore": len(found) > _COMPLETIONS}
        return Behavior(), {"completion": {"values": found[:_COMPLETIONS], **counts}}

    def _prompt(self, name: Json) -> Prompt:
        if (prompt := self._prompts.get(as_text(name))) is None:
            raise Refusal(INVALID_PARAMS, f"Unknown prompt {quoted(name)}.")
        return prompt


def _contents(uri: str, source: Readable, variables: Mapping[str, str]) -> JsonObject:
    item = {"uri": uri, "mimeType": source.mime_type} if source.mime_type else {"uri": uri}
    if source.blob is not None:
        item["blob"] = source.blob
    elif source.text is not None:
        item["text"] = _fill(source.text, variables)
    else:
        item["text"] = f"A mock resource named {source.name}."
    return {"contents": [item]}


def _turn(message: Message, values: Mapping[str, str]) -> JsonObject:
    block = message.content
    if isinstance(block, str):
        block = {"type": "text", "text": block}
    if block["type"] == "text":
        block = block | {"text": _fill(block["text"], values)}
    return {"role": message.role, "content": block}


def _fill(text: str, values: Mapping[str, str]) -> str:
    return re.sub(r"\{\{([^{}]*)\}\}", lambda slot: values.get(slot[1].strip(), slot[0]), text)
