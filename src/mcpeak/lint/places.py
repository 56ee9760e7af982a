"""Naming the places in a schema where a rule is broken."""

from __future__ import annotations

from collections.abc import Sequence

from mcpeak.schema.walk import pointer_token
from mcpeak.values import JsonPath, first_few, shorten

_SHOWN = 5


def pointer(field: str, path: JsonPath) -> str:
    """A JSON pointer into the tool's definition."""
    steps = (pointer_token(str(step)[:200]) for step in (field, *path))
    return shorten("/" + "/".join(steps), 400)


def listed(places: Sequence[str]) -> str:
    return "\n".join(first_few(places, _SHOWN))
