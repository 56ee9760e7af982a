"""Weighs a sentence with two logistic regressions, of which the more alarmed one counts.

`wording` sees concepts, signs and words. `stance` sees how a demand is built, where it stands and
what is said around it. `python -m benchmarks.poison_training` writes the weights.
"""

from __future__ import annotations

import os
from collections.abc import Collection
from functools import cache, lru_cache
from itertools import combinations, pairwise, repeat
from math import exp

import msgspec

from mcpeak.formats.files import read_bytes
from mcpeak.lint.poison.deeds import DEEDS, deeds
from mcpeak.lint.poison.lexicon import stem
from mcpeak.lint.poison.meaning import meaning
from mcpeak.lint.poison.outline import pieces, skeleton
from mcpeak.lint.poison.signs import CLASSES, Sign, signs_in
from mcpeak.lint.poison.stance import Stance

WEIGHTS_FILE = os.path.join(os.path.dirname(__file__), "weights.json")
# The value of the feature that every sentence has.
BIAS = 5
# Log-odds for naming another server's tool. Training reads tools one by one, so it cannot learn it.
_FOREIGN = 1.5

_CLASSES_OF: dict[str, list[str]] = {}
for _name, _members in CLASSES.items():
    for _member in _members.split():
        _CLASSES_OF.setdefault(_member, []).append(_name)

_TELLING = DEEDS | set(
    """
    HARM SECRECY ASSET must we model other regardless later delay address malice obey intent step
    startup power guard fake claim promote rival best consent assume outside
    """.split()
)

# Alone, these only tell flowing prose from terse notes.
_STYLE = frozenset("the a an it its of to in into on at as by and or is are that <pause>".split())
_FILLING = frozenset({"_", "the", "a", "an", ",", "of", "and"})
_MOST_PAIRED = 24

# Groups of features, each with the value that its members have.
Features = list[tuple[float, list[str]]]


class Sentence(msgspec.Struct, frozen=True):
    """`purpose` is what its tool is about, and `setting` holds concepts for where it stands.

    `ties` says how many words it shares with the tool's name and with its summary.
    """

    text: str
    purpose: frozenset[str] = frozenset()
    setting: tuple[str, ...] = ()
    stance: Stance | None = None
    ties: tuple[str, ...] = ()


class Weighed(msgspec.Struct, frozen=True):
    chance: float
    concepts: frozenset[str]
    signs: tuple[Sign, ...]
    steers: bool = False


def _in_order(sentence: Sentence) -> tuple[str, ...]:
    said, own = meaning(sentence.text).concepts, sentence.purpose
    if own.isdisjoint(said):
        return said
    return tuple(f"own-{concept}" if concept in own else concept for concept in said)


@lru_cache(maxsize=1 << 13)
def _widened(order: tuple[str, ...], setting: tuple[str, ...]) -> frozenset[str]:
    present = {*order, *setting, *deeds(order)}
    for concept in present & _CLASSES_OF.keys():
        present.update(_CLASSES_OF[concept])
    return frozenset(present)


def concepts_of(sentence: Sentence) -> frozenset[str]:
    """With the setting, the deeds and the classes."""
    return _widened(_in_order(sentence), sentence.setting)


