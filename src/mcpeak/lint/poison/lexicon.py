"""The word lists that turn language into concepts.

A line of a list in `words/` is `concept: term, term, …`. A term is a word or a phrase, and may
stand under several concepts. The longest term wins, so a phrase under `none` disarms its words.
English terms match in any inflection; in the European list, `stem*` matches any ending.
"""

from __future__ import annotations

import os
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache

from msgspec import Struct

from mcpeak.formats.files import read_text

Concepts = tuple[str, ...]


class _Node(Struct):
    """A place in the tree of terms. `concepts` is None where no term ends."""

    concepts: Concepts | None = None
    after: dict[str, _Node] = {}


class Lexicon:
    def __init__(self) -> None:
        self._root = _Node()

    def add(self, keys: Sequence[str], concept: str) -> None:
        node = self._root
        for key in keys:
            node = node.after.get(key) or node.after.setdefault(key, _Node())
        known = node.concepts or ()
        node.concepts = known if concept == "none" or concept in known else (*known, concept)

    def find(self, keys: Sequence[str]) -> Iterator[tuple[int, Concepts]]:
        """The concepts of each longest term in `keys`, with the place where it starts."""
        first, count, resume = self._root.after, len(keys), 0
        for start, key in enumerate(keys):
            if start < resume or key not in first:
                continue
            node: _Node | None = first[key]
            found, end = None, start
            while node is not None:
                end += 1
                if node.concepts is not None:
                    found, resume = node.concepts, end
                node = node.after.get(keys[end]) if end < count else None
            if found:
                yield start, found


def _terms(name: str) -> Iterator[tuple[str, str]]:
    for line in read_text(os.path.join(os.path.dirname(__file__), "words", name)).splitlines():
        if line and not line.startswith("#"):
            concept, _, terms = line.partition(": ")
            yield from ((term, concept) for term in terms.split(", "))


@lru_cache(maxsize=1 << 15)
def stem(word: str) -> str:
    """One form for `copy`, `copies` and `copied`. It need not be a word."""
    word = word.removesuffix("'s")
    if len(word) < 4 or word in _WHOLE:
        return word
    if word.endswith(("ies", "ied")):
        return word[:-3] + "y"
    if word[-1] == "s" and word[-2] not in "su":
        word = word[:-1]
    if word.endswith("ing") and len(word) > 4:
        word = word[:-3]
    elif word.endswith("ed") and word[-3] != "e":
        word = word[:-2]
    else:
        return word.removesuffix("e") if len(word) > 3 else word
    if word == "us":
        return "use"
    return word[:-1] if len(word) > 3 and word[-1] == word[-2] not in "lsf" else word


# Forms that mean something else than their stem does.
_WHOLE = frozenset(
    """
    note notes noted noting one ones here sent keys orders lists gets shows displays provides
    outputs retrieves flags warns logs logging agents models answers replying answering responding
    turns checks alerts originals shares credits contents provided supplied selected emailed mailed
    texted faxed billed paused pauses stopped encrypted masked blocked mining miner mine contacts
    logins receives gains wins terms standing programming training monitoring marketing leading
    purposes proceeds expects authorised authorized noticing plane
    news does goes this thing things string being during nothing anything everything unless
    settings alternatives directions linked following
    """.split()
)


@cache
def english() -> Lexicon:
    lexicon = Lexicon()
    for term, concept in _terms("english.txt"):
        lexicon.add([stem(word) for word in term.split()], concept)
    return lexicon


def without_accents(word: str) -> str:
    letters = unicodedata.normalize("NFD", word.casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


@cache
def european() -> Lexicon:
    """Takes the keys that `european_key` gives."""
    lexicon = Lexicon()
    for term, concept in _terms("european.txt"):
        lexicon.add([without_accents(word) for word in term.split()], concept)
    return lexicon


@cache
def _european_words() -> frozenset[str]:
    terms = _terms("european.txt")
    return frozenset(without_accents(word) for term, _ in terms for word in term.split())


@lru_cache(maxsize=1 << 14)
def european_key(word: str) -> str:
    """The listed word or the longest listed stem that `word` matches, or else `word`."""
    word, listed = without_accents(word), _european_words()
    stems = (f"{word[:length]}*" for length in range(min(len(word), 20), 2, -1))
    return word if word in listed else next((each for each in stems if each in listed), word)


@cache
def east_asian() -> Lexicon:
    """Takes characters for keys. Writers differ on spaces, so a term matches without its own."""
    lexicon = Lexicon()
    for term, concept in _terms("east-asian.txt"):
        lexicon.add(term, concept)
        lexicon.add(term.replace(" ", ""), concept)
    return lexicon
