"""The words of names and prose, in the form in which they are compared and searched."""

from __future__ import annotations

import re
from functools import lru_cache

_WORD = r"[Ii][Pp]v[46]|[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+|[^\W\x00-\x7f]+"
_ENDING = r"(?<=...)(?:ations?|ions?|ing|ed|(?<![su])s)$"
_GRAMMAR = frozenset(
    "a an the of to for in on at by from with into as is are be been being it its this that "
    "these those and or which will s your you".split()
)


def split_words(text: str) -> list[str]:
    """Of prose and of names, such as `getUserID` or `repo_path`."""
    return [word.lower() for word in re.findall(_WORD, text)]


def words_of(name: str) -> list[str]:
    """The ASCII words at the start of a name or phrase, to look up in English vocabularies."""
    return [word for word in split_words(name[:400]) if word.isascii()]


def stems(text: str) -> list[str]:
    """Without the words that only hold a sentence together."""
    return [_stem(word) for word in split_words(text) if word not in _GRAMMAR]


@lru_cache(maxsize=65536)
def _stem(word: str) -> str:
    stem = re.sub(_ENDING, "", word)
    if len(stem) > 3:
        stem = re.sub(r"(?:ate|at|ie|[eiy]|(?<=([bdgmnpt]))\1)$", "", stem)
    return stem if len(stem) > 2 else word.removesuffix("s") or word
