"""Picking tools offline, by how near a query is in meaning to each tool's name and description."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from mcpeak.evals.scoring import Pick
from mcpeak.formats.cases import Case
from mcpeak.models.embedding import Embedded, Embedder, Vectors
from mcpeak.values import JsonObject, as_text
from mcpeak.words import split_words

# Below this similarity to every tool, a query that should get no tool counts as getting none.
_UNRELATED = 0.25
_QUERIES_AT_ONCE = 512
_PAIRS_AT_ONCE = 8_000_000


class Ranker:
    """Scores whole texts, and adds each query word's best match, weighted by its rarity.

    The second part keeps "delete" and "create" apart, which a whole text's vector blurs.
    """

    def __init__(self, embedder: Embedder, tools: Sequence[JsonObject]) -> None:
        self._embedder = embedder
        self._names = [tool["name"] for tool in tools]
        names = [" ".join(split_words(name)) or name for name in self._names]
        about = [
            as_text(tool.get("description")) or name
            for tool, name in zip(tools, names, strict=True)
        ]
        whole = embedder.embed([f"{name}: {text}" for name, text in zip(names, about, strict=True)])
        views = [whole, whole, embedder.embed(about), embedder.embed(names)]
        self._vectors = np.mean([[each.vector for each in view] for view in views], axis=0)
        self._tokens = np.concatenate([each.token_vectors for each in whole])
        self._starts = np.cumsum([0, *(len(each.token_ids) for each in whole[:-1])])
        self._tools_with = Counter(token for each in whole for token in set(each.token_ids))

    def picks(self, cases: Sequence[Case]) -> Iterator[Pick]:
        for start in range(0, len(cases), _QUERIES_AT_ONCE):
            batch = cases[start : start + _QUERIES_AT_ONCE]
            queries = self._embedder.embed([case.query for case in batch])
            for case, query, matches in zip(batch, queries, self._matches(queries), strict=True):
                scores = self._vectors @ query.vector
                if not case.tools and scores.max() < _UNRELATED:
                    yield Pick(None)
                    continue
                if query.token_ids:
                    seen_in = np.array([self._tools_with[token] for token in query.token_ids])
                    rarity = np.log1p(len(self._names) / (1 + seen_in))
                    scores = scores + rarity @ matches / rarity.sum()
                yield Pick(self._names[int(scores.argmax())])

    def _matches(self, queries: list[Embedded]) -> Iterator[Vectors]:
        """For each query, each word's best match in each tool. One large product is the fastest."""
        longest = max(len(query.token_ids) for query in queries)
        size = max(_PAIRS_AT_ONCE // (1 + longest * len(self._tokens)), 1)
        for start in range(0, len(queries), size):
            words = [query.token_vectors for query in queries[start : start + size]]
            best = np.maximum.reduceat(np.concatenate(words) @ self._tokens.T, self._starts, 1)
            yield from np.split(best, np.cumsum([len(each) for each in words[:-1]], dtype=int))
