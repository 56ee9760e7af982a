"""Patterns that JavaScript or Python take, spelt as the strict syntax demands."""

from __future__ import annotations

import re

from mcpeak.values import Json

_PIECE = r"\[(?:\\.|[^\]\\])*\]|\\[pPu]\{[^}]*\}|\\.|\{\d+(?:,\d*)?\}|\{,\d+\}|[{}]"
_IN_BRACKETS = r"\\[wdsWDS]-|-(?=\\[wdsWDS])|\\.|(?<!^)\["
_SPELT = {r"\Z": "$", r"\A": "^", "{": r"\{", "}": r"\}"}


def strict_pattern(pattern: str) -> str:
    return re.sub(_PIECE, lambda found: _strict_piece(found[0]), pattern, flags=re.S)


def _strict_piece(piece: str) -> str:
    if piece[0] == "[":
        return re.sub(_IN_BRACKETS, lambda found: _escaped(found[0]), piece)
    return "{0" + piece[1:] if piece.startswith("{,") else _SPELT.get(piece, piece)


def _escaped(part: str) -> str:
    is_escape = part[0] == "\\" and len(part) == 2
    return part if is_escape else f"{part[:-1]}\\{part[-1]}"


def with_strict_patterns(schema: Json) -> Json:
    if isinstance(schema, list):
        return [with_strict_patterns(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    strict = {key: with_strict_patterns(held) for key, held in schema.items()}
    if isinstance(pattern := strict.get("pattern"), str):
        strict["pattern"] = strict_pattern(pattern)
    if isinstance(fields := strict.get("patternProperties"), dict):
        strict["patternProperties"] = {strict_pattern(key): held for key, held in fields.items()}
    return strict
