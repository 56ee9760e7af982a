"""Building blocks of terminal output, in which a server's text stays text."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from unicodedata import east_asian_width

from mcpeak.values import Json, compact

_CODES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "blue": 34, "cyan": 36}
# Invisible, though Python calls them printable.
_BLANKS = frozenset("\u034f\u115f\u1160\u3164\uffa0")


def inert(text: str) -> str:
    """`text` with escapes in place of characters that steer a terminal or hide from a reader."""
    if text.isascii() and text.replace("\n", "").isprintable():
        return text
    escapes = {ord(character): _escape(character) for character in set(text) if _hides(character)}
    return text.translate(escapes) if escapes else text


def _hides(character: str) -> bool:
    if character in "\n\t":
        return False
    return not character.isprintable() or character in _BLANKS or character >= "\U000e0000"


def _escape(character: str) -> str:
    return character.encode("unicode_escape").decode()


def one_line(text: str, length: int = 200) -> str:
    line = " ".join(text[: 4 * length].split())
    return inert(line if len(line) <= length else line[: length - 1] + "…")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


class Style:
    def __init__(self, colour: bool = False) -> None:
        self.colour = colour

    def __call__(self, name: str, text: str) -> str:
        return f"\x1b[{_CODES[name]}m{text}\x1b[0m" if self.colour and text else text

    def fields(self, rows: Iterable[tuple[str, str]], indent: int = 2) -> list[str]:
        """Labelled values in a column. Empty ones are left out, and all are made inert."""
        lines = []
        for label, value in rows:
            for index, line in enumerate(inert(value).split("\n") if value else ()):
                lines.append(" " * indent + self("dim", f"{'' if index else label:<10}") + line)
        return lines

    def table(self, columns: Sequence[str], rows: Iterable[Sequence[Json]]) -> list[str]:
        body = [list(row) for row in rows]
        numeric = [
            bool(body) and all(type(row[index]) in (int, float, type(None)) for row in body)
            for index in range(len(columns))
        ]
        cells = [[one_line(cell_text(cell), 80) for cell in row] for row in [list(columns), *body]]
        widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
        lines = ["  ".join(map(_pad, row, widths, numeric)).rstrip() for row in cells]
        return [self("dim", lines[0]), *lines[1:]]


def cell_text(cell: Json) -> str:
    if cell is None or isinstance(cell, str):
        return cell or ""
    return f"{cell:,}" if type(cell) in (int, float) else compact(cell)


def _width(text: str) -> int:
    return len(text) if text.isascii() else sum(1 + (east_asian_width(c) in "WF") for c in text)


def _pad(text: str, width: int, right: bool) -> str:
    gap = " " * (width - _width(text))
    return gap + text if right else text + gap
