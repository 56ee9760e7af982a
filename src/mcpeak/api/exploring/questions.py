"""A server's requests for elicitation and sampling, put to the person at the front end."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from itertools import count
from typing import Literal

from msgspec import Struct

from mcpeak.api.exploring import forms
from mcpeak.api.exploring.display import Display
from mcpeak.api.exploring.items import shown_fields
from mcpeak.errors import UsageError
from mcpeak.formats.catalog import objects
from mcpeak.values import JsonObject, as_object, as_text, compact
from mcpeak.wire.answers import CAPABILITY_OF, Answers

Action = Literal["accept", "decline", "cancel"]


class Question(Struct):
    number: int
    kind: str
    message: str
    fields: list[forms.Field]


class _Open(Struct):
    question: Question
    fields: list[forms.Field]
    answer: asyncio.Future[JsonObject | None]


class Questions(Answers):
    def __init__(
        self,
        display: Display,
        on_change: Callable[[], None],
        on_answer: Callable[[str, JsonObject], None],
    ) -> None:
        self.capabilities = {"elicitation": {}, "sampling": {}}
        self._display, self._on_change, self._on_answer = display, on_change, on_answer
        self._open: dict[int, _Open] = {}
        self._numbers = count(1)

    @property
    def waiting(self) -> list[Question]:
        return [each.question for each in self._open.values()]

    async def answer(self, method: str, params: JsonObject) -> JsonObject | None:
        if (kind := CAPABILITY_OF.get(method, "")) not in self.capabilities:
            return None
        if kind == "sampling":
            message = _conversation(params)
            fields = [forms.text_field("reply", description="What the model answers.")]
        else:
            message = "\n".join(filter(None, (as_text(params.get(k)) for k in ("message", "url"))))
            fields = forms.schema_fields(as_object(params.get("requestedSchema"))) or []
        shown = shown_fields(fields, self._display) or []
        question = Question(next(self._numbers), kind, self._display.text(message), shown)
        answer: asyncio.Future[JsonObject | None] = asyncio.get_running_loop().create_future()
        self._open[question.number] = _Open(question, fields, answer)
        self._on_change()
        try:
            return await answer
        finally:
            del self._open[question.number]
            self._on_change()

    def give(self, number: int, action: Action, texts: forms.Texts) -> None:
        if (asked := self._open.get(number)) is None or asked.answer.done():
            raise UsageError("The server is no longer waiting for this answer.")
        values = forms.values_of(asked.fields, texts) if action == "accept" else None
        result: JsonObject | None = None
        if asked.question.kind == "elicitation":
            result = {"action": action} | ({} if values is None else {"content": values})
        elif values:
            content = {"type": "text", "text": values["reply"]}
            result = {"role": "assistant", "content": content, "model": "person"}
        if result:
            self._on_answer(asked.question.kind, result)
        asked.answer.set_result(result)

    def withdraw(self) -> None:
        for asked in self._open.values():
            asked.answer.cancel()


def _conversation(params: JsonObject) -> str:
    lines = [f"system: {prompt}"] if (prompt := as_text(params.get("systemPrompt"))) else []
    for message in objects(params.get("messages")):
        content = message.get("content")
        said = as_text(as_object(content).get("text")) or compact(content)
        lines.append(f"{as_text(message.get('role'))}: {said}")
    return "\n".join(lines)
