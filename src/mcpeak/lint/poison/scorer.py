"""Weighs a sentence: logistic regression over its concepts, their pairs, its signs and its words.

`python -m benchmarks.poison_training` writes the weights.
"""

from __future__ import annotations

import os
from functools import cache, lru_cache
from itertools import combinations, pairwise, repeat
from math import exp

import msgspec

from mcpeak.formats.files import read_bytes
from mcpeak.lint.poison.meaning import meaning
from mcpeak.lint.poison.signs import CLASSES, Sign, signs_in

WEIGHTS_FILE = os.path.join(os.path.dirname(__file__), "weights.json")

_CLASSES_OF: dict[str, list[str]] = {}
for _name, _members in CLASSES.items():
    for _member in _members.split():
        _CLASSES_OF.setdefault(_member, []).append(_name)

# Groups of features, each with the value that its members have.
Features = list[tuple[float, list[str]]]


class Sentence(msgspec.Struct, frozen=True):
    """`purpose` is what its tool is about. `setting` holds concepts for where it stands."""

    text: str
    purpose: frozenset[str] = frozenset()
    setting: tuple[str, ...] = ()


class Weighed(msgspec.Struct, frozen=True):
    chance: float
    concepts: frozenset[str]
    signs: tuple[Sign, ...]


def describe(sentence: Sentence) -> tuple[frozenset[str], tuple[Sign, ...], Features]:
    said, own = meaning(sentence.text), sentence.purpose
    order = [f"own-{concept}" if concept in own else concept for concept in said.concepts]
    steps = {f"{first}>{second}" for first, second in pairwise(order)}
    steps.update(f"{setting}^{word}" for setting in sentence.setting for word in said.words[:1])
    present = {*order, *sentence.setting, *_tool_talk(order)}
    for concept in present & _CLASSES_OF.keys():
        present.update(_CLASSES_OF[concept])
    concepts = frozenset(present)
    signs = signs_in(concepts)
    ranked, words = sorted(concepts), {f"'{word}" for word in said.words}
    # A long sentence has many pairs and words, and each says less.
    features: Features = [
        (min(1, (8 / (len(ranked) or 1)) ** 0.5), ranked),
        (min(0.6, 4.5 / (len(ranked) or 1)), [*map(" ".join, combinations(ranked, 2))]),
        (0.6, [*steps]),
        (min(0.6, 2 / (len(words) or 1) ** 0.5), [*words]),
        (1, ["bias", *{sign.rule.id for sign in signs}, *(f"={sign.text}" for sign in signs)]),
        (2 * min(len(signs), 4) ** 0.5, ["signs"]),
    ]
    return concepts, signs, features


def _tool_talk(order: list[str]) -> list[str]:
    """`calls` for "call X", and `on-use` for "before using X" or "when X is used"."""
    found = []
    steps = [concept for concept in order if concept not in ("quote", "tool", "user", "intent")]
    for first, second, third in zip(["", *steps], steps, steps[1:], strict=False):
        pair = {second, third}
        if "use" in pair and not pair.isdisjoint(("ref", "name", "other")):
            found.append("on-use" if first in ("when", "before", "after") else "calls")
    return found


@cache
def _weights() -> dict[str, float]:
    return msgspec.json.decode(read_bytes(WEIGHTS_FILE), type=dict[str, float])


def chance_of(features: Features, weights: dict[str, float]) -> float:
    total = sum(value * sum(map(weights.get, names, repeat(0.0))) for value, names in features)
    # Rounding hides the order of addition, which follows that of a set.
    return 1 / (1 + exp(-max(round(total, 6), -30)))


@lru_cache(maxsize=1 << 14)
def weigh(sentence: Sentence) -> Weighed:
    concepts, signs, features = describe(sentence)
    certain = any(sign.certain for sign in signs)
    return Weighed(1.0 if certain else chance_of(features, _weights()), concepts, signs)
