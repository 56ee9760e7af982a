"""Token counts in o200k_base: exact with the `tokens` extra, and otherwise estimated."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec

from mcpeak.values import JsonObject, compact

_PACKAGE = "bpe_openai"
_PIECE = r" ?[A-Z]?[a-z]{1,10}| ?[A-Z]{1,4}|[0-9]{1,3}|[^\w\s]{1,4}|\s{1,16}|[\x80-\u07ff]{1,3}|."
_PIECES_PER_TOKEN = 1.04
# A long text is estimated from windows that are spread evenly over it.
_WINDOWS, _WINDOW = 50, 500


@cache
def exact() -> bool:
    """Whether `count_tokens` is exact. Label its counts as estimates where it is not."""
    return find_spec(_PACKAGE) is not None


def estimate_tokens(text: str) -> int:
    """Within about 7% on real tool lists, without the time and memory that the tokenizer takes."""
    step = max(_WINDOW, len(text) // _WINDOWS)
    sample = "".join(text[start : start + _WINDOW] for start in range(0, len(text), step))
    pieces = len(re.findall(_PIECE, sample, re.ASCII)) * len(text) / max(1, len(sample))
    return round(pieces / _PIECES_PER_TOKEN)


def count_tokens(text: str) -> int:
    if not exact():
        return estimate_tokens(text)
    return _counter()(text.encode(errors="replace").decode())


def definition_text(tool: JsonObject) -> str:
    """A tool's definition as it is counted: compact JSON, without `_meta`."""
    return compact({key: value for key, value in tool.items() if key != "_meta"})


@cache
def _counter() -> Callable[[str], int]:
    """Only the native part. Importing its package takes ten times as long, for unused tables."""
    package = find_spec(_PACKAGE)
    spec = package and PathFinder.find_spec("_bindings", package.submodule_search_locations)
    assert spec
    count: Callable[[str], int] = module_from_spec(spec).tokenizer_for_encoding("o200k_base").count
    return count
