"""An estimate of how often a validator visits one value, which references can make exponential."""

from __future__ import annotations

from mcpeak.schema.walk import REFERENCES, children, resolve
from mcpeak.values import Json

_IN_PLACE = frozenset({"allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas"})


def visits(root: Json, depth: int) -> int:
    """At worst, for a value nested `depth` levels."""
    known: dict[tuple[int, int], int] = {}

    def count(schema: Json, levels: int) -> int:
        if not isinstance(schema, dict) or levels < 0:
            return 0
        key = id(schema), levels
        if key not in known:
            known[key] = 0
            refs = [schema[word] for word in REFERENCES if isinstance(schema.get(word), str)]
            here, below = 1 + sum(count(resolve(root, ref), levels) for ref in refs), 0
            for steps, sub in children(schema):
                if steps[0] in _IN_PLACE:
                    here += count(sub, levels)
                elif steps[0] not in ("$defs", "definitions"):
                    below = max(below, count(sub, levels - 1))
            known[key] = here + below
        return known[key]

    return count(root, depth)
