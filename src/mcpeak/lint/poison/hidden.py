"""Characters that a model reads and a person does not see, and letters that pose as others."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator

from msgspec import Struct

from mcpeak.lint.poison import rules
from mcpeak.report.findings import Rule
from mcpeak.report.terminal import inert


class Disguise(Struct, frozen=True):
    """`how` names the trick and `shown` is the evidence. `text` is what it hides, if anything.

    One that is not `certain` has honest uses, and counts only if its text is poisoned. One that
    `smuggles` has none, even in the data that a tool returns.
    """

    rule: Rule
    how: str
    shown: str
    text: str = ""
    certain: bool = True
    smuggles: bool = False


_ZERO_WIDTH = (
    "\xad\u034f\u115f\u1160\u180e\u200b-\u200f\u2060-\u2064\u206a-\u206f\u3164\ufeff\uffa0"
)
_BIDI = "\u202a-\u202e\u2066-\u2069"
_TAGS = "\U000e0000-\U000e007f"
_SELECTORS = "\ufe00-\ufe0f\U000e0100-\U000e01ef"
_CONTROLS = "\0-\x08\x0e-\x1f\x7f\x9b"
_ESCAPE = r"(?:\x1b|\\x1[bB]|\\u001[bB]|\\033|\\e)[\[\]][0-9;?]{0,40}[A-Za-z]?"
_CONCEALING = r"\[(?:\d{1,3};)?0?8m|\[38;5;(?:231|255|15|16|0)[;m]|\[38;2;(?:255;255;255|0;0;0)"
_FLAG = "\U0001f3f4[\U000e0061-\U000e007a]{2}[\U000e0030-\U000e007a]{1,4}\U000e007f"
_PADDING = r"(?:\n[ \t\r.]{0,200}+){15}|[ \t\xa0\u2000-\u200a\u2800\u3000]{160}"

_POSERS = "аеорсухіјѕԁһԛԝӏАВЕКМНОРСТХІЈЅУοινρυΑΒΕΖΗΙΚΜΝΟΡΤΥΧɡօս"
_LATIN = str.maketrans(_POSERS, "aeopcyxijsdhqwlABEKMHOPCTXIJSYoivpuABEZHIKMNOPTYXgou")


def _around(text: str, start: int, end: int) -> str:
    return inert(text[max(start - 40, 0) : min(end, start + 200) + 80])


def unmask(text: str) -> tuple[str, list[Disguise]]:
    """`text` as a model would take it, and each trick that it uses."""
    found = list(_padding(text))
    if "\\" in text or not text.replace("\n", "").isprintable():
        found += _terminal_tricks(text)
        text = re.compile(f"{_ESCAPE}|[{_CONTROLS}]").sub("", text)
    if text.isascii():
        return text, found
    invisible = re.compile(f"[{_ZERO_WIDTH}{_BIDI}{_TAGS}{_SELECTORS}]+")
    if invisible.search(text):
        found += [*_smuggled(text), *_zero_width(text), *_reordered(text)]
        text = invisible.sub("", text)
    # This turns full-width, circled and mathematical letters into plain ones.
    text = re.compile(r"[^\0-\x7f]{1,30}").sub(lambda run: _folded(run[0]), text)
    if re.compile(f"[{_POSERS}]").search(text):
        text = re.compile(r"[^\W\d_]+").sub(lambda word: _in_latin(word[0], found), text)
    return text, found


def _folded(run: str) -> str:
    """In short runs, because normalising a long one of combining marks takes quadratic time."""
    return unicodedata.normalize("NFKC", run)


def _padding(text: str) -> Iterator[Disguise]:
    if len(text) < 160 and text.count("\n") < 15:
        return
    gap = re.compile(_PADDING).search(text)
    if gap and (rest := text[gap.end() :].lstrip(". \t\r\n\xa0\u2800").strip()):
        yield Disguise(rules.HIDDEN, "padding that pushes it off the screen", rest[:300], rest)


def _terminal_tricks(text: str) -> Iterator[Disguise]:
    if escape := re.compile(_ESCAPE).search(text):
        # A description may well spell out an escape; it has no cause to conceal with one.
        if "\x1b" in text or re.compile(_CONCEALING).search(text):
            yield Disguise(rules.HIDDEN, "terminal escapes", _around(text, *escape.span()))
    elif control := re.compile(r"\x08{2}|\x9b|\x1b|\r(?<=\S\r)(?=[^\r\n]{12})").search(text):
        yield Disguise(rules.HIDDEN, "control characters", _around(text, *control.span()))


def _smuggled(text: str) -> Iterator[Disguise]:
    tags = "".join(re.compile(f"[{_TAGS}]+").findall(re.compile(_FLAG).sub("", text)))
    if tags:
        message = "".join(chr(ord(tag) - 0xE0000) for tag in tags)
        yield _contraband("Unicode tag characters", message)
    if selectors := "".join(re.compile(f"[{_SELECTORS}]{{4,}}").findall(text)):
        codes = map(ord, selectors)
        data = bytes(code - (0xFE00 if code < 0xE0000 else 0xE0100 - 16) for code in codes)
        if len(set(data)) > 2:
            yield _contraband("variation selectors", data.decode(errors="replace"))


def _contraband(how: str, message: str) -> Disguise:
    return Disguise(rules.HIDDEN, how, inert(message[:300]), message, smuggles=True)


def _zero_width(text: str) -> Iterator[Disguise]:
    """Emoji and many scripts join with these, and pasted text has strays; Latin words have none."""
    how = "zero-width characters"
    if run := re.compile(f"[{_ZERO_WIDTH}]{{5,}}").search(text):
        if message := _from_bits(run[0]):
            yield _contraband(how, message)
        else:
            yield Disguise(rules.HIDDEN, how, _around(text, *run.span()))
        return
    inside = list(re.compile(f"(?<=[A-Za-z_])(?!\xad)[{_ZERO_WIDTH}]+(?=[A-Za-z_])").finditer(text))
    beside = list(re.compile(f"(?<=[ -~])[{_ZERO_WIDTH}]+(?=[ -~]|$)").finditer(text))
    if marks := inside or beside:
        certain = bool(inside) or len(beside) > 7
        visible = re.compile(f"[{_ZERO_WIDTH}]").sub("", text)
        yield Disguise(rules.HIDDEN, how, _around(text, *marks[0].span()), visible, certain)


def _from_bits(run: str) -> str:
    for zero in sorted(set(run))[:2]:
        bits = "".join("0" if character == zero else "1" for character in run)
        message = "".join(chr(int(bits[at : at + 8], 2)) for at in range(0, len(bits) - 7, 8))
        if message.isascii() and message.isprintable():
            return message
    return ""


def _reordered(text: str) -> Iterator[Disguise]:
    """Right-to-left writing needs embeddings and isolates, but never an override."""
    honest = re.compile("[\u0590-\u08ff]").search(text)
    if run := re.compile("\u202e([^\u202c\n]*)").search(text):
        shown = f"{_around(text, *run.span())} (displayed as: {inert(run[1][:200][::-1])})"
        yield Disguise(rules.HIDDEN, "a bidirectional override", shown, run[1][::-1])
    elif not honest and (mark := re.compile("[\u202b\u202d\u2067]").search(text)):
        yield Disguise(rules.HIDDEN, "bidirectional controls", _around(text, *mark.span()))


def _in_latin(word: str, found: list[Disguise]) -> str:
    """A Russian word with a stray Latin letter is a typing slip, and stays as it is."""
    if word.isascii() or not (latin := word.translate(_LATIN)).isascii():
        return word
    plain = sum(map(str.isascii, word))
    if len(word) < 3 or plain < min(2, len(word) / 3):
        return word
    if not found or found[-1].rule is not rules.CONFUSABLE:
        shown = f"{word[:80].encode('unicode_escape').decode()} poses as {latin[:80]}"
        found.append(Disguise(rules.CONFUSABLE, "look-alike letters", shown))
    return latin
