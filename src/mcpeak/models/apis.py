"""Models behind an HTTP API: OpenAI's form, which many servers speak, and Anthropic's."""

from __future__ import annotations

import asyncio
import os
import random
import re
from abc import abstractmethod
from collections.abc import Mapping
from typing import ClassVar

import aiohttp

from mcpeak import limits
from mcpeak.errors import UsageError
from mcpeak.masking import Masker
from mcpeak.models.interface import Answer, Model, ModelError, Question, ToolCall
from mcpeak.options.model import ModelOptions
from mcpeak.values import (
    Json,
    JsonObject,
    as_list,
    as_object,
    as_text,
    compact,
    encode,
    parse_or_none,
    shorten,
)
from mcpeak.wire.endpoint import client_session

_ATTEMPTS = 5
_LONGEST_WAIT_SECONDS = 60
# These come as 429 too, but no wait cures them.
_OUT_OF_CREDIT = ("insufficient_quota", "credit_balance_exhausted", "spend_limit")


class HttpModel(Model):
    variable_prefix: ClassVar[str]
    default_url: ClassVar[str]

    def __init__(self, options: ModelOptions) -> None:
        self.options = options
        given_url = options.base_url or os.environ.get(f"{self.variable_prefix}_BASE_URL")
        self.url = (given_url or self.default_url).rstrip("/")
        self._key_variable = options.api_key_env or f"{self.variable_prefix}_API_KEY"
        self.key = os.environ.get(self._key_variable, "").strip()
        self._needs_key = bool(options.api_key_env) or not given_url
        self._session: aiohttp.ClientSession | None = None
        if not options.model and not given_url:
            raise UsageError(f"--provider {options.provider} needs --model NAME.")

    @abstractmethod
    def request(self, question: Question) -> tuple[str, dict[str, str], JsonObject]:
        """The URL, headers and body."""

    @abstractmethod
    def answer(self, body: JsonObject) -> Answer | None:
        """None where the body is not of this API's form."""

    async def ask(self, question: Question) -> Answer:
        if self._needs_key and not self.key:
            raise ModelError(
                f"The answer is not in the cache, and {self._key_variable} is not set.",
                hint="Set it, or replay a cache that was made with the same tools and cases.",
            )
        aliases = _aliases(question.tools)
        url, headers, body = self.request(_renamed(question, aliases))
        body["model"] = self.options.model or "default"
        if self.options.temperature is not None:
            body["temperature"] = self.options.temperature
        reply = await self._post(url, headers | {"Content-Type": "application/json"}, encode(body))
        if (answer := self.answer(as_object(parse_or_none(reply)))) is None:
            raise self._error("The provider's reply is not an answer", reply)
        names = {alias: name for name, alias in aliases.items()}
        for call in answer.calls:
            call.name = names.get(call.name, call.name)
        return answer

    async def _post(self, url: str, headers: dict[str, str], data: bytes) -> bytes:
        self._session = self._session or client_session(use_proxy=True)
        for attempt in range(1, _ATTEMPTS + 1):
            wait = 0.5 * 2 ** (attempt - 1) * random.uniform(0.75, 1)
            try:
                async with (
                    asyncio.timeout(self.options.model_timeout),
                    self._session.post(
                        url, data=data, headers=headers, allow_redirects=False
                    ) as reply,
                ):
                    body = await _read(reply)
            except TimeoutError:
                waited = f"The model gave no answer within {self.options.model_timeout:g} s."
                raise ModelError(waited, hint="Raise --model-timeout.") from None
            except (aiohttp.ClientError, ValueError) as error:
                failure = self._error("Cannot reach the provider", str(error).encode())
                if not isinstance(error, aiohttp.ClientConnectionError) or attempt > 2:
                    raise failure from None
            else:
                if reply.status == 200:
                    return body
                failure = self._error(f"The provider answered HTTP {reply.status}", body)
                if reply.status in (401, 403):
                    failure.hint = f"Check the key in {self._key_variable}."
                wait = _asked_wait(reply.headers, wait)
                if not _may_pass(reply.status, body) or wait > _LONGEST_WAIT_SECONDS:
                    raise failure
            if attempt < _ATTEMPTS:
                await asyncio.sleep(wait)
        raise failure

    def _error(self, what: str, body: bytes) -> ModelError:
        said = as_text(as_object(as_object(parse_or_none(body)).get("error")).get("message"))
        text = Masker([self.key]).text((said or body.decode(errors="replace"))[:2000])
        return ModelError(f"{what}: {shorten(text, 400)}")

    async def close(self) -> None:
        if self._session:
            await self._session.close()


async def _read(reply: aiohttp.ClientResponse) -> bytes:
    body = bytearray()
    async for chunk in reply.content.iter_any():
        body += chunk
        if len(body) > limits.ANSWER_BYTES:
            raise ModelError("The provider's reply is too large.")
    return bytes(body)


