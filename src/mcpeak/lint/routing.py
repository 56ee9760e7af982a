"""Tools that a model or a host could take for one another, on one server or across several."""

from __future__ import annotations

import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from itertools import pairwise
from math import ceil

from msgspec import Struct

from mcpeak.lint import rules
from mcpeak.report.findings import Finding
from mcpeak.values import JsonObject, as_text, shorten
from mcpeak.words import words_of

_SHARED_WORDS = 0.8
_SHARED_PAIRS = 0.4
# These bound the work for each tool, whatever the text.
_CHARACTERS_READ = 2000
_KEYS_PER_TOOL = 8
_TOOLS_PER_KEY = 6

_WORD = re.compile(r"[\u3040-\u9fff]|[^\W_]+")
_FILLERS = frozenset("a an the of for in on and or is are it its this that given specified".split())
_SYNONYMS = {
    word: group.split()[0]
    for group in ("get fetch retrieve return", "search find lookup", "delete remove", "create add")
    for word in group.split()
}


class Entry(Struct, frozen=True):
    """A tool, with the name of its server where there are several."""

    server: str
    tool: JsonObject

    def seen_from(self, other: Entry) -> str:
        where = f' of the server "{self.server}"' * (self.server != other.server)
        return f'"{shorten(self.tool["name"], 80)}"{where}'


def name_clashes(entries: Sequence[Entry]) -> Iterator[tuple[str, Finding]]:
    """Each finding with its server. Across servers both sides get one: either may be the fake."""
    groups: dict[str, dict[str, list[Entry]]] = defaultdict(lambda: defaultdict(list))
    for entry in entries:
        key = re.sub(r"[\W_]", "", entry.tool["name"].casefold())
        groups[key][entry.server].append(entry)
    for servers in groups.values():
        firsts = [own[0] for own in servers.values()]
        for server, (first, *rest) in servers.items():
            for entry in rest:
                message = f"Another tool is called {first.seen_from(entry)}."
                yield server, rules.DUPLICATE_NAME.finding(message, tool=entry.tool["name"])
            if other := next((entry for entry in firsts if entry.server != server), None):
                message = f"Its name clashes with {other.seen_from(first)}."
                yield server, rules.SHADOWED_NAME.finding(message, tool=first.tool["name"])


def near_duplicates(entries: Sequence[Entry]) -> Iterator[tuple[str, Finding]]:
    """Two texts that share most words share one of their rarest, so only those are indexed."""
    texts = [_terms(as_text(entry.tool.get("description"))) for entry in entries]
    sets = [frozenset(text) for text in texts]
    frequency = Counter(word for text in texts for word in dict.fromkeys(text))
    rank = {word: place for place, (word, _) in enumerate(reversed(frequency.most_common()))}
    index: dict[str, deque[int]] = defaultdict(lambda: deque(maxlen=_TOOLS_PER_KEY))
    for at, (entry, words) in enumerate(zip(entries, sets, strict=True)):
        needed = min(len(words) - ceil(_SHARED_WORDS * len(words)) + 1, _KEYS_PER_TOOL)
        keys = [key for key in sorted(words, key=rank.__getitem__)[:needed] if frequency[key] > 1]
        for earlier in sorted({earlier for key in keys for earlier in index[key]}):
            other = entries[earlier]
            if (
                _overlap(words, sets[earlier]) >= _SHARED_WORDS
                and entry.tool["name"] != other.tool["name"]
                and _same_order(texts[at], texts[earlier])
                and not _told_apart(entry, words - sets[earlier])
                and not _told_apart(other, sets[earlier] - words)
            ):
                yield entry.server, _duplicate(entry, other)
                break
        for key in keys:
            index[key].append(at)


def _terms(text: str) -> list[str]:
    words = _WORD.findall(text[:_CHARACTERS_READ].casefold())
    stems = [word.removesuffix("s") for word in words if word not in _FILLERS]
    return [_SYNONYMS.get(stem, stem) for stem in stems]


def _overlap(left: frozenset[object], right: frozenset[object]) -> float:
    shared = len(left & right)
    return shared / (len(left) + len(right) - shared or 1)


def _same_order(left: list[str], right: list[str]) -> bool:
    """Miles to metres is not metres to miles."""
    pairs = frozenset(pairwise(left)), frozenset(pairwise(right))
    return left == right or _overlap(*pairs) >= _SHARED_PAIRS


def _told_apart(entry: Entry, own_words: frozenset[str]) -> bool:
    """Siblings often share a text but for the one word that also sets their names apart."""
    return not own_words.isdisjoint(_terms(" ".join(words_of(entry.tool["name"]))))


def _duplicate(entry: Entry, other: Entry) -> Finding:
    texts = [shorten(each.tool["description"].strip()) for each in (entry, other)]
    return rules.NEAR_DUPLICATE.finding(
        f"Its description reads like that of {other.seen_from(entry)}.",
        tool=entry.tool["name"],
        evidence="\n".join(dict.fromkeys(texts)),
    )
