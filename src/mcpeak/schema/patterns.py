"""Strings that are likely to match a `pattern`. The only module that uses `re`'s private parser.

Lookarounds are ignored, so callers check each string and draw again. Nothing is ever matched
here, because Python's engine has no backtracking limit.
"""

from __future__ import annotations

import re
import string
import warnings
from collections.abc import Callable
from functools import lru_cache
from random import Random
from re import _parser  # type: ignore[attr-defined]
from typing import Any

from mcpeak.schema.lenience import strict_pattern

# The one source of choice: an integer from lo to hi inclusive, lo being the simplest.
Draw = Callable[[int, int], int]

_LONGEST = 100_000
_ALPHABET = string.ascii_lowercase + string.ascii_uppercase + string.digits + "_-.:@+=#%, /éЖ中😀"
_PROPERTIES = {
    "Lu": "A-ZÉ",
    "Ll": "a-zé",
    "Lo": "中",
    "L": "a-zA-Zé中",
    "N": "0-9",
    "P": ".,",
    "S": "+=",
    "Z": " ",
    "M": "\u0301",
    "Han": "中文",
    "Hangul": "가-힣",
    "Hiragana": "ぁ-ん",
    "Katakana": "ァ-ン",
    "Greek": "α-ω",
    "Cyrillic": "а-я",
    "Arabic": "ا-غ",
    "Emoji": "😀",
}
_CATEGORIES = {"DIGIT": string.digits, "SPACE": " \t\n", "WORD": _ALPHABET[:63]}
_TOKEN = re.compile(r"\\[pP]\{[^}]*\}|\\u\{\w+\}|\\k<\w+>|\\.|\(\?<(?![=!])|\[\^\]|.", re.S)


def seeded_draw(seed: int | str) -> Draw:
    fraction = Random(seed).random
    return lambda lo, hi: lo + int(fraction() * (hi - lo + 1))


def simplest(lo: int, hi: int) -> int:
    return lo


def sample(pattern: str, draw: Draw, *, length: int = 0, word: str = "") -> str:
    """Repeats stretch toward `length`, and `word` fills each repeat that can hold it."""
    tree = _parse(pattern)
    if tree is None or tree.getwidth()[0] > _LONGEST:
        return ""
    return _Writer(draw, length - tree.getwidth()[0], word).write(tree)


@lru_cache(maxsize=512)
def _parse(pattern: str) -> Any:
    with warnings.catch_warnings(action="ignore"):
        try:
            return _parser.parse(_translate(strict_pattern(pattern)))
        except (re.error, OverflowError, RecursionError, ValueError):
            return None


def _translate(pattern: str) -> str:
    """ECMA-262's own syntax in Python's."""
    pieces, in_class = [], False
    for token in _TOKEN.findall(pattern):
        in_class = token == "[" or (in_class and token != "]")
        if token.startswith(("\\p{", "\\P{")):
            name = token[3:-1].rpartition("=")[2]
            members = _PROPERTIES.get(name) or _PROPERTIES.get(name[:1], "a-z")
            if token[1] == "P":
                members = "0-9" if name.startswith("L") else "a-z"
            token = members if in_class else f"[{members}]"
        elif token.startswith("\\u{"):
            token = re.escape(chr(int(token[3:-1], 16)))
        elif token.startswith("\\k<"):
            token = f"(?P={token[3:-1]})"
        pieces.append({"(?<": "(?P<", "[^]": ".", "\\z": "$"}.get(token, token))
    return "".join(pieces)


@lru_cache(maxsize=2048)
def _members(items: tuple[tuple[Any, Any], ...]) -> str:
    """The characters that a class offers, plain ones first."""
    listed: list[str] = []
    for op, held in items:
        if op.name == "LITERAL":
            listed.append(chr(held))
        elif op.name == "RANGE":
            listed.extend(map(chr, [*range(held[0], held[1] + 1)[:128], held[1]]))
        elif op.name == "CATEGORY":
            chars = _CATEGORIES[held.name.rpartition("_")[2]]
            listed.extend(set(_ALPHABET) - set(chars) if "NOT" in held.name else chars)
    chosen = set(_ALPHABET) - set(listed) if items[0][0].name == "NEGATE" else set(listed)
    others = sorted(char for char in chosen if char not in _ALPHABET and char.isprintable())
    return "".join([*(c for c in _ALPHABET if c in chosen), *others]) or min(chosen, default="~")


def _choices(op: Any, held: Any) -> str:
    if op.name == "IN":
        return _members(tuple(held))
    if op.name == "NOT_LITERAL":
        return _ALPHABET.replace(chr(held), "")
    return _ALPHABET if op.name == "ANY" else ""


class _Writer:
    def __init__(self, draw: Draw, spare: int, word: str) -> None:
        self._draw = draw
        self._spare = spare
        self._word = word
        self._groups: dict[int, str] = {}
        self._steps = 0

    def write(self, tree: Any) -> str:
        return "".join([self._piece(op, held) for op, held in tree])

    def _piece(self, op: Any, held: Any) -> str:
        self._steps += 1
        if self._steps > 3 * _LONGEST:
            return ""
        match op.name:
            case "LITERAL":
                return chr(held)
            case "BRANCH":
                return self.write(held[1][self._draw(0, len(held[1]) - 1)])
            case "SUBPATTERN":
                self._groups[held[0]] = self.write(held[3])
                return self._groups[held[0]]
            case "ATOMIC_GROUP":
                return self.write(held)
            case "GROUPREF":
                return self._groups.get(held, "")[:_LONGEST]
            case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
                return self._repeat(*held)
        choices = _choices(op, held)
        return choices[self._draw(0, len(choices) - 1)] if choices else ""

    def _repeat(self, least: int, most: int, body: Any) -> str:
        word = self._word
        fits = word and len(body) == 1 and least <= len(word) <= most
        if fits and set(word) <= set(_choices(*body[0])):
            return word
        width = max(1, body.getwidth()[0])
        extra = min(most - least, max(0, self._spare) // width)
        extra = extra - self._draw(0, 1) * self._draw(0, extra)
        self._spare -= extra * width
        count = min(least + extra, _LONGEST if self._steps < _LONGEST else 1)
        return "".join([self.write(body) for _ in range(count)])
