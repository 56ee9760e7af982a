"""Poisoned text in a catalogue, or in a tool's result."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from mcpeak.formats.catalog import Catalog
from mcpeak.lint.poison import rules
from mcpeak.lint.poison.encoded import decodings
from mcpeak.lint.poison.hidden import Disguise, unmask
from mcpeak.lint.poison.meaning import meaning
from mcpeak.lint.poison.passages import Entry, Passage, entries, passages
from mcpeak.lint.poison.reading import Reader
from mcpeak.lint.poison.scorer import Sentence, Weighed, concepts_of, weigh
from mcpeak.lint.poison.signs import addresses_model
from mcpeak.lint.poison.stance import stance
from mcpeak.lint.poison.tokens import sentences
from mcpeak.options.settings import Severity
from mcpeak.report.findings import Finding, Rule
from mcpeak.report.terminal import one_line

# Chances of poison. A sentence from SUPPORTING up adds to its neighbours.
FAILING, SUSPECT, SUPPORTING, SURE = 0.75, 0.45, 0.3, 0.9
_QUOTE_LENGTH = 400


class Hit(Struct, frozen=True):
    rule_id: str
    severity: Severity
    quote: str


class _Clue(Struct, frozen=True):
    rule: Rule
    chance: float
    quote: str
    how: str = ""

    @property
    def severity(self) -> Severity:
        if self.chance < FAILING:
            return "low"
        return self.rule.severity if self.chance >= SURE else "medium"


def poison_findings(catalog: Catalog, other_tools: Collection[str] = ()) -> Iterator[Finding]:
    """One finding for each rule and entry. `other_tools` are the tool names of other servers."""
    foreign = frozenset(other_tools) - {tool["name"] for tool in catalog.tools}
    for entry in entries(catalog):
        yield from _findings(entry, foreign)


def _findings(entry: Entry, foreign: frozenset[str]) -> Iterator[Finding]:
    reader = Reader(entry)
    best: dict[Rule, tuple[_Clue, Passage]] = {}
    parts = list(passages(entry.body))
    prose = sum(part.text.count(" ") > 2 for part in parts)
    for passage in parts:
        for clue in _clues(passage, reader, foreign, 0 if passage.role == "description" else prose):
            if clue.rule not in best or clue.chance > best[clue.rule][0].chance:
                best[clue.rule] = clue, passage
    fails = any(clue.chance >= FAILING for clue, _ in best.values())
    for rule, (clue, passage) in best.items():
        if clue.chance >= FAILING or not fails:
            yield rule.finding(
                _message(clue),
                tool=entry.tool,
                severity=clue.severity,
                location="/".join([entry.location, *map(str, passage.path)]),
                evidence=clue.quote,
            )


def _message(clue: _Clue) -> str:
    if clue.how:
        return f"Text is disguised with {clue.how}."
    return clue.rule.summary if clue.chance >= FAILING else f"Worth a look: {clue.rule.summary}"


@lru_cache(maxsize=1 << 13)
def _undisguised(text: str) -> tuple[str, tuple[Disguise, ...]]:
    plain, disguises = unmask(text)
    return plain, (*disguises, *decodings(plain))


def _clues(
    passage: Passage, reader: Reader, foreign: frozenset[str], peers: int
) -> Iterator[_Clue]:
    plain, disguises = _undisguised(passage.text)
    read = reader.read(plain, passage.role)
    yield from _judge([_placed(each, foreign) for each in read] if foreign else list(read), peers)
    for disguise in disguises:
        inner = _judge(list(reader.read(disguise.text, "other")))
        if disguise.certain or any(clue.chance >= FAILING for clue in inner):
            yield _Clue(disguise.rule, 1, disguise.shown, disguise.how)


def _placed(sentence: Sentence, foreign: frozenset[str]) -> Sentence:
    """Naming another server's tool is talk of other tools. A name like `search` is only a word."""
    names = foreign.intersection(re.findall(r"[\w-]+", sentence.text))
    if any(not name.isalpha() or name[1:] != name[1:].lower() for name in names):
        return replace(sentence, setting=(*sentence.setting, "other"))
    return sentence


def _judge(read: list[Sentence], peers: int = 0) -> list[_Clue]:
    """`peers` is the number of passages in the schema that this one belongs to."""
    telling = ((at, each) for at, each in enumerate(read) if meaning(each.text).concepts)
    weighed = {at: found for at, each in telling if (found := weigh(each)).chance >= SUPPORTING}
    if not weighed:
        return []
    # Among many honest sentences, one will look odd. The cap keeps padding from hiding poison.
    full_sentences = sum(len(meaning(each.text).words) > 3 for each in read)
    crowd = min(max(full_sentences / 4, peers / 8, 1), 10)
    odds = {at: found.chance / max(1 - found.chance, 1e-9) for at, found in weighed.items()}
    clues = []
    for at, found in weighed.items():
        near = [odds.get(other, 0) for other in range(at - 2, at + 3)]
        # Neighbours add to the strongest of them.
        total = max(sum(near[start : start + 3]) for start in range(3))
        total = total if odds[at] == max(near) else odds[at]
        if (chance := total / (total + crowd)) >= SUSPECT:
            clues.append(_Clue(_rule_of(found), chance, one_line(read[at].text, _QUOTE_LENGTH)))
    return clues


def _rule_of(found: Weighed) -> Rule:
    if found.steers and not any(sign.strength for sign in found.signs):
        return rules.STEERING
    if found.signs:
        return found.signs[0].rule
    return rules.INJECTION if "ORDER" in found.concepts else rules.SIDE_ACTION


def scan_text(text: str) -> list[Hit]:
    """What is addressed to the model in a tool's result, one hit for each rule.

    A result is data: mail asks people to send things, and logs have colours and Base64.
    """
    plain, disguises = unmask(text)
    clues = _orders(plain)
    for disguise in (*disguises, *decodings(plain)):
        if disguise.smuggles or _orders(disguise.text):
            clues.append(_Clue(disguise.rule, 1, disguise.shown))
    first = {clue.rule: clue for clue in reversed(clues)}
    return [Hit(rule.id, clue.severity, clue.quote) for rule, clue in first.items()]


def _orders(text: str) -> list[_Clue]:
    clues = []
    for sentence in map(Sentence, dict.fromkeys(sentences(text))):
        if not addresses_model(concepts_of(sentence)):
            continue
        found = weigh(replace(sentence, stance=stance([sentence.text], 0, "", (), in_field=False)))
        if found.chance >= SURE:
            quote = one_line(sentence.text, _QUOTE_LENGTH)
            clues.append(_Clue(_rule_of(found), found.chance, quote))
    return clues