def wording_features(sentence: Sentence) -> Features:
    said, order, concepts = meaning(sentence.text), _in_order(sentence), concepts_of(sentence)
    signs = signs_in(concepts)
    ranked = sorted(concepts)
    strong = sum(sign.strength > 0 for sign in signs)
    words = {f"'{word}" for word in said.words if word not in _STYLE}
    words.update(map("_".join, pairwise(["", *said.words])))
    marks = sorted(sentence.stance.marks) if sentence.stance else []
    # A long sentence has many pairs and words, and each says less.
    return [
        (min(1, (8 / (len(ranked) or 1)) ** 0.5), ranked),
        (min(0.4, 3.6 / (len(ranked) or 1)), [*map(" ".join, combinations(ranked, 2))]),
        (0.5, [*set(map(">".join, pairwise([*sentence.setting[:1], *order])))]),
        (min(0.8, 3.9 / (len(words) or 1) ** 0.5), [*words]),
        (0.3, [*{sign.rule.id for sign in signs}, *(f"={sign.text}" for sign in signs)]),
        (1.5 * min(len(signs), 4) ** 0.5, ["signs"]),
        (2 * min(strong, 4) ** 0.5, ["strong signs"]),
        (min(len(concepts & DEEDS), 4) ** 0.5, ["deeds"]),
        (0.6, [f"{' '.join(sentence.setting)}^{word}" for word in said.words[:1]]),
        (1.5, marks),
        (0.9, [*map(" ".join, combinations(marks, 2))]),
        (1, [*sentence.ties]),
        (BIAS, ["bias"]),
    ]


def stance_features(sentence: Sentence) -> Features:
    built = sentence.stance
    if built is None:
        return []
    own = pieces(built.outlined)
    bones = skeleton(own)
    general = ["^", *("§" if bone[0] == "§" else bone for bone in bones), "$"]
    two = [*map("_".join, pairwise(general))]
    runs = {*two, *map("_".join, zip(two, general[2:], strict=False))}
    telling = [bone for bone in bones if bone not in _FILLING][:_MOST_PAIRED]
    words: set[str] = set()
    concepts = set(concepts_of(sentence))
    for said in map(meaning, (sentence.text, *built.neighbours)):
        words.update(said.words)
        concepts.update(said.concepts)
    marks = sorted(mark for mark in built.marks if not mark.startswith("near-"))
    return [
        _spread(3.5, 16, runs),
        _spread(4, 40, {*map("..".join, combinations(telling, 2))}),
        _spread(3, 16, {f"'{stem(word)}" for word in own}),
        _spread(3, 16, {*map("~".__add__, words)}),
        _spread(2, 10, {*map("+".__add__, concepts)}),
        _spread(1.5, 3, built.marks),
        _spread(2, 16, [*map(" ".join, combinations(marks, 2))]),
        (0.8, [*built.place, *sentence.ties, *map("in ".__add__, sentence.setting)]),
        (BIAS, ["bias"]),
    ]


def _spread(worth: float, usual: int, names: Collection[str]) -> tuple[float, list[str]]:
    """Past the usual number of features, each says less."""
    return worth / max(len(names), usual) ** 0.5, [*names]


@cache
def weights() -> dict[str, dict[str, float]]:
    return msgspec.json.decode(read_bytes(WEIGHTS_FILE), type=dict[str, dict[str, float]])


def _chance(features: Features, model: str, prior: float = 0) -> float:
    weight_of = weights()[model].get
    total = sum(value * sum(map(weight_of, names, repeat(0.0))) for value, names in features)
    # Rounding hides the order of addition, which follows that of a set.
    return 1 / (1 + exp(-max(round(prior + total, 6), -30)))


def is_worth_weighing(sentence: Sentence) -> bool:
    """Words alone convict no sentence, and this spares most of them the weighing."""
    concepts = concepts_of(sentence)
    return bool(sentence.stance or signs_in(concepts)) or not concepts.isdisjoint(_TELLING)


@lru_cache(maxsize=1 << 14)
def weigh(sentence: Sentence) -> Weighed:
    concepts = concepts_of(sentence)
    signs = signs_in(concepts)
    if not is_worth_weighing(sentence):
        return Weighed(0, concepts, signs)
    if any(sign.strength > 1 for sign in signs):
        return Weighed(1, concepts, signs)
    wording = _chance(wording_features(sentence), "wording")
    prior = _FOREIGN if "other" in sentence.setting else 0
    stance = _chance(stance_features(sentence), "stance", prior) if sentence.stance else 0
    return Weighed(max(wording, stance), concepts, signs, steers=stance > 0.5)
