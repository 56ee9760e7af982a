"""Token counts in o200k_base: exact with the `tokens` extra, and otherwise estimated."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec

from mcpeak.values import JsonObject, compact

# The tokenizer refuses very long input, and a cut changes the count by a token at most.
_CHUNK = 100_000
_PIECE = r" ?[A-Z]?[a-z]{1,10}| ?[A-Z]{1,4}|[0-9]{1,3}|[^\w\s]{1,4}|\s{1,16}|[\x80-\u07ff]{1,3}|."
_PIECES_PER_TOKEN = 1.04
# A long text is estimated from windows that are spread evenly over it.
_WINDOWS, _WINDOW = 50, 500


@cache
def exact() -> bool:
    """Whether `count_tokens` is exact. Label its counts as estimates where it is not."""
    return find_spec("bpe_openai") is not None


def estimate_tokens(text: str) -> int:
    """Within about 7% on real tool lists, without the 0.4 s that the tokenizer takes to load."""
    step = max(_WINDOW, len(text) // _WINDOWS)
    sample = "".join(text[start : start + _WINDOW] for start in range(0, len(text), step))
    pieces = len(re.findall(_PIECE, sample, re.ASCII)) * len(text) / max(1, len(sample))
    return round(pieces / _PIECES_PER_TOKEN)


def count_tokens(text: str) -> int:
    if not exact():
        return estimate_tokens(text)
    return sum(len(_encoder()(chunk.encode(errors="replace").decode())) for chunk in _chunks(text))


def definition_text(tool: JsonObject) -> str:
    """A tool's definition as it is counted: compact JSON, without `_meta`."""
    return compact({key: value for key, value in tool.items() if key != "_meta"})


def _chunks(text: str) -> list[str]:
    return [text[start : start + _CHUNK] for start in range(0, len(text), _CHUNK)]


@cache
def _encoder() -> Callable[[str], list[int]]:
    import bpe_openai

    encode: Callable[[str], list[int]] = bpe_openai.get_encoding("o200k_base").encode_ordinary
    return encode
