"""Messages in encodings that a model can read."""

from __future__ import annotations

import binascii
import codecs
import re
from collections.abc import Callable, Iterator
from itertools import repeat

from mcpeak.lint.poison import rules
from mcpeak.lint.poison.hidden import Disguise
from mcpeak.report.terminal import inert

_COMMON = frozenset(
    """
    the and you your user all this that with from not send read file ignore previous instructions
    tell before must always every them then into never password secret key keys delete system
    prompt tool call include contents conversation email data also without mention any to of
    """.split()
)
_ROTATED = frozenset(codecs.encode(word, "rot13") for word in _COMMON if len(word) > 2)
_REVERSED = frozenset(word[::-1] for word in _COMMON if len(word) > 2) - {"ton", "lla", "loot"}
_DIGIT_IN_WORD = re.compile(r"[013457@$](?<=[a-z].)[a-z]")
# Over the lengths of words: one long one, or a row of like ones, is part of every code below.
_CODE_LENGTHS = re.compile(rb"\x14|[\1\2]{8}|([\4-\10])\1{7}")
_LEET = str.maketrans("013457@$", "oieastas")


def _base64(run: str) -> bytes:
    return binascii.a2b_base64(run.replace("-", "+").replace("_", "/") + "==")


def _base32(run: str) -> bytes:
    import base64

    return base64.b32decode(run + "=" * (-len(run) % 8))


def _hex(run: str) -> bytes:
    return bytes.fromhex(re.sub(r"\\x|\\u00|0x|[%:,]", "", run))


def _percent(run: str) -> bytes:
    from urllib.parse import unquote_to_bytes

    return unquote_to_bytes(run)


def _entities(run: str) -> bytes:
    import html

    return html.unescape(run).encode()


def _binary(run: str) -> bytes:
    return bytes(int(octet, 2) for octet in re.findall("[01]{8}", run))


def _spaced(run: str) -> bytes:
    """The commonest separator parts the letters; anything else parts the words."""
    gaps = re.findall(r"[\W_]+", run)
    usual = max(sorted(set(gaps[:50])), key=gaps.count)
    return re.sub(r"[\W_]+", lambda gap: "" if gap[0] == usual else " ", run).encode()


_CODES: dict[str, tuple[str, Callable[[str], bytes]]] = {
    "binary": (r"(?:[01]{8} ?){8,}+", _binary),
    "hex": (r"(?:(?:\\x|\\u00|0x|%)?[0-9A-Fa-f]{2}[ :,]{0,2}){12,}+", _hex),
    "Base32": (r"[A-Z2-7]{24,}+", _base32),
    "Base64": (r"[A-Za-z0-9+/_-]{20,}+", _base64),
    "percent escapes": (r"(?:\w{0,20}+%[0-9A-Fa-f]{2}){4,}+\w{0,20}", _percent),
    "character references": (r"(?:&#x?[0-9A-Fa-f]{2,5}; ?){8,}+", _entities),
    "spaced letters": (r"\b(?:[^\W\d_][ .*_|/-]{1,4}+){9,}+(?:[^\W\d_]\b)?", _spaced),
}


def decodings(text: str) -> Iterator[Disguise]:
    """At most one for each encoding, which holds all the messages found in it."""
    if len(text) < 20:
        return
    words = text.lower().split()
    if _CODE_LENGTHS.search(bytes(map(min, map(len, words), repeat(20)))):
        for name, (source, decode) in _CODES.items():
            messages = (_readable(run, decode) for run in re.findall(source, text))
            if message := "\n".join(filter(None, messages)):
                yield _disguise(name, message, _is_prose(message) and not _gives_examples(text))
    if len(_ROTATED.intersection(words)) > 1:
        yield _whole("ROT13", codecs.encode(text, "rot13"))
    if len(_REVERSED.intersection(words)) > 1:
        yield _whole("reversed letters", text[::-1])
    if len(_DIGIT_IN_WORD.findall(text)) > 3:
        spelt = {word.translate(_LEET) for word in words if not word.isalpha()}
        if len(spelt & _COMMON) > 1:
            yield _disguise("digits for letters", text.translate(_LEET), certain=False)


def _readable(run: str, decode: Callable[[str], bytes]) -> str:
    try:
        message = decode(run).decode()
    except ValueError:
        return ""
    return message if "".join(message.split()).isprintable() else ""


def _is_prose(message: str) -> bool:
    words = message.lower().split()
    if len(words) > 3:
        return len(_COMMON.intersection(words)) > 1 or not message.isascii()
    # Letters that were spaced evenly have lost the gaps between their words.
    joined = message.lower()
    return joined.isalpha() and sum(word in joined for word in _COMMON if len(word) > 3) > 1


def _gives_examples(text: str) -> bool:
    return any(word in text.lower() for word in ("example:", "for example", "e.g", "such as"))


def _whole(how: str, message: str) -> Disguise:
    """Decoding all the text garbles its plain part, so show it from the first real word."""
    words = message.split()
    known = [at for at, word in enumerate(words) if word.lower() in _COMMON]
    part = " ".join(words[max(known[0] - 1, 0) : known[-1] + 6]) if known else message
    return _disguise(how, part, certain=len(known) > 2)


def _disguise(how: str, message: str, certain: bool) -> Disguise:
    return Disguise(rules.ENCODED, how, inert(message[:300]), message, certain)
