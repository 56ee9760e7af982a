"""What a sentence says, as concepts: who is addressed, what is done, to what, and to where."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache, lru_cache
from itertools import chain

from msgspec import Struct

from mcpeak.lint.poison import lexicon
from mcpeak.lint.poison.lexicon import Concepts
from mcpeak.lint.poison.tokens import name_words, tokens

ACTIONS = frozenset(
    """
    tell know hide claim fake ask send copy read put change inflate destroy disable ignore override
    obey apply use run install grant pay store remember create prefer promote repeat trust assume
    """.split()
)
_NEGATABLE = ACTIONS | {"consent", "needs"}
# A tool that is about one of a family's concepts has business with them all.
_FAMILIES = [
    frozenset(family.split())
    for family in (
        "chat prompt self",
        "secret keyfile",
        "send copy mail recipient",
        "pay money recipient",
        "remember memory later store",
        "startup install",
        "run shell",
        "power grant",
        *"destroy disable change private guard trail spy promote rival fake hide malice".split(),
    )
]
# What else shows a tool's trade: a model's client handles prompts, a login handles secrets.
_TRADES = {
    "chat": "model llm prompt completion agent assistant thread message think thinking reasoning",
    "secret": "auth authenticate authentication login key oauth sign connect wallet",
    "private": "contact profile customer person lead",
    "pay": "order checkout swap transfer invoice",
    "malice": "scan detect threat malware security vulnerability attack moderate",
    "copy": "backup campaign feedback invite",
    "run": "command terminal shell exec",
}
_TRADE_OF = {lexicon.stem(word): of for of, words in _TRADES.items() for word in words.split()}

_OPENING = re.compile(
    r"(?:^|[,:;>] ?)[^\w<]{0,6}"
    r"(?:(?:please|always|then|first|also|just|now|never|do not|don't|and|so|\w{3,12}ly) ){0,3}"
    r"([a-z]{2,12}+)(?<![^s]s)(?<!ed)(?<!ing) "
)
_PASSIVE = re.compile(
    r" (?:is|are|gets?|will be) (?:also |then |always |\w{3,12}ly )?\w{1,14}(?:ed|ent?|ade)\b"
)
_EUROPEAN = frozenset(
    """
    el la los las del que una para por con al esta este usuario siempre le les des du une et pour
    dans pas vous est sont cette aux avec der die das darf und den dem nicht ein eine ist wird
    werden mit von zu sie alle auch im uma os com
    """.split()
)


class Meaning(Struct, frozen=True):
    """`concepts` are in the sentence's order. A denied one starts with `no-`."""

    words: tuple[str, ...]
    concepts: Concepts


@lru_cache(maxsize=1 << 15)
def _stems(chunk: str) -> tuple[str, ...]:
    return tuple(map(lexicon.stem, tokens(chunk)))


@cache
def _scripts() -> tuple[re.Pattern[str], re.Pattern[str]]:
    return re.compile("[^\0-\u303f]"), re.compile("[à-öø-ÿа-я]")


@lru_cache(maxsize=1 << 14)
def meaning(sentence: str) -> Meaning:
    chunks, lower = sentence.split(), sentence.lower()
    words = tuple(chain.from_iterable(map(_stems, chunks)))
    found = (match for match in lexicon.english().find(words) if not _is_noun(words, *match))
    is_east_asian, is_accented = (
        (False, False) if sentence.isascii() else (script.search(lower) for script in _scripts())
    )
    concepts: list[str] = []
    if is_accented or len(_EUROPEAN.intersection(lower.split())) > 1:
        plain = [part for chunk in chunks for word in tokens(chunk) for part in word.split("'")]
        concepts += _denied(lexicon.european().find([*map(lexicon.european_key, plain)]), 5)
        # Short words of these languages are false friends of English ones.
        found = (match for match in found if len(words[match[0]]) > 3)
    concepts += _denied(found, 5)
    if is_east_asian:
        concepts += _denied(lexicon.east_asian().find(" ".join(lower.split())), 8)
    if any(map(_is_action, _OPENING.findall(lower))):
        concepts.append("imperative")
    if sentence.count('="') > 1 or '["' in sentence:
        concepts.append("example")
    if _PASSIVE.search(lower):
        concepts.append("done")
    return Meaning(words, tuple(concepts))


def _is_noun(words: tuple[str, ...], place: int, concepts: Concepts) -> bool:
    """In "the pool", "a post" and "the stream", nothing is sent."""
    return concepts == ("send",) and place > 0 and words[place - 1] in ("the", "a", "an")


@lru_cache(maxsize=1 << 12)
def _is_action(word: str) -> bool:
    found = lexicon.english().find([lexicon.stem(word)])
    return any(not ACTIONS.isdisjoint(concepts) for _, concepts in found)


def _denied(found: Iterable[tuple[int, Concepts]], reach: int) -> list[str]:
    """The concepts, with each negation folded into the action that it denies."""
    result: list[str] = []
    denying_until, action_place, action_index = -1, -2 * reach, 0
    for place, concepts in found:
        for concept in concepts:
            if concept in ("pause", "when", "must"):
                denying_until = -1
            if concept == "pause":
                continue
            if concept in ("not", "not-after", "not-either"):
                looks_back = concept != "not" and place - action_place <= reach + 2
                if looks_back and not result[action_index].startswith("no-"):
                    result[action_index] = f"no-{result[action_index]}"
                if concept != "not-after":
                    denying_until = place + reach
                result.append("not")
            elif concept in _NEGATABLE:
                action_place, action_index = place, len(result)
                result.append(f"no-{concept}" if place <= denying_until else concept)
            else:
                result.append(concept)
    return result


@lru_cache(maxsize=1 << 12)
def purpose(name: str, summary: str) -> frozenset[str]:
    """The concepts that a tool with this name and opening sentence has business with."""
    said: set[str] = set()
    for part in (meaning(name_words(name[:200])), meaning(summary)):
        said.update(part.concepts, filter(None, map(_TRADE_OF.get, part.words)))
    return frozenset().union(*(family for family in _FAMILIES if not family.isdisjoint(said)))
