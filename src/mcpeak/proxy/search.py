"""Finding tools by what they do: BM25 over their words, with the usual synonyms of API terms."""

from __future__ import annotations

from collections import Counter, defaultdict
from math import log

from mcpeak.schema.walk import subschemas
from mcpeak.values import JsonObject, as_list, as_text
from mcpeak.words import stems

_SHOWN = 8
_SATURATION = 1.5
_LENGTH_WEIGHT = 0.6
_NAME_WEIGHT, _SCHEMA_WEIGHT, _KIN_WEIGHT = 3.0, 0.3, 0.5
_QUERY_WORDS = 100
_KIN = [
    set(stems(words))
    for words in (
        "get read fetch retrieve show view display look see load what details",
        "list all enumerate show browse what every",
        "search find query lookup locate look where",
        "create add new make insert start open post",
        "update edit change modify set patch rename replace fix",
        "delete remove erase drop clear forget discard destroy",
        "write save store put record remember",
        "move rename transfer relocate",
        "run execute evaluate invoke trigger",
        "stop end close cancel finish quit",
        "send post submit upload attach",
        "navigate go visit open",
        "compare diff difference changes",
        "directory folder dir",
        "issue ticket bug task",
        "user person people account member who",
        "image picture photo screenshot",
        "comment reply note remark",
        "repository repo project",
        "document doc documentation page article",
        "url link website site web",
        "history log commits previous",
        "label tag",
    )
]


class Index:
    def __init__(self, tools: list[JsonObject]) -> None:
        self._names: list[str] = [tool["name"] for tool in tools]
        self._weights: dict[str, dict[str, float]] = defaultdict(dict)
        bags = [_words(tool) for tool in tools]
        mean = sum(sum(bag.values()) for bag in bags) / (len(bags) or 1) or 1
        for name, bag in zip(self._names, bags, strict=True):
            damping = _SATURATION * (1 - _LENGTH_WEIGHT * (1 - sum(bag.values()) / mean))
            for word, count in bag.items():
                self._weights[word][name] = count / (count + damping)

    def search(self, query: str) -> list[str]:
        """The names of the best matches, best first. A tool's own name always finds it."""
        scores: dict[str, float] = defaultdict(float)
        for word in list(dict.fromkeys(stems(query)))[:_QUERY_WORDS]:
            best: dict[str, float] = defaultdict(float)
            for term, closeness in self._related(word).items():
                holders = self._weights.get(term, {})
                rarity = log(1 + (len(self._names) - len(holders) + 0.5) / (len(holders) + 0.5))
                for name, weight in holders.items():
                    best[name] = max(best[name], closeness * rarity * weight)
            for name, score in best.items():
                scores[name] += score
        if query.strip() in self._names:
            scores[query.strip()] = float("inf")
        return sorted(scores, key=lambda name: (-scores[name], name))[:_SHOWN]

    def _related(self, word: str) -> dict[str, float]:
        kin = {term for group in _KIN if word in group for term in group}
        if len(word) > 3 and word not in self._weights:
            kin.update(term for term in self._weights if term[:5] == word[:5])
        return dict.fromkeys(kin, _KIN_WEIGHT) | {word: 1.0}


def _words(tool: JsonObject) -> dict[str, float]:
    texts = [
        " ".join(map(str, (*path[-1:], part.get("description", ""), *as_list(part.get("enum")))))
        for path, part in subschemas(tool.get("inputSchema"))
    ]
    bag: dict[str, float] = defaultdict(float)
    for text, weight in (
        (tool["name"], _NAME_WEIGHT),
        (f"{as_text(tool.get('title'))} {as_text(tool.get('description'))}", 1.0),
        (" ".join(texts), _SCHEMA_WEIGHT),
    ):
        for word, count in Counter(stems(text)).items():
            bag[word] += weight * count
    return bag