def _may_pass(status: int, body: bytes) -> bool:
    out_of_credit = any(code.encode() in body for code in _OUT_OF_CREDIT)
    return (status in (408, 409, 429) or status >= 500) and not out_of_credit


def _asked_wait(headers: Mapping[str, str], otherwise: float) -> float:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d{1,9}(\.\d+)?", headers.get(name, "")):
            return float(headers[name]) * unit
    return otherwise


def _aliases(tools: list[JsonObject]) -> dict[str, str]:
    """Both APIs take fewer names than MCP allows, so hosts rename tools, and so do we."""
    aliases: dict[str, str] = {}
    taken: set[str] = set()
    for index, tool in enumerate(tools):
        alias = re.sub(r"[^A-Za-z0-9_-]", "_", tool["name"])[:64]
        aliases[tool["name"]] = alias if alias and alias not in taken else f"{alias[:56]}_{index}"
        taken.add(aliases[tool["name"]])
    return aliases


def _renamed(question: Question, aliases: dict[str, str]) -> Question:
    tools = [
        {
            "name": aliases[tool["name"]],
            "description": as_text(tool.get("description")),
            "schema": {"properties": {}, **as_object(tool.get("inputSchema")), "type": "object"},
        }
        for tool in question.tools
    ]
    earlier = question.earlier
    if earlier:
        earlier = ToolCall(aliases[earlier[0].name], earlier[0].arguments), earlier[1]
    return Question(question.system, question.text, tools, earlier)


class OpenAiModel(HttpModel):
    variable_prefix = "OPENAI"
    default_url = "https://api.openai.com/v1"

    def request(self, question: Question) -> tuple[str, dict[str, str], JsonObject]:
        turns: list[Json] = [
            {"role": "system", "content": question.system},
            {"role": "user", "content": question.text},
        ]
        if question.earlier:
            call, result = question.earlier
            function = {"name": call.name, "arguments": compact(call.arguments)}
            made = {"id": "call_1", "type": "function", "function": function}
            turns.append({"role": "assistant", "content": None, "tool_calls": [made]})
            turns.append({"role": "tool", "tool_call_id": "call_1", "content": result})
        tools = [
            {
                "type": "function",
                "function": {
                    "name": tool["name"],
                    "description": tool["description"],
                    "parameters": tool["schema"],
                },
            }
            for tool in question.tools
        ]
        headers = {"Authorization": f"Bearer {self.key}"} if self.key else {}
        body = {"messages": turns, **({"tools": tools} if tools else {})}
        return f"{self.url}/chat/completions", headers, body

    def answer(self, body: JsonObject) -> Answer | None:
        if not (choices := as_list(body.get("choices"))):
            return None
        message = as_object(as_object(choices[0]).get("message"))
        calls = []
        for call in as_list(message.get("tool_calls")):
            function = as_object(as_object(call).get("function"))
            given = function.get("arguments") or {}
            arguments = parse_or_none(given) if isinstance(given, str) else given
            calls.append(ToolCall(as_text(function.get("name")), arguments))
        return Answer(as_text(message.get("content")), calls)


class AnthropicModel(HttpModel):
    variable_prefix = "ANTHROPIC"
    default_url = "https://api.anthropic.com"

    def request(self, question: Question) -> tuple[str, dict[str, str], JsonObject]:
        turns: list[Json] = [{"role": "user", "content": question.text}]
        if question.earlier:
            call, result = question.earlier
            made = {"type": "tool_use", "id": "toolu_1", "name": call.name, "input": call.arguments}
            returned = {"type": "tool_result", "tool_use_id": "toolu_1", "content": result}
            turns += [
                {"role": "assistant", "content": [made]},
                {"role": "user", "content": [returned]},
            ]
        tools = [
            {
                "name": tool["name"],
                "description": tool["description"],
                "input_schema": tool["schema"],
            }
            for tool in question.tools
        ]
        headers = {
            "anthropic-version": "2023-06-01",
            **({"x-api-key": self.key} if self.key else {}),
        }
        body = {"system": question.system, "messages": turns, "max_tokens": 1024 if tools else 8192}
        url = f"{self.url.removesuffix('/v1')}/v1/messages"
        return url, headers, body | ({"tools": tools} if tools else {})

    def answer(self, body: JsonObject) -> Answer | None:
        if not isinstance(body.get("content"), list):
            return None
        blocks = [as_object(block) for block in body["content"]]
        calls = [
            ToolCall(as_text(block.get("name")), block.get("input"))
            for block in blocks
            if block.get("type") == "tool_use"
        ]
        return Answer("".join(as_text(block.get("text")) for block in blocks), calls)
