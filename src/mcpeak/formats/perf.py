"""The baseline that `perf` compares with. The TypeScript MCPeak's has the same shape."""

from __future__ import annotations

from typing import Annotated, Literal

from msgspec import Meta, Struct

from mcpeak.formats.files import PathLike, write_file
from mcpeak.formats.stored import load_stored
from mcpeak.values import Json, pretty

Figure = Annotated[float, Meta(ge=0)]


class BaselineCase(Struct, rename="camel"):
    """Times are milliseconds. Where outbound calls were not watched, their figures are None."""

    id: str
    tool: str
    n: int
    inside_p50: Figure | None
    external_p50: Figure | None
    total_p50: Figure
    requests_p50: Figure | None


class Baseline(Struct, kw_only=True, rename="camel"):
    schema_version: Literal[1]
    generator: Json = None
    settings: Json = None
    cases: list[BaselineCase]


def load_baseline(path: PathLike) -> Baseline:
    return load_stored(path, Baseline, "a baseline of perf", "schemaVersion")


def save_baseline(path: PathLike, baseline: Baseline) -> None:
    write_file(path, pretty(baseline))
