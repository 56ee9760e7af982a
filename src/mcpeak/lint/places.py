"""Naming the places in a schema where a rule is broken."""

from __future__ import annotations

from collections.abc import Sequence

from mcpeak.values import JsonPath, first_few, shorten

_SHOWN = 5


def pointer(field: str, path: JsonPath) -> str:
    """A JSON pointer into the tool's definition."""
    steps = (str(step)[:200].replace("~", "~0").replace("/", "~1") for step in (field, *path))
    return shorten("/" + "/".join(steps), 400)


def listed(places: Sequence[str]) -> str:
    return "\n".join(first_few(places, _SHOWN))
