"""What we ask of any language model. Its answers are untrusted data."""

from __future__ import annotations

from abc import ABC, abstractmethod

from msgspec import Struct

from mcpeak.errors import McpeakError
from mcpeak.limits import MESSAGE_DEPTH
from mcpeak.values import Json, JsonObject, deeper_than, parse_or_none


class ModelError(McpeakError):
    code = "MODEL_FAILED"


class ToolCall(Struct):
    name: str
    arguments: Json = None


class Question(Struct, omit_defaults=True):
    """`tools` are MCP definitions. `earlier` is a call that the model made, with its result.

    `sample` tells repeats of one question apart in the cache.
    """

    system: str
    text: str
    tools: list[JsonObject] = []
    earlier: tuple[ToolCall, str] | None = None
    sample: int = 0


class Answer(Struct, omit_defaults=True):
    text: str = ""
    calls: list[ToolCall] = []

    def json(self) -> JsonObject | None:
        """The object in the text, with or without a code fence or words around it."""
        value = parse_or_none(self.text[self.text.find("{") : self.text.rfind("}") + 1])
        return value if isinstance(value, dict) and not deeper_than(value, MESSAGE_DEPTH) else None


class Model(ABC):
    @abstractmethod
    async def ask(self, question: Question) -> Answer:
        """Raises ModelError."""

    async def close(self) -> None:  # noqa: B027 (few models hold anything)
        pass
