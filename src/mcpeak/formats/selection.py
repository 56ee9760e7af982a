"""A saved selection eval, to hold later runs against."""

from __future__ import annotations

from msgspec import Struct

from mcpeak.formats.files import PathLike
from mcpeak.formats.stored import load_stored


class SelectionBaseline(Struct, kw_only=True, rename="camel"):
    """`scores` is the share of right picks for each query. `method` names who picked."""

    selection_version: int = 1
    method: str
    accuracy: float
    tools: list[str]
    scores: dict[str, float]


def load_baseline(path: PathLike) -> SelectionBaseline:
    return load_stored(path, SelectionBaseline, "a baseline of eval", "selectionVersion")
