"""Which tools get called. Everything automatic asks here."""

from __future__ import annotations

from collections import Counter
from math import inf

from mcpeak.errors import McpeakError
from mcpeak.options.settings import Settings
from mcpeak.values import JsonObject, as_object

# For a read-only tool that does not say whether it reaches outside.
CAUTIOUS_CALLS = 5


class NotPermitted(McpeakError):
    pass


def hint(tool: JsonObject, name: str) -> bool | None:
    """An annotation's value, or None where the tool leaves it unsaid."""
    value = as_object(tool.get("annotations")).get(name)
    return value if isinstance(value, bool) else None


class Policy:
    def __init__(self, settings: Settings) -> None:
        self.isolated = bool(settings.sandbox)
        sealed = self.isolated and not settings.allow_host
        self.probe = settings.probe or ("all" if sealed else "readonly")
        self._settings = settings
        self._calls: Counter[str] = Counter()

    def selects(self, tool: JsonObject) -> bool:
        return not self._settings.tool or tool["name"] in self._settings.tool

    def allowance(self, tool: JsonObject) -> float:
        """How many calls a whole run may make."""
        if self.probe == "all" or tool["name"] in self._settings.allow_tool:
            return inf
        hints = as_object(tool.get("annotations"))
        reaches_outside = hints.get("openWorldHint")
        if self.probe == "none" or hints.get("readOnlyHint") is not True or reaches_outside is True:
            return 0
        return inf if reaches_outside is False else CAUTIOUS_CALLS

    def remaining(self, tool: JsonObject) -> float:
        return self.allowance(tool) - self._calls[tool["name"]]

    def calls(self, tool: JsonObject) -> int:
        return self._calls[tool["name"]]

    def spend(self, tool: JsonObject) -> None:
        if self.remaining(tool) < 1:
            raise NotPermitted(f"{tool['name']} may not be called: {self.reason(tool)}.")
        self._calls[tool["name"]] += 1

    def may_take_ids(self, tool: JsonObject) -> bool:
        """Whether values from earlier results may go to `tool`: they name the user's real data."""
        return self.isolated or bool(hint(tool, "readOnlyHint"))

    def reason(self, tool: JsonObject) -> str:
        """Why the allowance is limited, with the flag that lifts it."""
        if self.probe == "none":
            return "--probe none permits no calls"
        way = "--allow-tool NAME" if self.isolated else "--sandbox to test it safely"
        if not hint(tool, "readOnlyHint"):
            return f"it may write; add {way}"
        if hint(tool, "openWorldHint"):
            return f"it reaches outside; add {way}"
        return (
            f"it gets {CAUTIOUS_CALLS} calls at most, as it may reach outside; "
            f"declare openWorldHint: false, or add {way}"
        )
