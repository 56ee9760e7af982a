"""What our client says when a server asks for sampling, elicitation or roots."""

from __future__ import annotations

from abc import ABC, abstractmethod

from mcpeak.values import Json, JsonObject

CAPABILITY_OF = {
    "sampling/createMessage": "sampling",
    "elicitation/create": "elicitation",
    "roots/list": "roots",
}


class Answers(ABC):
    """Serves both eras: a server's own requests, and the ones in an `input_required` result."""

    capabilities: JsonObject

    @abstractmethod
    async def answer(self, method: str, params: JsonObject) -> JsonObject | None:
        """The result for a request, or None to refuse it."""


class ScriptedAnswers(Answers):
    """`script` maps a capability to its result, or to results in turn, of which the last repeats.

    The capabilities declared are the script's keys, unless `capabilities` says otherwise.
    """

    def __init__(self, script: JsonObject, capabilities: JsonObject | None = None) -> None:
        self.capabilities = {key: {} for key in script} if capabilities is None else capabilities
        self.play(script)

    def play(self, script: JsonObject) -> None:
        self._turns: dict[str, list[Json]] = {
            key: list(turns) if isinstance(turns, list) else [turns]
            for key, turns in script.items()
        }

    async def answer(self, method: str, params: JsonObject) -> JsonObject | None:
        turns = self._turns.get(CAPABILITY_OF.get(method, ""))
        if not turns:
            return None
        result: JsonObject = turns.pop(0) if len(turns) > 1 else turns[0]
        return result
