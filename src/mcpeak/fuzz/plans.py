"""Which inputs a tool gets, and in what order."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice

from mcpeak.fuzz.trials import Trial
from mcpeak.options.fuzz import EXAMPLES, MOST_EXAMPLES
from mcpeak.schema.combinations import in_turn
from mcpeak.schema.edges import scalar_edges
from mcpeak.schema.editing import replaced
from mcpeak.schema.inputs import Inputs
from mcpeak.schema.variations import Case, invalid_cases, mistaken_cases
from mcpeak.values import Json, encode
from mcpeak.words import words_of

# Of a tool's inputs, at most this share is invalid, and at least this many are seeded.
_INVALID_SHARE = 4
_LEAST_SEEDED = 15
_LIMITS = frozenset(("limit", "max", "count", "size", "top", "per"))
_STARTS = frozenset(("offset", "page", "skip", "start"))


def invalid_trials(schema: Json, base: Json) -> Iterator[Trial]:
    """One of each way to be wrong comes before a second of any."""
    by_axis: dict[str, list[Case]] = {}
    for source in (invalid_cases, mistaken_cases):
        for case in islice(source(schema, base), 400):
            by_axis.setdefault(case.axis, []).append(case)
    # A validator sees to all types at once, but a bound is often checked by hand.
    bounds = [by_axis.pop(axis, []) for axis in ("missing", "range-upper", "range-lower", "enum")]
    for case in in_turn(*bounds, in_turn(*by_axis.values())):
        yield Trial(case.value, False, case.path, case.axis, case.coercible)


def plan(
    schema: Json, inputs: Inputs, examples: int | None, sent: list[Json], seed: str, together: bool
) -> Iterator[Trial]:
    """Edge values, then invalid input, then seeded values, which with `sent` make `examples`."""
    most = (examples or MOST_EXAMPLES) - len(sent)
    known = set(map(encode, sent))
    invalid = list(islice(invalid_trials(schema, inputs.start), max(0, most) // _INVALID_SHARE))
    cases = (case for case in inputs.edges(together=together) if encode(case.value) not in known)
    seeded = min(_LEAST_SEEDED, most // 10)
    edges = 0
    for case in islice(cases, max(0, most - len(invalid) - seeded)):
        edges += 1
        yield Trial(case.value, True, case.path)
    yield from invalid
    left = (examples or EXAMPLES) - len(sent) - edges - len(invalid)
    yield from map(Trial, islice(inputs.seeded(seed), max(0, left, seeded)))


def widest(inputs: Inputs) -> Json:
    """The plain input with an empty query and the largest limit, where the schema permits."""
    value = inputs.start
    for slot in (slot for slot in inputs.slots if len(slot.path) == 1):
        shape, words = slot.shape, words_of(str(slot.path[0]))
        if shape.enum is not None:
            continue
        if shape.type == "string" and not slot.optional and shape.permits(""):
            wider = value | {slot.path[0]: ""}
        elif shape.type in ("integer", "number") and not _LIMITS.isdisjoint(words):
            wider = value | {slot.path[0]: shape.range.nearest(100)}
        elif shape.type in ("integer", "number") and not _STARTS.isdisjoint(words):
            wider = value if slot.optional else value | {slot.path[0]: shape.range.nearest(0)}
        else:
            continue
        value = wider if inputs.space.validator.is_valid(wider) else value
    return value


def few(schema: Json, inputs: Inputs, sent: list[Json]) -> Iterator[Trial]:
    """For a tool with a handful of calls: many fields at an edge at once, and nothing twice."""
    return once_each(_most_telling(schema, inputs), sent)


def once_each(trials: Iterable[Trial], sent: list[Json]) -> Iterator[Trial]:
    known = set(map(encode, sent))
    for trial in trials:
        if encode(trial.value) not in known:
            known.add(encode(trial.value))
            yield trial


def _most_telling(schema: Json, inputs: Inputs) -> Iterator[Trial]:
    def at_edge(start: Json, rank: int) -> Trial:
        value = start
        for slot in inputs.slots:
            if len(slot.path) == 1 and slot.primary and slot.path[0] in start:
                edges = [[]] if slot.shape.type == "array" else scalar_edges(slot.shape)
                if slot.shape.type == "string" and rank and slot.shape.enum is None:
                    edges = [f"😀é%s{{x}}([\\ {'a' * 300}'"] * 2 if rank == 1 else edges[1:]
                for edge in edges[min(rank, len(edges) - 1) :][:1]:
                    changed = replaced(value, slot.path, edge)
                    if slot.shape.permits(edge) and inputs.space.validator.is_valid(changed):
                        value = changed
        return Trial(value)

    yield at_edge(inputs.start, 0)
    yield at_edge(inputs.full, 1)
    yield from islice(invalid_trials(schema, inputs.start), 1)
    yield at_edge(inputs.full, 3)
    yield from (Trial(case.value, True, case.path) for case in inputs.edges())
